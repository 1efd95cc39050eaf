"""What a JSON Schema allows at one place, and a small value that it allows there.

The schema is a chart's ``values.schema.json``, that of a Kubernetes kind, or a CRD's.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chartquilt.render.chart_uses import ChartUse, data_of
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

NUMBER = 7
"""The number that stands wherever one had to be invented. It is a valid port, count and weight."""

_DEEPEST = 8
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_TYPES |= {dict: "object", list: "array"}
_USUAL_FIELDS = "name", "key", "value", "limits", "requests", "runAsUser", "runAsGroup", "emptyDir"
_COLLECTIONS = {"object", "array"}


@dataclass(frozen=True)
class Shape:
    """One place in a schema. An empty `schema` allows anything."""

    schema: dict[str, Any]
    root: dict[str, Any]
    """The document in which references are looked up."""
    name: str = ""
    """The name of the definition that a reference led to."""

    @classmethod
    def of(cls, schema: Any, root: dict[str, Any]) -> Shape:
        """Return the shape of `schema`, or of the definition that it refers to."""
        target = dig_text(schema, "$ref")
        if not target.startswith("#/"):
            return cls(dig_map(schema), root)
        return cls(dig_map(root, *target.split("/")[1:]), root, re.split(r"[./]", target)[-1])

    def at(self, *path: str | int) -> Shape:
        """Return the shape of what lies at `path` below this place."""
        shape = self
        for step in path:
            if isinstance(step, int):
                inner = shape.schema.get("items")
            else:
                inner = shape.fields.get(step, shape.schema.get("additionalProperties"))
            shape = Shape.of(inner, self.root)
        return shape

    @property
    def fields(self) -> dict[str, Any]:
        """The keys that a map here is known to have, with their schemas."""
        return dig_map(self.schema, "properties")

    @property
    def types(self) -> list[str]:
        """The types that it allows, but for null; none where it names none."""
        if self.schema.get("x-kubernetes-int-or-string"):
            return ["string", "integer"]
        found = []
        for option in (self.schema, *dig_list(self.schema, "oneOf")):
            found += dig_list(option, "type") or [dig(option, "type")]
        return [name for name in found if name in _TYPES.values()]

    def allows_type_of(self, value: Any) -> bool:
        """Return whether `value` is of a type that may stand here."""
        name, types = _TYPES.get(type(value)), self.types
        return not types or name in types or (name == "integer" and "number" in types)

    def sample(self, word: str, depth: int = 0) -> Any:
        """Return a value that may stand here. `word` serves for each text that is free."""
        given = [*dig_list(self.schema, "enum"), *dig_list(self.schema, "examples")]
        if any(given):
            return next(filter(None, given))
        kind = next(iter(self.types), "string")
        if kind in ("integer", "number") or self.name == "Quantity":
            return self._number()
        if kind == "boolean":
            return True
        if kind == "array":
            return [self.at(0).sample(word, depth + 1)] if depth < _DEEPEST else []
        if kind == "object":
            keys = self._sample_keys(word) if depth < _DEEPEST else []
            return {key: self.at(key).sample(word, depth + 1) for key in keys}
        is_encoded = self.schema.get("format") == "byte"
        return base64.b64encode(word.encode()).decode() if is_encoded else word

    def _number(self) -> Any:
        number: Any = NUMBER
        for key, nearest in (("minimum", max), ("maximum", min)):
            if type(self.schema.get(key)) in (int, float):
                number = nearest(number, self.schema[key])
        return number

    def _sample_keys(self, word: str) -> list[str]:
        """Return the required keys of a map, and the plainest others until there are two."""
        if not self.fields:
            return ["cpu" if self.at(word).name == "Quantity" else word]
        if self.name == "EmptyDirVolumeSource":
            return []
        required = [key for key in dig_list(self.schema, "required") if isinstance(key, str)]
        usual = [key for key in _USUAL_FIELDS if key in self.fields]
        scalars = [key for key in self.fields if _COLLECTIONS.isdisjoint(self.at(key).types)]
        keys = list(dict.fromkeys([*required, *usual, *scalars])) or list(self.fields)[:1]
        return keys[: max(len(required), 2)]


class ValuesSchemas:
    """The values schemas of a chart and of its subcharts."""

    def __init__(self, uses: Sequence[ChartUse]) -> None:
        self._schemas = [(use.keys, data_of(use.chart, "values.schema.json")) for use in uses]

    def at(self, path: KeyPath) -> Shape:
        """Return what the innermost chart that knows the value at `path` says of it."""
        for keys, whole in reversed(self._schemas):
            if path[: len(keys)] == keys:
                shape = Shape.of(whole, whole).at(*path[len(keys) :])
                if shape.schema:
                    return shape
        return Shape({}, {})
