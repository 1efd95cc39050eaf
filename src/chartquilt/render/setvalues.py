"""Helm's ``--set`` syntax, in which Flux reads a ``targetPath`` and its value."""

from __future__ import annotations

import re
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.yaml.data import KeyPath, dig, dig_map

_ASSIGNMENT = re.compile(
    r"((?:\\.|[^\\=,])*)=(?:\{((?:\\.|[^\\}])*)\}|((?:\\.|[^\\,])*))(?:,|\Z)", re.DOTALL
)
_STEP = re.compile(r"((?:\\.|[^\\.\[])+)((?:\[\d{1,5}\])*)(?:\.|\Z)", re.DOTALL)
_MOST_STEPS = 30  # Helm's own limit.


class Whole(int):
    """A number from ``--set``, which Helm keeps whole; those from files become floats."""


def assign(values: dict[str, Any], path: str, content: str, *, literal: bool) -> dict[str, Any]:
    """Return a copy of `values` with `content` set at `path`."""
    if literal:
        return dict(_set(values, _steps(path), content))
    quoted = content[:1] in ("'", '"') and content.endswith(content[0])
    text = path + "=" + (content.strip("'\"") if quoted else content)
    position = 0
    while position < len(text):
        match = _ASSIGNMENT.match(text, position)
        if match is None:
            raise ChartquiltError("a comma in the value starts a key that has no value")
        items = re.findall(r"(?:\\.|[^\\,])+", match[2] or "", re.DOTALL)
        value = _typed(match[3], quoted) if match[2] is None else [_typed(i, quoted) for i in items]
        values = _set(values, _steps(match[1]), value)
        position = match.end()
    return values


def whole_numbers(values: Any, path: str = "") -> list[str]:
    """Return a ``--set`` argument for each `Whole` in `values`."""
    if isinstance(values, Whole):
        return [f"{path.removeprefix('.')}={values}"]
    if isinstance(values, dict):
        steps = [("." + re.sub(r"([\\.,=\[])", r"\\\1", key), values[key]) for key in values]
    elif isinstance(values, list):
        steps = [(f"[{index}]", item) for index, item in enumerate(values)]
    else:
        return []
    return [found for step, value in steps for found in whole_numbers(value, path + step)]


def _steps(path: str) -> KeyPath:
    steps: list[str | int] = []
    position = 0
    while match := _STEP.match(path, position):
        steps += _unescape(match[1]), *map(int, re.findall(r"\d+", match[2]))
        position = match.end()
    if position < len(path) or not 0 < len(steps) <= _MOST_STEPS:
        raise ChartquiltError(f"{path!r} is not a path such as a.b[0].c")
    return tuple(steps)


def _set(data: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    step = path[0]
    if data is not None and not isinstance(data, list if isinstance(step, int) else dict):
        raise ChartquiltError(f"the value before {step!r} in the path is of another type")
    if isinstance(step, str):
        return dig_map(data) | {step: _set(dig(data, step), path[1:], value)}
    items = list(data or [])
    items += [None] * (step + 1 - len(items))  # As in Helm, nulls fill the list up to the index.
    items[step] = _set(items[step], path[1:], value)
    return items


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _typed(escaped: str, as_text: bool) -> Any:
    text = _unescape(escaped)
    if as_text:
        return text
    if re.fullmatch(r"0|[-+]\d{1,18}|[1-9]\d{0,17}", text, re.ASCII):
        return Whole(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)
