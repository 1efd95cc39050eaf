"""The template functions that pass data on. Any other takes its arguments whole."""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Callable
from functools import lru_cache

from chartquilt.gotemplate.reads.data import (
    NOTHING,
    UNKNOWN,
    Memory,
    Value,
    ValueKey,
    keys_of,
    union,
)

Function = Callable[[Memory, list[Value]], Value]

_MOST_TEXTS = 64


def opaque(memory: Memory, arguments: list[Value]) -> Value:
    """Stand for a function that is not modelled: it reads its arguments whole."""
    for argument in arguments:
        memory.take(argument)
    return UNKNOWN


def _index(memory: Memory, arguments: list[Value]) -> Value:
    value = arguments[0]
    for key in arguments[1:]:
        if len(key) == 1 and type(text := next(iter(key))) is str and "{{" not in text:
            value = memory.get(value, (text,))
        else:
            memory.take(key)
            value = union([memory.get(value, (one,)) for one in keys_of(key)])
    return value


def _get(memory: Memory, arguments: list[Value]) -> Value:
    return _index(memory, arguments) | UNKNOWN


def _dig(memory: Memory, arguments: list[Value]) -> Value:
    *keys, default, value = arguments
    return _index(memory, [value, *keys]) | default


def _has_key(memory: Memory, arguments: list[Value]) -> Value:
    _index(memory, arguments)
    return UNKNOWN


def _keys(memory: Memory, arguments: list[Value]) -> Value:
    memory.get(union(arguments), (None,))
    return UNKNOWN


def _compare(memory: Memory, arguments: list[Value]) -> Value:
    memory.take([one for value in arguments for one in value if type(one) is not str])
    return UNKNOWN


def _ternary(memory: Memory, arguments: list[Value]) -> Value:
    return union(arguments[:2])


def _required(memory: Memory, arguments: list[Value]) -> Value:
    return arguments[-1]


def _dict(memory: Memory, arguments: list[Value]) -> Value:
    fields: dict[ValueKey, Value] = {}
    for keys, value in zip(arguments[::2], arguments[1::2], strict=False):
        memory.take(keys)
        for key in keys_of(keys):
            fields[key] = fields[key] | value if key in fields else value
    return memory.make(fields, site="dict" if fields else memory.site)


def _list(memory: Memory, arguments: list[Value]) -> Value:
    return memory.make(dict(zip(map(str, itertools.count()), arguments, strict=False)))


def _item(memory: Memory, arguments: list[Value]) -> Value:
    return memory.get(arguments[0], (None,))


def _first(memory: Memory, arguments: list[Value]) -> Value:
    return memory.get(arguments[0], ("0",))


def _shuffle(memory: Memory, arguments: list[Value]) -> Value:
    return memory.make({None: memory.get(union(arguments), (None,))})


def _append(memory: Memory, arguments: list[Value]) -> Value:
    return memory.make({None: memory.get(arguments[0], (None,)) | arguments[-1]})


def _copy(memory: Memory, arguments: list[Value]) -> Value:
    opaque(memory, arguments[1:])
    return memory.make({}, arguments[0], memory.site)


def _encode(memory: Memory, arguments: list[Value]) -> Value:
    """The text stands for the data: it is taken whole when printed, and not when decoded again."""
    plain = not arguments[0] or any(isinstance(one, str) for one in arguments[0])
    return arguments[0] | UNKNOWN if plain else arguments[0]


def _pick(memory: Memory, arguments: list[Value]) -> Value:
    opaque(memory, arguments[1:])
    keys = [key for argument in arguments[1:] for key in keys_of(argument)]
    return memory.make({key: memory.get(arguments[0], (key,)) for key in keys}, site="pick")


def _set(memory: Memory, arguments: list[Value]) -> Value:
    target, keys, value = arguments
    memory.take(keys)
    for key in keys_of(keys):
        memory.write(target, (key,), value)
    return target


def _unset(memory: Memory, arguments: list[Value]) -> Value:
    opaque(memory, arguments[1:])
    return arguments[0]


def _merge(memory: Memory, arguments: list[Value]) -> Value:
    memory.write(arguments[0], (), union(arguments[1:]))
    return arguments[0]


def _on_texts(compute: Callable[..., str | None]) -> Function:
    """Return a function of strings, worked out where they are known, as they may name keys."""

    @lru_cache(maxsize=4096)
    def results(*arguments: Value) -> Value:
        options = [keys_of(argument) for argument in arguments]
        if any(None in texts for texts in options) or math.prod(map(len, options)) > _MOST_TEXTS:
            return UNKNOWN
        return frozenset(compute(*texts) for texts in itertools.product(*options))

    def function(memory: Memory, arguments: list[Value]) -> Value:
        return opaque(memory, arguments) if None in (texts := results(*arguments)) else texts

    return function


def _printf(format: str, *texts: str) -> str | None:
    parts = re.split(r"%[svd]", format)
    if len(parts) != len(texts) + 1 or "%" in "".join(parts):
        return None
    return "".join(part + text for part, text in zip(parts, [*texts, ""], strict=True))


def _print(*texts: str) -> str | None:
    # Go puts a space between two numbers.
    return None if sum(map(str.isdigit, texts)) > 1 else "".join(texts)


_BY_NAMES: dict[str, Function] = {
    "index": _index,
    "get": _get,
    "dig": _dig,
    "hasKey": _has_key,
    "keys len": _keys,
    "eq ne contains hasPrefix hasSuffix regexMatch": _compare,
    "not empty kindIs kindOf typeIs typeOf typeIsLike": lambda memory, arguments: UNKNOWN,
    "and or default coalesce toString": lambda memory, arguments: union(arguments) or UNKNOWN,
    "nil": lambda memory, arguments: NOTHING,
    "ternary": _ternary,
    "required": _required,
    "dict": _dict,
    "list tuple": _list,
    "first": _first,
    "last": _item,
    "rest initial reverse concat compact values": _shuffle,
    "append prepend push": _append,
    "omit deepCopy fromYaml fromJson": _copy,
    "toYaml toJson": _encode,
    "pick": _pick,
    "set": _set,
    "unset": _unset,
    "merge mergeOverwrite": _merge,
    "printf": _on_texts(_printf),
    "print": _on_texts(_print),
    "replace": _on_texts(lambda old, new, text: text.replace(old, new)),
    "base": _on_texts(posixpath.basename),
    "lower": _on_texts(str.lower),
    "upper": _on_texts(str.upper),
}
FUNCTIONS = {name: function for names, function in _BY_NAMES.items() for name in names.split()}
FUNCTIONS |= {f"must{name[0].upper()}{name[1:]}": function for name, function in FUNCTIONS.items()}
