"""Reads from a scope that lacks what they ask for, such as ``.Values`` inside a ``range``.

The dot and each variable have a shape: the root, a piece of data, or a map or list that a template
made. Shapes are followed through ``with``, ``range`` and helpers. Whatever is in doubt has no shape
and gives no fault, and a block that asks what it was given is not entered.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from chartquilt.base.once import lazy
from chartquilt.gotemplate.lexer import defined_names
from chartquilt.gotemplate.parser import (
    Assign,
    Body,
    Branch,
    Call,
    Constant,
    Expression,
    FieldAccess,
    Template,
    Unknowable,
    parse,
)

_ROOT_KEYS = "Values", "Release", "Chart", "Capabilities", "Template", "Files", "Subcharts"
_ASKING = "hasKey", "kindIs", "kindOf", "typeIs", "typeOf", "typeIsLike", "len"
_WRITING = "set", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"
_GIVING_DATA = "until", "untilStep", "splitList", "keys", "sortAlpha"
_SET_KEY = re.compile(r'set(?<!\wset)\s+(?:[$.\w]+|\([^{}]*?\))\s+"(\w+)"')
_INCLUDED = re.compile(r'(?:include|template)\s+"([^"]+)"')
_DEEPEST = 20


@dataclass(frozen=True, order=True)
class AddedLine:
    """A line that a patch wrote. That of a later patch has a higher `rank`."""

    rank: int
    path: str
    line: int


@dataclass(frozen=True)
class WrongScope:
    """The read `text`, at `path` and `line`, asks for a `key` that its scope does not have."""

    path: str
    line: int
    text: str
    key: str
    scope: str
    """What the scope is, in words."""
    cause: AddedLine
    """The newest line among the read's own and those that made or passed the scope."""


@dataclass(frozen=True)
class _Shape:
    kind: Literal["root", "data", "map", "list", "constant", "absent"]
    fields: tuple[tuple[str, _Shape | None], ...] = ()
    via: AddedLine | None = None
    """The newest added line that it came through."""


_ROOT, _DATA, _CONSTANT = _Shape("root"), _Shape("data"), _Shape("constant")
_IN_WORDS = {
    "root": "the root",
    "data": "a value, as inside range or with",
    "map": "a dict without that key",
    "list": "a list",
    "constant": "a constant",
    "absent": "empty",
}
_Variables = dict[str, list[_Shape | None]]
"""The dot and the variables. Each is a cell, so that a change in a block is seen outside it."""


def wrong_scopes(
    files: Mapping[str, str], added: Mapping[str, Mapping[int, int]]
) -> list[WrongScope]:
    """Return the wrong reads that an added line has a part in.

    `files` are a chart's templates by their paths. `added` has the rank of each added line.
    """
    walk = _Walk(files, added)
    for path, text in files.items():
        is_rendered = not posixpath.basename(path).startswith("_")
        if path in added or (is_rendered and walk.leads_to_added(text)):
            walk.start(path, _ROOT if is_rendered else None)
    return list(walk.faults.values())


def _through(shape: _Shape | None, line: AddedLine | None) -> _Shape | None:
    """Return `shape` as it is after passing `line`."""
    if shape is None or line is None:
        return shape
    return replace(shape, via=max(line, shape.via or line))


