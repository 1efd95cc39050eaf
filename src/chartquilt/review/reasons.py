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
from chartquilt.flux.postrender.apply import changes_objects
from chartquilt.gotemplate.fragments import values_in
from chartquilt.gotemplate.lexer import is_template
from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory
from chartquilt.history.release_state import ReleaseState
from chartquilt.history.revert import ChartEdit, line_edits, lines_of, moved_lines
from chartquilt.history.unrun import Probing, TemplateLines
from chartquilt.kube.fields import differences
from chartquilt.masking.masker import Masker
from chartquilt.render.values import Layer, parse_layer
from chartquilt.review.model import Preview, Reason, ReasonKind
from chartquilt.review.previews import previews
from chartquilt.yaml.data import KeyPath, dig, leaves, merge, spell_path

_RELEASES = 3
"""In how many of the releases that a library's edit reaches its reasons are sought."""

_CONTROL = re.compile(rb"\s*\{\{-?\s*((if|else|end|with|range|define)\b|\$\w*\s*:?=).*\}\}\s*")
_COMMENT = re.compile(rb"\s*(#.*|\{\{-?\s*/\*.*\*/\s*-?\}\}\s*)?")


_ORDER = ("condition", "override", "same", "unused")


@dataclass(frozen=True)
class _Clue:
    """One reason, as one line of one release shows it."""

    kind: ReasonKind
    message: str
    file: str | None
    line: int | None
    detail: str = ""
    """What follows the message. Clues that differ only in this and their line are one reason."""
    more: tuple[str, ...] = ()
    """The values that the end of `message` only counts."""


def explain(
    cause: Cause, histories: Sequence[ReleaseHistory], masker: Masker
) -> tuple[tuple[Reason, ...], tuple[Preview, ...]]:
    """Return the reasons and previews for a cause that changes no object in any of `histories`."""
    edits = [edit for history in histories if (edit := _IdleEdit.of(cause, history))]
    # A library's helper matters only to the charts that call it.
    edits.sort(key=lambda edit: (edit.history.disabled, not edit.is_entered))
    chosen = [edit for edit in edits if edit.is_entered][:_RELEASES] or edits[:1]
    return _reasons(chosen, masker), _previews(cause, chosen, masker)


def _reasons(edits: Sequence[_IdleEdit], masker: Masker) -> tuple[Reason, ...]:
    groups: dict[tuple[str, str | None, str], list[tuple[_Clue, str]]] = {}
    for edit in edits:
        for clue in edit.clues():
            group = groups.setdefault((clue.kind, clue.file, clue.message), [])
            group.append((clue, edit.history.name))
    reasons = [_merged(group, masker) for group in groups.values()]
    return tuple(sorted(reasons, key=lambda reason: _ORDER.index(reason.kind)))


def _merged(group: Sequence[tuple[_Clue, str]], masker: Masker) -> Reason:
    """Return one reason for like clues, each of which comes with its release's name."""
    first = min((clue for clue, _ in group), key=lambda clue: clue.line or 0)
    message = first.message
    if more := len({clue.line for clue, _ in group}) - 1:
        message += f" (and at {count(more, 'more line')})"
    releases = tuple(dict.fromkeys(name for _, name in group))
    message = masker.text(message + first.detail)
    rest = tuple(map(masker.text, first.more))
    return Reason(first.kind, message, first.file, first.line, releases, rest)


def _previews(cause: Cause, edits: Sequence[_IdleEdit], masker: Masker) -> tuple[Preview, ...]:
    """Return the previews in which something happens or, if there are none, the first."""
    found: list[Preview] = []
    for edit in edits:
        # The same lines of a library do the same in the next release.
        if edit.before is edit.after or (found and edit.edit.is_in_library):
            continue
        by_settings = {}
        states = edit.before, edit.after
        for probing in edit.probings:
            for preview in previews(cause, edit.history, states, probing, masker):
                by_settings[preview.settings] = preview
        found += by_settings.values()
    telling = [one for one in found if one.changes or one.error or one.repairs]
    return tuple(telling or found[:1])


