"""Objects in a shape where two are equal if they mean the same."""

from __future__ import annotations

import base64
import enum
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from chartquilt.base.cache import sha256
from chartquilt.yaml.data import dig_map, dig_text, spell_path

_BY_NAME = ("containers", "initContainers", "ephemeralContainers", "env", "volumes")
_LIST_KEYS = {
    **dict.fromkeys((*_BY_NAME, "imagePullSecrets", "dependsOn"), ("name",)),
    "ports": ("name", "containerPort", "port"),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "hostAliases": ("ip",),
    "volumeClaimTemplates": ("metadata.name",),
}
# Elsewhere an empty map may say something: emptyDir, or a selector that takes everything.
_NOTHING_IF_EMPTY = {*_LIST_KEYS, "annotations", "labels", "data", "nodeSelector", "resources"}
_NOTHING_IF_EMPTY |= {"tolerations", "envFrom", "args", "command", "limits", "requests"}
_QUANTITIES = ("limits", "requests", "hard")


class Key(NamedTuple):
    """An object within its release."""

    kind: str
    namespace: str | None
    name: str

    @property
    def label(self) -> str:
        return f"{self.kind}/{self.name}"


class Pick(NamedTuple):
    """An item of a list by its key. `nth` tells apart items that share one."""

    field: str
    value: str
    nth: int = 1


class Keyed(dict[Pick, Any]):
    """A list whose items have keys. It keeps their order, which equality passes over."""


class Truth(enum.Enum):
    """A boolean that equals no number. Python takes True for 1, and YAML does not."""

    YES = True
    NO = False


FieldPath = tuple[str | int | Pick, ...]
Objects = dict[Key, Any]


def shape_object(body: dict[str, Any]) -> dict[str, Any]:
    """Return a Kubernetes object in the form that is compared.

    Its namespace, its nulls and empty fields that say nothing are gone. Encoded data is decoded,
    and a list such as ``env`` is `Keyed` by its items' names.
    """
    metadata = {k: v for k, v in dig_map(body, "metadata").items() if k != "namespace"}
    body = body | {"metadata": metadata}
    if body.get("kind") == "Secret":
        data = {key: _decoded(dig_text(body, "data", key)) for key in dig_map(body, "data")}
        data |= {key: dig_text(body, "stringData", key) for key in dig_map(body, "stringData")}
        body |= {"data": data, "stringData": None, "type": body.get("type") or "Opaque"}
    elif body.get("kind") == "ConfigMap":
        coded = dig_map(body, "binaryData")
        body["binaryData"] = {key: _decoded(dig_text(coded, key)) for key in coded} or None
    shaped: dict[str, Any] = _shape(body, "")
    return shaped


def shape_values(value: Any) -> Any:
    """Return values or metadata in the form that is compared. Nulls and all orders count."""
    if isinstance(value, dict):
        return {key: "null" if v is None else shape_values(v) for key, v in value.items()}
    if isinstance(value, list):
        return [shape_values(item) for item in value]
    return Truth(value) if isinstance(value, bool) else value


def plain(value: Any) -> Any:
    """Return a shaped value as the plain data that YAML and JSON hold."""
    if isinstance(value, Keyed):
        return [plain(item) for item in value.values()]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Truth) else value


def value_at(value: Any, path: FieldPath) -> Any:
    """Return the value at `path`, or None if there is none."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def spell(path: FieldPath) -> str:
    """Return a path as it is printed: ``spec.containers[name=api].env[name=DEBUG].value``."""
    text = ""
    for step in path:
        if isinstance(step, Pick):
            bare = re.fullmatch(r"[\w./:-]+", step.value)
            value = step.value if bare else json.dumps(step.value, ensure_ascii=False)
            text += f"[{step.field}={value}{f' #{step.nth}' if step.nth > 1 else ''}]"
        else:
            part = spell_path((step,))
            text += part if part.startswith("[") or not text else f".{part}"
    return text


def _shape(value: Any, name: str) -> Any:
    """Shape the `value` that stands under the key `name`."""
    if isinstance(value, dict):
        if name in _QUANTITIES and not any(isinstance(v, dict | list) for v in value.values()):
            return {key: dig_text(value, key) for key, item in value.items() if item is not None}
        items = ((key, _shape(item, key)) for key, item in value.items() if item is not None)
        return {k: v for k, v in items if not (k in _NOTHING_IF_EMPTY and v in ({}, []))}
    if isinstance(value, list):
        shaped = [_shape(item, "") for item in value]
        return _keyed(shaped, _LIST_KEYS.get(name, ())) or shaped
    return Truth(value) if isinstance(value, bool) else value


def _keyed(items: list[Any], fields: Iterable[str]) -> Keyed | None:
    """Key each item by the first of `fields` that it has; None if an item has none of them."""
    keyed = Keyed()
    for item in items:
        picks = (Pick(field, dig_text(item, *field.split("."))) for field in fields)
        pick = next((pick for pick in picks if pick.value), None)
        if pick is None:
            return None
        while pick in keyed:
            pick = pick._replace(nth=pick.nth + 1)
        keyed[pick] = item
    return keyed


def _decoded(text: str) -> str:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return f"(not base64) {text}"
    return as_text(data)


def as_text(data: bytes) -> str:
    """Return a file's text or, for a binary file, one line that stands for it."""
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        if b"\n" in data and not re.search(rb"[\x01-\x08\x0e-\x1a]", data):
            return data.decode(errors="backslashreplace")
    return f"(binary, {len(data)} bytes, sha256 {sha256(data)[:12]})"
