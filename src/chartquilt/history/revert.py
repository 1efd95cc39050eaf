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
    """The step from one state of a chart to the next."""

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
        """A file's lines before and after; none on a side that lacks it."""
        return lines_of(self.before, path), lines_of(self.after, path)

    def undo(self, chart: Chart) -> Chart | None:
        """`chart` without this edit; None where later edits have changed the same lines."""
        files, removed = {}, []
        for path in self.paths:
            old, new, now = (one.files.get(path) for one in (self.before, self.after, chart))
            if now != new:
                data = _undo(*self.lines(path), lines_of(chart, path)) if old and new else None
                if data is None or now is None:
                    return None
                old = File(data, now.mode)
            if old is None:
                removed.append(path)
            else:
                files[path] = old
        return replace(chart, files=chart.files.changed(files, removed=removed))


def lines_of(chart: Chart, path: str) -> list[bytes]:
    return chart.files[path].data.split(b"\n") if path in chart.files else []


def line_edits(old: list[bytes], new: list[bytes]) -> Iterator[LineEdit]:
    """The runs of lines in which two files differ."""
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield LineEdit(range(head + start, head + end), range(head + new_start, head + new_end))


def moved_lines(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """For the index of each old line that stays, its index in `new`."""
    moved: dict[int, int] = {}
    index = at = 0
    for edit in (*line_edits(old, new), LineEdit(range(len(old), 0), range(len(new), 0))):
        moved |= {index + n: at + n for n in range(edit.old.start - index)}
        index, at = edit.old.stop, edit.new.stop
    return moved


def _common(one: list[bytes], other: list[bytes]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _undo(old: list[bytes], new: list[bytes], now: list[bytes]) -> bytes | None:
    """Each run of new lines must still stand in `now`, between the same two neighbours."""
    moved = moved_lines(new, now) | {-1: -1, len(new): len(now)}
    result = list(now)
    for edit in reversed(list(line_edits(old, new))):
        places = [moved.get(line) for line in range(edit.new.start - 1, edit.new.stop + 1)]
        first = places[0]
        if first is None or places != list(range(first, first + len(places))):
            return None
        result[first + 1 : first + 1 + len(edit.new)] = old[edit.old.start : edit.old.stop]
    return b"\n".join(result)
