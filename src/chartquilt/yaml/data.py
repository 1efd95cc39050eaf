"""Data as YAML and JSON hold it: look a path up whatever the shape, spell it, merge two maps."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from chartquilt.yaml import scalars

KeyPath = tuple[str | int, ...]


def dig(data: Any, *path: str | int) -> Any:
    """Return the value at `path`, or None where data of any shape does not reach that far."""
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and -len(data) <= step < len(data):
            data = data[step]
        else:
            return None
    return data


def dig_map(data: Any, *path: str | int) -> dict[str, Any]:
    """Return the map at `path`; empty where something else, or nothing, stands there."""
    data = dig(data, *path)
    return data if isinstance(data, dict) else {}


def dig_list(data: Any, *path: str | int) -> list[Any]:
    """Return the list at `path`; empty where something else, or nothing, stands there."""
    data = dig(data, *path)
    return data if isinstance(data, list) else []


def dig_text(data: Any, *path: str | int) -> str:
    """Return the scalar at `path` as text; empty where something else, or nothing, stands there."""
    data = dig(data, *path)
    if isinstance(data, str):
        return data
    return "" if data is None or isinstance(data, dict | list) else scalars.spell(data)


def children(data: Any) -> Iterable[tuple[Any, Any]]:
    """Return a map's keys or a list's indexes, each with its value. A scalar has none."""
    if isinstance(data, dict):
        return data.items()
    return enumerate(data) if isinstance(data, list) else ()


def scalars_in(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each scalar of `data` with its path, in the order in which they were written."""
    if not isinstance(data, dict | list):
        yield path, data
    for key, item in children(data):
        yield from scalars_in(item, (*path, key))


def texts_in(data: Any) -> Iterator[str]:
    """Yield each scalar of `data` that is a text, at any depth. Keys are left out."""
    return (held for _, held in scalars_in(data) if isinstance(held, str))


def spell_path(path: KeyPath) -> str:
    """Return a path as messages spell it, such as ``spec.containers[0].name``."""
    parts = [
        f".{step}"
        if isinstance(step, str) and re.fullmatch(r"[A-Za-z_][\w-]*", step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    ]
    return "".join(parts).removeprefix(".")


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with `over` merged into it. Maps merge; lists, scalars and nulls replace."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def leaves(data: dict[str, Any], path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each value that is not a map with keys, and its path."""
    for key, value in data.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value
