"""What an unquoted YAML scalar means to each program that reads it.

Helm (and the Kubernetes client), kustomize and StarlingX each use another YAML library, and
they disagree on ``on``, ``y``, ``0640``, ``1e3`` and ``1:30``.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import lru_cache

import yaml

Scalar = str | int | float | bool | None
Dialect = Callable[[str], Scalar]


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.title(), word.upper())]


_CORE: dict[str, Scalar] = {
    **dict.fromkeys(["", "~", *_spellings("null")]),
    **dict.fromkeys(_spellings("true"), True),
    **dict.fromkeys(_spellings("false"), False),
    **dict.fromkeys(_spellings(".inf", "+.inf"), math.inf),
    **dict.fromkeys(_spellings("-.inf"), -math.inf),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
}
_YAML_1_1 = {
    **_CORE,
    **dict.fromkeys(_spellings("yes", "on"), True),
    **dict.fromkeys(_spellings("no", "off"), False),
}
_HELM = {**_YAML_1_1, "y": True, "Y": True, "n": False, "N": False}
_NUMBER_START = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def _go_number(text: str) -> Scalar:
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if match[2] else 0)
        if -(2**63) <= value < 2**64:
            return value
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def helm(text: str) -> Scalar:
    """Read an unquoted scalar as Helm reads values and rendered objects."""
    if text in _HELM:
        return _HELM[text]
    return _go_number(text) if text[0] in _NUMBER_START else text


def kustomize(text: str) -> Scalar:
    """Read a scalar as kustomize reads resources: only ``true`` and ``false`` are booleans."""
    if text in _CORE:
        return _CORE[text]
    return _go_number(text) if text[0] in _NUMBER_START else text


@lru_cache(maxsize=4096)
def python(text: str) -> Scalar:
    """Read a scalar as PyYAML reads it, which is how StarlingX reads metadata. Dates stay text."""
    if text in _YAML_1_1:
        return _YAML_1_1[text]
    if text[0] not in _NUMBER_START or len(text) > 100:
        return text
    try:
        value = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError):
        return text
    return value if isinstance(value, int | float) and abs(value) < 2**63 else text


def as_typed(text: str) -> Scalar:
    """Read an unquoted scalar without guessing its type.

    Everything but null is the text as typed: ``1.10`` stays ``1.10``.
    """
    return None if _CORE.get(text, text) is None else text


def spell(value: Scalar) -> str:
    """Return a scalar as JSON and Helm spell it when it becomes a key."""
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"{value:g}" if isinstance(value, float) else str(value)
