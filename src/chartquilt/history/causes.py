"""The way from an old state of a project to a new one, one cause at a time."""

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
    """One difference between two states: a patch, a source, the values or a manifest."""

    origin: Origin
    source: str | None = None
    old: Entry | None = field(default=None, repr=False)
    new: Entry | None = field(default=None, repr=False)
    """A patch, as each side has it."""
    touched: frozenset[str] | None = field(default=None, compare=False, repr=False)
    """The paths in the source that it changes, where they are known."""
    position: int = field(default=0, compare=False)
    """The index of its step in `series_steps`; 0 for a cause that is no part of a series."""

    @property
    def patch(self) -> str | None:
        """The patch's name; None for any other cause."""
        entry = self.new or self.old
        return entry.name if entry else None

    @property
    def change(self) -> ChangeKind:
        """What happens to the patch."""
        if self.old and self.new:
            return "changed"
        return "added" if self.new else "removed"

    @property
    def is_refresh(self) -> bool:
        """Whether it is a patch that adds and removes the same lines as before."""
        return bool(self.old and self.new and _edits(self.old) == _edits(self.new))

    @property
    def subject(self) -> str:
        """The subject of the patch's mail, without a tag such as ``[PATCH 1/2]``."""
        entry = self.new or self.old
        head = entry.data[:4096].removeprefix(codecs.BOM_UTF8) if entry else b""
        headers = email.message_from_bytes(head, policy=email.policy.default)
        subject = str(headers["Subject"] or headers["Description"] or "")
        return subject.partition("] ")[2] if subject.startswith("[") else subject

    def reaches(self, chart: Chart) -> bool:
        """Return whether the cause may have changed a file of `chart`."""
        own = (path for source, path in chart.origins if source == self.source)
        return self.touched is None or not self.touched.isdisjoint(own)


@dataclass(frozen=True)
class SeriesStep:
    """One cause, and all the charts once it has been applied."""

    cause: Cause
    charts: Charts | None
    """None where the old patches that are left do not fit the new ones so far."""


def series_steps(old: ProjectState, new: ProjectState) -> list[SeriesStep]:
    """Return the steps from `old` to `new`, in the order of the series. A tarball has none.

    The first step gives the old sources the new settings. Then each source in turn moves to its
    new upstream, and takes one changed patch after the other.
    """
    if old.states is None or new.states is None:
        return []
    state, goals = dict(new.state), dict(new.state)
    for name in new.state.keys() & old.state.keys():
        state[name] = old.states.opened_like(name, old.state[name], new.state[name])
        goals[name] = new.states.opened_like(name, new.state[name], old.state[name])
    same_tokens = old.states.build.project.config.tokens == new.states.build.project.config.tokens
    steps = [SeriesStep(Cause("upstream" if same_tokens else "values"), new.states.charts(state))]
    for name, goal in goals.items():
        old_paths, new_paths = _touched_paths(old, name), _touched_paths(new, name)
        for cause, reached in _source_steps(name, state[name], goal):
            # Where files move after patching, a patch's paths are not those of the charts.
            if cause.patch and not new.states.build.arranged[name].moved:
                paths = old_paths.get(cause.old, ()) + new_paths.get(cause.new, ())
                cause = replace(cause, touched=frozenset(paths))
            state[name] = reached
            steps.append(SeriesStep(replace(cause, position=len(steps)), new.states.charts(state)))
    return steps


def _touched_paths(project: ProjectState, source: str) -> dict[Entry | None, tuple[str, ...]]:
    """Return the paths that each patch of a source changes."""
    if project.states is None or source not in project.state:
        return {}
    applied = project.states.apply(source, project.state[source]) or []
    return {step.entry: step.touched for step in applied}


def _source_steps(
    source: str, start: SourceState, goal: SourceState
) -> Iterator[tuple[Cause, SourceState]]:
    """Yield each cause between two states of one source, with the state after it."""
    causes = [Cause("patch", source, *pair) for pair in _paired(start.entries, goal.entries)]
    moved = start.upstream is not goal.upstream and start.upstream.digest != goal.upstream.digest
    # A patch that was only fitted to the new upstream is part of that move.
    done = [_is_unchanged(cause) or (moved and cause.is_refresh) for cause in causes]

    def reached() -> SourceState:
        entries = []
        for cause, is_done in zip(causes, done, strict=True):
            if entry := cause.new if is_done else cause.old:
                entries.append(entry)
        return SourceState(goal.upstream, tuple(entries))

    if moved:
        yield Cause("upstream", source), reached()
    for index, cause in enumerate(causes):
        if not done[index]:
            done[index] = True
            yield cause, reached()


def _paired(
    old: tuple[Entry, ...], new: tuple[Entry, ...]
) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Yield the old and the new form of each patch, in order; None where a series lacks it.

    A patch is known by its name or, if it was renumbered, by the lines that it changes.
    """
    kept_names = {entry.name for entry in old} & {entry.name for entry in new}

    def identity(entry: Entry) -> object:
        return entry.name if entry.name in kept_names or not old else _edits(entry)

    matcher = SequenceMatcher(None, [*map(identity, old)], [*map(identity, new)], autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            yield from zip(old[start:end], new[new_start:new_end], strict=True)
        else:
            yield from ((entry, None) for entry in old[start:end])
            yield from ((None, entry) for entry in new[new_start:new_end])


def _is_unchanged(cause: Cause) -> bool:
    old, new = cause.old, cause.new
    if old is None or new is None:
        return False
    return (old.data, old.strip, old.reverse) == (new.data, new.strip, new.reverse)


def _edits(entry: Entry) -> object:
    """Return what a patch does, without its context and line numbers, as a value to compare."""
    files = []
    for section in parse_patch(entry.data).sections:
        header = section.operation, section.new or section.old, section.new_mode, section.blocks
        lines = [line for hunk in section.hunks for line in hunk.lines if line.sign != " "]
        files.append((header, tuple((line.sign, line.text) for line in lines)))
    return entry.reverse, tuple(files)
