"""Overrides that have no effect, mostly because upstream renamed or dropped the key."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from chartquilt.base.errors import nearest
from chartquilt.base.text import decode
from chartquilt.charts.reads import chart_reads
from chartquilt.checks import locator
from chartquilt.checks.about import about_release, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.gotemplate.reads.unread import Keys, Reads, unread
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.values import Layer
from chartquilt.yaml.data import dig, dig_map, spell_path

_ANCHOR = re.compile(rb"&\0?\w")


@rule("unused-value")
def unused_value(app: Installation) -> list[Finding]:
    """An override sets a key that the chart never reads."""
    return unused_values(app)


def unused_values(app: Installation, read_elsewhere: Collection[str] = ()) -> list[Finding]:
    """A warning for each override that neither its chart nor anything else reads.

    `read_elsewhere` holds dotted paths. In one, ``*`` is any key, and a last ``**`` is all below.
    """
    paths = sorted(read_elsewhere)
    patterns = [path.split(".") for path in paths]
    return each_release(app, lambda rendered: _unused(rendered, patterns), paths)


def _leads_to(path: Keys, pattern: list[str]) -> bool:
    """Whether the value at `path` is, or holds, one that `pattern` names."""
    fits = all(step in (key, "*", "**") for key, step in zip(path, pattern, strict=False))
    return fits and (len(path) <= len(pattern) or pattern[-1] == "**")


def _unused(rendered: Rendered, read_elsewhere: list[list[str]]) -> Iterator[Finding]:
    release = rendered.release
    if release.chart is None or not release.values.data:
        return
    reads = chart_reads(release.chart, release.values.data)
    defaults = release.chart.defaults
    for layer in release.values.layers:
        for path, known in unread(layer.data, reads).items() if layer.data else ():
            given = {path[-1]: dig(layer.data, *path)}
            if (
                _repeats(given, dig(defaults, *path[:-1]))
                or any(_leads_to(path, pattern) for pattern in read_elsewhere)
                or _holds_anchor(layer, path)
            ):
                continue
            hint = _hint(path, known, release.values.data, reads)
            message = f"the chart {release.chart.name} never reads {spell_path(path)}{hint}"
            yield about_release(release, locator.in_layer(layer, path), message, "warning")


def _repeats(given: Any, default: Any) -> bool:
    """A copy of the chart's own default asks for nothing, so nothing is lost when it is unread."""
    if isinstance(given, dict) and isinstance(default, dict):
        return all(key in default and _repeats(given[key], default[key]) for key in given)
    return bool(given == default)


def _hint(path: Keys, siblings: list[str], values: dict[str, Any], reads: Reads) -> str:
    """A key that is spelt much the same, else the one place a level off where this key is read."""
    given = dig_map(values, *path[:-1])
    if match := nearest(path[-1], [key for key in siblings if key not in given]):
        return f"; did you mean {spell_path((*path[:-1], match))}?"
    moved = {
        tuple(filter(None, other))
        for other in reads.reached
        if other[-1:] == path[-1:] and None not in other and len({*other} ^ {*path}) == 1
    }
    moved = {other for other in moved if dig(values, *other) is None}
    return f"; did you mean {spell_path(moved.pop())}?" if len(moved) == 1 else ""


def _holds_anchor(layer: Layer, path: Keys) -> bool:
    """A key may be there only to hold what other keys refer to."""
    for root in locator.roots_of(layer.text)[:1] if _ANCHOR.search(layer.text) else ():
        prefix = ("spec", "values") if layer.kind == "inline" else ()
        parent = root.find(*prefix, *path[:-1])
        if parent and (entry := parent.entry(path[-1])):
            text, (key, value) = decode(layer.text, layer.file), entry
            return any(
                n.start > key.start and text[n.start : n.start + 1] == "&" for _, n in value.walk()
            )
    return False
