"""Data as YAML and JSON hold it: look a path up whatever the shape, spell it, merge two maps."""

from __future__ import annotations

import json
import re
from typing import Any

from chartquilt.yaml import scalars

KeyPath = tuple[str | int, ...]


# These run a million times in a build. Each has the usual case in a loop of its own.
def dig(data: Any, *path: str | int) -> Any:
    """The value at `path`, or None where data of any shape does not reach that far."""
    for step in path:
        data = data.get(step) if type(data) is dict else _step(data, step)
    return data


def dig_map(data: Any, *path: str | int) -> dict[str, Any]:
    """The map at `path`; empty where something else, or nothing, stands there."""
    for step in path:
        data = data.get(step) if type(data) is dict else _step(data, step)
    return data if isinstance(data, dict) else {}


def dig_list(data: Any, *path: str | int) -> list[Any]:
    """The list at `path`; empty where something else, or nothing, stands there."""
    for step in path:
        data = data.get(step) if type(data) is dict else _step(data, step)
    return data if isinstance(data, list) else []


def dig_text(data: Any, *path: str | int) -> str:
    """The scalar at `path` as text; empty where something else, or nothing, stands there."""
    for step in path:
        data = data.get(step) if type(data) is dict else _step(data, step)
    if isinstance(data, str):
        return data
    return "" if data is None or isinstance(data, dict | list) else scalars.spell(data)


def _step(data: Any, step: str | int) -> Any:
    if isinstance(data, list):
        return data[step] if isinstance(step, int) and -len(data) <= step < len(data) else None
    return data.get(step) if isinstance(data, dict) else None


def spell_path(path: KeyPath) -> str:
    """``metadata.annotations["helm.sh/hook"]``, ``spec.containers[0].name``."""
    parts = [
        f".{step}"
        if isinstance(step, str) and re.fullmatch(r"[A-Za-z_][\w-]*", step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    ]
    return "".join(parts).removeprefix(".")


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Maps merge; lists, scalars and nulls replace."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged
