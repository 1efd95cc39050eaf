"""Follow templates, and the helpers that they include, noting what they read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import cast

from chartquilt.gotemplate.lexer import defined_names
from chartquilt.gotemplate.parser import (
    Assign,
    Body,
    Branch,
    Call,
    Constant,
    Expression,
    FieldAccess,
    Unknowable,
    parse,
)
from chartquilt.gotemplate.reads.data import NOTHING, UNKNOWN, Memory, Value, holds, keys_of
from chartquilt.gotemplate.reads.functions import FUNCTIONS, opaque

Variables = dict[str, list[Value]]
"""The dot and the variables. Each is a cell, so that ``=`` in a block is seen outside it."""

_TEMPLATE_FIELDS = ("Template", "Name"), ("Template", "BasePath")
_FILE = re.compile(r"[\w./-]+/templates/[\w./-]+")
_PASSES = 6
_MOST_CALLS = 20_000


class Walk:
    """A walk follows templates, and notes in `memory` what they read.

    `files` are the templates of a chart and its subcharts, by the names that Helm gives them.
    """

    def __init__(self, memory: Memory, files: Mapping[str, str]) -> None:
        self.memory = memory
        self.files = files
        self.definers: dict[str, set[str]] = defaultdict(set)
        for text in files.values():
            for name in defined_names(text):
                self.definers[name].add(text)
        self.template: Value = NOTHING
        """``.Template``, which is the same however the context was handed on."""
        self.contexts: set[tuple[Value, Value, bool]] = set()
        """Each dot of ``tpl``, its `template`, and whether the text may be spelt by a template."""
        self._calls: set[tuple[str, Value, Value]] = set()
        self._forgotten = 0
        self._stack: list[str] = [""]

    def run(self, text: str, dot: Value) -> None:
        """Follow the template `text` with this dot."""
        template = parse(text)
        for name in template.defines:
            self.definers[name].add(text)
        self._body(template.body, {".": [dot], "$": [dot]})

    def run_as_tpl(self, texts: Iterable[str]) -> None:
        """Follow each of `texts`, and what the templates spell, wherever ``tpl`` may get it."""
        done: set[tuple[str, Value, Value, bool]] = set()
        known = set(texts)
        while todo := {(t, *c) for t in known | self.memory.code for c in self.contexts} - done:
            done |= todo
            for text, dot, template, takes_spelt in todo:
                self.template = template
                spelt = text not in known
                if spelt and not takes_spelt:
                    continue
                if spelt and (text.count("{{") != text.count("}}") or "%" in text):
                    self.memory.take(dot)  # It is a piece of a template that is put together.
                try:
                    self.run(text, dot)
                except Unknowable:
                    if spelt or "Values" in text or "include" in text:
                        self.memory.take(dot)

    def _body(self, body: Body, scope: Variables) -> None:
        for statement in body:
            if type(statement) is Branch:
                self._branch(statement, scope)
            elif type(statement) is Assign:
                self._assign(statement, self._value(statement.value, scope), scope)
            elif (value := self._value(cast("Expression", statement), scope)) is not UNKNOWN:
                self.memory.take(value)

    def _branch(self, branch: Branch, outer: Variables) -> None:
        scope = outer.copy()
        if branch.keyword == "range":
            self._range(branch, scope)
        elif value := self._value(branch.head, scope):
            own = scope.copy() if branch.otherwise else scope
            if branch.keyword == "with":
                own["."] = [value]
            self._body(branch.body, own)
        if branch.otherwise:
            self._body(branch.otherwise, scope)

    def _range(self, branch: Branch, scope: Variables) -> None:
        head = branch.head
        names = head.variables if isinstance(head, Assign) else ()
        over = self._value(head.value if isinstance(head, Assign) else head, scope)
        if isinstance(head, Assign) and not head.declares:
            self._assign(head, self.memory.get(over, (None,)) | UNKNOWN, scope)
        for done in range(_PASSES):
            before, surprises = [cell[0] for cell in scope.values()], len(self.memory.stale)
            if not (item := self.memory.get(over, (None,))):
                return
            own = {name: [UNKNOWN] for name in names} | {n: [item] for n in (".", *names[-1:])}
            self._body(branch.body, scope | own)
            changed = [c for c, old in zip(scope.values(), before, strict=True) if c[0] != old]
            if not changed and surprises == len(self.memory.stale):
                return
            # A variable that is still growing may end anywhere below where it has been.
            if done > 0:
                for cell in changed:
                    self.memory.take(cell[0])
                    cell[0] |= UNKNOWN
            if done > 1 and surprises == len(self.memory.stale):
                return
        raise Unknowable

    def _value(self, expression: Expression, scope: Variables) -> Value:
        memory = self.memory
        if type(expression) is FieldAccess:
            base, keys = expression.base, expression.keys
            if isinstance(base, str):
                value = scope[base][0] if base in scope else UNKNOWN
            else:
                value = self._value(base, scope)
            if not keys:
                return value
            value = memory.get(value, keys)
            if "Template" in keys and keys[-2:] in _TEMPLATE_FIELDS:
                memory.take(value)
                return memory.get(self.template, keys[-1:])
            return value
        if type(expression) is Constant:
            return expression.value
        if type(expression) is Assign:
            return self._assign(expression, self._value(expression.value, scope), scope)
        assert type(expression) is Call
        arguments = [self._value(one, scope) for one in expression.arguments]
        name = expression.name
        if function := FUNCTIONS.get(name):
            memory.site = expression, self._stack[-1]
            try:
                return function(memory, arguments)
            except (IndexError, TypeError, ValueError):
                pass  # The number of arguments is wrong, in a branch that Helm does not take.
        elif name == "include" and len(arguments) == 2:
            self._include(*arguments)
            return UNKNOWN
        elif name == "tpl" and len(arguments) == 2:
            self._tpl(*arguments)
            return UNKNOWN
        return opaque(memory, arguments)

    def _assign(self, assign: Assign, value: Value, scope: Variables) -> Value:
        for name in assign.variables:
            if assign.declares or name not in scope:
                scope[name] = [value]
            else:
                scope[name][0] |= value
        return value

    def _tpl(self, text: Value, dot: Value) -> None:
        self.memory.take(text)
        self.contexts.add((dot, self.template, not all(isinstance(one, tuple) for one in text)))

    def _include(self, names: Value, dot: Value) -> None:
        for made in self.memory.stale[self._forgotten :]:
            self._calls = {call for call in self._calls if not holds(call[1], made)}
            self._forgotten += 1
        for name in keys_of(names):
            call = name or "", dot, self.template
            if call in self._calls:
                continue
            if len(self._calls) > _MOST_CALLS:
                raise Unknowable
            bodies = self._bodies(name) if name else []
            if name and not bodies and _FILE.fullmatch(name):
                continue  # A file without actions, or one that is missing and fails the render.
            if name is None or not bodies or name in self._stack:
                self.memory.take(names | dot)
                continue
            self._calls.add(call)
            self._stack.append(name)
            for body in bodies:
                self._body(body, {".": [dot], "$": [dot]})
            self._stack.pop()

    def _bodies(self, name: str) -> list[Body]:
        """Return every definition of `name`, whichever of them wins."""
        if name in self.files:
            return [parse(self.files[name]).body]
        return [parse(text).defines.get(name, Body()) for text in self.definers.get(name, ())]
