"""Find where a hunk goes, as GNU patch does.

1. The first guess is the line in the hunk's header, plus the offset at which the hunk before it
   matched.
2. Then come +1, -1, +2, -2 and so on, without limit. The backward search stops at the last changed
   line. Two hunks may share context, but their changes must be in order.
3. Less context before the change than after ties the hunk to the start of the file, if its header
   says line 1 or 0. Less context after than before always ties it to the end.
4. A hunk without old lines is inserted where its header says.

tests/patches/test_against_gnu_patch.py compares 1,200 generated cases with GNU patch, with and
without fuzz.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.patches.model import Hunk


@dataclass(frozen=True)
class Placed:
    """A hunk, and the index in the old file of its first line."""

    hunk: Hunk
    index: int
    fuzz: int = 0

    @property
    def offset(self) -> int:
        """How many lines from its header's position the hunk matched."""
        return self.index - self.hunk.index

    @property
    def first(self) -> int:
        """The index of the first line that changes."""
        return self.index + self.hunk.leading

    @property
    def end(self) -> int:
        """The index after the last line that changes."""
        return self.index + len(self.hunk.old) - self.hunk.trailing


def place(hunk: Hunk, lines: list[str], previous: Placed | None, fuzz: int = 0) -> Placed | None:
    """Return where `hunk` matches with the least fuzz.

    It may lie before `previous`: callers check.
    """
    guess = hunk.index + (previous.offset if previous else 0)
    if not hunk.old:
        return Placed(hunk, guess) if 0 <= guess <= len(lines) else None
    floor = previous.end if previous else 0
    context = max(hunk.leading, hunk.trailing)
    for level in range(min(fuzz, context) + 1):
        # Fuzz first wears down the longer context. The shorter one marks an end of the file.
        head, tail = level + hunk.leading - context, level + hunk.trailing - context
        last = len(lines) - len(hunk.old) + max(tail, 0)
        if head < 0 and hunk.old_start <= 1:
            candidates = iter([0] if floor <= hunk.leading else [])
        elif tail < 0:
            candidates = iter([last] if last >= floor else [])
        else:
            candidates = _outwards(guess, floor, last)
        head = max(head, 0)
        wanted = hunk.old[head : len(hunk.old) - max(tail, 0)]
        for index in candidates:
            if lines[index + head : index + head + len(wanted)] == wanted:
                return Placed(hunk, index, level)
    return None


def _outwards(guess: int, floor: int, last: int) -> Iterator[int]:
    """Yield the guess, then +1, -1, +2, -2 and so on. Only the backward search stops at `floor`."""
    for distance in range(max(0, guess - last), max(last - guess, guess - floor) + 1):
        if 0 <= guess + distance <= last:
            yield guess + distance
        if distance and floor <= guess - distance <= last:
            yield guess - distance


def splice(lines: list[str], placed: list[Placed]) -> list[str]:
    """Return `lines` with the hunks applied.

    Context comes from the file, where fuzz let it differ.
    """
    result: list[str] = []
    done = 0
    for one in placed:
        at = one.index
        for sign, text, _ in one.hunk.lines:
            if sign != " ":
                result += lines[done:at]
                done = at + 1 if sign == "-" else at
            if sign == "+":
                result.append(text)
            else:
                at += 1
    result += lines[done:]
    if "".join(result[:-1]).count("\n") == len(result) - 1:
        return result
    # A line that lacked its newline at the end of the file may now have others after it.
    return [line if line.endswith("\n") else line + "\n" for line in result[:-1]] + result[-1:]
