"""Rewrite a series file for a new list of patches. Its comments, options and line ends stay."""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.base import text
from chartquilt.patches.series import LINE, Entry


def rewrite(data: bytes, old: Sequence[Entry], names: Sequence[str]) -> bytes:
    """Return the series file `data`, which lists `old`, changed to list `names`.

    The comments above a patch move with it, unless they start the file.
    """
    content = text.decode(data, "series")
    newline = "\r\n" if "\r\n" in content else "\n"
    lines = [line if line[-1] in "\r\n" else line + newline for line in LINE.findall(content)]
    # Take every old patch out of `lines`, and note the places of those that stay.
    blocks, places = {}, []
    for entry in old:
        start = end = entry.line or 0
        if entry.name in names:
            start = _first_comment_above(lines, end)
            places.append(end - 1)
        blocks[entry.name] = "".join(lines[start - 1 : end])
        lines[start - 1 : end] = [""] * (end - start + 1)
    # The patches that stay take each other's places, and a new one follows the one before it.
    at = places[0] if places else len(lines)
    lines.append("")
    for name in names:
        if name in blocks:
            at = places.pop(0)
        lines[at] += blocks.get(name, name + newline)
    return text.encode_like(data, "".join(lines))


def _first_comment_above(lines: Sequence[str], number: int) -> int:
    """Return the line at which the comments of line `number` start; itself if it has none."""
    start = number
    while start > 1 and lines[start - 2].lstrip().startswith("#"):
        start -= 1
    return number if start == 1 else start


def rename(data: bytes, moves: Sequence[tuple[Entry, Entry]]) -> bytes:
    """Return the series file with each pair's second patch in the line of its first."""
    lines = LINE.findall(text.decode(data, "series"))
    for old, new in moves:
        at = (old.line or 0) - 1
        lines[at] = lines[at].replace(old.name, new.name, 1)
    return text.encode_like(data, "".join(lines))
