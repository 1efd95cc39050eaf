"""Why an edit to a chart changes no object, and what it would change under other values.

An edit reaches a render through the template lines that it changes, or through the lines that read
the default values that it changes. A probe tells which of those run. For those that do not, the
condition in their way is named, and the edit is rendered once more with values that meet it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.text import count
from chartquilt.charts.chart import Chart
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.locator import in_layer, in_manifests
from chartquilt.checks.provenance import trace_to_source
from chartquilt.coverage.plan import Obstacle
from chartquilt.coverage.scenario import leaves
from chartquilt.flux.postrender.apply import changes_objects
from chartquilt.gotemplate.lexer import is_template
from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory
from chartquilt.history.release_state import ReleaseState
from chartquilt.history.revert import ChartEdit, line_edits, lines_of, moved_lines
from chartquilt.history.unrun import Probing, TemplateLines, values_in
from chartquilt.kube.fields import differences
from chartquilt.render.values import Layer, parse_layer
from chartquilt.review.mask import Masker
from chartquilt.review.model import Preview, Reason, ReasonKind
from chartquilt.review.previews import previews
from chartquilt.yaml.data import KeyPath, dig, merge, spell_path

_RELEASES = 3
"""In how many of the releases that a library's edit reaches its reasons are sought."""

_CONTROL = re.compile(rb"\s*\{\{-?\s*((if|else|end|with|range|define)\b|\$\w*\s*:?=).*\}\}\s*")
_COMMENT = re.compile(rb"\s*(#.*|\{\{-?\s*/\*.*\*/\s*-?\}\}\s*)?")


def explain(
    cause: Cause, histories: Sequence[ReleaseHistory], masker: Masker
) -> tuple[tuple[Reason, ...], tuple[Preview, ...]]:
    """The reasons and previews for a cause that changes no object in any of `histories`."""
    edits = [edit for history in histories if (edit := _HiddenEdit.of(cause, history))]
    # A library's helper matters only to the charts that call it.
    edits.sort(key=lambda edit: (edit.history.disabled, not edit.is_entered))
    chosen = [edit for edit in edits if edit.is_entered][:_RELEASES] or edits[:1]
    found: dict[tuple[str, str | None, str], list[tuple[Reason, str]]] = {}
    for edit in chosen:
        for reason in edit.reasons():
            same = found.setdefault((reason.kind, reason.file, reason.message.split("; ")[0]), [])
            same.append((reason, edit.history.name))
    order = "condition", "override", "same", "unused"
    reasons = sorted(
        (_merged(same, masker) for same in found.values()), key=lambda r: order.index(r.kind)
    )
    shown: list[Preview] = []
    for edit in chosen:
        # The same lines of a library do the same in the next release.
        if edit.before is not edit.after and not (shown and edit.edit.is_in_library):
            own = (
                preview
                for probing in edit.probings
                for preview in previews(
                    cause, edit.history, (edit.before, edit.after), probing, masker
                )
            )
            shown += list({preview.settings: preview for preview in own}.values())
    telling = [one for one in shown if one.changes or one.error or one.repairs]
    return tuple(reasons), tuple(telling or shown[:1])


def _merged(same: Sequence[tuple[Reason, str]], masker: Masker) -> Reason:
    """One reason for all its lines in a file, and for all releases."""
    first = min((reason for reason, _ in same), key=lambda reason: reason.line or 0)
    more = len({reason.line for reason, _ in same}) - 1
    head, *rest = first.message.partition("; ")
    message = "".join([head, f" (and at {count(more, 'more line')})" if more else "", *rest])
    releases = tuple(dict.fromkeys(name for _, name in same))
    return replace(first, message=masker.text(message), releases=releases)


