"""Search the template lines that patches add for unknown names, whether or not they run."""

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

Search = Callable[[PackagedChart, dict[str, PatchedTemplate]], Iterable[UnknownName]]
"""Finds the unknown names in a chart, given its patched templates by their paths."""


@dataclass(frozen=True)
class _Searched:
    """The patched templates of a chart that is no library, and the unknown names in them."""

    templates: list[SourcePath]
    names: list[tuple[SourcePath, UnknownName]]


def unknown_name_findings(
    app: Installation, message: str, search: Search, inputs: Callable[[PackagedChart], object]
) -> Iterator[Finding]:
    """Yield a warning for each name that `search` finds. `message` has ``{}`` for the name.

    A name in a library is unknown only if it is so in every chart that holds the library.
    `inputs` gives all that the search of a chart reads besides the chart, for the cache.
    """
    if app.provenance is None:
        return
    files = kept_with(app.provenance, PatchedFiles)
    holders: Counter[SourcePath] = Counter()
    found: dict[tuple[SourcePath, int, str], list[tuple[PackagedChart, UnknownName]]] = {}
    for chart in app.application.charts:
        if digest := files.digest(chart):
            key = cache.key("names", message, digest, inputs(chart))
            result = cache.memo(key, _Searched, partial(_search_chart, files, chart, search))
            holders.update(result.templates)
            for origin, one in result.names:
                found.setdefault((origin, one.line, one.name), []).append((chart, one))
    for (origin, _, _), places in found.items():
        if len(places) < holders[origin]:
            continue
        chart, one = places[0]
        users = [release.name for release in app.releases if release.chart is chart]
        hint = f"; did you mean {one.meant}?" if one.meant else ""
        yield Finding(
            message.format(one.name) + hint,
            severity="warning",
            release=users[0] if len(users) == len(places) == 1 else None,
            locations=(Location(chart.member, one.line, one.path),),
        )


def under_each_profile(app: Installation, project: Project) -> list[Installation]:
    """Return `app`, which has the plain values, and then `app` under each profile."""
    names = [name for name in project.config.profiles if name != project.config.target.profile]
    return [app, *(with_profiles(app, project, name, strict=False) for name in names)]


def _search_chart(files: PatchedFiles, chart: PackagedChart, search: Search) -> _Searched:
    own = files.of(chart) if chart.loaded.metadata.get("type") != "library" else {}
    origins = {path: (template.source, template.file) for path, template in own.items()}
    names = [(origins[one.path], one) for one in search(chart, own)]
    return _Searched(list(origins.values()), names)
