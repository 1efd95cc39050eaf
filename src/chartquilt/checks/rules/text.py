"""Faults in the text of values, manifests and metadata."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from chartquilt.application import MANIFESTS, METADATA
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import encoding_of
from chartquilt.charts.packaged import read_values, with_subcharts
from chartquilt.charts.read import LoadedChart
from chartquilt.checks import locator
from chartquilt.checks.about import each_release, releases_beside
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import spell_path

_TOKEN = re.compile(
    r"@[A-Z][A-Z0-9_]+@"
    r"|\b(?:REPLACE_HELM_CHART_VERSION|APP_REPLACE_NAME|APP_REPLACE_VERSION|HELM_REPLACE_REPO)\b"
)
_COMMENT = re.compile(r"""(?:[^"'#]|(?<=\S)#|"[^"]*"|'[^']*'|["'])*+""")


@dataclass(frozen=True)
class _Fault:
    message: str
    line: int
    path: str = ""
    earlier: int | None = None


@rule("token", renders=False)
def token(app: Installation) -> Iterator[Finding]:
    """A token was left in values, manifests or metadata."""
    for member in _members(app):
        for fault in _tokens(app.application.files[member].data):
            locations = (Location(member, fault.line),)
            yield Finding(fault.message, release=_owner(app, member), locations=locations)
    yield from (finding for finding, _ in _in_charts(app, _chart_tokens))


@rule("duplicate-key")
def duplicate_key(app: Installation) -> Iterator[Finding]:
    """A key stands twice in one map: Helm takes the last, Flux and StarlingX refuse the file."""
    for member in _members(app):
        for fault in _duplicates(app.application.files[member].data):
            locations = (Location(member, fault.line),)
            yield Finding(fault.message, release=_owner(app, member), locations=locations)
    for finding, path in _in_charts(app, _chart_duplicates):
        # StarlingX reads only the values of a release's own chart.
        yield replace(finding, severity="warning") if path != "values.yaml" else finding
    for release in app.releases:
        for layer in release.values.layers:
            for fault in _duplicates(layer.text) if layer.kind in ("profile", "embedded") else ():
                line = fault.line if layer.kind == "profile" else None
                location = Location(layer.file, line, in_project=layer.kind == "profile")
                yield Finding(fault.message, release=release.name, locations=(location,))
    yield from each_release(app, _rendered_duplicates)


def _rendered_duplicates(rendered: Rendered) -> Iterator[Finding]:
    for resource in rendered.resources:
        for path in resource.duplicates:
            yield Finding(
                f"{resource.template} writes {spell_path(path)} twice: "
                "Helm accepts that, Flux does not",
                release=rendered.release.name,
                namespace=resource.namespace,
                object=resource.label,
                locations=locator.in_templates(rendered.release, resource, path, value=False)[:2],
            )


def _members(app: Installation) -> list[str]:
    return [
        path
        for path in app.application.files
        if path == METADATA
        or (path.startswith(f"{MANIFESTS}/") and path.endswith((".yaml", ".yml")))
    ]


def _owner(app: Installation, member: str) -> str | None:
    """The one release in whose folder `member` lies."""
    releases = releases_beside(app, member)
    return releases[0].name if len(releases) == 1 else None


def _in_charts(
    app: Installation, question: Callable[[LoadedChart], list[_Fault]]
) -> Iterator[tuple[Finding, str]]:
    """Each fault in a chart's values, once however many charts embed that one."""
    charts = [chart for chart in app.application.charts if not chart.error]
    faults = [(chart, fault) for chart in charts for fault in chart.cached(question, list[_Fault])]
    seen = set()
    for chart, fault in sorted(faults, key=lambda pair: len(pair[1].path)):
        name = f"{chart.name}/{fault.path}".split("/")[-2]
        if (name, fault.line, fault.message) not in seen:
            seen.add((name, fault.line, fault.message))
            users = [release.name for release in app.releases if release.chart is chart]
            lines = filter(None, [fault.line, fault.earlier])
            locations = tuple(Location(chart.member, line, fault.path) for line in lines)
            release = users[0] if len(users) == 1 else None
            yield Finding(fault.message, release=release, locations=locations), fault.path


def _values_files(chart: LoadedChart) -> Iterator[tuple[str, bytes]]:
    for prefix, part in with_subcharts(chart):
        if "values.yaml" in part.files:
            yield f"{prefix}values.yaml", part.files["values.yaml"].data


def _chart_tokens(chart: LoadedChart) -> list[_Fault]:
    return [replace(f, path=path) for path, data in _values_files(chart) for f in _tokens(data)]


def _chart_duplicates(chart: LoadedChart) -> list[_Fault]:
    return [replace(f, path=path) for path, data in _values_files(chart) for f in _duplicates(data)]


def _tokens(data: bytes) -> Iterator[_Fault]:
    """The first place of each token outside comments."""
    text = data.decode(encoding_of(data), errors="replace")
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if "@" not in line and "REPLACE_" not in line:
            continue
        code = _COMMENT.match(line)
        for name in _TOKEN.findall(code[0] if code else line):
            lines.setdefault(name, []).append(number)
    for name, numbers in lines.items():
        times = f" ({len(numbers)} times in this file)" if numbers[1:] else ""
        yield _Fault(f"the token {name} was not replaced{times}; set it under tokens", numbers[0])


def _duplicates(data: bytes) -> Iterator[_Fault]:
    try:
        documents = read_values(data)
    except ChartquiltError:
        return  # Whichever program reads the file reports that.
    for duplicate in (duplicate for document in documents for duplicate in document.duplicates):
        parents = [root.find(*duplicate.path[:-1]) for root in locator.roots_of(data)]
        keys = [key for parent in parents if parent for key, _ in parent.pairs]
        lines = [k.line for k in keys if k.text == duplicate.path[-1] and k.line < duplicate.line]
        earlier = max(lines, default=None)
        also = f", first at line {earlier}" if earlier else ""
        yield _Fault(
            f"{spell_path(duplicate.path)} stands twice{also}", duplicate.line, "", earlier
        )
