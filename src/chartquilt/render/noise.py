"""Blank out what differs between two renders of the same inputs, and nothing beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from chartquilt.kube.shape import Key, Objects

VARIES = "(varies)"

# What the fixed functions give for random text, a UUID and the clock.
_STAND_IN = re.compile(
    r"(?i)x0x0|xzxz|(?<![a-z])x{4,}(?![a-z])|(?<![\w.])1{4,}(?![\w.])|00000000-0000-4000"
    r"|(?<!\d)(2000-?01-?01|946684800)"
)
_TOKEN = re.compile(r"[\w+/-]+={0,2}(?![\w+/-])|[\w+/-]+|.", re.DOTALL)
_PEM = re.compile(r"(?s)(-----BEGIN [A-Z ]+-----\s*).*?(\s*-----END)")


def is_fresh(text: object) -> bool:
    """Return whether, in a cluster, `text` would be new at every upgrade."""
    return isinstance(text, str) and (VARIES in text or _STAND_IN.search(text) is not None)


def steady_objects(one: Objects, other: Objects) -> Objects:
    """Return the objects of two renders of one input, with what varies blanked out.

    Objects whose names vary are paired by kind, in their order.
    """
    strangers = [key for key in other if key not in one]
    result = {}
    for key, body in one.items():
        twin = key if key in other else next((k for k in strangers if k.kind == key.kind), None)
        if twin in strangers:
            strangers.remove(twin)
        if twin is None:
            result[key] = body
            continue
        name = _steady_line(key.name, twin.name, re.compile(r"[^-.]+|."))
        while (steadied := Key(key.kind, key.namespace, name)) in result:
            name += "'"
        result[steadied] = steady(body, other[twin])
    return result


def steady(one: Any, other: Any) -> Any:
    """Return `one`, with `VARIES` wherever `other` differs."""
    if one == other:
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        return type(one)({key: steady(one[key], other[key]) for key in one if key in other})
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        if sorted(one, key=repr) == sorted(other, key=repr):
            return sorted(one, key=repr)
        return [steady(*pair) for pair in zip(one, other, strict=True)]
    if isinstance(one, str) and isinstance(other, str):
        return "\n".join(_steady_lines(*_without_varying_keys(one, other)))
    return VARIES


def _without_varying_keys(one: str, other: str) -> tuple[list[str], list[str]]:
    """Return the lines of both texts, with each PEM block that differs blanked as a whole.

    Two generated certificates share some lines by chance, and may differ in length.
    """

    def blank(text: str, twin: str) -> list[str]:
        kept = _PEM.sub(lambda m: m[0] if m[0] in twin else f"{m[1]}{VARIES}{m[2]}", text)
        return kept.split("\n")

    return blank(one, other), blank(other, one)


def _steady_lines(one: list[str], other: list[str]) -> Iterator[str]:
    if len(one) == len(other):
        yield from (_steady_line(a, b) for a, b in zip(one, other, strict=True))
        return
    for tag, start, end, _, _ in SequenceMatcher(None, one, other).get_opcodes():
        if tag == "equal":
            yield from one[start:end]
        else:
            yield VARIES


def _steady_line(one: str, other: str, token: re.Pattern[str] = _TOKEN) -> str:
    """Blank the words in which two lines differ, or all from the first such to the last.

    ``id = ab12`` and ``id = cd34`` give ``id = (varies)``.
    """
    if one == other:
        return one
    ours, theirs = token.findall(one), token.findall(other)
    pairs = list(zip(ours, theirs, strict=False))
    if len(ours) == len(theirs) and all(a == b or min(len(a), len(b)) > 1 for a, b in pairs):
        return "".join(a if a == b else VARIES for a, b in pairs)
    start = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
    tails = list(zip(ours[start:][::-1], theirs[start:][::-1], strict=False))
    kept = next((i for i, (a, b) in enumerate(tails) if a != b), len(tails))
    return "".join([*ours[:start], VARIES, *ours[len(ours) - kept :]])
