"""Hide credentials in all that we print. Every task and format goes through this module.

There are two kinds of text. The text of a file (`file_text`) is judged by its shape: whatever
stands after ``password:`` is hidden. A sentence (`message`) cannot be, as in "Secret/db-password:
not found". There we hide what has a credential's form, such as the login of a URL, and the very
values that this run has seen under a credential's name (`learn`).
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.masking.credentials import (
    CONFIG_FILE,
    GROUPS,
    HIDDEN,
    is_credential,
    is_harmless,
    looks_random,
    mask_line,
    mask_sentence,
    names_password,
)

_ENTRY = re.compile(r"""(?P<lead>[\s-]*)["']?(?P<name>[\w./-]+)["']?\s*[:=][ \t]*(?P<value>.*)""")
_QUOTED_LINES = re.compile(r"(?m)(?:^ *[-+] .*\n?)+")


def learn(read: Callable[[], object]) -> None:
    """Hide the credentials in some values or objects from all that this run prints from now on.

    `read` returns the data. It is called when the next message is masked, so perhaps never.
    """
    settings.run_state().credentials.add(read)


def message(text: str) -> str:
    """A finding's message, an error or a line of the log, with its credentials hidden."""
    text = settings.run_state().credentials.hide(text)
    return "\n".join(map(mask_sentence, text.split("\n")))


def mask_error(error: ChartquiltError) -> ChartquiltError:
    """Hide the credentials in `error` itself. Its lines that start with - or + quote a file."""

    def quoted(block: re.Match[str]) -> str:
        parts = re.findall(r"(?m)^( *[-+] )(.*)", block[0])
        lines = file_text("\n".join(line for _, line in parts)).split("\n")
        signed = [sign + line for (sign, _), line in zip(parts, lines, strict=True)]
        return "\n".join(signed) + "\n" * block[0].endswith("\n")

    def masked(text: str) -> str:
        return message(_QUOTED_LINES.sub(quoted, text))

    if not error.masked:
        error.message = masked(error.message)
        error.details = tuple(masked("\n".join(error.details)).split("\n")) if error.details else ()
        error.next = error.next and message(error.next)
        error.args, error.masked = (error.message,), True
    return error


@lru_cache(maxsize=256)
def file_text(text: str) -> str:
    """The text of a file with its credentials hidden, and as many lines as before."""
    lines = text.split("\n")
    masked = [mask_line(line) for line in lines]
    for index, start in (*_key_lines(lines), *_nested_lines(lines)):
        if start < len(lines[index].rstrip()):
            masked[index] = mask_line(lines[index][:start]) + HIDDEN
    return "\n".join(masked)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _key_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """The lines of a private key, and those that hold one random word and no checksum."""
    inside = False
    for index, line in enumerate(lines):
        inside = inside and "-----END" not in line
        word = line.strip()
        digest = len(lines) == 1 and re.fullmatch(r"[0-9a-f-]+", word)
        if inside or (len(word) >= 20 and looks_random(word) and not digest):
            yield index, _indent(line)
        inside = inside or re.search(r"-----BEGIN.* PRIVATE KEY[ A-Z]*-----\s*$", line) is not None


def _nested_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Values that an earlier line shows to be credentials, each with the column that it starts."""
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
            yield from _members(lines, index, depth)
        elif names_password(name) or (
            value[:1] in ("|", ">", "[", "") and is_credential(name, "x")
        ):
            yield from _continued(lines, index, entry)


def _members(lines: list[str], index: int, depth: int) -> Iterator[tuple[int, int]]:
    """Each value of a map or list of credentials. A file of settings keeps its ordinary lines."""
    below = list(_below(lines, index, depth))
    level = min((_indent(lines[i]) for i in below if lines[i].lstrip()[:1] not in "{#"), default=0)
    for member in (i for i in below if _indent(lines[i]) == level):
        entry = _ENTRY.match(lines[member])
        if entry and not CONFIG_FILE.search(entry["name"]):
            if not is_harmless(entry["name"], entry["value"].strip().strip("\"'")):
                yield from _value_lines(lines, member, entry)
        elif not entry and lines[member].lstrip().startswith("- "):
            yield member, level + 2


def _value_lines(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[tuple[int, int]]:
    if is_credential("password", entry["value"]):
        yield index, entry.start("value")
    yield from _continued(lines, index, entry)


def _continued(lines: list[str], index: int, entry: re.Match[str]) -> Iterator[tuple[int, int]]:
    """The further lines of a value. Entries of a map below it have names of their own."""
    block = entry["value"][:1] in ("|", ">")
    for below in _below(lines, index, len(entry["lead"])):
        line = lines[below]
        if not block and re.match(r"""[\s-]*["']?[\w./-]+["']?\s*(:(\s|$)| = )""", line):
            return
        if is_credential("password", line):
            yield below, _indent(line)


def _below(lines: list[str], index: int, depth: int) -> Iterator[int]:
    for below in range(index + 1, len(lines)):
        text, indent = lines[below].strip(), _indent(lines[below])
        if not text or (text.startswith("{{") and indent <= depth):
            continue
        if indent < depth or (indent == depth and not text.startswith("- ")):
            return
        yield below
