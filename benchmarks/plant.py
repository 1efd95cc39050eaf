"""Everyday slips, each as a small change to one line of a patch."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from random import Random

_Change = Callable[[re.Match[str], Random], str]


def _typo(match: re.Match[str], random: Random) -> str:
    """Swap two neighbouring letters of the word, or leave one out."""
    word = match[0]
    at = random.randrange(1, len(word) - 1)
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return swapped if swapped != word and random.random() < 0.5 else word[:at] + word[at + 1 :]


def _other_depth(match: re.Match[str], random: Random) -> str:
    return str(max(int(match[0]) + random.choice((-2, 2)), 0))


def _other_indent(match: re.Match[str], random: Random) -> str:
    return random.choice((match[0][2:], match[0] + "  "))


def _put(text: str) -> _Change:
    return lambda match, _: match.expand(text)


_SLIPS: dict[str, list[tuple[str, _Change]]] = {
    "key": [(r"(?:(?<=^)|(?<=[\s-]))[A-Za-z]{4,}(?=:(\s|$))", _typo)],
    "constant": [(r"(?<=: )[A-Za-z]{4,}$|(?<=: \")[A-Za-z]{4,}(?=\"$)", _typo)],
    "quoting": [(r" ?\| ?s?quote\b", _put("")), (r'(?<=: )"([^"]*)"$', _put(r"\1"))],
    "indentation": [(r"^ {2,}(?=[^\s{#])", _other_indent), (r"(?<=indent )\d+", _other_depth)],
    "trim mark": [(r"(?<=[^-]) \}\}$", _put(" -}}")), (r"(?<=\s)\{\{ ", _put("{{- "))],
    "scope": [
        (r"\$\w*(?=\.(Values|Release|Chart)\b)", _put("")),
        (r"(?<= )\$(envAll|root)?(?=[ )])", _put(".")),
    ],
    "conversion": [(r"\| ?(toYaml|toJson|b64enc) ?|\b(toYaml|toJson) (?!\|)", _put(""))],
    "name": [(r'(?<=[."])[\w-]{4,}(?=")(?!":)', _typo), (r"(?<=name: )[a-z][\w-]{3,}$", _typo)],
    "path": [
        (r"(?<=\.Values\.)\w+\.(?=\w)", _put("")),
        (r"(?<=\w\.)\w{4,}(?=[. )]|$)", _typo),
    ],
}
"""For each kind: what it needs in a line, and what it puts there."""

HUNK = "hunk left out"
KINDS = (*_SLIPS, HUNK)


def slips_in(line: str, kind: str, random: Random) -> Iterator[str]:
    """Yield `line` with one slip of `kind`, for each place where it could be made."""
    if kind in ("scope", "conversion", "path") and "{{" not in line:
        return
    for pattern, change in _SLIPS[kind]:
        for match in re.finditer(pattern, line):
            slipped = line[: match.start()] + change(match, random) + line[match.end() :]
            if slipped != line:
                yield slipped
