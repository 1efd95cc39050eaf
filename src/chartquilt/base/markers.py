"""Find the conflict markers that an unfinished merge leaves in a file."""

from __future__ import annotations

import re

from chartquilt.base.text import decode_leniently

_SIGNS = b"<" * 7, b"|" * 7, b"=" * 7, b">" * 7
_MARKER = re.compile(r"^(?:(<{7}|\|{7}|>{7})(?: .*)?|(={7})[ \t]*)\r?$", re.MULTILINE)
_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/", re.DOTALL)

Conflict = tuple[str, list[int]]
"""The first marker, and the lines of all that belong with it."""


def conflicts_in(path: str, data: bytes) -> list[Conflict]:
    """Return the conflicts in a text file; none in a binary one."""
    if b"\0" not in data and not any(sign in data for sign in _SIGNS):
        return []
    text = decode_leniently(data)
    if "\0" in text:
        return []
    conflicts: list[Conflict] = []
    is_open = False
    for match in _MARKER.finditer(text):
        marker, line = match[1] or match[2], text.count("\n", 0, match.start()) + 1
        if is_open and marker[0] != "<":
            conflicts[-1][1].append(line)
        elif marker[0] != "=" or _is_yaml_at(path, text, match.start()):
            conflicts.append((marker, [line]))
        else:
            continue
        is_open = marker[0] != ">"
    return conflicts


def _is_yaml_at(path: str, text: str, offset: int) -> bool:
    """In prose, seven equals signs alone underline a heading."""
    in_comment = any(one.start() < offset < one.end() for one in _COMMENT.finditer(text))
    return path.endswith((".yaml", ".yml")) and not in_comment
