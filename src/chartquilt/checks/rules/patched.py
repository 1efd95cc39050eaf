"""Faults on the template lines that patches add, whether or not any render runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from chartquilt.base import cache, progress
from chartquilt.base.text import count
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.coverage.lines import PatchedTemplate, patched_templates
from chartquilt.coverage.names import UnknownName, misspelt_values, undefined_templates
from chartquilt.render.installation import Installation
from chartquilt.render.profiles import with_profiles
from chartquilt.render.target import project_targets

if TYPE_CHECKING:
    _Search = Callable[[PackagedChart, dict[str, PatchedTemplate]], list[UnknownName]]


@rule("undefined-template", renders=False)
def undefined_template(app: Installation) -> Iterator[Finding]:
    """A line that a patch adds includes a template that does not exist."""

    def search(chart: PackagedChart, own: dict[str, PatchedTemplate]) -> list[UnknownName]:
        key = cache.key("undefined templates", chart.digest, _added(own))
        return cache.memo(key, list[UnknownName], lambda: undefined_templates(chart, own))

    return _findings(app, search, 'no template is called "{}", so Helm fails once this line runs')


@rule("undefined-value", renders=False)
def undefined_value(app: Installation) -> Iterator[Finding]:
    """A line that a patch adds reads a value that nothing defines, and that looks misspelt."""
    has_patches = app.provenance and any(one.steps for one in app.provenance.patched.values())
    releases = [r for one in _profiles(app) for r in one.releases] if has_patches else []

    def search(chart: PackagedChart, own: dict[str, PatchedTemplate]) -> list[UnknownName]:
        values = [r.values.data for r in releases if r.chart and r.chart.member == chart.member]
        key = cache.key("misspelt values", chart.digest, _added(own), values)
        return cache.memo(key, list[UnknownName], lambda: misspelt_values(chart, own, values))

    return _findings(app, search, "nothing defines .Values.{}")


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
        progress.say(f"not checked: {missed}; see chartquilt coverage --explore")
    return explored_findings(measured, app)


def _profiles(app: Installation) -> list[Installation]:
    """`app`, which has the plain values, and then `app` under each profile."""
    assert app.provenance is not None
    project = app.provenance.project
    names = [name for name in project.config.profiles if name != project.config.target.profile]
    return [app, *(with_profiles(app, project, name, strict=False) for name in names)]


def _added(templates: dict[str, PatchedTemplate]) -> dict[str, list[int]]:
    return {path: list(template.added) for path, template in templates.items()}


def _findings(app: Installation, search: _Search, message: str) -> Iterator[Finding]:
    """A library's name is unknown only if it is so in every chart that holds the library."""
    charts = patched_templates(app.application, app.provenance) if app.provenance else {}
    holders: dict[PatchedTemplate, int] = {}
    found: dict[object, list[tuple[PackagedChart, UnknownName]]] = {}
    for chart in app.application.charts:
        if (own := charts.get(chart.member)) and chart.loaded.metadata.get("type") != "library":
            for template in own.values():
                holders[template] = holders.get(template, 0) + 1
            for one in search(chart, own):
                found.setdefault((own[one.path], one.line, one.name), []).append((chart, one))
    for places in found.values():
        chart, one = places[0]
        if len(places) >= holders[charts[chart.member][one.path]]:
            users = [release.name for release in app.releases if release.chart is chart]
            yield Finding(
                message.format(one.name) + (f"; did you mean {one.meant}?" if one.meant else ""),
                severity="warning",
                release=users[0] if len(users) == len(places) == 1 else None,
                locations=(Location(chart.member, one.line, one.path),),
            )
