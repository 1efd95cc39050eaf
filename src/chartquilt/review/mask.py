"""Mask the objects that a review shows, by their kind and the path of each field."""

from __future__ import annotations

import re
from typing import Any

from chartquilt.kube.images import container_images
from chartquilt.kube.shape import FieldPath, Keyed, Pick, Truth, plain
from chartquilt.kube.workloads import uses
from chartquilt.masking.credentials import (
    CONFIG_FILE,
    HIDDEN,
    is_credential,
    is_credential_at,
    is_harmless,
    mask_words,
)
from chartquilt.masking.masker import Masker

CHANGED = "(masked, changed)"

# A line of a file of settings: a section, a comment, a tag, an assignment, or several words.
_STRUCTURE = re.compile(r"(?m)^\s*(\[.+\]|[#<{].*|[\w.\"-]+\s*(=[^=\n]|:\s).*|\S+ \S+.*)\s*$")


def names_in_pod(spec: Any) -> list[str]:
    """Return the objects and images that a pod names. A masker shows these words."""
    return [*(use.name for use in uses(spec)), *(image for _, image in container_images(spec))]


def mask_value(masker: Masker, kind: str, path: FieldPath, value: Any) -> Any:
    """Return the shaped `value` at `path` in an object of `kind`, as masked plain data."""
    if not masker.active or value is None or isinstance(value, Truth):
        return plain(value)
    if isinstance(value, dict):
        return _mask_map(masker, kind, path, value)
    if isinstance(value, list):
        return _mask_list(masker, kind, path, value)
    if _is_secret(kind, path, str(value)):
        return "\n".join(HIDDEN if line else "" for line in str(value).split("\n"))
    return masker.text(value) if isinstance(value, str) else value


def _mask_map(masker: Masker, kind: str, path: FieldPath, entries: dict[Any, Any]) -> Any:
    """Mask each entry. In ``{name: TOKEN, value: x}``, the value stands under the name TOKEN."""
    name = entries.get("name")
    masked = {}
    for key, item in entries.items():
        below = (name, key) if key == "value" and isinstance(name, str) else (key,)
        masked[key] = mask_value(masker, kind, (*path, *below), item)
    return list(masked.values()) if isinstance(entries, Keyed) else masked


def _mask_list(masker: Masker, kind: str, path: FieldPath, items: list[Any]) -> list[Any]:
    """Mask each item. In ``[--token, x]``, the second item stands under the name of the flag."""
    if all(isinstance(item, str) for item in items):
        items = mask_words(items)
    masked = []
    flag = None
    for index, item in enumerate(items):
        masked.append(mask_value(masker, kind, (*path, flag or index), item))
        flag = item if isinstance(item, str) and re.fullmatch(r"--?[\w-]+", item) else None
    return masked


def _is_secret(kind: str, path: FieldPath, value: str) -> bool:
    """Return whether the field at `path` is a credential as a whole."""
    names = tuple(s.value if isinstance(s, Pick) else s for s in path if not isinstance(s, int))
    if kind == "Secret" and len(names) == 2 and names[0] == "data":
        return _is_opaque(names[1], value)
    return is_credential_at(names, value)


def _is_opaque(key: str, text: str) -> bool:
    """Whether a Secret's key holds a credential as a whole, and no file of settings."""
    if is_harmless(key, text):
        return False
    if CONFIG_FILE.search(key):
        return not _STRUCTURE.search(text)
    several = "\n" in text.strip()
    return not several or is_credential(key, text) or not _STRUCTURE.search(text)
