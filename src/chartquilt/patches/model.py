"""What a patch says, once read. Text is latin-1, so that each character stands for one byte."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy

NO_BREAK_SPACE = re.compile("\xc2\xa0|\xe2\x80[\x87\xaf]|(?<![\x80-\x9f\xa1-\xff])\xa0")
"""In UTF-8, or as the one byte of latin-1."""


class Line(NamedTuple):
    """A hunk's line: its sign (space, - or +), its text, and its line in the patch file."""

    sign: str
    text: str
    number: int


@dataclass(frozen=True)
class Hunk:
    """A hunk is one run of changes with its context. `line` is that of its header."""

    line: int
    old_start: int
    new_start: int
    lines: tuple[Line, ...]

    @lazy
    def old(self) -> list[str]:
        """The lines that it expects."""
        return [line.text for line in self.lines if line.sign != "+"]

    @lazy
    def new(self) -> list[str]:
        """The lines that it leaves."""
        return [line.text for line in self.lines if line.sign != "-"]

    @lazy
    def leading(self) -> int:
        """The context lines before the first change."""
        return next(i for i, line in enumerate(self.lines) if line.sign != " ")

    @lazy
    def trailing(self) -> int:
        """The context lines after the last change."""
        return next(i for i, line in enumerate(reversed(self.lines)) if line.sign != " ")

    @property
    def index(self) -> int:
        """Where the header puts the hunk, from 0. With no old lines it names the line before."""
        return self.old_start - 1 if self.old else self.old_start

    def with_crlf(self) -> Hunk:
        """Return the hunk with CRLF at the end of each line."""
        lines = (line._replace(text=re.sub(r"\r?\n", "\r\n", line.text)) for line in self.lines)
        return replace(self, lines=tuple(lines))

    def reversed(self) -> Hunk:
        """Return the hunk that undoes this one."""
        opposite = {" ": " ", "+": "-", "-": "+"}
        lines = tuple(line._replace(sign=opposite[line.sign]) for line in self.lines)
        return Hunk(self.line, self.new_start, self.old_start, lines)


class Operation(Enum):
    """This is what a section does to its file."""

    EDIT = auto()
    CREATE = auto()
    DELETE = auto()
    RENAME = auto()
    COPY = auto()


class Block(NamedTuple):
    """One direction of a git binary patch: the whole new content, or a delta."""

    is_delta: bool
    data: bytes


@dataclass(frozen=True)
class Section:
    """A patch's change to one file. Names still have the folders that ``-pN`` strips."""

    line: int
    operation: Operation
    old: str | None
    new: str | None
    hunks: tuple[Hunk, ...] = ()
    old_mode: int | None = None
    new_mode: int | None = None
    blocks: tuple[Block, ...] = ()
    blobs: tuple[str, str] = ("", "")
    mail: int = 0
    """Which of the patch file's mails holds the section."""
    text: bytes = b""
    """The section as the patch file has it."""

    def reversed(self) -> Section:
        """Return the section that undoes this one. Raise Refusal where there is none."""
        if self.operation is Operation.COPY or len(self.blocks) == 1:
            raise Refusal("this change cannot be applied in reverse", self.line)
        opposite = {Operation.CREATE: Operation.DELETE, Operation.DELETE: Operation.CREATE}
        return replace(
            self,
            operation=opposite.get(self.operation, self.operation),
            old=self.new,
            new=self.old,
            hunks=tuple(hunk.reversed() for hunk in self.hunks),
            old_mode=self.new_mode,
            new_mode=self.old_mode,
            blocks=self.blocks[::-1],
            blobs=(self.blobs[1], self.blobs[0]),
        )


class Refusal(ChartquiltError):
    """The patch itself is faulty, whatever it is applied to. The caller fills in the file."""

    def __init__(self, message: str, line: int | None, next: str | None = None) -> None:
        super().__init__(message, line=line, next=next)


class Mismatch(ChartquiltError):
    """The patch is sound, but does not fit the tree."""


def split_lines(data: bytes) -> list[str]:
    """Return lines with their ends. Only LF ends a line."""
    # str.splitlines would also end a line at a lone CR, a form feed and the like.
    return io.StringIO(data.decode("latin-1"), newline="\n").readlines()


def join_lines(lines: list[str]) -> bytes:
    """Return the bytes that `split_lines` made `lines` of."""
    return "".join(lines).encode("latin-1")


def readable(text: str) -> str:
    """Return a line or name of a patch, for a message."""
    return text.encode("latin-1").decode(errors="replace").removesuffix("\n")
