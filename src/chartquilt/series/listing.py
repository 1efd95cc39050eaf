"""Rewrite a series file for a new list of patches. Its comments, options and line ends stay."""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.base import text
from chartquilt.patches.series import LINE, Entry


def rewrite(data: bytes, old: Sequence[Entry], names: Sequence[str]) -> bytes:
    """The series file for `names`. A comment above a patch moves with it, but not from line 1."""
    content = text.decode(data, "series")
    newline = "\r\n" if "\r\n" in content else "\n"
    lines = [line if line[-1] in "\r\n" else line + newline for line in LINE.findall(content)]
    blocks, slots = {}, []
    for entry in old:
        start = end = entry.line or 0
        while entry.name in names and start > 1 and lines[start - 2].lstrip().startswith("#"):
            start -= 1
        start = end if start == 1 else start
        blocks[entry.name] = "".join(lines[start - 1 : end])
        lines[start - 1 : end] = [""] * (end - start + 1)
        slots += [end - 1] if entry.name in names else []
    # The patches that stay take each other's places, and a new one follows the one before it.
    places = iter(slots)
    at = slots[0] if slots else len(lines)
    lines.append("")
    for name in names:
        at = next(places) if name in blocks else at
        lines[at] += blocks.get(name, name + newline)
    return text.encode_like(data, "".join(lines))


def rename(data: bytes, moves: Sequence[tuple[Entry, Entry]]) -> bytes:
    """The series file with the second patch of each pair in the line of the first."""
    lines = LINE.findall(text.decode(data, "series"))
    for old, new in moves:
        at = (old.line or 0) - 1
        lines[at] = lines[at].replace(old.name, new.name, 1)
    return text.encode_like(data, "".join(lines))