@dataclass(frozen=True)
class _HiddenEdit:
    """An edit, and a release without it and with it: the finished series, where that can be had."""

    history: ReleaseHistory
    edit: ChartEdit
    before: ReleaseState
    after: ReleaseState

    @classmethod
    def of(cls, cause: Cause, history: ReleaseHistory) -> _HiddenEdit | None:
        index = history.index_of(cause)
        edit, after = history.edit(index) if index else None, history.finished
        if edit is None:
            return None
        before = history.without([cause], after)
        if before is None or history.rendered(after).error:
            before, after = history.states[index - 1 : index + 1]
        if history.rendered(after).error:
            # No state without it can be had, so there are reasons but no previews.
            before = after = history.finished
        return None if history.rendered(after).error else cls(history, edit, before, after)

    @lazy
    def probings(self) -> list[Probing]:
        """The lines that come or read a changed value and, in a state of its own, those that go."""
        come, gone = self._changed_lines()
        for path, line in self._readers(self._effective_keys):
            come.setdefault(path, set()).add(line)
        found = (self.after, come), (self.before, gone)
        return [Probing(state, lines) for state, lines in found if lines]

    @lazy
    def is_entered(self) -> bool:
        """Whether a file that it changes is rendered or called at all."""
        templates = [path for path in self.edit.paths if is_template(path)]
        entered = {path for path, _ in Probing(self.after, {}).ran}
        return not templates or "values.yaml" in self.edit.paths or bool(entered & {*templates})

    def reasons(self) -> Iterator[Reason]:
        for probing in self.probings:
            yield from (self._condition(probing.state, one) for one in probing.obstacles)
            for path in probing.never_entered:
                yield self._about(
                    probing.state, "unused", "no template that runs includes it", path
                )
        for layer in self.after.release.values.layers if self.after.release else ():
            if keys := [key for key in self._keys if self._overriding(key) is layer]:
                message = f"overrides the changed default of {_spelt(keys)}"
                yield self._at("override", message, in_layer(layer, keys[0]))
        if unread := [key for key in self._effective_keys if not any(self._readers([key]))]:
            message = f"no object depends on {_spelt(unread)}"
            yield self._about(self.after, "unused", message, "values.yaml")
        yield from self._for_running_lines()
        for path in self.edit.paths:
            if not is_template(path) and not (path == "values.yaml" and self._keys):
                what = "its data stays the same" if path == "values.yaml" else "no object holds it"
                yield self._about(self.after, "unused", what, path)

    def _for_running_lines(self) -> Iterator[Reason]:
        running = [(p.state, *place) for p in self.probings for place in p.running]
        if not running:
            return
        release = self.after.release
        assert release is not None
        if changes_objects(release.spec) and self._is_post_rendered_away():
            keys = "spec", "postRenderers" if "postRenderers" in release.spec else "commonMetadata"
            where = in_manifests(self.after.app.application, release.manifest, keys)
            yield self._at("override", f"{keys[1]} overwrites what the patch changes", where)
            return
        first: dict[str, Reason] = {}
        for state, path, line in running:
            assert isinstance(state.chart, Chart)
            text = lines_of(state.chart, path)[line - 1]
            for key in values_in(text) if b"default" in text else ():
                if (layer := self._overriding(key)) and not isinstance(dig(layer.data, *key), dict):
                    message = f"sets {spell_path(key)}, so the template's default is not used"
                    yield self._at("override", message, in_layer(layer, key))
            leads_on = _CONTROL.fullmatch(text) and any(p.unrun for p in self.probings)
            if not (_COMMENT.fullmatch(text) or leads_on):
                message = f"this runs, and changes nothing with these values: {_quoted(text)}"
                first.setdefault(path, self._about(state, "same", message, path, line))
        yield from list(first.values())[:1]
        if not first and not any(p.obstacles or p.never_entered for p in self.probings):
            state, path, line = running[0]
            yield self._about(state, "same", "only comments and blank lines change", path, line)

    def _is_post_rendered_away(self) -> bool:
        def bare(state: ReleaseState) -> ReleaseState:
            assert state.release is not None
            manifest = state.release.manifest
            spec = {**state.release.spec, "postRenderers": None, "commonMetadata": None}
            body = {**manifest.body, "spec": {k: v for k, v in spec.items() if v is not None}}
            return replace(
                state, release=replace(state.release, manifest=replace(manifest, body=body))
            )

        before, after = (self.history.rendered(bare(state)) for state in (self.before, self.after))
        return not before.error and any(differences(before.objects, after.objects))

    def _condition(self, state: ReleaseState, obstacle: Obstacle) -> Reason:
        loop = obstacle.condition.startswith("range ")
        message = (
            f"`{obstacle.condition}` has no items"
            if loop
            else f"the condition `{obstacle.condition}` does not hold"
        )
        release = state.release
        assert release is not None
        values = merge(state.packaged.defaults if state.packaged else {}, release.values.data)
        # Of several values, those that are off are the likely ones.
        keys = [key for key in obstacle.reads if not dig(values, *key)] or obstacle.reads
        for key in keys[:2]:
            if layer := self._overriding(key):
                where = self._at("override", "", in_layer(layer, key))
                message += f"; {where.file}{f':{where.line}' if where.line else ''} sets"
                message += f" {spell_path(key)}"
            else:
                how = "is not set" if dig(values, *key) is None else "has the chart's default"
                message += f"; {spell_path(key)} {how}"
        return self._about(state, "condition", message, obstacle.path, obstacle.line)

    def _changed_lines(self) -> tuple[TemplateLines, TemplateLines]:
        """By template, its lines in `after` that came, and in `before` those that only went."""
        come: TemplateLines = {}
        gone: TemplateLines = {}
        for path in filter(is_template, self.edit.paths):
            old, new = self.edit.lines(path)
            edits = list(line_edits(old, new))
            added = [index for edit in edits for index in edit.new]
            removed = [index for edit in edits if not edit.new for index in edit.old]
            sides = (come, self.after, new, added), (gone, self.before, old, removed)
            for found, state, lines, indexes in sides:
                if indexes and isinstance(state.chart, Chart):
                    moved = moved_lines(lines, lines_of(state.chart, path))
                    if own := {moved[i] + 1 for i in indexes if i in moved and lines[i].strip()}:
                        found[path] = own
        return come, gone

    @lazy
    def _keys(self) -> list[KeyPath]:
        """The default values that the edit changes."""
        if "values.yaml" not in self.edit.paths:
            return []
        old, new = (dict(leaves(_parsed(lines))) for lines in self.edit.lines("values.yaml"))
        return [
            key for key in old | new if key not in old or key not in new or old[key] != new[key]
        ]

    @lazy
    def _effective_keys(self) -> list[KeyPath]:
        return [key for key in self._keys if not self._overriding(key)]

    def _readers(self, keys: Sequence[KeyPath]) -> Iterator[tuple[str, int]]:
        """The lines that spell out one of these values, or else the nearest map that holds it."""
        for key in keys:
            found = (places for n in range(len(key), 0, -1) if (places := self._reads.get(key[:n])))
            yield from next(found, ())

    @lazy
    def _reads(self) -> dict[KeyPath, list[tuple[str, int]]]:
        found: dict[KeyPath, list[tuple[str, int]]] = {}
        chart = self.after.chart
        for path in filter(is_template, chart.files) if isinstance(chart, Chart) else ():
            assert isinstance(chart, Chart)
            for number, line in enumerate(lines_of(chart, path), 1):
                for key in values_in(line) if b".Values" in line else ():
                    found.setdefault(key, []).append((path, number))
        return found

    def _overriding(self, key: KeyPath) -> Layer | None:
        """The last overrides that decide the value: by setting it, or a parent that is no map."""
        layers = self.after.release.values.layers if self.after.release else ()
        for layer in reversed(layers):
            for size in range(1, len(key) + 1):
                parent = dig(layer.data, *key[: size - 1])
                if not (isinstance(parent, dict) and key[size - 1] in parent):
                    break
                if size == len(key) or not isinstance(parent[key[size - 1]], dict):
                    return layer
        return None

    def _at(self, kind: ReasonKind, message: str, location: Location) -> Reason:
        """A reason at a place in the manifests or values, by its file in the project."""
        workspace = self.history.new.workspace
        provenance = workspace.build.provenance if workspace.build else None
        found = trace_to_source(
            Finding("", locations=(location,)), workspace.application, provenance
        )
        place = found.edit or found
        return Reason(kind, message, place.file, place.line)

    def _about(
        self,
        state: ReleaseState,
        kind: ReasonKind,
        message: str,
        path: str,
        line: int | None = None,
    ) -> Reason:
        """A reason at a file of the chart, by its path in the source."""
        charts = (c for c in (state.chart, self.edit.before) if isinstance(c, Chart))
        origin = next(filter(None, (chart.origin(path) for chart in charts)), None)
        return Reason(kind, message, origin[1] if origin else path, line)


def _spelt(keys: Sequence[KeyPath]) -> str:
    more = f" and {len(keys) - 2} more" if keys[2:] else ""
    return ", ".join(map(spell_path, keys[:2])) + more


def _parsed(lines: list[bytes]) -> dict[str, Any]:
    try:
        return parse_layer(b"\n".join(lines), "values.yaml") or {}
    except ChartquiltError:
        return {}


def _quoted(line: bytes) -> str:
    text = line.decode(errors="replace").strip()
    return text if len(text) <= 160 else f"{text[:160]}…"