class _Walk:
    def __init__(self, files: Mapping[str, str], added: Mapping[str, Mapping[int, int]]) -> None:
        self.files, self.added = files, added
        self.faults: dict[tuple[AddedLine, str], WrongScope] = {}
        self._definers: dict[str, list[str]] = defaultdict(list)
        for path, text in files.items():
            for name in defined_names(text) if "define" in text else ():
                self._definers[name].append(path)
        self._calls: set[tuple[str, _Shape | None]] = set()
        self._depth = 0
        self._place = "", 0
        self._line: AddedLine | None = None
        self._asks = False
        """Whether the action has depended on what its caller gave."""

    @lazy
    def _set_keys(self) -> set[str]:
        """The keys that some template sets, and that any map may therefore have."""
        keys = {key for text in self.files.values() for key in _SET_KEY.findall(text)}
        return keys.difference(_ROOT_KEYS)

    @lazy
    def _leading(self) -> set[str]:
        """The helpers whose file has added lines, and those that may include one of them."""
        names = {name for name, paths in self._definers.items() if self.added.keys() & paths}
        others = {path for paths in self._definers.values() for path in paths} if names else ()
        included = {path: set(_INCLUDED.findall(self.files[path])) for path in others}
        while callers := [path for path, used in included.items() if used & names]:
            for path in callers:
                names |= defined_names(self.files[path])
                del included[path]
        return names

    def leads_to_added(self, text: str) -> bool:
        """Return whether a template may include a helper that has added lines."""
        return bool(self._leading) and not self._leading.isdisjoint(_INCLUDED.findall(text))

    def start(self, path: str, dot: _Shape | None) -> None:
        """Follow a file with this dot, and each of its helpers with an unknown one."""
        if template := self._parsed(path):
            self._body(path, template, template.body, {".": [dot], "$": [dot]})
            for body in template.defines.values():
                self._body(path, template, body, {".": [None], "$": [None]})

    def _parsed(self, path: str) -> Template | None:
        try:
            return parse(self.files[path])
        except Unknowable:
            return None

    def _body(self, path: str, template: Template, body: Body, scope: _Variables) -> None:
        ranks = self.added.get(path)
        for statement, action in zip(body, body.actions, strict=True):
            first = template.line_at(action.start)
            self._place, self._line, self._asks = (path, first), None, False
            if ranks:
                lines = range(first, template.line_at(action.end - 1) + 1)
                added = (AddedLine(ranks[line], path, line) for line in lines if line in ranks)
                self._line = max(added, default=None)
            if isinstance(statement, Branch):
                self._branch(path, template, statement, scope.copy())
            else:
                self._shape(statement, scope)

    def _branch(self, path: str, template: Template, branch: Branch, scope: _Variables) -> None:
        head = _through(self._shape(branch.head, scope), self._line)
        if self._asks and branch.keyword == "if":
            return
        own = scope.copy()
        if branch.keyword == "with":
            own["."] = [head]
        elif branch.keyword == "range":
            item = head if head and head.kind == "data" else None
            names = branch.head.variables if isinstance(branch.head, Assign) else ()
            own.update((name, [None]) for name in names)
            own.update((name, [item]) for name in (".", *names[-1:]))
        if head is None or head.kind != "absent":
            self._body(path, template, branch.body, own)
        if head is None or head.kind in ("data", "absent"):
            self._body(path, template, branch.otherwise, scope)

    def _shape(self, expression: Expression, scope: _Variables) -> _Shape | None:
        if isinstance(expression, Constant):
            return _CONSTANT
        if isinstance(expression, FieldAccess):
            return self._read(expression, scope)
        if isinstance(expression, Call):
            return self._call(expression, scope)
        shape = _through(self._shape(expression.value, scope), self._line)
        for name in expression.variables:
            if expression.declares or name not in scope:
                scope[name] = [shape]
            else:
                scope[name][0] = None
        return shape

    def _read(self, access: FieldAccess, scope: _Variables) -> _Shape | None:
        base, keys = access.base, access.keys
        shape = scope.get(base, [None])[0] if isinstance(base, str) else self._shape(base, scope)
        for key in keys:
            inner = self._field(shape, key)
            if shape and inner and inner.kind == "absent":
                # Go gives nothing for a key that a map lacks, and fails on a key below that.
                is_guarded = shape.kind == "absent" and key not in _ROOT_KEYS
                if keys.index(key) < len(keys) - 1 and not is_guarded:
                    self._note(access, key, shape)
                shape = inner
                break
            shape = inner
        self._asks |= shape is not None and shape.kind in ("absent", "constant")
        return shape

    def _field(self, shape: _Shape | None, key: str) -> _Shape | None:
        if shape is None:
            return _DATA if key == "Values" else None
        if shape.kind == "root" and key in _ROOT_KEYS:
            return None if key == "Subcharts" else _DATA
        if key in self._set_keys:
            return None
        for name, inner in shape.fields:
            if name == key:
                return _through(inner, shape.via)
        if shape.kind == "data" and key not in _ROOT_KEYS:
            return shape
        return _Shape("absent", via=shape.via)

    def _note(self, access: FieldAccess, key: str, shape: _Shape) -> None:
        if cause := max(filter(None, (self._line, shape.via)), default=None):
            base = access.base if isinstance(access.base, str) else ""
            text = ".".join([base.removeprefix("."), *access.keys])
            fault = WrongScope(*self._place, text, key, _IN_WORDS[shape.kind], cause)
            self.faults.setdefault((cause, self._place[0]), fault)

    def _call(self, call: Call, scope: _Variables) -> _Shape | None:
        name, given = call.name, call.arguments
        shapes = []
        for argument in given:
            shapes.append(self._shape(argument, scope))
            if name in ("and", "or") and self._asks:
                return None  # Go may not work out the other arguments.
        texts = [one.text if isinstance(one, Constant) else None for one in given]
        if name in _ASKING:
            self._asks |= any(one and one.kind not in ("data", "constant") for one in shapes)
            self._asks |= any(isinstance(one, FieldAccess) and not one.keys for one in given)
        elif name in _WRITING and len(given) > 1:
            if name != "set" or texts[1] is None or texts[1] in _ROOT_KEYS:
                _forget(shapes[0], scope)
        elif name == "include" and len(given) == 2 and texts[0]:
            self._include(texts[0], _through(shapes[1], self._line))
        else:
            return self._result(name, texts, shapes)
        return None

    def _result(
        self, name: str, texts: list[str | None], shapes: list[_Shape | None]
    ) -> _Shape | None:
        """Return the shape of what a function gives. `texts` has each argument that is a string."""
        if name == "dict" and texts and None not in texts[::2]:
            fields = tuple(zip(map(str, texts[::2]), shapes[1::2], strict=False))
            return _Shape("map", fields, self._line)
        if name in ("list", "tuple"):
            items = tuple((str(index), shape) for index, shape in enumerate(shapes))
            return _Shape("list", items, self._line)
        if name in ("true", "false"):
            return _CONSTANT
        if name == "nil" and not shapes:
            return _Shape("absent")
        if name in _GIVING_DATA:
            return _DATA
        first = shapes[0] if shapes else None
        if first and name in ("index", "first"):
            keys = texts[1:] if name == "index" else ["0"]
            if first.kind == "data":
                return first if self._set_keys.isdisjoint(keys) else None
            if first.kind == "list" and len(keys) == 1:
                return _through(dict(first.fields).get(keys[0] or ""), first.via)
        return None

    def _include(self, name: str, dot: _Shape | None) -> None:
        paths = self._definers.get(name, ())
        matters = (dot and dot.via) or name in self._leading
        # Of two definitions, the one that is not followed may win.
        if not matters or len(paths) != 1 or (name, dot) in self._calls or self._depth > _DEEPEST:
            return
        self._calls.add((name, dot))
        template = self._parsed(paths[0])
        if template and name in template.defines:
            outer = self._place, self._line, self._asks
            self._depth += 1
            self._body(paths[0], template, template.defines[name], {".": [dot], "$": [dot]})
            self._depth -= 1
            self._place, self._line, self._asks = outer


def _forget(shape: _Shape | None, scope: _Variables) -> None:
    """Drop the shape of each variable that may be a map into which unknown keys were written."""
    for cell in scope.values():
        if shape and cell[0] and replace(cell[0], via=None) == replace(shape, via=None):
            cell[0] = None
