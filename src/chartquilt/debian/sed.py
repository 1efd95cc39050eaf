"""The calls of sed by which a recipe fills in tokens and renames a chart."""

from __future__ import annotations

import re
from itertools import pairwise

_SUBSTITUTION = re.compile(
    r"\s*s([^\w\s\\])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1g?\s*;?"
)
_NAME = r"[\w.-]+"
_SPACE = r"(?: |\\s|\[\[:space:\]\])?(?:\*|\\?\+)?"


def sed_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The scripts and the files."""
    scripts = [word for flag, word in pairwise(arguments) if flag == "-e"]
    rest = [word for word in arguments if not word.startswith("-") and word not in scripts]
    return (scripts, rest) if scripts else (rest[:1], rest[1:])


def substitutions(script: str) -> list[tuple[str, str]]:
    """The halves of each ``s/old/new/``; none if the script does anything else."""
    pairs, position = [], 0
    while position < len(script):
        match = _SUBSTITUTION.match(script, position)
        if match is None or re.search(r"\\\w", re.sub(r"\\\W", "", match[3])):
            return []
        pairs.append((match[2], _replacement(match[2], match[3])))
        position = match.end()
    return pairs


def _replacement(old: str, new: str) -> str:
    return re.sub(r"\\(.)|&", lambda match: match[1] or old, new)


def new_chart_name(script: str) -> tuple[str | None, str] | None:
    """The old and the new name in Chart.yaml. The old one is None where any name is replaced."""
    on_its_line = re.match(r"/\^name: ?/", script)
    pairs = substitutions(script[on_its_line.end() if on_its_line else 0 :])
    if len(pairs) != 1:
        return None
    pattern, replacement = pairs[0]
    if on_its_line and all(re.fullmatch(_NAME, half) for half in pairs[0]):
        return pattern, replacement
    old = re.fullmatch(rf"\^?name:{_SPACE}(?:({_NAME})|\.\*)\$?", pattern)
    new = re.fullmatch(rf"""name: ["']?({_NAME})["']?""", replacement)
    return (old[1], new[1]) if old and new else None
