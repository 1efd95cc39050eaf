"""Split a Go template into its ``{{ ... }}`` actions, and an action into tokens.

A token is a string with its quotes, a word such as ``include`` or ``$x.Values.a``, or a sign.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|`[^`]*+`|'(?:\\.|[^'\\\n])*+'"""
_COMMENT = r"/\*(?:[^*]*+\*)+?/"
_ACTION = re.compile(
    rf"""\{{\{{(?:-\s)?+\s*+(?:{_COMMENT}\s*+-?|((?:[^"`'}}]++|{_STRING})*+))\}}\}}""", re.DOTALL
)
# A field that touches a closing bracket belongs to it: (a).b is not (a) .b. One that touches a
# keyword does not.
_TOKEN = re.compile(rf"({_STRING}|:=|(?:if|with|range)(?=\.)|\)(?:\.\w++)*+|[\w$.+-]++|\S)")
_TEMPLATE = re.compile(r"(charts/[^/]+/)*templates/")
# These characters stand in for `{{-` and `-}}` while white space is trimmed.
_TRIM_BEFORE, _TRIM_AFTER = "\0", "\1"


class TemplateAction(NamedTuple):
    """One ``{{ ... }}``, from the offset of its first brace to that after its last."""

    start: int
    end: int
    code: str
    """What stands between the braces, with a closing trim mark; empty for a comment."""


@lru_cache(maxsize=2048)
def scan(template: str) -> list[TemplateAction]:
    """Return every action, comments included."""
    return [TemplateAction(*match.span(), match[1] or "") for match in _ACTION.finditer(template)]


def tokenize(code: str) -> list[str]:
    """Return the tokens of an action's code."""
    return _TOKEN.findall(code.removesuffix("-"))


def actions(template: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the offset and the tokens of each action that is not a comment."""
    return ((action.start, tokenize(action.code)) for action in scan(template) if action.code)


def unquote(token: str) -> str:
    """Return the text of a string token."""
    text = token[1:-1]
    return text.replace('\\"', '"').replace("\\n", "\n") if token[0] == '"' else text


def names_after(template: str, *keywords: str) -> list[tuple[TemplateAction, str]]:
    """Return each string that directly follows one of `keywords`, as a name follows ``define``."""
    if not any(keyword in template for keyword in keywords):
        return []
    has_keyword = re.compile("|".join(keywords)).search
    return [
        (action, name)
        for action in scan(template)
        if has_keyword(action.code)
        for keyword, name in _named(action.code)
        if keyword in keywords
    ]


@lru_cache(maxsize=16384)
def _named(code: str) -> list[tuple[str, str]]:
    tokens = tokenize(code) if '"' in code or "`" in code else []
    pairs = pairwise(tokens)
    return [(word, unquote(string)) for word, string in pairs if string[0] in '"`']


@lru_cache(maxsize=4096)
def defined_names(template: str) -> frozenset[str]:
    """Return the names that ``define`` and ``block`` give,
    also in a template that does not parse.
    """
    return frozenset(name for _, name in names_after(template, "define", "block"))


@lru_cache(maxsize=4096)
def defined_in(data: bytes) -> frozenset[str]:
    """Return `defined_names` of a file, which is decoded only if it may have any."""
    return defined_names(text_of(data)) if b"define" in data or b"block" in data else frozenset()


def printed(template: str, start: int, end: int) -> str:
    """Return what the text between two actions prints, once trim marks and comments are applied."""
    text = _ACTION.sub(lambda action: _trim_marks(action[0]), template[start:end])
    if re.fullmatch(r"\s-\}\}", template[max(start - 4, 0) : start]):
        text = _TRIM_AFTER + text
    if re.fullmatch(r"\{\{-\s", template[end : end + 4]):
        text += _TRIM_BEFORE
    return re.sub(rf"\s*{_TRIM_BEFORE}|{_TRIM_AFTER}\s*", "", text)


def _trim_marks(action: str) -> str:
    """Return what stands in for an action: a mark for each side on which it trims white space."""
    before = _TRIM_BEFORE if action.startswith("{{-") else ""
    after = _TRIM_AFTER if action.endswith("-}}") else ""
    return before + after


def rewrite(template: str, trigger: re.Pattern[str], change: Callable[[list[str]], None]) -> str:
    """Let `change` edit the tokens, and the gaps between them, of each action with `trigger`."""

    def one(match: re.Match[str]) -> str:
        if not match[1] or not trigger.search(match[1]):
            return match[0]
        code = match[1].removesuffix("-")
        tokens = [token for token in _TOKEN.split(code) if token]
        change(tokens)
        start = match.start(1) - match.start()
        return match[0][:start] + "".join(tokens) + match[0][start + len(code) :]

    return _ACTION.sub(one, template)


def command_end(tokens: list[str], start: int) -> int:
    """Return the index of the last token of the command that begins at `start`."""
    depth = 0
    for index in range(start + 1, len(tokens)):
        if depth == 0 and tokens[index][0] in "|)":
            return index - 1
        depth += {"(": 1, ")": -1}.get(tokens[index][0], 0)
    return len(tokens) - 1


def text_of(data: bytes) -> str:
    """Return a template's text, which encodes to the same bytes again with ``surrogateescape``."""
    return data.decode(errors="surrogateescape")


@lru_cache(maxsize=4096)
def is_template(path: str) -> bool:
    """Return whether Helm takes the file at `path` in a chart for a template."""
    return _TEMPLATE.match(path) is not None
