"""Apply a series to a Tree, in memory. A patch applies whole or not at all."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.files import AppliedSection, Draft
from chartquilt.patches.model import Mismatch, Section
from chartquilt.patches.parse import parse_patch
from chartquilt.patches.series import Entry, Series


@dataclass(frozen=True)
class Note:
    line: int
    message: str


@dataclass(frozen=True)
class Step:
    """One patch, applied."""

    entry: Entry
    before: Tree
    after: Tree
    changes: tuple[AppliedSection, ...]

    @property
    def touched(self) -> tuple[str, ...]:
        """Every path that the patch writes or removes."""
        return tuple(dict.fromkeys(path for change in self.changes for path in change.paths))

    @property
    def offsets(self) -> tuple[int, ...]:
        """For each hunk, how many lines from its header's position it matched."""
        return tuple(placed.offset for change in self.changes for placed in change.placed)

    @property
    def fuzzed(self) -> tuple[Note, ...]:
        return tuple(
            Note(one.hunk.line, f"hunk {number} applies to {change.path} with fuzz {one.fuzz}")
            for change in self.changes
            for number, one in enumerate(change.placed, 1)
            if one.fuzz
        )


@dataclass(frozen=True)
class Patched:
    upstream: Tree
    tree: Tree
    steps: tuple[Step, ...]


def apply_series(tree: Tree, series: Series, fuzz: int = 0) -> Patched:
    steps: list[Step] = []
    for entry in series.entries:
        try:
            steps.append(apply_patch(steps[-1].after if steps else tree, entry, fuzz))
        except Mismatch as error:
            error.next = error.next or f"chartquilt patch.edit --source {series.source}"
            raise
    return Patched(tree, steps[-1].after if steps else tree, tuple(steps))


def apply_patch(tree: Tree, entry: Entry, fuzz: int = 0) -> Step:
    """Raises Mismatch where the patch is sound but does not fit `tree`."""
    try:
        draft = Draft(tree, entry.strip, fuzz)
        for _, mail in groupby(sections_of(entry), lambda section: section.mail):
            draft.apply(list(mail))
        return Step(entry, tree, draft.finish(), tuple(draft.changes))
    except ChartquiltError as error:
        error.file = entry.file
        raise


def sections_of(entry: Entry) -> list[Section]:
    """The patch's sections as the series wants them applied."""
    key = cache.key("sections", entry.data)
    sections = cache.memo(key, tuple[Section, ...], lambda: parse_patch(entry.data).sections)
    if entry.reverse:
        return [section.reversed() for section in sorted(sections, key=lambda s: -s.mail)]
    return list(sections)
