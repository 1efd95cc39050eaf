"""Search the YAML files of an application as text: manifests, metadata and the charts' values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from chartquilt.application import METADATA
from chartquilt.base import cache
from chartquilt.charts.packaged import PackagedChart, with_subcharts
from chartquilt.checks.about import releases_beside
from chartquilt.checks.findings import Finding, Location
from chartquilt.render.installation import Installation


@dataclass(frozen=True)
class TextFault:
    """A fault at one line of a file."""

    message: str
    line: int
    earlier: int | None = None
    """An earlier line that has a part in it."""
    token: str | None = None


def yaml_members(app: Installation) -> list[str]:
    """Return the YAML files outside the charts. Of a repository, those that Flux reads count."""
    repository = app.application.repository
    read = {one.member for one in app.flux.objects}
    read |= {layer.file for release in app.releases for layer in release.values.layers}
    members = []
    for path in app.application.files:
        if repository and path in repository.files and path not in read:
            continue
        is_manifest = app.application.is_manifest(path) and path.endswith((".yaml", ".yml"))
        if is_manifest or path == METADATA:
            members.append(path)
    return members


def about_member(app: Installation, member: str, fault: TextFault) -> Finding:
    """Return the error for a fault in `member`. It names the one release in that folder, if any."""
    releases = releases_beside(app, member)
    return Finding(
        fault.message,
        release=releases[0].name if len(releases) == 1 else None,
        locations=(Location(member, fault.line),),
        token=fault.token,
    )


def in_chart_values(
    app: Installation, search: Callable[[bytes], Iterable[TextFault]], *inputs: object
) -> Iterator[Finding]:
    """Yield an error for each fault that `search` finds in the values.yaml of a chart or subchart.

    A subchart's fault is reported once, however many charts embed it. The search is cached by the
    chart and `inputs`.
    """
    found = []
    for chart in app.application.charts:
        if not chart.error:
            key = cache.key(search.__module__, chart.digest, inputs)
            faults = cache.memo(key, list[tuple[str, TextFault]], partial(_search, chart, search))
            found += [(chart, path, fault) for path, fault in faults]
    # The shortest path comes first, so a library's own chart is preferred to its embedded copies.
    found.sort(key=lambda one: len(one[1]))
    seen = set()
    for chart, path, fault in found:
        subchart = f"{chart.name}/{path}".split("/")[-2]
        if (subchart, fault.line, fault.message) in seen:
            continue
        seen.add((subchart, fault.line, fault.message))
        users = [release.name for release in app.releases if release.chart is chart]
        lines = [line for line in (fault.line, fault.earlier) if line]
        yield Finding(
            fault.message,
            release=users[0] if len(users) == 1 else None,
            locations=tuple(Location(chart.member, line, path) for line in lines),
            token=fault.token,
        )


def _search(
    chart: PackagedChart, search: Callable[[bytes], Iterable[TextFault]]
) -> list[tuple[str, TextFault]]:
    found = []
    for prefix, part in with_subcharts(chart.loaded):
        if "values.yaml" in part.files:
            for fault in search(part.files["values.yaml"].data):
                found.append((f"{prefix}values.yaml", fault))
    return found
