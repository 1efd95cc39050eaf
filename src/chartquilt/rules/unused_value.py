"""An override, a patch or a wrapper chart sets a key that the chart never reads.

**Warning.** An override sets a key that the chart never reads, mostly because upstream renamed or
dropped it. A dead subtree gives one finding, at its top. Helm ignores it without a word, so the
setting has no effect.

The same goes for a default that a patch adds to `values.yaml`, and for a key that a chart from a
`path` source sets at the top of its `values.yaml`, where only a dependency has it.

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
- an override that copies the chart's own default, and so asks for no change;
- a key that holds a YAML anchor, or that `values.schema.json` requires;
- a key that one of the application's plugins names in a dotted path, such as
  `"storage_conf.backends"`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.base import cache
from chartquilt.base.errors import nearest
from chartquilt.base.once import lazy
from chartquilt.base.text import decode
from chartquilt.charts.packaged import PackagedChart
from chartquilt.charts.reads import chart_reads
from chartquilt.checks import locator
from chartquilt.checks.about import about_release, each_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.coverage.names import defined_depth, suggesting
from chartquilt.gotemplate.lexer import is_template
from chartquilt.gotemplate.reads.unread import Keys, Reads, unread
from chartquilt.patches.blame import Blame
from chartquilt.patches.changes import FileChange
from chartquilt.render.chart_uses import ChartUse, chart_uses, data_of
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.render.values import Layer
from chartquilt.rules.shared.chart_changes import (
    ChartChanges,
    built_chart,
    chart_changes,
    defaults_in,
    digest_of,
    keys_lacking,
)
from chartquilt.yaml.data import dig, dig_map, spell_path

_ANCHOR = re.compile(rb"&\0?\w")


@rule("unused-value", __doc__, per_release=True)
def unused_value(app: Installation) -> Iterator[Finding]:
    for rendered in app.renders:
        yield from _in_release(app, rendered)
    for chart in app.application.charts:
        yield from _unread_defaults(app, chart)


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
                or _holds_anchor(layer.text, (*_prefix(layer), *path))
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


def _unread_defaults(app: Installation, chart: PackagedChart) -> list[Finding]:
    """Check the defaults that are the project's doing, against all releases of the chart."""
    built = built_chart(app.provenance, chart)
    releases = [release for release in app.releases if release.chart is chart]
    if app.provenance is None or built is None or not releases:
        return []
    every = chart_changes(app.provenance, chart)
    changes = {path: own for path, own in every.items() if not is_template(path)}
    source = app.provenance.project.config.sources[built.source]
    is_wrapper = source.path is not None and any(p.startswith("charts/") for p in built.files)
    if not changes and not is_wrapper:
        return []
    paths = sorted({p for one in releases for p in app.platform.values_read.get(one.label, ())})
    overrides = [release.values.data for release in releases]
    name = releases[0].name if len(releases) == 1 else None

    def check() -> list[Finding]:
        defaults = _Defaults(chart, overrides, [path.split(".") for path in paths])
        found = [*defaults.misplaced()] if is_wrapper else []
        found += defaults.added(changes)
        # A key that a patch misplaces gives one finding, the one that says where it belongs.
        by_place = {one.locations: one for one in reversed(found)}
        return [replace(one, release=name) for one in by_place.values()]

    about = chart.member, chart.digest, digest_of(changes), is_wrapper, overrides, paths, name
    return cache.memo(cache.key("unread defaults", about), list[Finding], check)


