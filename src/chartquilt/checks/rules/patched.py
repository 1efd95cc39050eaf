"""Faults on the template lines that patches add, whether or not any render runs them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from chartquilt.base import cache, progress
from chartquilt.base.once import kept_with
from chartquilt.base.text import count
from chartquilt.charts.chart import SourcePath
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.coverage.lines import PatchedFiles
from chartquilt.coverage.names import UnknownName, misspelt_values, undefined_templates
from chartquilt.render.installation import Installation
from chartquilt.render.profiles import with_profiles
from chartquilt.render.release import Release
from chartquilt.render.target import project_targets


@dataclass(frozen=True)
class _Searched:
    """The patched templates of a chart that is no library, and the unknown names in them."""

    templates: list[SourcePath]
    names: list[tuple[SourcePath, UnknownName]]


@rule("undefined-template", renders=False)
def undefined_template(app: Installation) -> Iterator[Finding]:
    """A line that a patch adds includes a template that does not exist."""
    return _findings(app, 'no template is called "{}", so Helm fails once this line runs', None)


@rule("undefined-value", renders=False)
def undefined_value(app: Installation) -> Iterator[Finding]:
    """A line that a patch adds reads a value that nothing defines, and that looks misspelt."""
    has_patches = app.provenance and any(one.steps for one in app.provenance.patched.values())
    releases = [r for one in _profiles(app) for r in one.releases] if has_patches else []
    return _findings(app, "nothing defines .Values.{}", releases)


@rule("explore", renders=False)
def explore(app: Installation) -> list[Finding]:
    """With --explore: lines that no render runs are reached, and their objects are checked."""
    if not app.explore:
        return []
    if app.provenance is None:
        progress.warn("nothing is explored, as there is no project to tell which lines are patched")
        return []
    from chartquilt.checks.exploring import explored_findings
    from chartquilt.coverage.measure import Measurement

    # The search is the same for every target, so each but the first finds it in the cache.
    targets = project_targets(app.provenance.project, app.application.metadata)
    apps = [replace(one, target=target) for target in targets for one in _profiles(app)]
    measured = Measurement(apps, explore=True)
    coverage = measured.coverage()
    if coverage.run < coverage.lines and app.target.kubernetes == targets[0].kubernetes:
        missed = count(coverage.lines - coverage.run, "patched template line")
        progress.warn(f"not checked: {missed}; see chartquilt coverage --explore")
    return explored_findings(measured, app)


def _profiles(app: Installation) -> list[Installation]:
    """`app`, which has the plain values, and then `app` under each profile."""
    assert app.provenance is not None
    project = app.provenance.project
    names = [name for name in project.config.profiles if name != project.config.target.profile]
    return [app, *(with_profiles(app, project, name, strict=False) for name in names)]


def _findings(app: Installation, message: str, releases: list[Release] | None) -> Iterator[Finding]:
    """Unknown templates, or with `releases`, the values that none of these defines.

    A name in a library is unknown only if it is so in every chart that holds the library.
    """
    if app.provenance is None:
        return
    files = kept_with(app.provenance, PatchedFiles)
    holders: Counter[SourcePath] = Counter()
    found: dict[tuple[SourcePath, int, str], list[tuple[PackagedChart, UnknownName]]] = {}
    for chart in app.application.charts:
        if digest := files.digest(chart):
            own = [r.values.data for r in releases or () if r.chart is chart]
            search = partial(_search, files, chart, None if releases is None else own)
            result = cache.memo(cache.key("names", digest, search.args[2]), _Searched, search)
            holders.update(result.templates)
            for origin, one in result.names:
                found.setdefault((origin, one.line, one.name), []).append((chart, one))
    for (origin, _, _), places in found.items():
        if len(places) >= holders[origin]:
            chart, one = places[0]
            users = [release.name for release in app.releases if release.chart is chart]
            yield Finding(
                message.format(one.name) + (f"; did you mean {one.meant}?" if one.meant else ""),
                severity="warning",
                release=users[0] if len(users) == len(places) == 1 else None,
                locations=(Location(chart.member, one.line, one.path),),
            )


def _search(
    files: PatchedFiles, chart: PackagedChart, values: list[dict[str, Any]] | None
) -> _Searched:
    own = files.of(chart) if chart.loaded.metadata.get("type") != "library" else {}
    names = (
        undefined_templates(chart, own) if values is None else misspelt_values(chart, own, values)
    )
    origins = {path: (template.source, template.file) for path, template in own.items()}
    return _Searched(list(origins.values()), [(origins[one.path], one) for one in names])
