"""What one patch did to a chart's files, and a later state of that chart without it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from chartquilt.base.once import lazy
from chartquilt.base.tree import File
from chartquilt.charts.chart import Chart


class LineEdit(NamedTuple):
    """The lines that go and those that come, as indexes into the old and the new file."""

    old: range
    new: range


@dataclass(frozen=True)
class ChartEdit:
    """What one step does to the files of a chart."""

    before: Chart
    after: Chart

    @lazy
    def paths(self) -> list[str]:
        """The files that come, go or change."""
        old, new = self.before.files, self.after.files
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    @property
    def is_in_library(self) -> bool:
        """Whether it changes nothing but subcharts."""
        return all(path.startswith("charts/") for path in self.paths)

    def lines(self, path: str) -> tuple[list[bytes], list[bytes]]:
        """Return a file's lines before and after. A chart that lacks the file has none."""
        return lines_of(self.before, path), lines_of(self.after, path)

    def undo(self, chart: Chart) -> Chart | None:
        """Return `chart` without this edit; None if later edits have changed the same lines."""
        files, removed = {}, []
        for path in self.paths:
            old, new = self.before.files.get(path), self.after.files.get(path)
            now = chart.files.get(path)
            if now == new and old is None:
                removed.append(path)
            elif now == new and old is not None:
                files[path] = old
            elif old is None or new is None or now is None:
                return None
            else:
                data = _undo(*self.lines(path), lines_of(chart, path))
                if data is None:
                    return None
                files[path] = File(data, now.mode)
        return replace(chart, files=chart.files.changed(files, removed=removed))


def lines_of(chart: Chart, path: str) -> list[bytes]:
    """Return the lines of a chart's file, or none if it lacks the file."""
    return chart.files[path].data.split(b"\n") if path in chart.files else []


def line_edits(old: list[bytes], new: list[bytes]) -> Iterator[LineEdit]:
    """Yield the runs of lines in which two files differ."""
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield LineEdit(range(head + start, head + end), range(head + new_start, head + new_end))


def moved_lines(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """Return, for the index of each old line that stays, its index in `new`."""
    moved: dict[int, int] = {}
    start = shift = 0
    for edit in line_edits(old, new):
        moved.update((index, index + shift) for index in range(start, edit.old.start))
        start, shift = edit.old.stop, edit.new.stop - edit.old.stop
    moved.update((index, index + shift) for index in range(start, len(old)))
    return moved


def _common(one: list[bytes], other: list[bytes]) -> int:
    """Return how many lines the two lists share at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _undo(old: list[bytes], new: list[bytes], now: list[bytes]) -> bytes | None:
    """Take the change from `old` to `new` out of `now`; None if its lines were touched since.

    Each run of new lines must still stand in `now`, between the same two neighbours.
    """
    # The start and the end of the file count as neighbours too.
    moved = moved_lines(new, now) | {-1: -1, len(new): len(now)}
    result = list(now)
    for edit in reversed(list(line_edits(old, new))):
        places = [moved.get(line) for line in range(edit.new.start - 1, edit.new.stop + 1)]
        first = places[0]
        if first is None or places != list(range(first, first + len(places))):
            return None
        result[first + 1 : first + 1 + len(edit.new)] = old[edit.old.start : edit.old.stop]
    return b"\n".join(result)
