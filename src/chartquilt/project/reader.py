"""Read a YAML file into typed, frozen values, and report every problem with its line."""

from __future__ import annotations

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean, together
from chartquilt.base.text import decode
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, dig, dig_map, spell_path
from chartquilt.yaml.nodes import Node

T = TypeVar("T")


def read_typed(data: bytes, file: str, kind: type[T]) -> tuple[T, Node]:
    """Return `data` as the Struct `kind`, and its nodes.

    Where `kind` wants text, it is as typed.
    """
    value, root = read_checked(data, file, kind)
    return msgspec.convert(value, kind), root


def read_checked(data: bytes, file: str, kind: type) -> tuple[dict[str, Any], Node]:
    """Return the keys that `data` has, as plain data that fits the Struct `kind`, and its nodes."""
    try:
        text = decode(data, file)
        roots = yamlnodes.compose(text, file)
    except ChartquiltError as error:
        raise UsageError(error.message, file=file, line=error.line, next=error.next) from None
    if not roots:
        raise UsageError("the file is empty", file=file)
    if len(roots) > 1:
        raise UsageError("a second YAML document starts here", file=file, line=roots[1].line)
    reader = _Reader(file, roots[0])
    typed = None
    if documents := yamlread.load_all(text, file, scalars.as_typed):
        typed = documents[0].data
        for duplicate in documents[0].duplicates:
            reader.refuse(duplicate.path, "stands twice")
    free = yamlread.load(text, file, scalars.kustomize)
    value = reader.read(typed, free, inspect.type_info(kind), ())
    if reader.problems:
        raise together(sorted(reader.problems, key=lambda problem: problem.line or 0))
    return value, roots[0]


class _Reader:
    """Walks the data beside its type. `typed` holds scalars as text, `free` as YAML reads them."""

    def __init__(self, file: str, root: Node) -> None:
        self.file = file
        self.root = root
        self.problems: list[ChartquiltError] = []

    def refuse(self, path: KeyPath, problem: str) -> None:
        message = f"{spell_path(path) or 'the file'} {problem}"
        self.problems.append(UsageError(message, file=self.file, line=self.root.line_of(*path)))

    def read(self, typed: Any, free: Any, kind: inspect.Type, path: KeyPath, hint: str = "") -> Any:
        match kind:
            case inspect.Metadata():
                hint = (kind.extra_json_schema or {}).get("description", hint)
                return self.read(typed, free, kind.type, path, hint)
            case inspect.UnionType():
                if typed is None and kind.includes_none:
                    return None
                return self.read(typed, free, _of_shape(typed, kind), path, hint)
            case inspect.AnyType():
                return free
            case inspect.StructType() | inspect.DictType():
                if typed is not None and not isinstance(typed, dict):
                    return self.refuse(path, "must be a map of keys to values")
                if isinstance(kind, inspect.StructType):
                    return self.section(typed or {}, free, kind, path)
                return self.entries(typed or {}, free, kind, path)
            case inspect.VarTupleType():
                if typed is not None and not isinstance(typed, list):
                    return self.refuse(path, "must be a list, such as [a, b]")
                return [
                    self.read(item, dig(free, index), kind.item_type, (*path, index))
                    for index, item in enumerate(typed or [])
                ]
        if isinstance(typed, dict | list):
            return self.refuse(path, "must be a single value")
        return self.scalar(typed or "", kind, path, hint)

    def entries(
        self, typed: dict[str, Any], free: Any, kind: inspect.DictType, path: KeyPath
    ) -> dict[str, Any]:
        if "" in typed:
            self.refuse(path, "has an empty key")
        return {
            key: self.read(value, _entry_typed_as(free, key), kind.value_type, (*path, key))
            for key, value in typed.items()
        }

    def section(
        self, typed: dict[str, Any], free: Any, kind: inspect.StructType, path: KeyPath
    ) -> dict[str, Any]:
        fields = {field.encode_name: field for field in kind.fields}
        values = {}
        for key, value in typed.items():
            if key in fields:
                values[key] = self.read(
                    value, _entry_typed_as(free, key), fields[key].type, (*path, key)
                )
            else:
                known = did_you_mean(key, fields) or f"; known here: {', '.join(fields)}"
                self.refuse((*path, key), f"is an unknown key{known}")
        for key, field in fields.items():
            if field.required and key not in typed:
                self.refuse((*path, key), "is required")
        return values

    def scalar(self, text: str, kind: inspect.Type, path: KeyPath, hint: str) -> Any:
        value = scalars.helm(text)
        match kind:
            case inspect.LiteralType() if text in kind.values:
                return text
            case inspect.BoolType() if not isinstance(value, bool):
                self.refuse(path, f"must be true or false, not {text!r}")
            case inspect.LiteralType() if type(value) is not int or value not in kind.values:
                self.refuse(path, f"must be {' or '.join(map(str, kind.values))}, not {text!r}")
            case inspect.IntType(ge=least, le=most):
                if type(value) is not int or not (least or 0) <= value <= (most or value):
                    span = f"from {least} to {most}" if most else f"of at least {least or 0}"
                    self.refuse(path, f"must be a whole number {span}, not {text!r}")
            case inspect.StrType():
                if not text and (kind.min_length or kind.pattern):
                    self.refuse(path, "must not be empty")
                elif "\0" in text or (kind.pattern and not re.search(kind.pattern, text)):
                    self.refuse(path, f"cannot be {text!r}. {hint}".rstrip())
                return text
        return value


def _of_shape(typed: Any, union: inspect.UnionType) -> inspect.Type:
    """Return the member that is a map, a list or a single value as `typed` is; else the first."""
    maps, lists = (inspect.StructType, inspect.DictType), (inspect.VarTupleType,)
    for member in union.types:
        bare = member.type if isinstance(member, inspect.Metadata) else member
        shape = isinstance(bare, maps), isinstance(bare, lists)
        wanted = isinstance(typed, dict), isinstance(typed, list)
        if shape == wanted and not isinstance(bare, inspect.NoneType):
            return member
    return union.types[0]


def _entry_typed_as(free: Any, key: str) -> Any:
    """Return the entry of `free` that was typed as `key`, which YAML may have read as a number."""
    entries = dig_map(free)
    return entries[key] if key in entries else entries.get(scalars.spell(scalars.kustomize(key)))
