"""Faults in the text of values, manifests and metadata."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from chartquilt.application import METADATA
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode_leniently
from chartquilt.charts.packaged import PackagedChart, read_values, with_subcharts
from chartquilt.charts.read import LoadedChart
from chartquilt.checks import locator
from chartquilt.checks.about import each_release, releases_beside
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import spell_path

TOKEN = r"@[A-Z][A-Z0-9_]+@"
_COMMENT = re.compile(r"""(?:[^"'#]|(?<=\S)#|"[^"]*"|'[^']*'|["'])*+""")


@dataclass(frozen=True)
class _Fault:
    message: str
    line: int
    path: str = ""
    earlier: int | None = None


@rule("token", renders=False)
def token_rule(app: Installation) -> Iterator[Finding]:
    """A token was left in values or manifests."""
    # Here such text may be meant as it stands, unless the project replaces tokens at all.
    if app.provenance and app.provenance.project.config.tokens:
        yield from tokens_left(app, TOKEN)


def tokens_left(app: Installation, pattern: str) -> Iterator[Finding]:
    """Each text that fits `pattern`, outside comments."""

    def in_chart(chart: LoadedChart) -> list[_Fault]:
        files = _values_files(chart)
        return [replace(f, path=path) for path, data in files for f in _tokens(data, pattern)]

    for member in _members(app):
        for fault in _tokens(app.application.files[member].data, pattern):
            locations = (Location(member, fault.line),)
            yield Finding(fault.message, release=_owner(app, member), locations=locations)
    yield from (finding for finding, _ in _in_charts(app, in_chart, pattern))


@rule("duplicate-key")
def duplicate_key_rule(app: Installation) -> Iterator[Finding]:
    """A key stands twice in one map: Helm takes the last, and Flux refuses such an object."""
    return duplicate_keys(app, in_values="warning")


def duplicate_keys(app: Installation, *, in_values: Severity) -> Iterator[Finding]:
    """`in_values` is for overrides and a chart's own values.yaml, which Helm itself accepts."""
    overrides = {one.file for r in app.releases for one in r.values.layers if one.kind == "file"}
    texts = {member: app.application.files[member].data for member in _members(app)}
    in_members = cache.memo(
        cache.key("duplicate keys", texts),
        dict[str, list[_Fault]],
        lambda: {member: [*_duplicates(data)] for member, data in texts.items()},
    )
    for member, faults in in_members.items():
        for fault in faults:
            severity = in_values if member in overrides else "error"
            at = (Location(member, fault.line),)
            yield Finding(
                fault.message, severity=severity, release=_owner(app, member), locations=at
            )
    for finding, path in _in_charts(app, _chart_duplicates):
        yield replace(finding, severity=in_values if path == "values.yaml" else "warning")
    for release in app.releases:
        for layer in release.values.layers:
            for fault in _duplicates(layer.text) if layer.kind in ("profile", "embedded") else ():
                line = fault.line if layer.kind == "profile" else None
                location = Location(layer.file, line, in_project=layer.kind == "profile")
                yield Finding(
                    fault.message, severity=in_values, release=release.name, locations=(location,)
                )
    yield from each_release(app, rendered_duplicates)


def rendered_duplicates(rendered: Rendered) -> Iterator[Finding]:
    """Each key that a template writes twice in one map."""
    for resource in rendered.resources:
        for path in resource.duplicates:
            yield Finding(
                f"{resource.template} writes {spell_path(path)} twice: "
                "Helm accepts that, Flux does not",
                release=rendered.release.name,
                namespace=resource.namespace,
                object=resource.label,
                locations=locator.in_templates(rendered.release, resource, path, value=False)[:2],
                path=path,
                of_value=False,
            )


def _members(app: Installation) -> list[str]:
    """The YAML files of the application. Of a repository, only those that Flux reads count."""
    repository = app.application.repository
    read = {one.member for one in app.flux.objects}
    read |= {one.file for release in app.releases for one in release.values.layers}
    return [
        path
        for path in app.application.files
        if not repository or path not in repository.files or path in read
        if path == METADATA
        or (app.application.is_manifest(path) and path.endswith((".yaml", ".yml")))
    ]


def _owner(app: Installation, member: str) -> str | None:
    """The one release in whose folder `member` lies."""
    releases = releases_beside(app, member)
    return releases[0].name if len(releases) == 1 else None


def _in_charts(
    app: Installation, question: Callable[[LoadedChart], list[_Fault]], *inputs: object
) -> Iterator[tuple[Finding, str]]:
    """Each fault in a chart's values, once however many charts embed that one."""
    charts = [chart for chart in app.application.charts if not chart.error]
    faults = [(chart, fault) for chart in charts for fault in _cached(chart, question, inputs)]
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


def _cached(
    chart: PackagedChart, question: Callable[[LoadedChart], list[_Fault]], inputs: object
) -> list[_Fault]:
    key = cache.key(question.__qualname__, chart.digest, inputs)
    return cache.memo(key, list[_Fault], lambda: question(chart.loaded))


def _values_files(chart: LoadedChart) -> Iterator[tuple[str, bytes]]:
    for prefix, part in with_subcharts(chart):
        if "values.yaml" in part.files:
            yield f"{prefix}values.yaml", part.files["values.yaml"].data


def _chart_duplicates(chart: LoadedChart) -> list[_Fault]:
    return [replace(f, path=path) for path, data in _values_files(chart) for f in _duplicates(data)]


def _tokens(data: bytes, pattern: str) -> Iterator[_Fault]:
    """The first place of each token outside comments."""
    text = decode_leniently(data)
    token = re.compile(pattern)
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n") if token.search(text) else (), 1):
        if not token.search(line):
            continue
        code = _COMMENT.match(line)
        for name in token.findall(code[0] if code else line):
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
