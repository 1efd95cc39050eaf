"""Which patch wrote a line of a patched file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.patches.apply import Patched
from chartquilt.patches.files import AppliedSection
from chartquilt.patches.series import Entry


@dataclass(frozen=True)
class Blame:
    """A patch by its name in the series, its file's label, and a line of that file."""

    patch: str
    file: str
    line: int


def blame(patched: Patched, path: str, line: int) -> Blame | None:
    """Return the ``+`` line that wrote `line` of the final file; None where upstream wrote it."""
    index = line - 1
    for entry, change in _history(patched, path):
        if change.section.blocks:
            return Blame(entry.name, entry.file, change.section.line)
        for placed in change.placed:
            # The hunks before this one are undone, so `index` counts old lines up to here.
            at, old = placed.index, placed.index
            for sign, _, number in placed.hunk.lines:
                if at > index:
                    break
                if sign == "+" and at == index:
                    return Blame(entry.name, entry.file, number)
                if sign != "-":
                    at += 1
                if sign != "+":
                    old += 1
            index += old - at
            if index < placed.end:
                break
    return None


def written_lines(patched: Patched, path: str) -> dict[int, Blame]:
    """Return `blame` for every line of the final file that a patch added, in one pass."""
    written: dict[int, Blame] = {}
    for entry, change in reversed([*_history(patched, path)]):
        if change.section.blocks:
            lines = range(1, patched.tree[path].data.count(b"\n") + 2)
            written = dict.fromkeys(lines, Blame(entry.name, entry.file, change.section.line))
            continue
        # By each edit's index in the old file: the patch's line for a +, and None for a -.
        edits: list[tuple[int, int | None]] = []
        for placed in change.placed:
            at = placed.index
            for sign, _, number in placed.hunk.lines:
                if sign == "+":
                    edits.append((at, number))
                    continue
                if sign == "-":
                    edits.append((at, None))
                at += 1
        earlier, written, shift = sorted(written.items(), reverse=True), {}, 0
        for at, added in edits:
            # A removal also passes the line that it removes, whose author is dropped.
            last_passed = at + 1 if added is None else at
            while earlier and earlier[-1][0] <= last_passed:
                line, author = earlier.pop()
                if line <= at:
                    written[line + shift] = author
            if added is not None:
                written[at + shift + 1] = Blame(entry.name, entry.file, added)
            shift += -1 if added is None else 1
        written |= {line + shift: author for line, author in earlier}
    return written


def touching(patched: Patched, path: str) -> tuple[Blame, ...]:
    """Return every patch that changed the file, in the series' order, with its first hunk there."""
    found = {}
    for entry, change in _history(patched, path):
        line = change.placed[0].hunk.line if change.placed else change.section.line
        found[entry.name] = Blame(entry.name, entry.file, line)
    return tuple(reversed(found.values()))


def _history(patched: Patched, path: str) -> Iterator[tuple[Entry, AppliedSection]]:
    """Yield the changes that made the final file, last first, through renames and copies."""
    for step in reversed(patched.steps):
        position = len(step.changes) if path in step.touched else 0
        while position:
            position -= 1
            change = step.changes[position]
            if change.path == path:
                yield step.entry, change
                if change.origin is None:
                    return
                path, position = change.origin, change.seen
