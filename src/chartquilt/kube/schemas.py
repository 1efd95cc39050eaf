"""Strict validation against Kubernetes' schemas and those of CustomResourceDefinitions."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jsonschema_rs
import msgspec

from chartquilt.base.errors import did_you_mean
from chartquilt.kube import apis
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, spell_path

_METADATA = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
# The schemas call these required, but the API server has a default or does without.
_OPTIONAL = {
    "CSIDriver": {"spec"},
    "CSINodeSpec": {"drivers"},
    "CustomResourceDefinitionVersion": {"served", "storage"},
    "EndpointSlice": {"endpoints"},
    "HTTPHeader": {"value"},
    "LimitRangeSpec": {"limits"},
    "NetworkPolicySpec": {"podSelector"},
    "PodFailurePolicy": {"rules"},
    "PodFailurePolicyOnPodConditionsPattern": {"status"},
    "PreferredSchedulingTerm": {"preference"},
    "PriorityClass": {"value"},
    "RoleRef": {"apiGroup"},
    "SleepAction": {"seconds"},
    "StatefulSetSpec": {"serviceName"},
    "Sysctl": {"value"},
    "TokenRequest": {"audience"},
}
_TYPE_NAMES = {"object": "a map", "array": "a list", "integer": "an integer"}
_NO_BREAK = "; it has a no-break space, so type a plain one"


@dataclass(frozen=True)
class Violation:
    """A violation is one place where an object departs from its schema."""

    path: KeyPath
    message: str
    of_value: bool
    """False where a key is unknown or missing."""
    missing: str | None = None
    """The required key that the map at `path` lacks."""
    is_unknown: bool = False
    """Whether the schema has no such field."""
    needs_quotes: bool = False
    """Whether a number or a boolean stands where a text must."""

    @property
    def field(self) -> KeyPath:
        """The path of the field at fault, also where that is missing."""
        return (*self.path, self.missing) if self.missing else self.path


def check_builtin(body: apis.Object, kubernetes: str, definition: str) -> list[Violation]:
    """Return the violations in an object of the built-in type `definition`."""
    found = []
    for one in _violations(_builtin(kubernetes, definition), body):
        is_missing = dig(body, *one.field) is None and not one.is_unknown
        # The server discards a status that it is sent, so nothing in one need be there.
        if not (is_missing and _is_in_status(one.path)):
            found.append(one)
    return found


def _is_in_status(path: KeyPath) -> bool:
    is_claim = path[:2] == ("spec", "volumeClaimTemplates")
    return (path[3:4] if is_claim else path[:1]) == ("status",)


def check_custom(body: apis.Object, schema: apis.Object, kubernetes: str) -> list[Violation]:
    """Return the violations of a CRD's `schema` in a custom resource."""
    compiled = _custom(msgspec.json.encode(schema))
    metadata = _violations(_builtin(kubernetes, _METADATA), body.get("metadata"), ("metadata",))
    return [*metadata, *(_violations(compiled, _without_nulls(body, schema)) if compiled else ())]


_Compiled = tuple[Any, dict[str, Any]]


