"""The one error that reaches the user: what is wrong, where, and what to do next."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Sequence


class ChartquiltError(Exception):
    """A step failed for a reason that the user can act on."""

    status = 1
    masked = False
    """Whether credentials in it have been dealt with: hidden, or shown on request."""
    _folded = False

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        line: int | None = None,
        details: Iterable[str] = (),
        next: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line
        self.details = tuple(details)
        self.next = next

    def __str__(self) -> str:
        if self._folded:
            return self.message
        where = place(self.file, self.line)
        lines = [f"{where}: {self.message}" if where else self.message, *self.details]
        lines += [f"next: {self.next}"] if self.next else []
        # Every further line is indented, so that quoted text cannot pass for a message of ours.
        return "\n  ".join(re.sub(r"\n(?!  )", "\n  ", line) for line in lines)


class UsageError(ChartquiltError):
    """The command line or the configuration is wrong."""

    status = 2


def place(file: str | None, line: int | None) -> str:
    """Spell a position as editors read it: ``file:line``, ``file`` or nothing."""
    return f"{file}:{line}" if file and line else file or ""


def together(errors: Sequence[ChartquiltError]) -> ChartquiltError:
    """Fold several problems into one error, so that one run reports them all."""
    first, *others = errors
    if not others:
        return first
    rest = "".join(f"\nerror: {error}" for error in others)
    folded = type(first)(f"{first}{rest}")
    folded._folded = True
    return folded


def from_system(error: OSError | MemoryError) -> ChartquiltError:
    """Return an error of the operating system as one of ours."""
    if isinstance(error, MemoryError):
        return ChartquiltError("out of memory", next="give the job more, or pass --jobs 1")
    file = (
        os.fsdecode(error.filename)
        if isinstance(error.filename, str | bytes | os.PathLike)
        else None
    )
    notes = getattr(error, "__notes__", [None])
    return ChartquiltError(error.strerror or str(error), file=file, next=notes[0])


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is most likely a typo for."""
    folded = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.lower(), folded, n=1)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return the tail of a message about an unknown word; empty when nothing is near."""
    match = nearest(word, known)
    return f"; did you mean {match!r}?" if match else ""
