"""What a fragment of a template names: one line, a condition, or the lines that a patch adds.

A fragment may begin or end within an action, so it cannot be parsed, and is searched as text. For
a whole template, ask `paths.value_paths` and `lexer.names_after`.
"""

from __future__ import annotations

import re

from chartquilt.yaml.data import KeyPath

_VALUE = re.compile(rb"\.Values((?:\.\w+)+)")
_INCLUDE = re.compile(r'\b(?:include|template)\s+"([^"]+)"')


def values_in(fragment: bytes) -> list[KeyPath]:
    """Return the paths of the values that it spells out: ``("a", "b")`` for ``.Values.a.b``."""
    return [tuple(match.decode().split(".")[1:]) for match in _VALUE.findall(fragment)]


def includes_in(fragment: str) -> list[str]:
    """Return the quoted name after each ``include`` and ``template``."""
    return _INCLUDE.findall(fragment)
