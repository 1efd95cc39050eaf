"""Data as YAML and JSON hold it: look a path up whatever the shape, spell it, merge two maps."""

from __future__ import annotations

import json
import re
from typing import Any

from chartquilt.yaml import scalars

KeyPath = tuple[str | int, ...]


def dig(data: Any, *path: str | int) -> Any:
    """The value at `path`, or None where data of any shape does not reach that far."""
    return _dig(data, path)


def _dig(data: Any, path: KeyPath) -> Any:
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and -len(data) <= step < len(data):
            data = data[step]
        else:
            return None
    return data


def dig_map(data: Any, *path: str | int) -> dict[str, Any]:
    """The map at `path`; empty where something else, or nothing, stands there."""
    found = _dig(data, path)
    return found if isinstance(found, dict) else {}


def dig_list(data: Any, *path: str | int) -> list[Any]:
    """The list at `path`; empty where something else, or nothing, stands there."""
    found = _dig(data, path)
    return found if isinstance(found, list) else []


def dig_text(data: Any, *path: str | int) -> str:
    """The scalar at `path` as text; empty where something else, or nothing, stands there."""
    found = _dig(data, path)
    if isinstance(found, str):
        return found
    return "" if found is None or isinstance(found, dict | list) else scalars.spell(found)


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
