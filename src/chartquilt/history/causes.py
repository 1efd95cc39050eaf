"""The way from the old side's charts to the new side's, one cause at a time."""

from __future__ import annotations

import codecs
import email
import email.policy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Literal

from chartquilt.charts.chart import Chart
from chartquilt.history.project_state import ProjectState
from chartquilt.history.states import Charts, SourceState
from chartquilt.patches.parse import parse_patch
from chartquilt.patches.series import Entry

Origin = Literal["patch", "upstream", "values", "manifest"]
ChangeKind = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class Cause:
    """One thing that differs between the sides: a patch, a source, the values or a manifest."""

    origin: Origin
    source: str | None = None
    old: Entry | None = field(default=None, repr=False)
    new: Entry | None = field(default=None, repr=False)
    """A patch, as each side has it."""
    touched: frozenset[str] | None = field(default=None, compare=False, repr=False)
    """The paths in the source that it changes, where they are known."""
    position: int = field(default=0, compare=False)

    @property
    def patch(self) -> str | None:
        entry = self.new or self.old
        return entry.name if entry else None

    @property
    def change(self) -> ChangeKind:
        return "changed" if self.old and self.new else "added" if self.new else "removed"

    @property
    def is_refresh(self) -> bool:
        """Whether a patch adds and removes the same lines as before."""
        return bool(self.old and self.new and _edits(self.old) == _edits(self.new))

    @property
    def subject(self) -> str:
        entry = self.new or self.old
        head = entry.data[:4096].removeprefix(codecs.BOM_UTF8) if entry else b""
        headers = email.message_from_bytes(head, policy=email.policy.default)
        subject = str(headers["Subject"] or headers["Description"] or "")
        return subject.partition("] ")[2] if subject.startswith("[") else subject

    def reaches(self, chart: Chart) -> bool:
        """Whether it may have changed a file of `chart`."""
        own = (path for source, path in chart.origins if source == self.source)
        return self.touched is None or not self.touched.isdisjoint(own)


@dataclass(frozen=True)
class SeriesStep:
    """A cause, and all the charts once it has been applied."""

    cause: Cause
    charts: Charts | None
    """None where the old patches that are left do not fit the new ones so far."""


def series_steps(old: ProjectState, new: ProjectState) -> list[SeriesStep]:
    """The causes in the order of the series. Empty where a side is a tarball, which has none."""
    if old.states is None or new.states is None:
        return []
    state = {name: old.state.get(name, stack) for name, stack in new.state.items()}
    tokens = [side.build.project.config.tokens for side in (old.states, new.states)]
    settings = Cause("upstream" if tokens[0] == tokens[1] else "values")
    stops = [SeriesStep(settings, new.states.charts(state))]
    for name, goal in new.state.items():
        touched = _touched(old, name), _touched(new, name)
        for cause, stack in _moves(name, state[name], goal):
            if cause.patch and not new.states.build.arranged[name].moved:
                paths = touched[0].get(cause.old, ()) + touched[1].get(cause.new, ())
                cause = replace(cause, touched=frozenset(paths))
            state[name] = stack
            stops.append(SeriesStep(replace(cause, position=len(stops)), new.states.charts(state)))
    return stops


def _touched(side: ProjectState, source: str) -> dict[Entry | None, tuple[str, ...]]:
    stack = side.state.get(source)
    steps = side.states.steps(source, stack) if side.states and stack else None
    return {step.entry: step.touched for step in steps or ()}


def _moves(
    source: str, start: SourceState, goal: SourceState
) -> Iterator[tuple[Cause, SourceState]]:
    pairs = list(_paired(start.entries, goal.entries))
    causes = [Cause("patch", source, *pair) for pair in pairs]
    moved = start.upstream is not goal.upstream and start.upstream.digest != goal.upstream.digest
    # A patch that was only fitted to the new upstream is part of that move.
    done = [_same(*pair) or (moved and c.is_refresh) for pair, c in zip(pairs, causes, strict=True)]

    def stack() -> SourceState:
        entries = (pair[is_done] for pair, is_done in zip(pairs, done, strict=True))
        return SourceState(goal.upstream, tuple(entry for entry in entries if entry))

    if moved:
        yield Cause("upstream", source), stack()
    for index, cause in enumerate(causes):
        if not done[index]:
            done[index] = True
            yield cause, stack()


def _paired(
    old: tuple[Entry, ...], new: tuple[Entry, ...]
) -> Iterator[tuple[Entry | None, Entry | None]]:
    """The old and new form of each patch, in order. A renumbered one is known by its edits."""
    kept = {entry.name for entry in old} & {entry.name for entry in new}
    ours, theirs = (
        [e.name if e.name in kept or not old else _edits(e) for e in side] for side in (old, new)
    )
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            yield from zip(old[start:end], new[new_start:new_end], strict=True)
        else:
            yield from ((entry, None) for entry in old[start:end])
            yield from ((None, entry) for entry in new[new_start:new_end])


def _same(old: Entry | None, new: Entry | None) -> bool:
    if old is None or new is None:
        return False
    return (old.data, old.strip, old.reverse) == (new.data, new.strip, new.reverse)


def _edits(entry: Entry) -> object:
    """The lines that a patch adds and removes, without their context or places."""
    return entry.reverse, *(
        (
            (section.operation, section.new or section.old, section.new_mode, section.blocks),
            *(line[:2] for hunk in section.hunks for line in hunk.lines if line.sign != " "),
        )
        for section in parse_patch(entry.data).sections
    )
