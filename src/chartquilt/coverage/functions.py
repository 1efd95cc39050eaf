"""The template functions that conditions are made of. Any other gives `UNKNOWN`."""

from __future__ import annotations

import base64
import operator
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from chartquilt.base import semver
from chartquilt.yaml.data import KeyPath

UNKNOWN = object()


class Datum(NamedTuple):
    """A value, and its place among the inputs if it has one."""

    value: Any
    path: KeyPath | None = None
    is_made: bool = False
    """A map or list that a template made, whose values are themselves of this class."""

    def plain(self) -> Any:
        """Return the value as plain data, with no `Datum` within."""
        if not self.is_made:
            return self.value
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value]

    def keys(self) -> list[Any]:
        """Return what ``range`` goes through."""
        if isinstance(self.value, dict):
            return sorted(self.value, key=str)
        return list(range(len(self.value))) if isinstance(self.value, list) else []

    def child(self, key: Any) -> Datum:
        """Return the item under `key`, with its place. A missing one has the value None."""
        value = self.value
        if value is UNKNOWN or not isinstance(key, str | int):
            return Datum(UNKNOWN)
        if isinstance(value, dict):
            found = value.get(key)
        else:
            is_item = isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value)
            found = value[key] if is_item else None
        if isinstance(found, Datum):
            return found
        return Datum(found, None if self.path is None else (*self.path, key))

    def children(self) -> dict[Any, Datum]:
        """Return every item by its key. Raise ValueError where the value is unknown."""
        if self.value is UNKNOWN:
            raise ValueError
        return {key: self.child(key) for key in self.keys()}


def is_true(value: Any) -> bool:
    """Return whether a value is known, and an ``if`` would take it for true."""
    return value is not UNKNOWN and bool(value)


def kind_of(value: Any) -> str:
    """Return what ``kindOf`` says of a value that Helm read from YAML."""
    kinds = {bool: "bool", str: "string", dict: "map", list: "slice", int | float: "float64"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "invalid")


def apply(function: str, arguments: list[Datum]) -> Datum:
    """Return the result of a template function; `UNKNOWN` also where Go would fail."""
    with suppress(TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        if function in _ON_DATA:
            found: Datum = _ON_DATA[function](*arguments)
            return found
        values = [argument.plain() for argument in arguments]
        if function in _ON_VALUES and not any(value is UNKNOWN for value in values):
            return Datum(_ON_VALUES[function](*values))
    return Datum(UNKNOWN)


def _made(value: Any, path: KeyPath | None = None) -> Datum:
    return Datum(value, path, is_made=True)


def _merge(*maps: Datum) -> Datum:
    """The first map wins. A key that none has is taken to belong in the last that is an input."""
    merged: dict[Any, Datum] = {}
    for key, item in (pair for one in maps for pair in one.children().items()):
        merged[key] = merged[key] if key in merged and is_true(merged[key].value) else item
    return _made(merged, next((one.path for one in reversed(maps) if one.path), None))


def _output(*parts: Datum) -> Datum:
    """Return what an included template prints.

    Data that it encodes is taken to be decoded again.
    """
    if any(part.value is UNKNOWN for part in parts):
        return Datum(UNKNOWN)
    data = [part for part in parts if isinstance(part.value, dict | list)]
    return data[0] if data else Datum("".join(_text(p.value) for p in parts if p.value is not None))


def _pick(keep: bool) -> Callable[..., Datum]:
    def pick(data: Datum, *keys: Datum) -> Datum:
        names = [key.value for key in keys]
        return _made({k: v for k, v in data.children().items() if (k in names) == keep}, data.path)

    return pick


def _text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "<nil>", True: "true", False: "false"}[value]
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[..., bool]:
    def function(left: Any, *others: Any) -> bool:
        if len({kind_of(value) for value in (left, *others)} - {"invalid"}) > 1:
            raise TypeError
        return any(compare(left, other) for other in others)

    return function


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        return float(value)
    return 0


