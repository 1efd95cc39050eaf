"""A chart's ``values.schema.json``, made so that Helm needs nothing outside the chart.

Helm follows a ``$ref`` to any address or file (``ValidateAgainstSingleSchema`` in its
jsonschema.go), and Helm 3's lint does so even under ``--skip-schema-validation``. So Helm gets a
copy without such references.

The copy accepts all that the whole schema would, whatever lies at the address. An outside reference
allows anything, and a keyword that could turn this into a refusal is loosened or left out.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin

from chartquilt.base.tree import File, Tree
from chartquilt.yaml.data import KeyPath, children, dig_text

_NAME = "values.schema.json"
_HELMS_BASE = f"file:///{_NAME}"

_MAY_LEAVE = re.compile(
    rb'"\$(ref|dynamicRef|recursiveRef)"\s*:\s*"(?!#)'
    rb'|"\$schema"\s*:\s*"(?!https?://json-schema\.org/(draft-0[467]/|draft/20[\d-]+/)?schema#?")'
    # A key may also spell $ref with escapes.
    rb'|"[^"\n]*\\u00[2-7][^"\n]*"\s*:\s*"(?!#)'
)
_DEFINITIONS = "definitions", "$defs"
_BY_NAME = *_DEFINITIONS, "properties", "patternProperties", "dependentSchemas", "dependencies"
"""The keywords that hold a schema for each name."""
_DATA = "const", "enum", "default", "examples"
_REFERENCES = "$ref", "$dynamicRef", "$recursiveRef"
_IN_PLACE = "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"
"""The keywords whose schemas apply to the same value as the one that holds them."""

Schema = dict[str, Any]


@dataclass(frozen=True)
class LocalSchema:
    """The part of a schema that needs nothing outside, and what that leaves unchecked."""

    text: bytes | None
    """None where no part can be had."""
    addresses: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """The dotted paths of the values that `addresses` describe. An empty one is the top."""


def with_local_schemas(files: Tree) -> Tree:
    """Return `files` with no values schema that would send Helm to an address or a file."""
    local = local_schemas(files)
    if not local:
        return files
    copies = {path: File(one.text) for path, one in local.items() if one.text}
    return files.changed(copies, removed=[path for path in local if path not in copies])


def without_schemas(files: Tree) -> Tree:
    """Return `files` with no values schema at all."""
    paths = _schema_paths(files)
    return files.changed({}, removed=paths) if paths else files


def local_schemas(files: Tree) -> dict[str, LocalSchema]:
    """Return, by its path, the copy of each schema that Helm may not get as it is."""
    paths = [path for path in _schema_paths(files) if _MAY_LEAVE.search(files[path].data)]
    return {path: _local_schema(files[path].data) for path in paths}


def _schema_paths(files: Tree) -> list[str]:
    return [path for path in files if path.rpartition("/")[2] == _NAME]


@lru_cache(maxsize=64)
def _local_schema(text: bytes) -> LocalSchema:
    try:
        document = _Document(json.loads(text))
        unchecked = list(document.outside_references())
        copy = json.dumps(document.made_local(), ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return LocalSchema(None)
    # This has the last word, so that no mistake in reading a schema can send Helm outside.
    if _MAY_LEAVE.search(copy):
        return LocalSchema(None)
    addresses = dict.fromkeys(address for address, _ in unchecked)
    values = dict.fromkeys(value for _, value in unchecked)
    return LocalSchema(copy, tuple(addresses), tuple(values))


class _Document:
    """A schema with its references resolved. One that cannot be followed raises ValueError."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._draft = dig_text(root, "$schema")
        self._id_keyword = "id" if "draft-04" in self._draft else "$id"
        self._schemas: dict[KeyPath, Schema] = {}
        self._bases: dict[KeyPath, str] = {}
        self._named: dict[str, KeyPath] = {_HELMS_BASE: ()}
        """The schemas that an address or an anchor names."""
        self._targets: dict[KeyPath, KeyPath] = {}
        """Where each ``$ref`` leads that stays within the document."""
        self._outside: dict[KeyPath, str] = {}
        """The address that each other reference names."""
        if not isinstance(root, dict):
            raise ValueError("the schema is no object")
        self._index((), root, _HELMS_BASE)
        for path in self._schemas:
            self._resolve(path)

    def outside_references(self) -> Iterator[tuple[str, str]]:
        """Yield each outside address that the schema uses, with a value that it describes."""
        seen: set[KeyPath] = set()
        queue: list[tuple[KeyPath, tuple[str, ...]]] = [((), ())]
        for path, value in queue:
            if path in seen or path not in self._schemas:
                continue
            seen.add(path)
            if path in self._outside:
                yield self._outside[path], ".".join(value)
            if path in self._targets:
                queue.append((self._targets[path], value))
            for steps, _ in _subschemas(self._schemas[path]):
                if steps[0] == "properties":
                    queue.append(((*path, *steps), (*value, str(steps[1]))))
                elif steps[0] in _IN_PLACE:
                    queue.append(((*path, *steps), value))
                elif steps[0] not in _DEFINITIONS:
                    queue.append(((*path, *steps), (*value, "*")))

    def made_local(self) -> Any:
        """Change the schema so that all its references are pointers from its top, and return it."""
        in_doubt = self._depending_on_outside()
        in_doubt_here = self._depending_on_outside(only_in_place=True)
        for path, schema in self._schemas.items():
            self._rewrite_references(path, schema)
            _loosen(path, schema, in_doubt)
            if path in in_doubt_here:  # The outside part may be what evaluates them.
                _drop(schema, "unevaluatedProperties", "unevaluatedItems")
        for target in self._targets.values():
            _follow(self._root, (), _pointer(target))  # It may have led into a part that is gone.
        return self._root

    def _index(self, path: KeyPath, schema: Schema, base: str) -> None:
        if name := dig_text(schema, self._id_keyword):
            if schema.get("$schema", self._draft) != self._draft:
                raise ValueError("a part of the schema is of another draft")
            base, anchor = _joined(base, name)
            self._named.setdefault(f"{base}#{anchor}" if anchor else base, path)
        if anchor := dig_text(schema, "$anchor"):
            self._named[f"{base}#{anchor}"] = path
        self._schemas[path], self._bases[path] = schema, base
        for steps, inner in _subschemas(schema):
            self._index((*path, *steps), inner, base)

    def _resolve(self, path: KeyPath) -> None:
        for keyword in _REFERENCES:
            reference = self._schemas[path].get(keyword)
            if not isinstance(reference, str):
                continue
            address, fragment = _joined(self._bases[path], reference)
            if keyword != "$ref":  # An outside part may change where a dynamic one leads.
                self._outside[path] = reference
            elif address not in self._named:
                self._outside[path] = address.removeprefix("file://")
            elif not fragment or fragment.startswith("/"):
                self._targets[path] = _follow(self._root, self._named[address], fragment)
            elif f"{address}#{fragment}" in self._named:
                self._targets[path] = self._named[f"{address}#{fragment}"]
            else:
                raise ValueError(f"{reference} names no anchor")

    def _depending_on_outside(self, *, only_in_place: bool = False) -> set[KeyPath]:
        """Return the schemas whose verdict an outside reference may change."""
        users: dict[KeyPath, list[KeyPath]] = {}
        for path, target in self._targets.items():
            users.setdefault(target, []).append(path)
        for path, schema in self._schemas.items():
            for steps, _ in _subschemas(schema):
                if steps[0] in _IN_PLACE or not (only_in_place or steps[0] in _DEFINITIONS):
                    users.setdefault((*path, *steps), []).append(path)
        found = list(self._outside)
        for path in found:
            found += users.pop(path, ())
        return set(found)

    def _rewrite_references(self, path: KeyPath, schema: Schema) -> None:
        if path in self._outside:
            # Before 2019-09, the keywords beside a $ref have no effect.
            if "$ref" in schema and "draft-0" in self._draft:
                _drop(schema, *(schema.keys() - {*_DEFINITIONS, "$schema"}))
            _drop(schema, *_REFERENCES)
        if path in self._targets:
            schema["$ref"] = f"#{_pointer(self._targets[path])}"
        # None of these refuses a value, and the last two may hold a key that looks like a $ref.
        _drop(schema, self._id_keyword, "$anchor", "$dynamicAnchor", "default", "examples")
        if path:
            _drop(schema, "$schema")


