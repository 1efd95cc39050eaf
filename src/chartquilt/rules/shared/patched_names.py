"""Search the patched charts for names that lead nowhere, whether or not their lines run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from chartquilt.base import cache
from chartquilt.base.once import kept_with
from chartquilt.charts.chart import SourcePath
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Location
from chartquilt.coverage.lines import PatchedFiles, PatchedTemplate
from chartquilt.coverage.names import UnknownName
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation
from chartquilt.render.profiles import with_profiles
from chartquilt.rules.shared.chart_changes import ChartChanges, chart_changes, digest_of

Search = Callable[[PackagedChart, dict[str, PatchedTemplate], ChartChanges], Iterable[UnknownName]]
"""Finds the unknown names in a chart, given its templates with added lines, and its changes."""


@dataclass(frozen=True)
class _Searched:
    """The patched templates of a chart that is no library, and the unknown names in the chart."""

    templates: list[SourcePath]
    names: list[tuple[SourcePath, UnknownName]]


def unknown_name_findings(
    app: Installation, search: Search, inputs: Callable[[PackagedChart], object]
) -> Iterator[Finding]:
    """Yield a warning for each name that `search` finds.

    A name in a library is unknown only if it is so in every chart that holds the library.
    `inputs` gives all that the search of a chart reads besides the chart, for the cache.
    """
    if app.provenance is None:
        return
    files = kept_with(app.provenance, PatchedFiles)
    holders: Counter[SourcePath] = Counter()
    found: dict[tuple[SourcePath, int, str], dict[str, tuple[PackagedChart, UnknownName]]] = {}
    for chart in app.application.charts:
        changes, digest = chart_changes(app.provenance, chart), files.digest(chart)
        if not changes and not digest:
            continue
        about = chart.digest, digest, digest_of(changes)
        key = cache.key("names", search.__module__, about, inputs(chart))
        result = cache.memo(key, _Searched, partial(_search_chart, files, chart, changes, search))
        holders.update(result.templates)
        for origin, one in result.names:
            found.setdefault((origin, one.line, one.name), {})[chart.member] = chart, one
    for (origin, _, _), places in found.items():
        chart, one = next(iter(places.values()))
        if len(places) < holders[origin] and not (one.in_any_chart or one.cause):
            continue
        users = [release.name for release in app.releases if release.chart is chart]
        yield Finding(
            one.message,
            severity="warning",
            release=users[0] if len(users) == len(places) == 1 else None,
            locations=(Location(chart.member, one.line, one.path),),
            cause=one.cause,
        )


def under_each_profile(app: Installation, project: Project) -> list[Installation]:
    """Return `app`, which has the plain values, and then `app` under each profile."""
    names = [name for name in project.config.profiles if name != project.config.target.profile]
    return [app, *(with_profiles(app, project, name, strict=False) for name in names)]


def _search_chart(
    files: PatchedFiles, chart: PackagedChart, changes: ChartChanges, search: Search
) -> _Searched:
    if chart.loaded.metadata.get("type") == "library":
        return _Searched([], [])
    own = files.of(chart)
    names = [
        (files.origin(chart.member, one.path) or (chart.member, one.path), one)
        for one in search(chart, own, changes)
    ]
    return _Searched([(template.source, template.file) for template in own.values()], names)
