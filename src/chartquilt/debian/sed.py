"""The calls of sed by which a recipe fills in tokens and renames a chart."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

_SUBSTITUTION = re.compile(
    r"""\s* s (?P<mark>[^\w\s\\])
    (?P<old> (?:\\.|(?!(?P=mark))[^\\])* ) (?P=mark)
    (?P<new> (?:\\.|(?!(?P=mark))[^\\])* ) (?P=mark)
    g? \s* ;?""",
    re.VERBOSE,
)
_NAME = r"[\w.-]+"
# These are the ways in which a pattern of sed spells a space.
_SPACE = r"(?: |\\s|\[\[:space:\]\])?(?:\*|\\?\+)?"


def sed_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the scripts and the files among the arguments of sed."""
    scripts = [word for flag, word in pairwise(arguments) if flag == "-e"]
    rest = [word for word in arguments if not word.startswith("-") and word not in scripts]
    if scripts:
        return scripts, rest
    return rest[:1], rest[1:]


def substitutions(script: str) -> list[tuple[str, str]]:
    """Return the halves of each ``s/old/new/``, or none if `script` does anything else."""
    pairs = []
    position = 0
    while position < len(script):
        match = _SUBSTITUTION.match(script, position)
        if match is None or _has_special_escape(match["new"]):
            return []
        pairs.append((match["old"], _replacement(match["old"], match["new"])))
        position = match.end()
    return pairs


def _has_special_escape(replacement: str) -> bool:
    """Return whether a backslash stands before a letter or digit, as for a group or a new line."""
    return any(sign.isalnum() for sign in re.findall(r"\\(.)", replacement))


def _replacement(old: str, new: str) -> str:
    """Return `new` without its backslashes, and with `old` for each bare ``&``."""
    return re.sub(r"\\(.)|&", lambda match: match[1] or old, new)


def new_chart_name(script: str) -> tuple[str | None, str] | None:
    """Return the old and the new name, if all that `script` does is to rename a chart.

    ``s/^name: a/name: b/`` gives ``a`` and ``b``. The old name is None where any is replaced.
    """
    on_name_line = re.match(r"/\^name: ?/", script)
    if on_name_line:
        script = script[on_name_line.end() :]
    pairs = substitutions(script)
    if len(pairs) != 1:
        return None
    pattern, replacement = pairs[0]
    if on_name_line and re.fullmatch(_NAME, pattern) and re.fullmatch(_NAME, replacement):
        return pattern, replacement
    old = re.fullmatch(rf"\^?name:{_SPACE}(?:({_NAME})|\.\*)\$?", pattern)
    new = re.fullmatch(rf"""name: ["']?({_NAME})["']?""", replacement)
    if old is None or new is None:
        return None
    return old[1], new[1]