def _printf(format: str, *values: Any) -> str:
    rest = list(values)
    return re.sub(r"%[svdt]", lambda _: _text(rest.pop(0)), format)


_ON_DATA: dict[str, Any] = {
    "get": lambda base, key: base.child(key.value),
    "dict": lambda *parts: _made(
        {key.value: value for key, value in zip(parts[::2], parts[1::2], strict=False)}
    ),
    "list": lambda *items: _made(list(items)),
    "append": lambda items, item: _made([*items.children().values(), item]),
    "prepend": lambda items, item: _made([item, *items.children().values()]),
    "concat": lambda *lists: _made([item for one in lists for item in one.children().values()]),
    "values": lambda data: _made(list(data.children().values())),
    "rest": lambda items: _made(list(items.children().values())[1:]),
    "first": lambda items: items.child(0),
    "last": lambda items: items.child(max(len(items.value or ()) - 1, 0)),
    "set": lambda data, key, value: _made(data.children() | {key.value: value}, data.path),
    "merge": _merge,
    "mergeOverwrite": lambda *maps: _merge(*reversed(maps)),
    "pick": _pick(True),
    "omit": _pick(False),
    "output": _output,
    "required": lambda _message, value: value,
    "tpl": lambda text, _dot: Datum(UNKNOWN) if "{{" in str(text.value) else text,
    **dict.fromkeys(["deepCopy", "toYaml", "toJson", "uniq", "compact"], lambda data: data),
    **dict.fromkeys(
        ["fromYaml", "fromJson", "fromYamlArray", "fromJsonArray"],
        lambda data: Datum(UNKNOWN) if data.value and isinstance(data.value, str) else data,
    ),
}
_TYPES = {"map": "map[string]interface {}", "slice": "[]interface {}", "invalid": "<nil>"}
_ON_VALUES: dict[str, Any] = {
    **{name: _comparing(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(["not", "empty"], operator.not_),
    **dict.fromkeys(["int", "int64", "atoi"], lambda value: int(_number(value))),
    "float64": _number,
    "present": lambda value: value is not None,
    "len": lambda value: len(value or ()),
    "add": lambda *numbers: sum(int(_number(one)) for one in numbers),
    "sub": lambda left, right: int(_number(left)) - int(_number(right)),
    "until": lambda count: list(range(min(count, 8))),
    "kindOf": kind_of,
    "kindIs": lambda kind, value: kind_of(value) == kind,
    "typeOf": lambda value: _TYPES.get(kind_of(value), kind_of(value)),
    "typeIs": lambda name, value: name == _TYPES.get(kind_of(value), kind_of(value)),
    "has": lambda item, items: item in list(items or ()),
    "keys": lambda *maps: [key for one in maps for key in one or ()],
    "sortAlpha": sorted,
    "contains": lambda part, text: part in (text or ""),
    "hasPrefix": lambda part, text: (text or "").startswith(part),
    "hasSuffix": lambda part, text: (text or "").endswith(part),
    "trimPrefix": lambda part, text: text.removeprefix(part),
    "trimSuffix": lambda part, text: text.removesuffix(part),
    "splitList": lambda mark, text: (text or "").split(mark),
    "join": lambda mark, items: mark.join(map(_text, items or ())),
    "replace": lambda old, new, text: text.replace(old, new),
    "trunc": lambda size, text: text[:size],
    "trim": str.strip,
    "lower": str.lower,
    "upper": str.upper,
    "base": posixpath.basename,
    "dir": posixpath.dirname,
    "toString": _text,
    "quote": lambda value: "" if value is None else f'"{_text(value)}"',
    "print": lambda *values: "".join(map(_text, values)),
    "printf": _printf,
    "b64dec": lambda text: base64.b64decode(text).decode(),
    "semverCompare": lambda constraint, version: semver.satisfies(version, constraint),
}
