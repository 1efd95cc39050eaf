"""Turn one template, and those that it includes, into regions and terms."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Protocol

from chartquilt.coverage.functions import UNKNOWN
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.terms import Guard, Term, choice, const, get
from chartquilt.coverage.translate import translate
from chartquilt.gotemplate.arms import Arms, arms_of
from chartquilt.gotemplate.lexer import (
    printed,
)
from chartquilt.gotemplate.parser import (
    Assign,
    Body,
    Branch,
    Call,
    Constant,
    Expression,
    FieldAccess,
    Unknowable,
)
from chartquilt.yaml.data import KeyPath

_DEEPEST = 8
_INDEXES = ("$_", "$i", "$j", "$n", "$idx", "$index")


@dataclass(slots=True)
class Statement:
    """An action of a region, as a term."""

    term: Term
    line: int
    column: int
    role: str
    """``text`` or ``block`` if it prints within a line or as one, ``range``, or else empty."""


@dataclass(slots=True, eq=False)
class Region:
    """An arm, reached by one chain of includes."""

    parent: Region | None
    path: str
    number: int | None
    """The arm's; None for the space between two arms of an ``else if``, and for a subchart."""
    guards: tuple[Guard, ...]
    """All from the root down to it."""
    statements: list[Statement] = field(default_factory=list)
    children: list[Region] = field(default_factory=list)
    is_wanted: bool = False
    """Whether it is, or lies within, an arm that is being explored."""

    @property
    def own_guards(self) -> tuple[Guard, ...]:
        """The guards that it adds to its parent's. The root has none."""
        return self.guards[len(self.parent.guards) :] if self.parent else ()

    def lineage(self) -> list[Region]:
        """Return the regions from the root down to this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]

    @property
    def fails(self) -> bool:
        """Whether one of its own statements calls ``fail``."""
        return any(statement.term.function == "fail" for statement in self.statements)


class Tracing(Protocol):
    """What a `Follower` reads of the chart, and where it notes what it finds."""

    texts: dict[str, str]
    """Each template by its path."""
    homes: dict[str, str]
    """For each name that can be included, the path of the template that defines it."""
    followed: set[str]
    """The paths of the templates whose includes may lead to an arm that is sought."""
    regions: dict[ArmId, list[Region]]
    writes: list[tuple[KeyPath, Region]]
    ranges: list[Guard]
    statements_left: int

    def add_region(self, parent: Region, path: str, number: int | None, *guards: Guard) -> Region:
        """Add and return a region below `parent`, which runs where `guards` hold too."""

    def known(self, term: Term) -> Any:
        """Return the value of `term` under the project's own values."""


@dataclass(slots=True)
class _Variable:
    term: Term
    depth: int
    """How many guards stood where it was declared."""


_Variables = dict[str, _Variable]


