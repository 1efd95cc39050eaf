"""The JSON Schema of chartquilt.yaml, generated from the types that read it."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from chartquilt.project.config import Config
from chartquilt.project.project import KINDS

_SOURCES = {"sources": {"type": "object", "minProperties": 1}}
_FROM_DEBIAN = {"type": "object", "required": ["debian"]}
_APP = {"anyOf": [{"type": "object", "required": ["name", "version"]}, _FROM_DEBIAN]}
_RELEASES = [
    {"required": ["releases"]},
    {"required": ["manifests"]},
    {"required": ["app"], "properties": {"app": _FROM_DEBIAN}},
]
_NEEDED_BY_OUTPUT = {
    "starlingx": {
        "required": ["app", "sources"],
        "properties": {"app": _APP, **_SOURCES},
        "anyOf": _RELEASES,
    },
    "flux": {"anyOf": _RELEASES, "dependencies": {"releases": ["repository"]}},
    "charts": {"required": ["sources"], "properties": _SOURCES},
}


def schema_text() -> str:
    """Return the JSON Schema of chartquilt.yaml as text."""
    _, sections = msgspec.json.schema_components([Config], ref_template="#/definitions/{name}")
    sections = _as_read(sections)
    sections["Source"]["type"] = "object"
    of_one_kind = {
        "oneOf": [{"required": [kind, *keys]} for kind, keys in KINDS.items()],
        "dependencies": {key: [kind] for kind, keys in KINDS.items() for key in keys},
    }
    sections["Source"]["anyOf"] = [of_one_kind, _FROM_DEBIAN]
    sections["Plugin"]["anyOf"] = [{"type": "object", "required": ["path"]}, _FROM_DEBIAN]
    top = sections.pop("Config")
    schema = {
        # Draft 7 is the newest that every YAML editor understands.
        "$schema": "http://json-schema.org/draft-07/schema#",
        **top,
        "title": "chartquilt.yaml",
        "allOf": [
            {"if": _output_is(name), "then": needs} for name, needs in _NEEDED_BY_OUTPUT.items()
        ],
        "definitions": sections,
    }
    return json.dumps(schema, indent=2) + "\n"


def _output_is(name: str) -> dict[str, Any]:
    required = [] if name == Config().output else ["output"]
    return {"properties": {"output": {"const": name}}, "required": required}


def _as_read(node: Any) -> Any:
    """Allow what the reader does: a bare number or boolean as text, and an empty section."""
    if not isinstance(node, dict):
        return node
    result = {key: _as_read(value) for key, value in node.items() if key != "propertyNames"}
    if "anyOf" in result:
        options = [_as_read(option) for option in result.pop("anyOf")]
        given = options[0]
        if options[1:] != [{"type": "null"}] or "type" not in given:
            return {"anyOf": options, **result}
        return {**given, **result, "type": list(dict.fromkeys([*given["type"], "null"]))}
    if result.get("type") == "string":
        result["type"] = ["string", "number", "boolean"]
    elif result.get("type") in ("object", "array") and not result.get("required"):
        result["type"] = [result["type"], "null"]
    return result