@dataclass(frozen=True)
class _Defaults:
    """The defaults of a chart, with the overrides of each of its releases."""

    chart: PackagedChart
    overrides: list[dict[str, Any]]
    read_elsewhere: list[list[str]]

    @lazy
    def _reads(self) -> Reads:
        every = [chart_reads(self.chart, data) for data in self.overrides]
        reached = frozenset(path for reads in every for path in reads.reached)
        return Reads(reached, frozenset(path for reads in every for path in reads.taken))

    @lazy
    def _uses(self) -> list[ChartUse]:
        """The chart and its subcharts, less libraries, which read the values of their holder."""
        uses = chart_uses(self.chart.loaded)
        return [use for use in uses if use.chart.metadata.get("type") != "library"]

    def misplaced(self) -> Iterator[Finding]:
        """Yield a finding for each key that the chart never reads, but a dependency would."""
        if len(self._uses) < 2:
            return
        for path in unread(self.chart.defaults, self._reads):
            for use in self._uses[1:]:
                meant = (*use.keys, *path)
                has_default = defined_depth(data_of(use.chart, "values.yaml"), path) == len(path)
                is_read = any(read[: len(meant)] == meant for read in self._reads.reached)
                if path[0] != "global" and (has_default or is_read):
                    yield from self._finding(self._uses[0], path, meant, None)
                    break

    def added(self, changes: ChartChanges) -> Iterator[Finding]:
        """Yield a finding for each default that a patch adds and nothing reads."""
        for use in self._uses:
            own = changes.get(f"{use.folder}values.yaml")
            if not own:
                continue
            # A subchart with several aliases has one file of defaults.
            twins = [other for other in self._uses if other.folder == use.folder]
            values = data_of(use.chart, "values.yaml")
            dead = self._unread_in(use, values)
            for twin in twins[1:]:
                dead = {path: dead[path] for path in self._unread_in(twin, values) if path in dead}
            if not dead or use is not twins[0]:
                continue
            for new in keys_lacking(values, defaults_in(own[0].before)):
                for top, siblings in dead.items():
                    if top[: len(new)] != new[: len(top)]:
                        continue
                    path = max(top, new, key=len)
                    if cause := _adder(own, path):
                        meant = _meant(top, siblings, values, self._reads) if path == top else None
                        yield from self._finding(use, path, meant, cause)

    def _unread_in(self, use: ChartUse, values: dict[str, Any]) -> dict[Keys, list[str]]:
        for key in reversed(use.keys):
            values = {key: values}
        depth = len(use.keys)
        found = unread(values, self._reads).items()
        return {path[depth:]: siblings for path, siblings in found if len(path) > depth}

    def _finding(
        self, use: ChartUse, path: Keys, meant: Keys | None, cause: Blame | None
    ) -> Iterator[Finding]:
        text = use.chart.files["values.yaml"].data
        is_named = any(_leads_to((*use.keys, *path), one) for one in self.read_elsewhere)
        if is_named or _holds_anchor(text, path):
            return
        line = next((root.line_of(*path) for root in locator.roots_of(text)), None)
        yield Finding(
            f"the chart {use.chart.name} never reads its default {spell_path(path)}"
            + suggesting(spell_path(meant) if meant else None),
            severity="warning",
            locations=(Location(self.chart.member, line, f"{use.folder}values.yaml"),),
            cause=cause,
        )


def _adder(changes: list[FileChange], path: Keys) -> Blame | None:
    """Return the line of the last patch that brought the default at `path`."""
    for change in reversed(changes):
        before, after = defaults_in(change.before), defaults_in(change.after)
        if defined_depth(before, path) < len(path) == defined_depth(after, path):
            return change.blame("+", path[-1])
    return None


def _prefix(layer: Layer) -> Keys:
    """Return where the values lie in the layer's file."""
    return ("spec", "values") if layer.kind == "inline" else ()


def _holds_anchor(data: bytes, path: Keys) -> bool:
    """Return whether the value has a YAML anchor, and so may be there for other keys to use."""
    roots = locator.roots_of(data) if _ANCHOR.search(data) else []
    if not roots:
        return False
    parent = roots[0].find(*path[:-1])
    entry = parent.entry(path[-1]) if parent else None
    if not entry:
        return False
    key, value = entry
    text = decode(data, "")
    # An alias leads to a node further up, whose anchor is not this value's.
    return any(n.start > key.start and text.startswith("&", n.start) for _, n in value.walk())
