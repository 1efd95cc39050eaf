"""Overrides that have no effect, mostly because upstream renamed or dropped the key."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from chartquilt.base import cache, limits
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
_WHEEL = re.compile(r"plugins/.*\.whl")
_DOTTED = re.compile(rb"""["']([\w-]++(?:\.[\w-]++)++)["']""")


def _analyse_charts(app: Installation) -> None:
    for release in app.releases:
        if release.chart and release.values.data:
            chart_reads(release.chart, release.values.data)


@rule("unused-value", prepare=_analyse_charts)
def unused_value(app: Installation) -> list[Finding]:
    """An override sets a key that the chart never reads."""
    wheels = [file.data for path, file in app.application.files.items() if _WHEEL.fullmatch(path)]
    wanted = cache.memo(cache.key("plugin paths", wheels), list[str], lambda: _named_in(wheels))
    return each_release(app, lambda rendered: _unused(rendered, wanted), wanted)


def _named_in(wheels: list[bytes]) -> list[str]:
    """StarlingX plugins read overrides too, and ask for them by dotted paths."""
    found: set[bytes] = set()
    for data in wheels:
        # The bundle rule reports a wheel that cannot be read.
        with suppress(zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
            wheel = zipfile.ZipFile(io.BytesIO(data))
            for member in wheel.infolist():
                if member.filename.endswith(".py") and member.file_size < limits.MIB:
                    found.update(_DOTTED.findall(wheel.read(member)))
    return sorted(name.decode() + "." for name in found)


def _unused(rendered: Rendered, for_plugins: list[str]) -> Iterator[Finding]:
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
                or any(name.startswith(".".join(path) + ".") for name in for_plugins)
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
