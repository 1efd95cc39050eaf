"""Follow a chart's templates to some of their arms, and note the conditions on the way.

The result is a tree of regions. A region is an arm as one chain of includes reaches it, so the
guards from the root down to it are one way to make the arm run.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from chartquilt.base import tools
from chartquilt.charts.packaged import all_files
from chartquilt.coverage.functions import UNKNOWN
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.terms import Guard, OutOfSteps, Steps, Term, World, choice, const, get
from chartquilt.coverage.translate import translate
from chartquilt.coverage.values import ChartUse, chart_defaults, chart_uses
from chartquilt.gotemplate.arms import Arms, arms_of
from chartquilt.gotemplate.lexer import (
    defined_names,
    is_template,
    names_after,
    printed,
    scan,
    text_of,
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
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath, dig, merge

_DEEPEST = 8
_MOST_STATEMENTS = 60_000
_INDEXES = ("$_", "$i", "$j", "$n", "$idx", "$index")
_COMPUTED = re.compile(r"\binclude\s+[$(.]")
_REFUSES = re.compile(r"\b(fail|required)\s+[\"`($.]|\|\s*fail\b")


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

    def lineage(self) -> list[Region]:
        """The regions from the root down to this one."""
        return [*self.parent.lineage(), self] if self.parent else [self]

    @property
    def fails(self) -> bool:
        return any(statement.term.function == "fail" for statement in self.statements)


@dataclass(slots=True)
class _Variable:
    term: Term
    depth: int
    """How many guards stood where it was declared."""


_Variables = dict[str, _Variable]


def inputs_of(release: Release, served: Collection[str]) -> World:
    """The inputs of `release` as the project renders it."""
    data = {
        "Values": merge(chart_defaults(release), release.values.data),
        "Release": {"IsUpgrade": False},
        "apis": dict.fromkeys(served, True),
        "lookups": {},
    }
    return World(data, Steps(0))


class Trace:
    """The regions of one release. An include is followed where it may lead to one of `wanted`.

    With `deep`, it is also followed from within these, and to each ``fail`` and ``required``.
    """

    def __init__(
        self, release: Release, kubernetes: str, world: World, wanted: Collection[ArmId], deep: bool
    ) -> None:
        assert release.chart is not None
        self.release, self.kubernetes, self.world = release, kubernetes, world
        self.wanted = set(wanted) if deep else set()
        files = all_files(release.chart.loaded)
        self.texts = {path: text_of(file.data) for path, file in files.items() if is_template(path)}
        self.uses = chart_uses(release.chart.loaded)
        self.homes = {
            f"{use.name}/{path.removeprefix(use.folder)}": path
            for use in self.uses
            for path in self.texts
            if path.startswith(f"{use.folder}templates/")
        }
        self.rendered = [
            (use, path)
            for use in self.uses
            for path in self.texts
            if path.startswith(f"{use.folder}templates/")
            and not posixpath.basename(path).startswith("_")
            and use.chart.metadata.get("type") != "library"
        ]
        # Of two definitions, Helm keeps the one nearest the top, then the first by name.
        for path in sorted(self.texts, key=lambda path: (path.count("/"), path), reverse=True):
            self.homes |= dict.fromkeys(defined_names(self.texts[path]), path)
        self.followed = self._leading_to({path for path, _ in wanted}, deep)
        self.root = Region(None, "", None, ())
        self.regions: dict[ArmId, list[Region]] = defaultdict(list)
        self.writes: list[tuple[KeyPath, Region]] = []
        """The values that ``set`` writes, and where it does."""
        self.ranges: list[Guard] = []
        self._left = _MOST_STATEMENTS
        for use, path in self.rendered:
            with suppress(Unknowable, RecursionError, OutOfSteps):
                self._render(use, path)
        # One loop that names the keys shows that a value is a map.
        maps = {guard.term.spelt_path() for guard in self.ranges if guard.names_key} - {None}
        for guard in self.ranges:
            guard.names_key |= guard.term.spelt_path() in maps
        # A value that the templates keep for themselves is not for us to know or to set.
        for place, region in self.writes:
            if dig(world.data, *place) is None and isinstance(dig(world.data, *place[:-1]), dict):
                is_default = any(place in guard.term.inputs() for guard in region.guards)
                world = world if is_default else world.set(place, UNKNOWN)
        self.world = World(world.data, world.steps)

    @cached_property
    def can_fail(self) -> bool:
        return any(region.fails for regions in self.regions.values() for region in regions)

    def _leading_to(self, paths: set[str], deep: bool) -> set[str]:
        """`paths`, and the files whose includes may lead to one of them."""
        paths |= {path for path, text in self.texts.items() if deep and _marks(text)[1]}
        callers = defaultdict(set)
        for path, text in self.texts.items():
            for name in _included(text):
                callers[self.homes.get(name)].add(path)
        todo = list(paths)
        for path in todo:
            todo += callers[path] - set(todo)
        return {*todo, *(path for path, text in self.texts.items() if _marks(text)[0])}

    def _render(self, use: ChartUse, path: str) -> None:
        guards = []
        for keys in use.switches:
            switch = _values(keys)
            guards.append(Guard(choice([Guard(Term("present", (switch,)))], switch, const(True))))
        holder = use.folder.rpartition("charts/")[0]
        region = self._region(self.root, f"{holder}Chart.yaml", None, *guards)
        dot = self._context(use, f"{use.name}/{path.removeprefix(use.folder)}")
        arms = arms_of(self.texts[path])
        _Follower(self, get(dot, const("Values")), path, arms, (path,), True).run(
            arms.template.body, region, dot
        )

    def _context(self, use: ChartUse, name: str) -> Term:
        upgrade = get(Term("input", data=("Release",)), const("IsUpgrade"))
        major, minor, patch, *_ = (*tools.numbers(self.kubernetes), 0, 0)
        version = f"v{major}.{minor}.{patch}"
        kube = {"Major": str(major), "Minor": str(minor), "Version": version, "GitVersion": version}
        metadata = {key[:1].upper() + key[1:]: value for key, value in use.chart.metadata.items()}
        release = _map(
            Name=const(self.release.helm_name),
            Namespace=const(self.release.target_namespace),
            Service=const("Helm"),
            Revision=choice([Guard(upgrade)], const(2), const(1)),
            IsUpgrade=upgrade,
            IsInstall=Term("not", (upgrade,)),
        )
        values = _values(use.keys)
        if use.keys:
            values = Term("set", (values, const("global"), _values(("global",))))
        return _map(
            Values=values,
            Release=release,
            Chart=const(metadata | {"Name": posixpath.basename(use.name)}),
            Capabilities=_map(KubeVersion=const(kube), APIVersions=const(UNKNOWN)),
            Template=const({"Name": name, "BasePath": f"{use.name}/templates"}),
            Files=const(UNKNOWN),
            Subcharts=const(UNKNOWN),
        )

    def _region(self, parent: Region, path: str, number: int | None, *guards: Guard) -> Region:
        parent.children.append(region := Region(parent, path, number, (*parent.guards, *guards)))
        region.is_wanted = parent.is_wanted or (path, number) in self.wanted
        return region

    def known(self, term: Term) -> Any:
        """The value of `term` under the project's own values."""
        self.world.steps.left = 2000
        with suppress(OutOfSteps):
            return self.world.value(term)
        return UNKNOWN