def _loosen(path: KeyPath, schema: Schema, in_doubt: set[KeyPath]) -> None:
    """Take out of `schema` what would refuse more once the schemas `in_doubt` accept more."""
    if (*path, "not") in in_doubt:
        _drop(schema, "not")
    if (*path, "if") in in_doubt:
        _drop(schema, "if", "then", "else")
    if (*path, "contains") in in_doubt:
        _drop(schema, "maxContains")
    if any((*path, "oneOf", index) in in_doubt for index, _ in children(schema.get("oneOf"))):
        schema.setdefault("anyOf", schema.pop("oneOf"))


def _drop(schema: Schema, *keywords: str) -> None:
    for keyword in keywords:
        schema.pop(keyword, None)


def _subschemas(schema: Schema) -> Iterator[tuple[KeyPath, Schema]]:
    """Yield the schemas right below one. A pointer may also lead below an unknown keyword."""
    for keyword, value in schema.items():
        if keyword in _DATA:
            continue
        if keyword in _BY_NAME or isinstance(value, list):
            for step, inner in children(value):
                if isinstance(inner, dict):
                    yield (keyword, step), inner
        elif isinstance(value, dict):
            yield (keyword,), value


def _joined(base: str, reference: str) -> tuple[str, str]:
    """Return the address and the fragment that `reference` means in a schema at `base`."""
    address, fragment = urldefrag(reference)
    return urljoin(base, address), fragment


def _pointer(path: KeyPath) -> str:
    steps = (str(step).replace("~", "~0").replace("/", "~1") for step in path)
    return "".join(f"/{quote(step, safe='$')}" for step in steps)


def _follow(root: Any, start: KeyPath, pointer: str) -> KeyPath:
    """Return the path to which a JSON pointer leads from `start`."""
    path: KeyPath = ()
    data = root
    for step in unquote(_pointer(start) + pointer).split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        key = int(name) if isinstance(data, list) else name
        inner = data if isinstance(data, dict) else dict(children(data))
        if key not in inner:
            raise ValueError(f"{pointer} leads to nothing")
        path, data = (*path, key), inner[key]
    return path
