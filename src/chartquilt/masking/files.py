"""Hide what looks like a credential in the text of a file, where one line may betray another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from chartquilt.masking.credentials import (
    CONFIG_FILE,
    GROUPS,
    HIDDEN,
    is_credential,
    is_harmless,
    looks_random,
    mask_line,
    names_password,
)

_ENTRY = re.compile(r"""(?P<lead>[\s-]*)["']?(?P<name>[\w./-]+)["']?\s*[:=][ \t]*(?P<value>.*)""")

_Position = tuple[int, int]
"""The index of a line, and the column from which it is hidden."""


@lru_cache(maxsize=256)
def mask_file(text: str) -> str:
    """Return a file's text with what looks like a credential hidden, and as many lines."""
    lines = text.split("\n")
    masked = [mask_line(line) for line in lines]
    for index, start in (*_key_lines(lines), *_nested_lines(lines)):
        if start < len(lines[index].rstrip()):
            masked[index] = mask_line(lines[index][:start]) + HIDDEN
    return "\n".join(masked)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _key_lines(lines: list[str]) -> Iterator[_Position]:
    """Yield the lines of a private key, and those that are one random word and no checksum."""
    inside = False
    for index, line in enumerate(lines):
        inside = inside and "-----END" not in line
        word = line.strip()
        digest = len(lines) == 1 and re.fullmatch(r"[0-9a-f-]+", word)
        if inside or (len(word) >= 20 and looks_random(word) and not digest):
            yield index, _indent(line)
        inside = inside or re.search(r"-----BEGIN.* PRIVATE KEY[ A-Z]*-----\s*$", line) is not None


def _nested_lines(lines: list[str]) -> Iterator[_Position]:
    """Yield the values that another line shows to be credentials.

    These are the ``value`` beside ``name: DB_PASSWORD``, the ``data`` of a Secret, and the lines
    below ``password: |``.
    """
    has_secret = any(re.fullmatch(r"\s*kind: *[\"']?Secret\W*", line) for line in lines)
    for index, line in enumerate(lines):
        entry = _ENTRY.match(line)
        if entry is None:
            continue
        name, value, depth = entry["name"], entry["value"].strip(), len(entry["lead"])
        if name == "name" and is_credential(value.strip("\"',"), "x"):
            for near in (index + 1, index - 1):
                other = _ENTRY.match(lines[near]) if 0 <= near < len(lines) else None
                in_item = "-" not in (lines[max(near, index)] if other else "")[:depth]
                if other and in_item and other["name"] == "value":
                    yield from _value_lines(lines, near, other)
        elif (has_secret and name in ("data", "stringData")) or name.lower() in GROUPS:
            yield from _member_lines(lines, index, depth)
        elif names_password(name) or (
            value[:1] in ("|", ">", "[", "") and is_credential(name, "x")
        ):
            yield from _further_lines(lines, index, entry)


def _member_lines(lines: list[str], index: int, depth: int) -> Iterator[_Position]:
    """Yield each value in the map or list of credentials that starts at line `index`.

    A file of settings within it keeps its ordinary lines.
    """
    below = list(_lines_below(lines, index, depth))
    level = min((_indent(lines[i]) for i in below if lines[i].lstrip()[:1] not in "{#"), default=0)
    for member in (i for i in below if _indent(lines[i]) == level):
        entry = _ENTRY.match(lines[member])
        if entry and not CONFIG_FILE.search(entry["name"]):
            if not is_harmless(entry["name"], entry["value"].strip().strip("\"'")):
                yield from _value_lines(lines, member, entry)
        elif not entry and lines[member].lstrip().startswith("- "):
            yield member, level + 2


def _value_lines(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[_Position]:
    """Yield all lines of the value of `entry`, which is known to be a credential."""
    if is_credential("password", entry["value"]):
        yield index, entry.start("value")
    yield from _further_lines(lines, index, entry)


def _further_lines(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[_Position]:
    """Yield the lines that go on with a value. The entries of a map have names of their own."""
    block = entry["value"][:1] in ("|", ">")
    for below in _lines_below(lines, index, len(entry["lead"])):
        line = lines[below]
        if not block and re.match(r"""[\s-]*["']?[\w./-]+["']?\s*(:(\s|$)| = )""", line):
            return
        if is_credential("password", line):
            yield below, _indent(line)


def _lines_below(lines: list[str], index: int, depth: int) -> Iterator[int]:
    """Yield the index of each line that YAML nests under the key at line `index`."""
    for below in range(index + 1, len(lines)):
        text, indent = lines[below].strip(), _indent(lines[below])
        if not text or (text.startswith("{{") and indent <= depth):
            continue
        if indent < depth or (indent == depth and not text.startswith("- ")):
            return
        yield below