@dataclass
class _Follower:
    """Follows one file or one ``define``."""

    trace: Trace
    values: Term
    path: str
    arms: Arms
    stack: tuple[str, ...]
    records: bool
    """False where only the text that it prints is wanted."""

    def run(self, body: Body, parent: Region, dot: Term) -> Term:
        depth = len(parent.guards)
        return self._body(body, parent, {".": _Variable(dot, depth), "$": _Variable(dot, depth)})

    def _body(self, body: Body, parent: Region, scope: _Variables, *guards: Guard) -> Term:
        """Note the statements of `body` in a new region, and return what it prints."""
        trace, arm, text = self.trace, self.arms.of(body), self.arms.template.text
        region = trace._region(parent, self.path, arm.number if arm else None, *guards)
        if arm and self.records:
            trace.regions[self.path, arm.number].append(region)
        trace._left -= len(body)
        if trace._left < 0 and len(self.stack) > 1:
            return const(UNKNOWN)
        parts, done = [], body.opener.end if body.opener else 0
        for statement, action in zip(body, body.actions, strict=True):
            parts += [_text(text, done, action.start)] if arm else []
            done, role = action.end, ""
            if isinstance(statement, Branch):
                term, output = self._branch(statement, region, scope.copy())
                done, role = statement.end, "range" * (statement.keyword == "range")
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
        parts += [_text(text, done, body.closer.start if body.closer else len(text))] if arm else []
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
            return const((float if "." in text else int)(text) if expression.is_number else text)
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
            return _Follower(trace, self.values, path, arms, stack, records).run(body, parent, dot)

        # A file that Helm renders anyway is followed once, as that.
        is_rendered = not posixpath.basename(path).startswith("_") and name.endswith(path)
        if self.records and not is_rendered and (path in trace.followed or region.is_wanted):
            output = follow(region, True)
            return Term("later", data=lambda: output)
        return Term("later", data=cache(partial(follow, Region(None, "", None, ()), False)))


def _assign(variable: _Variable, term: Term, region: Region) -> None:
    variable.term = choice(region.guards[variable.depth :], term, variable.term)


def _values(keys: tuple[str, ...]) -> Term:
    term = Term("input", data=("Values",))
    for key in keys:
        term = get(term, const(key))
    return term


def _map(**fields: Term) -> Term:
    return Term("dict", tuple(part for key, term in fields.items() for part in (const(key), term)))


def _text(text: str, start: int, end: int) -> Term:
    return Term("later", data=lambda: const(printed(text, start, end)))


@lru_cache(maxsize=4096)
def _included(text: str) -> frozenset[str]:
    return frozenset(name for _, name in names_after(text, "include", "template"))


@lru_cache(maxsize=4096)
def _marks(text: str) -> tuple[bool, bool]:
    """Whether a template includes by a computed name, and whether it can refuse its values."""
    code = "\n".join(action.code for action in scan(text))
    return bool(_COMPUTED.search(code)), bool(_REFUSES.search(code))