@dataclass(frozen=True)
class _IdleEdit:
    """An edit that changes no object, with a release without it and with it.

    The two states are those of the finished series, where that can be had.
    """

    history: ReleaseHistory
    edit: ChartEdit
    before: ReleaseState
    after: ReleaseState

    @classmethod
    def of(cls, cause: Cause, history: ReleaseHistory) -> _IdleEdit | None:
        """Return the edit that `cause` makes to a release; None if no state with it renders."""
        number = history.number_of(cause)
        edit = history.edit(number) if number else None
        if edit is None:
            return None
        finished = history.finished
        without = history.without([cause], finished)
        if without and history.renders(finished):
            return cls(history, edit, without, finished)
        if history.renders(history.states[number]):
            return cls(history, edit, history.states[number - 1], history.states[number])
        if history.renders(finished):
            # No state without it can be had, so there are reasons but no previews.
            return cls(history, edit, finished, finished)
        return None

    @lazy
    def probings(self) -> list[Probing]:
        """Probes for the lines that come or read a changed value, and for the lines that go."""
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

    def clues(self) -> Iterator[_Clue]:
        """Yield each reason why some part of the edit does not reach the objects."""
        for probing in self.probings:
            yield from (self._condition(probing.state, one) for one in probing.obstacles)
            for path in probing.never_entered:
                yield self._at_file(
                    probing.state, "unused", "no template that runs includes it", path
                )
        for layer in self._layers:
            if keys := [key for key in self._keys if self._overriding(key) is layer]:
                message = f"overrides the changed default of {_spell_keys(keys)}"
                clue = self._at_location("override", message, in_layer(layer, keys[0]))
                yield replace(clue, more=tuple(map(spell_path, keys[2:])))
        if unread := [key for key in self._effective_keys if not any(self._readers([key]))]:
            message = f"no object depends on {_spell_keys(unread)}"
            clue = self._at_file(self.after, "unused", message, "values.yaml")
            yield replace(clue, more=tuple(map(spell_path, unread[2:])))
        yield from self._for_running_lines()
        for path in self.edit.paths:
            if not is_template(path) and not (path == "values.yaml" and self._keys):
                what = "its data stays the same" if path == "values.yaml" else "no object holds it"
                yield self._at_file(self.after, "unused", what, path)

    def _for_running_lines(self) -> Iterator[_Clue]:
        """Yield why the changed lines that do run change nothing."""
        running = [(p.state, *place) for p in self.probings for place in p.running]
        if not running:
            return
        release = self.after.release
        assert release is not None
        if changes_objects(release.spec) and self._is_post_rendered_away():
            keys = "spec", "postRenderers" if "postRenderers" in release.spec else "commonMetadata"
            where = in_manifests(self.after.app.application, release.manifest, keys)
            yield self._at_location(
                "override", f"{keys[1]} overwrites what the patch changes", where
            )
            return
        first: dict[str, _Clue] = {}
        for state, path, line in running:
            assert isinstance(state.chart, Chart)
            text = lines_of(state.chart, path)[line - 1]
            with_default = values_in(text) if b"default" in text else []
            for key in with_default:
                if (layer := self._overriding(key)) and not isinstance(dig(layer.data, *key), dict):
                    message = f"sets {spell_path(key)}, so the template's default is not used"
                    yield self._at_location("override", message, in_layer(layer, key))
            leads_on = _CONTROL.fullmatch(text) and any(p.unrun for p in self.probings)
            if not (_COMMENT.fullmatch(text) or leads_on):
                message = f"this runs, and changes nothing with these values: {_shortened(text)}"
                first.setdefault(path, self._at_file(state, "same", message, path, line))
        yield from list(first.values())[:1]
        if not first and not any(p.obstacles or p.never_entered for p in self.probings):
            state, path, line = running[0]
            yield self._at_file(state, "same", "only comments and blank lines change", path, line)

    def _is_post_rendered_away(self) -> bool:
        """Return whether the edit changes an object once the post-renderers are taken away."""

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

    def _condition(self, state: ReleaseState, obstacle: Obstacle) -> _Clue:
        """Return the clue for a condition that does not hold, and say where its values are set."""
        if obstacle.condition.startswith("range "):
            message = f"`{obstacle.condition}` has no items"
        else:
            message = f"the condition `{obstacle.condition}` does not hold"
        assert state.release is not None
        values = merge(state.packaged.defaults if state.packaged else {}, state.release.values.data)
        # Of several values, those that are off are the likely ones.
        keys = [key for key in obstacle.reads if not dig(values, *key)] or obstacle.reads
        detail = ""
        for key in keys[:2]:
            if layer := self._overriding(key):
                where = self._at_location("override", "", in_layer(layer, key))
                line = f":{where.line}" if where.line else ""
                detail += f"; {where.file}{line} sets {spell_path(key)}"
            elif dig(values, *key) is None:
                detail += f"; {spell_path(key)} is not set"
            else:
                detail += f"; {spell_path(key)} has the chart's default"
        clue = self._at_file(state, "condition", message, obstacle.path, obstacle.line)
        return replace(clue, detail=detail)

    def _changed_lines(self) -> tuple[TemplateLines, TemplateLines]:
        """Return the template lines of `after` that came, and of `before` that only went."""
        come: TemplateLines = {}
        gone: TemplateLines = {}
        for path in filter(is_template, self.edit.paths):
            old, new = self.edit.lines(path)
            edits = list(line_edits(old, new))
            added = [index for edit in edits for index in edit.new]
            removed = [index for edit in edits if not edit.new for index in edit.old]
            if numbers := _line_numbers(self.after, path, new, added):
                come[path] = numbers
            if numbers := _line_numbers(self.before, path, old, removed):
                gone[path] = numbers
        return come, gone

    @lazy
    def _keys(self) -> list[KeyPath]:
        """The default values that the edit changes."""
        if "values.yaml" not in self.edit.paths:
            return []
        old, new = (dict(leaves(_parse_values(lines))) for lines in self.edit.lines("values.yaml"))
        return [
            key for key in old | new if key not in old or key not in new or old[key] != new[key]
        ]

    @lazy
    def _effective_keys(self) -> list[KeyPath]:
        """The changed defaults that no override hides."""
        return [key for key in self._keys if not self._overriding(key)]

    def _readers(self, keys: Sequence[KeyPath]) -> Iterator[tuple[str, int]]:
        """Yield the lines that spell out one of these values, or else the nearest map above it."""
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
                for key in values_in(line):
                    found.setdefault(key, []).append((path, number))
        return found

    @property
    def _layers(self) -> Sequence[Layer]:
        return self.after.release.values.layers if self.after.release else ()

    def _overriding(self, key: KeyPath) -> Layer | None:
        """Return the last overrides that set the value, or a parent of it that is no map."""
        for layer in reversed(self._layers):
            for size in range(1, len(key) + 1):
                parent = dig(layer.data, *key[: size - 1])
                if not (isinstance(parent, dict) and key[size - 1] in parent):
                    break
                if size == len(key) or not isinstance(parent[key[size - 1]], dict):
                    return layer
        return None

    def _at_location(self, kind: ReasonKind, message: str, location: Location) -> _Clue:
        """Return a clue at a place in the manifests or values, by its file in the project."""
        workspace = self.history.new.workspace
        provenance = workspace.build.provenance if workspace.build else None
        found = trace_to_source(
            Finding("", locations=(location,)), workspace.application, provenance
        )
        place = found.edit or found
        return _Clue(kind, message, place.file, place.line)

    def _at_file(
        self,
        state: ReleaseState,
        kind: ReasonKind,
        message: str,
        path: str,
        line: int | None = None,
    ) -> _Clue:
        """Return a clue at a file of the chart, by its path in the source."""
        charts = (c for c in (state.chart, self.edit.before) if isinstance(c, Chart))
        origin = next(filter(None, (chart.origin(path) for chart in charts)), None)
        return _Clue(kind, message, origin[1] if origin else path, line)


def _line_numbers(
    state: ReleaseState, path: str, lines: list[bytes], indexes: list[int]
) -> set[int]:
    """Return where the `lines` at `indexes` stand in a state's file, but for the blank ones."""
    if not indexes or not isinstance(state.chart, Chart):
        return set()
    moved = moved_lines(lines, lines_of(state.chart, path))
    return {moved[index] + 1 for index in indexes if index in moved and lines[index].strip()}


def _spell_keys(keys: Sequence[KeyPath]) -> str:
    more = f" and {len(keys) - 2} more" if keys[2:] else ""
    return ", ".join(map(spell_path, keys[:2])) + more


def _parse_values(lines: list[bytes]) -> dict[str, Any]:
    try:
        return parse_layer(b"\n".join(lines), "values.yaml") or {}
    except ChartquiltError:
        return {}


def _shortened(line: bytes) -> str:
    text = line.decode(errors="replace").strip()
    return text if len(text) <= 160 else f"{text[:160]}…"
