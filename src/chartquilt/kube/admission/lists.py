"""Lists whose items must differ in their keys, as the schemas' list types say.

Server-side apply refuses two items with one key in any object. For a custom resource, the server
refuses them however the object is sent.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

from chartquilt.kube import apis
from chartquilt.kube.admission.forms import Invalid, Invalids
from chartquilt.yaml.data import KeyPath, children, dig, dig_list, dig_map, dig_text, spell_path

# The published schemas leave out the defaults that take part in a key.
_KEY_DEFAULTS = {"protocol": "TCP"}
# Its schema holds itself, and what it describes is checked in other ways.
_CRD_SCHEMA = "JSONSchemaProps"


@dataclass(frozen=True)
class _Lists:
    """The part of a schema that leads to lists with keys."""

    keys: dict[str, Any] | None = None
    """For such a list, each key with its default. Empty where each item is its own key."""
    fields: dict[str, _Lists] = field(default_factory=dict)
    each: _Lists | None = None
    """For every item of a list, or every value of a map."""


def builtin_duplicates(body: apis.Object, kubernetes: str, definition: str) -> Invalids:
    """Yield each repeated list item in an object of one of Kubernetes' own kinds."""
    return _duplicates(body, _builtin(kubernetes, definition), ())


def custom_duplicates(body: apis.Object, schema: apis.Object) -> Invalids:
    """Yield each repeated list item in a custom resource with this `schema`."""
    return _duplicates(body, _lists_in(schema, None), ())


@functools.cache
def _builtin(kubernetes: str, definition: str) -> _Lists | None:
    if definition.endswith(_CRD_SCHEMA):
        return None
    return _lists_in(apis.definitions(kubernetes)[definition], kubernetes)


def _lists_in(schema: Any, kubernetes: str | None) -> _Lists | None:
    """Return the part of `schema` that leads to lists with keys.

    `kubernetes` is None for the schema of a CRD.
    """
    if not isinstance(schema, dict):
        return None
    if kubernetes and "$ref" in schema:
        return _builtin(kubernetes, schema["$ref"].rpartition("/")[2])
    found = {
        name: _lists_in(one, kubernetes) for name, one in dig_map(schema, "properties").items()
    }
    fields = {name: one for name, one in found.items() if one and name != "status"}
    each = _lists_in(schema.get("items") or schema.get("additionalProperties"), kubernetes)
    keys = _keys(schema, _KEY_DEFAULTS if kubernetes else {})
    return _Lists(keys, fields, each) if fields or each or keys is not None else None


def _keys(schema: apis.Object, defaults: dict[str, str]) -> dict[str, Any] | None:
    """For a list without a type, as before Kubernetes 1.30, its patch strategy decides."""
    merges = "merge" in dig_text(schema, "x-kubernetes-patch-strategy")
    kind = schema.get("x-kubernetes-list-type") or ("map" if merges else "atomic")
    if kind not in ("map", "set"):
        return None
    names = dig_list(schema, "x-kubernetes-list-map-keys") or [
        schema.get("x-kubernetes-patch-merge-key")
    ]
    known = dig_map(schema, "items", "properties")
    return {
        name: dig_map(known, name).get("default", defaults.get(name))
        for name in names
        if isinstance(name, str)
    }


def _duplicates(value: Any, lists: _Lists | None, path: KeyPath) -> Invalids:
    if lists is None or not isinstance(value, dict | list):
        return
    if isinstance(value, list) and lists.keys is not None:
        yield from _repeated(value, lists.keys, path)
    for step, item in children(value):
        if inner := lists.fields.get(str(step), lists.each):
            yield from _duplicates(item, inner, (*path, step))


def _repeated(items: list[Any], keys: dict[str, Any], path: KeyPath) -> Invalids:
    first: dict[str, int] = {}
    for index, item in enumerate(items):
        values = [
            default if dig(item, name) is None else item[name] for name, default in keys.items()
        ]
        if None in values:
            continue
        key = repr(values or item)
        if first.setdefault(key, index) != index:
            earlier = spell_path((path[-1], first[key]))
            if keys:
                shared = " and ".join(f"{k} {v!r}" for k, v in zip(keys, values, strict=True))
                yield Invalid((*path, index), f"has the {shared}, as has {earlier}")
            else:
                yield Invalid((*path, index), f"is the same as {earlier}")