@functools.cache
def _builtin(kubernetes: str, definition: str) -> _Compiled:
    """Return a validator over just the definitions that one kind reaches, which compiles far
    sooner.
    """
    everything = apis.definitions(kubernetes)
    reached: dict[str, Any] = {}

    def trim(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if name not in reached:
                reached[name] = {}
                reached[name] = whole = trim(everything[name])
                optional = _OPTIONAL.get(name.rpartition(".")[2], ())
                whole["required"] = [k for k in whole.get("required", ()) if k not in optional]
                for key, field in dig_map(whole, "properties").items():
                    if key in optional and isinstance(field.get("type"), str):
                        field["type"] = [field["type"], "null"]
                    # We chose the schema by these, and within an object the server ignores them.
                    elif key in ("apiVersion", "kind"):
                        field.pop("enum", None)
            return {"$ref": schema["$ref"]}
        if "oneOf" in schema:
            return {"type": sorted({t for option in schema["oneOf"] for t in option["type"]})}
        return _mapped(
            {k: v for k, v in schema.items() if k not in ("description", "format")}, trim
        )

    root = trim({"$ref": f"#/$defs/{definition}"}) | {"$defs": reached}
    return jsonschema_rs.Draft202012Validator(root), root


@functools.lru_cache(maxsize=64)
def _custom(encoded: bytes) -> _Compiled | None:
    given = dig_map(_without_references(msgspec.json.decode(encoded)))
    schema = _strict(given | {"x-kubernetes-embedded-resource": True})
    try:
        return jsonschema_rs.Draft4Validator(schema, validate_formats=False), schema
    except ValueError:
        return None  # The CRD itself is at fault, or uses a pattern that only Go reads.


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a CRD's schema as JSON Schema,
    closed wherever the server would prune unknown fields.
    """
    result = _mapped(schema, _strict)
    properties = dig_map(result, "properties")
    if schema.get("x-kubernetes-embedded-resource") and properties:
        result["properties"] = properties | {"apiVersion": {}, "kind": {}, "metadata": {}}
    if properties and not schema.get("x-kubernetes-preserve-unknown-fields"):
        result.setdefault("additionalProperties", False)
    if schema.get("x-kubernetes-int-or-string"):
        result["type"] = ["integer", "string"]
        if schema.get("nullable"):
            result["type"].append("null")
    elif schema.get("nullable") and isinstance(schema.get("type"), str):
        result["type"] = [schema["type"], "null"]
    required = [
        k for k in dig_list(schema, "required") if dig(properties, str(k), "default") is None
    ]
    result.pop("required", None)
    if required:
        result["required"] = required
    return result


def _without_references(schema: Any) -> Any:
    """The server refuses these keywords in a CRD, and a validator would go and fetch them."""
    if isinstance(schema, list):
        return [_without_references(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_references(value)
        for key, value in schema.items()
        if not (key in ("$ref", "$schema", "id", "description") and isinstance(value, str))
    }


def _mapped(schema: dict[str, Any], change: Any) -> dict[str, Any]:
    result = dict(schema)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = change(schema[key])
    if isinstance(schema.get("properties"), dict):
        result["properties"] = {k: change(dig_map(v)) for k, v in schema["properties"].items()}
    return result


def _without_nulls(data: Any, schema: Any) -> Any:
    """Before it validates a custom resource, the server drops each null that is not nullable."""
    if isinstance(data, list):
        return [_without_nulls(item, dig(schema, "items")) for item in data]
    if not isinstance(data, dict):
        return data
    kept = {}
    for key, value in data.items():
        own = dig(schema, "properties", key) or dig(schema, "additionalProperties")
        # One that stays needs no checking, but it does meet `required`.
        if value is not None or (dig(own, "nullable") and key in dig_list(schema, "required")):
            kept[key] = _without_nulls(value, own)
    return kept


def _violations(compiled: _Compiled, data: Any, start: KeyPath = ()) -> Iterator[Violation]:
    validator, root = compiled
    if validator.is_valid(data):
        return
    for error in validator.iter_errors(data):
        inner = _path_in(data, error.instance_path)
        path, schema = start + inner, _schema_at(root, inner)
        keyword = error.schema_path[-1] if error.schema_path else None
        name = spell_path(path) or "the object"
        if keyword == "additionalProperties" and isinstance(error.instance, dict):
            known = dig_map(schema, "properties")
            for key in (key for key in error.instance if key not in known):
                hint = _NO_BREAK if "\xa0" in key else did_you_mean(key, known)
                message = f"{spell_path((*path, key))} is an unknown field{hint}"
                yield Violation((*path, key), message, False, is_unknown=True)
        elif keyword == "required":
            key = error.kind.property
            yield Violation(path, f"{spell_path((*path, key))} is required", False, key)
        elif keyword == "type" and "type" in schema:
            yield _wrong_type(path, schema["type"], error.instance)
        else:
            yield Violation(path, f"{name}: {error.message[:300]}", True)


def _path_in(data: Any, steps: list[str | int]) -> KeyPath:
    """The validator gives a key that looks like a number as one."""
    path: list[str | int] = []
    for step in steps:
        path.append(str(step) if isinstance(dig(data, *path), dict) else step)
    return tuple(path)


def _schema_at(root: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    def resolved(schema: Any) -> dict[str, Any]:
        name = dig_map(schema).get("$ref", "").rpartition("/")[2]
        return dig_map(root, "$defs", name) if name else dig_map(schema)

    schema = resolved(root)
    for step in path:
        if isinstance(step, int):
            schema = resolved(schema.get("items"))
        else:
            schema = resolved(dig(schema, "properties", step) or schema.get("additionalProperties"))
    return schema


def _wrong_type(path: KeyPath, wanted: str | list[str], value: Any) -> Violation:
    field = spell_path(path) or "the object"
    names = [wanted] if isinstance(wanted, str) else [name for name in wanted if name != "null"]
    allowed = " or ".join(_TYPE_NAMES.get(name, f"a {name}") for name in names)
    if value is None:
        return Violation(path, f"{field} is empty, but must be {allowed}", True)
    if isinstance(value, dict | list):
        held = "a map" if isinstance(value, dict) else "a list"
        return Violation(path, f"{field} must be {allowed}, not {held}", True)
    message = f"{field} must be {allowed}, not {msgspec.json.encode(value).decode()[:60]}"
    if names == ["string"]:
        return Violation(path, f"{message}; quote it", True, needs_quotes=True)
    return Violation(path, message, True)
