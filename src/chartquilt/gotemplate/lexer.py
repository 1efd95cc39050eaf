"""The ``{{ ... }}`` actions of a Go template, as tokens."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

_STRING = r""""(?:\\.|[^"\\\n])*+"|`[^`]*+`|'(?:\\.|[^'\\\n])*+'"""
_ACTION = re.compile(
    rf"""(\{{\{{-?\s*/\*.*?\*/\s*-?\}}\}})|(\{{\{{(?:-\s)?)((?:{_STRING}|[^"`'])*?)((?:\s-)?\}}\}})""",
    re.DOTALL,
)
_TOKEN = re.compile(rf"{_STRING}|\s+|:=|[\w$.]+|.", re.DOTALL)


def actions(template: str) -> Iterator[tuple[int, list[str]]]:
    """Each action but comments: its offset, and its tokens without white space.

    A token is a string with its quotes, a word such as ``include`` or ``$x.Values.a``, or a sign.
    """
    for match in _ACTION.finditer(template):
        if match[1] is None:
            yield match.start(), [t for t in _TOKEN.findall(match[3]) if not t.isspace()]


def rewrite(template: str, trigger: re.Pattern[str], change: Callable[[list[str]], None]) -> str:
    """Let `change` edit the tokens, white space included, of each action that has `trigger`."""

    def one(match: re.Match[str]) -> str:
        if match[1] is not None or not trigger.search(match[3]):
            return match[0]
        tokens = _TOKEN.findall(match[3])
        change(tokens)
        return match[2] + "".join(tokens) + match[4]

    return _ACTION.sub(one, template)


def command_end(tokens: list[str], start: int) -> int:
    """The index of the last token of the command that begins at `start`."""
    depth = 0
    for index in range(start + 1, len(tokens)):
        if depth == 0 and tokens[index] in ("|", ")"):
            return index - 1
        depth += {"(": 1, ")": -1}.get(tokens[index], 0)
    return len(tokens) - 1


def is_template(path: str) -> bool:
    return re.match(r"(charts/[^/]+/)*templates/", path) is not None
