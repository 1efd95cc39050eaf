"""File names as diff headers spell them, and the paths that they mean."""

from __future__ import annotations

import re
from datetime import datetime

from chartquilt.base.tree import inside
from chartquilt.patches.model import Refusal, readable

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|.)")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_DATE = re.compile(r" +(?=\d{4}-\d\d-\d\d \d\d:\d\d|\w{3} \w{3} [ \d]\d \d\d:\d\d)")
_NEAR_EPOCH = re.compile(r"((?:1970-01-01|1969-12-31) \d\d:\d\d:00)(?:\.0+)?(?: ([+-]\d{4}))?")


def unquote(name: str) -> str:
    """Return a file name without git's quotes and C-style escapes."""
    quoted = _QUOTED.match(name)
    if not quoted:
        return name
    return _ESCAPE.sub(
        lambda m: chr(int(m[1], 8)) if len(m[1]) == 3 else _ESCAPES.get(m[1], m[1]), quoted[1]
    )


def header_name(header: str) -> tuple[str | None, bool]:
    """Return the name on a ``---`` or ``+++`` line, and whether its date says that there is no
    file.
    """
    rest = header[4:].strip(" \r\n")
    if quoted := _QUOTED.match(rest):
        name, date = unquote(rest), rest[quoted.end() :]
    else:
        name, _, date = (rest if "\t" in rest else _DATE.sub("\t", rest, 1)).partition("\t")
    return None if name == "/dev/null" else name, _is_epoch(date.strip())


def _is_epoch(date: str) -> bool:
    near = _NEAR_EPOCH.fullmatch(date)
    if not near:
        return date == "Thu Jan  1 00:00:00 1970"
    try:
        return datetime.fromisoformat(near[1] + (near[2] or "+0000")).timestamp() == 0
    except ValueError:
        return False


def git_names(header: str) -> tuple[str, str]:
    """Return the two names on a ``diff --git`` line.

    Spaces are not quoted, but both names end alike.
    """
    rest = header.removeprefix("diff --git ").rstrip(" \r\n")
    if quoted := _QUOTED.match(rest):
        return unquote(rest), unquote(rest[quoted.end() :].lstrip(" "))
    splits = [(rest[: m.start()], rest[m.end() :]) for m in re.finditer(" ", rest[:4096])]
    alike = (s for s in splits if s[0] == s[1] or s[0].partition("/")[2] == s[1].partition("/")[2])
    old, new = next(alike, splits[0] if splits else (rest, rest))
    return old, unquote(new)


def stripped(name: str, strip: int, line: int) -> str:
    """Return the path that `name` means under ``-p<strip>``.

    It lies in the tree, outside ``.git``.
    """
    parts = re.split("/+", name)
    if len(parts) <= strip:
        message = f"the name {readable(name)} has too few folders for -p{strip}"
        raise Refusal(message, line, f"put -p{len(parts) - 1} after the patch's name in the series")
    try:
        rest = "/".join(parts[strip:]).encode("latin-1").decode()
    except UnicodeDecodeError:
        raise Refusal(f"the name {readable(name)} is not UTF-8", line, "rename the file") from None
    path = inside(rest)
    if not path or ".git" in path.lower().split("/"):
        message = f"the path {rest or readable(name)} leads outside the source's files"
        raise Refusal(message, line, "name files relative to the source's root")
    return path