@dataclass
class Follower:
    """Follows one file or one ``define``."""

    trace: Tracing
    values: Term
    path: str
    arms: Arms
    stack: tuple[str, ...]
    records: bool
    """False where only the text that it prints is wanted."""

    def run(self, body: Body, parent: Region, dot: Term) -> Term:
        """Add the regions of `body` below `parent`, and return the term for what it prints."""
        depth = len(parent.guards)
        return self._body(body, parent, {".": _Variable(dot, depth), "$": _Variable(dot, depth)})

    def _body(self, body: Body, parent: Region, scope: _Variables, *guards: Guard) -> Term:
        """Note the statements of `body` in a new region, and return what it prints."""
        trace, arm, text = self.trace, self.arms.of(body), self.arms.template.text
        region = trace.add_region(parent, self.path, arm.number if arm else None, *guards)
        if arm and self.records:
            trace.regions[self.path, arm.number].append(region)
        trace.statements_left -= len(body)
        if trace.statements_left < 0 and len(self.stack) > 1:
            return const(UNKNOWN)
        parts, done = [], body.opener.end if body.opener else 0
        for statement, action in zip(body, body.actions, strict=True):
            if arm:
                parts.append(_text(text, done, action.start))
            done, role = action.end, ""
            if isinstance(statement, Branch):
                term, output = self._branch(statement, region, scope.copy())
                done = statement.end
                if statement.keyword == "range":
                    role = "range"
                parts.append(output)
            else:
                term = self._term(statement, region, scope)
                if not isinstance(statement, Assign):
                    before = text[text.rfind("\n", 0, action.start) + 1 : action.start]
                    is_alone = not before.strip() and text[done : done + 1] in "\r\n"
                    role = "block" if is_alone else "text"
                    parts.append(term)
            line = self.arms.template.line_at(action.start)
            column = action.start - self.arms.template.line_starts[line - 1]
            region.statements.append(Statement(term, line, column, role))
        if arm:
            parts.append(_text(text, done, body.closer.start if body.closer else len(text)))
        return Term("output", tuple(parts))

    def _branch(self, branch: Branch, region: Region, scope: _Variables) -> tuple[Term, Term]:
        head, ranges = branch.head, branch.keyword == "range"
        names = head.variables if isinstance(head, Assign) and ranges else ()
        term = self._term(
            head.value if isinstance(head, Assign) and ranges else head, region, scope
        )
        names_key = len(names) == 2 and names[0] not in _INDEXES
        guard = Guard(term, ranges=ranges, names_key=names_key)
        own = {".": term} if branch.keyword == "with" else {}
        if ranges:
            self.trace.ranges.append(guard)
            own = dict.fromkeys(names, Term("key", data=guard))
            own |= dict.fromkeys((".", *names[-1:]), Term("item", data=guard))
        depth = len(region.guards) + 1
        inner = scope | {name: _Variable(value, depth) for name, value in own.items()}
        then, otherwise = self._body(branch.body, region, inner, guard), const("")
        if branch.otherwise or branch.otherwise.opener:
            otherwise = self._body(branch.otherwise, region, scope, Guard(term, wants=False))
        return term, choice([guard], then, otherwise)

    def _term(self, expression: Expression, region: Region, scope: _Variables) -> Term:
        if isinstance(expression, Constant):
            text = expression.text
            if not expression.is_number:
                return const(text)
            return const(float(text) if "." in text else int(text))
        if isinstance(expression, FieldAccess):
            base = expression.base
            if isinstance(base, str):
                term = scope[base].term if base in scope else const(UNKNOWN)
            else:
                term = self._term(base, region, scope)
            for index, key in enumerate(expression.keys):
                # A context that a helper has put together mostly holds a copy of the values.
                if key == "Values" and term.function in ("merge", "mergeOverwrite"):
                    term = self.values
                else:
                    term = get(term, const(key), strict=index > 0 or term.function == "item")
            return term
        if isinstance(expression, Assign):
            term = self._term(expression.value, region, scope)
            for name in expression.variables:
                if expression.declares or name not in scope:
                    scope[name] = _Variable(term, len(region.guards))
                else:
                    _assign(scope[name], term, region)
            return term
        return self._call(expression, region, scope)

    def _call(self, call: Call, region: Region, scope: _Variables) -> Term:
        arguments = [self._term(argument, region, scope) for argument in call.arguments]
        if call.name == "include" and len(arguments) == 2:
            return self._include(*arguments, region=region)
        first = call.arguments[0] if call.arguments else None
        term = translate(call.name, arguments, first.keys if isinstance(first, FieldAccess) else ())
        if term.function == "set" and len(arguments) == 3:
            if self.records and (place := get(*arguments[:2]).spelt_path()):
                self.trace.writes.append((place, region))
            name = first.base if isinstance(first, FieldAccess) and not first.keys else ""
            if isinstance(name, str) and len(name) > 1 and name in scope:
                _assign(scope[name], term, region)
        return term

    def _include(self, named: Term, dot: Term, *, region: Region) -> Term:
        trace = self.trace
        name = named.data if named.function == "const" else trace.known(named)
        path = trace.homes.get(name) if isinstance(name, str) else None
        if path is None or name in self.stack or len(self.stack) > _DEEPEST:
            return Term("include", (named, dot))

        stack = (*self.stack, name)

        def follow(parent: Region, records: bool) -> Term:
            try:
                arms = arms_of(trace.texts[path])
            except Unknowable:
                return const(UNKNOWN)
            body = arms.template.defines.get(name, arms.template.body)
            return Follower(trace, self.values, path, arms, stack, records).run(body, parent, dot)

        # A file that Helm renders anyway is followed once, as that.
        is_rendered = not posixpath.basename(path).startswith("_") and name.endswith(path)
        if self.records and not is_rendered and (path in trace.followed or region.is_wanted):
            output = follow(region, True)
            return Term("later", data=lambda: output)
        return Term("later", data=cache(partial(follow, Region(None, "", None, ()), False)))


def _assign(variable: _Variable, term: Term, region: Region) -> None:
    variable.term = choice(region.guards[variable.depth :], term, variable.term)


def _text(text: str, start: int, end: int) -> Term:
    return Term("later", data=lambda: const(printed(text, start, end)))
