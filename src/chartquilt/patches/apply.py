"""Apply a series to a Tree, in memory. A patch applies whole or not at all."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.patches.files import AppliedSection, Draft
from chartquilt.patches.model import NO_BREAK_SPACE, Mismatch, Section
from chartquilt.patches.parse import as_utf8, parse_patch
from chartquilt.patches.series import Entry, Series


@dataclass(frozen=True)
class Note:
    """A warning about a line of a patch file."""

    line: int
    message: str


@dataclass(frozen=True)
class Step:
    """One patch, applied."""

    entry: Entry
    before: Tree
    after: Tree
    changes: tuple[AppliedSection, ...]

    @lazy
    def touched(self) -> tuple[str, ...]:
        """Every path that the patch writes or removes."""
        return tuple(dict.fromkeys(path for change in self.changes for path in change.paths))

    @property
    def offsets(self) -> tuple[int, ...]:
        """For each hunk, how many lines from its header's position it matched."""
        return tuple(placed.offset for change in self.changes for placed in change.placed)

    @property
    def fuzzed(self) -> tuple[Note, ...]:
        """A note for each hunk that applied only with fuzz."""
        return tuple(
            Note(one.hunk.line, f"hunk {number} applies to {change.path} with fuzz {one.fuzz}")
            for change in self.changes
            for number, one in enumerate(change.placed, 1)
            if one.fuzz
        )

    @property
    def warnings(self) -> tuple[Note, ...]:
        """Each use of fuzz, and the first line of a file that it indents with a no-break space."""
        notes = list(self.fuzzed)
        for change in self.changes:
            added = (x for one in change.placed for x in one.hunk.lines if x.sign == "+")
            indented = (x for x in added if NO_BREAK_SPACE.match(x.text.lstrip(" -")))
            if change.path.endswith((".yaml", ".yml", ".tpl")) and (line := next(indented, None)):
                message = f"a line for {change.path} is indented with a no-break space (U+00A0)"
                notes.append(Note(line.number, f"{message}, which YAML reads as text"))
        return tuple(notes)


@dataclass(frozen=True)
class Patched:
    """A source before and after its series, with each patch's step."""

    upstream: Tree
    tree: Tree
    steps: tuple[Step, ...]


def apply_series(tree: Tree, series: Series, fuzz: int = 0) -> Patched:
    """Apply every patch in order. Raise Mismatch at the first that does not fit."""
    steps: list[Step] = []
    for entry in series.entries:
        try:
            steps.append(apply_patch(steps[-1].after if steps else tree, entry, fuzz))
        except Mismatch as error:
            error.next = error.next or f"chartquilt patch.edit --source {series.source}"
            raise
    return Patched(tree, steps[-1].after if steps else tree, tuple(steps))


def apply_patch(tree: Tree, entry: Entry, fuzz: int = 0) -> Step:
    """Apply one patch. Raises Mismatch where it is sound but does not fit `tree`."""
    try:
        return _apply(tree, entry, fuzz)
    except ChartquiltError as error:
        error.file = entry.file
        _blame_odd_spaces(error, tree, entry, fuzz)
        raise


def _apply(tree: Tree, entry: Entry, fuzz: int) -> Step:
    draft = Draft(tree, entry.strip, fuzz)
    for _, mail in groupby(sections_of(entry), lambda section: section.mail):
        draft.apply(list(mail))
    return Step(entry, tree, draft.finish(), tuple(draft.changes))


def _blame_odd_spaces(error: ChartquiltError, tree: Tree, entry: Entry, fuzz: int) -> None:
    """Add the cause to `error` if the patch gets past it with plain spaces for no-break ones."""
    try:
        data = as_utf8(entry.data).decode("latin-1")
    except ChartquiltError:
        return
    if not NO_BREAK_SPACE.search(data):
        return
    try:
        _apply(tree, replace(entry, data=NO_BREAK_SPACE.sub(" ", data).encode("latin-1")), fuzz)
    except ChartquiltError as other:
        if (other.line, other.message) == (error.line, error.message):
            return
    numbers = [n for n, line in enumerate(data.split("\n"), 1) if NO_BREAK_SPACE.search(line)]
    first = next((number for number in numbers if number >= (error.line or 0)), numbers[0])
    cause = (
        f"the patch has no-break spaces (U+00A0 or the like) where plain ones belong, as in line "
        f"{first}; copying from a web page or a mail does that"
    )
    error.details = (cause, *error.details)
    error.next = "replace them with plain spaces, or get the patch again as a file"


def sections_of(entry: Entry) -> list[Section]:
    """Return the patch's sections as the series wants them applied."""
    key = cache.key("sections", entry.data)
    sections = cache.memo(key, tuple[Section, ...], lambda: parse_patch(entry.data).sections)
    if entry.reverse:
        return [section.reversed() for section in sorted(sections, key=lambda s: -s.mail)]
    return list(sections)
