"""An override sets a key that the chart never reads.

**Warning.** An override sets a key that the chart never reads, mostly because upstream renamed or
dropped it. A dead subtree gives one finding, at its top. Helm ignores it without a word, so the
setting has no effect.

```text
the chart nova never reads pod.replicsa; did you mean pod.replicas?
```

Cure: move the setting to the key that the chart reads now, or delete it.

The rule follows every branch of the templates, through variables, helpers, `index`, `set`, `merge`
and `tpl`, and into subcharts with their aliases, globals, conditions and tags. So a key that counts
only when a feature is on is not reported. Nor is:

- anything in a list, or in a map that the chart takes whole, as with `toYaml`;
- anything in data that the rule loses track of, as in a recursive helper or a template built from
  strings;
- a copy of the chart's own default, which asks for no change;
- a key that holds a YAML anchor, or that `values.schema.json` requires;
- a key that one of the application's plugins names in a dotted path, such as
  `"storage_conf.backends"`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.base.errors import nearest
from chartquilt.base.text import decode
from chartquilt.charts.reads import chart_reads
from chartquilt.checks import locator
from chartquilt.checks.about import about_release, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.gotemplate.reads.unread import Keys, Reads, unread
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.render.values import Layer
from chartquilt.yaml.data import dig, dig_map, spell_path

_ANCHOR = re.compile(rb"&\0?\w")


@rule("unused-value", __doc__)
def unused_value(app: Installation) -> Iterator[Finding]:
    for rendered in app.renders:
        yield from _in_release(app, rendered)


def _in_release(app: Installation, rendered: Rendered) -> list[Finding]:
    """Check one release, under a cache key that holds only what the platform reads of that one."""
    paths = sorted(app.platform.values_read.get(rendered.release.label, ()))
    patterns = [path.split(".") for path in paths]
    alone = replace(app, renders=(rendered,))
    return each_release(alone, lambda one: _unused(one, patterns), paths)


def _leads_to(path: Keys, pattern: list[str]) -> bool:
    """Whether the value at `path` is, or holds, one that `pattern` names."""
    fits = all(step in (key, "*", "**") for key, step in zip(path, pattern, strict=False))
    return fits and (len(path) <= len(pattern) or pattern[-1] == "**")


@dataclass(frozen=True)
class UnreadOverride:
    """A key in a layer of overrides that the chart never reads, and the one it may stand for."""

    layer: Layer
    path: Keys
    meant: Keys | None


def _unused(rendered: Rendered, read_elsewhere: list[list[str]]) -> Iterator[Finding]:
    release = rendered.release
    for one in unread_overrides(release, read_elsewhere):
        assert release.chart is not None
        message = f"the chart {release.chart.name} never reads {spell_path(one.path)}"
        if one.meant:
            message += f"; did you mean {spell_path(one.meant)}?"
        yield about_release(release, locator.in_layer(one.layer, one.path), message, "warning")


def unread_overrides(
    release: Release, read_elsewhere: Collection[list[str]] = ()
) -> Iterator[UnreadOverride]:
    """Yield each override of `release` that has no effect."""
    if release.chart is None or not release.values.data:
        return
    reads = chart_reads(release.chart, release.values.data)
    defaults = release.chart.defaults
    for layer in release.values.layers:
        if not layer.data:
            continue
        for path, known in unread(layer.data, reads).items():
            given = {path[-1]: dig(layer.data, *path)}
            if (
                _equals_default(given, dig(defaults, *path[:-1]))
                or any(_leads_to(path, pattern) for pattern in read_elsewhere)
                or _holds_anchor(layer, path)
            ):
                continue
            yield UnreadOverride(layer, path, _meant(path, known, release.values.data, reads))


def _equals_default(given: Any, default: Any) -> bool:
    """Return whether an override only repeats the chart's default, and so asks for nothing."""
    if isinstance(given, dict) and isinstance(default, dict):
        return all(key in default and _equals_default(given[key], default[key]) for key in given)
    return bool(given == default)


def _meant(path: Keys, siblings: list[str], values: dict[str, Any], reads: Reads) -> Keys | None:
    """Suggest a key that is spelt much the same, or else the one place a level off that is read."""
    given = dig_map(values, *path[:-1])
    if match := nearest(path[-1], [key for key in siblings if key not in given]):
        return (*path[:-1], match)
    moved = {
        tuple(filter(None, other))
        for other in reads.reached
        if other[-1:] == path[-1:] and None not in other and len({*other} ^ {*path}) == 1
    }
    moved = {other for other in moved if dig(values, *other) is None}
    return moved.pop() if len(moved) == 1 else None


def _holds_anchor(layer: Layer, path: Keys) -> bool:
    """Return whether the value has a YAML anchor, and so may be there for other keys to use."""
    roots = locator.roots_of(layer.text) if _ANCHOR.search(layer.text) else []
    if not roots:
        return False
    prefix = ("spec", "values") if layer.kind == "inline" else ()
    parent = roots[0].find(*prefix, *path[:-1])
    entry = parent.entry(path[-1]) if parent else None
    if not entry:
        return False
    key, value = entry
    text = decode(layer.text, layer.file)
    # An alias leads to a node further up, whose anchor is not this value's.
    return any(n.start > key.start and text.startswith("&", n.start) for _, n in value.walk())
