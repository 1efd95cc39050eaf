"""Complete a solution with the values that its newly opened lines read and nothing defines."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from chartquilt.coverage.follow import Region
from chartquilt.coverage.scenario import PLACEHOLDER
from chartquilt.coverage.shapes import NUMBER, Shape, ValuesSchemas
from chartquilt.coverage.solution import Solution, changes_of
from chartquilt.coverage.solve import SOMETHING, can_set, refute
from chartquilt.coverage.terms import Guard, Term, World
from chartquilt.coverage.trace import Trace
from chartquilt.yaml.data import KeyPath, children, dig, dig_list, dig_map

_MAP, _LIST = {PLACEHOLDER: PLACEHOLDER}, [PLACEHOLDER]
_SHAPES: dict[str, list[Any]] = {
    "text": [PLACEHOLDER],
    "base64": [base64.b64encode(PLACEHOLDER.encode()).decode()],
    "number": [NUMBER],
    "bool": [True],
    "map": [_MAP],
    "list": [_LIST],
    "yaml": [_MAP, _LIST, PLACEHOLDER],
    "block": [f"{PLACEHOLDER}: {PLACEHOLDER}", f"- {PLACEHOLDER}", PLACEHOLDER],
}
"""For each thing that a template may expect, the values to try."""

_EXPECTS = {
    name: shape
    for shape, names in {
        "text": "quote squote b64enc upper lower title trim trimAll trimPrefix trimSuffix replace "
        "sha256sum sha1sum printf print cat splitList split contains hasPrefix hasSuffix trunc "
        "substr regexMatch regexFind regexReplaceAll urlquery kebabcase snakecase len toString",
        "base64": "b64dec",
        "number": "int int64 float64 add add1 sub mul div mod max min until lt le gt ge",
        "map": "merge mergeOverwrite omit pick keys values set unset",
        "list": "join append prepend concat first last rest uniq compact without sortAlpha",
        "yaml": "toYaml toJson toPrettyJson toRawJson toYamlPretty",
    }.items()
    for name in names.split()
}
_PASSES_ON = ("indent", "nindent", "tpl", "required", "deepCopy")
_SCHEMA_SHAPES = {"string": "text", "integer": "number", "number": "number", "boolean": "bool"}
_SCHEMA_SHAPES |= {"object": "map", "array": "list"}


class Inventor:
    """Completes solutions for one release."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.base = trace, trace.world
        self._before: dict[Region, set[tuple[object, ...]]] = {}
        self._completed: dict[tuple[str, bool], Solution] = {}
        self._readers: dict[KeyPath, list[Region]] = {}
        regions = [trace.root]
        for region in regions:
            regions += region.children
            for guard in region.own_guards:
                for path in guard.term.inputs():
                    self._readers.setdefault(path, []).append(region)
        self._order = {region: index for index, region in enumerate(regions)}
        self.written = {place for place, _ in trace.writes}
        self.schemas = ValuesSchemas(trace.uses)

    def complete(self, region: Region, world: World) -> Solution:
        """Return `world`, in which the guards of `region` hold,
        with all else that a render needs.
        """
        # One switch mostly opens many arms.
        key = repr(changes_of(world)), region.fails
        known = self._completed.get(key)
        if known and known.world.at(world.items).passes(region.guards):
            return replace(known, region=region, world=known.world.at(world.items))
        self._completed[key] = solution = self._complete(region, world)
        return solution

    def _complete(self, region: Region, world: World) -> Solution:
        solution = Solution(region, world)
        for _ in range(6):
            before = solution.world.data
            read: list[KeyPath] = []
            world.steps.read = read
            opened = [(region, solution.world), *running(region, solution.world)]
            opened += self.opened(solution.world.at({}))
            seen: dict[object, set[tuple[Term, str]]] = {}
            for one, at in opened:
                done = seen.setdefault(tuple(at.items.items()), set())
                for statement in one.statements:
                    self._supply(solution, statement.term, statement.role, at, done)
            world.steps.read = None
            solution.is_incomplete = any(self._is_gap(solution.world, path) for path in set(read))
            for guard in region.guards:
                self._supply(solution, guard.term, "", solution.world, set())
            solution.is_refused = False
            for one, _ in opened:
                if one.fails and not self._avoid(solution, one.guards):
                    solution.is_refused = True
            if solution.world.data is before:
                break
        for path in [p for top in solution.world.changed for p in _unshaped(solution.world, top)]:
            self._shape(solution, path, "")
        for path in solution.world.invented:
            # A map no longer needs its invented key once it has a real one.
            found = dig_map(solution.world.data, *path)
            if dig(solution.world.data, *path) == PLACEHOLDER and self._schema(path).schema:
                self._shape(solution, path, "text")
            if len(found) > 1 and found.get(PLACEHOLDER) == PLACEHOLDER:
                self._try(solution, path, {k: v for k, v in found.items() if k != PLACEHOLDER})
        return solution

    def opened(self, world: World) -> list[tuple[Region, World]]:
        """Return the regions that run in `world` and not before, each at the items of its loops."""
        affected = {
            region
            for path, regions in self._readers.items()
            if any(path[: len(other)] == other[: len(path)] for other in world.changed)
            for region in regions
        }
        found: dict[tuple[object, ...], tuple[Region, World]] = {}
        done: set[Region] = set()
        for region in sorted(affected, key=self._order.__getitem__):
            if region not in self._before:
                passing = self.base.passing(region.guards)
                self._before[region] = {_visit(region, at) for at, is_sure in passing if is_sure}
            # Where a region is new, all below it has been seen with it.
            if done.intersection(region.lineage()):
                continue
            if not self._before[region]:
                done.add(region)
            for at, is_sure in world.passing(region.guards):
                if is_sure and _visit(region, at) not in self._before[region]:
                    for pair in [(region, at), *running(region, at)]:
                        found[_visit(*pair)] = pair
        return list(found.values())

    def _is_gap(self, world: World, path: KeyPath) -> bool:
        is_missing = dig(world.data, *path) is None and dig(world.data, *path[:-1]) is not None
        return is_missing and dig(self.base.data, *path[:-1]) is None

    def _avoid(self, solution: Solution, guards: Sequence[Guard]) -> bool:
        """Change `solution` so that `guards`, which lead to a ``fail``, do not hold."""
        for world in islice(refute(guards, solution.world.at({})), 20):
            if world.at(solution.world.items).passes(solution.region.guards):
                solution.world = world.at(solution.world.items)
                return True
        return False

    def _supply(
        self, solution: Solution, term: Term, shape: str, at: World, seen: set[tuple[Term, str]]
    ) -> None:
        """Invent what `term` lacks, where the template expects it to have `shape`."""
        if (term, shape) in seen or term.function in ("const", "later", "input"):
            return
        seen.add((term, shape))
        world = solution.world.at(at.items)
        if term.function == "choice":
            for guard in term.data:
                self._supply(solution, guard.term, "", at, seen)
            passing = next((one for one, _ in world.passing(term.data)), None)
            then, otherwise = term.arguments
            taken = otherwise if passing is None else then
            self._supply(solution, taken, shape, passing or at, seen)
        elif term.function in ("get", "item"):
            self._read(solution, term, shape, at, seen)
        elif term.function == "required" and len(term.arguments) == 2:
            known = len(solution.undefined)
            self._supply(solution, term.arguments[1], f"!{shape.lstrip('!') or 'text'}", at, seen)
            del solution.undefined[known:]
        else:
            for index, argument in enumerate(term.arguments):
                self._supply(solution, argument, _expected(term, index, shape, world), at, seen)

    def _read(
        self, solution: Solution, term: Term, shape: str, at: World, seen: set[tuple[Term, str]]
    ) -> None:
        is_required, shape = shape.startswith("!"), shape.lstrip("!")
        if term.function == "get":
            parent = "parent" if term.data else "unshaped parent"
            self._supply(solution, term.arguments[0], parent, at, seen)
            self._supply(solution, term.arguments[1], "text", at, seen)
        if not shape:
            return
        world = solution.world.at(at.items)
        value, path, _ = world.evaluate(term)
        is_guess = shape == "block" and value == PLACEHOLDER and path not in solution.guesses
        if is_guess and path and world.is_invented(path):
            value = SOMETHING  # A text that is printed as whole lines may have to be YAML.
        if (value and value is not SOMETHING) or path is None or not can_set(path, world):
            return
        if value is not SOMETHING:
            is_invented = world.is_invented(path)
            is_written = any(path[:length] in self.written for length in range(len(path) + 1))
            if value not in (None, "") or is_written or path in world.changed or path[0] == "apis":
                return
            if shape == "parent":
                if not is_invented:
                    solution.undefined.append(path)
            elif shape == "map" and not is_required:
                shape = "parent"
            elif not is_required and (
                shape in ("range", "unshaped parent")
                or (path[0] == "lookups" and not is_invented)
                or (shape == "yaml" and not is_invented)
                or (shape == "block" and value == "")
            ):
                return
        if shape.endswith("parent"):
            # It stays unshaped until a key is put below it, and is a map if none is.
            self._try(solution, path, dict(_MAP) if value is SOMETHING else {})
        elif shape == "range":
            self._try(solution, (*path, PLACEHOLDER if self._is_map(path) else 0), SOMETHING)
        else:
            self._shape(solution, path, shape)

    def _is_map(self, path: KeyPath) -> bool:
        return isinstance(dig(self.base.data, *path), dict)

    def declared(self, path: KeyPath) -> str | None:
        """Return the type that the chart's schema, or else a default, gives the input at `path`."""
        if types := self._schema(path).types:
            return _SCHEMA_SHAPES[types[0]]
        default = dig(self.base.data, *path)
        return {dict: "map", list: "list", int: "number", float: "number"}.get(type(default))

    def has_declared_type(self, world: World, path: KeyPath) -> bool:
        """Return whether `path` holds a map, list or number because the chart declares one."""
        held = {dict: "map", list: "list", int: "number"}.get(type(dig(world.data, *path)))
        return held is not None and held == self.declared(path) and not self._schema(path).types[1:]

    def _shape(self, solution: Solution, path: KeyPath, shape: str) -> None:
        """Put a value at `path`. The chart's schema and its default know the type best."""
        schema, default = self._schema(path), dig(self.base.data, *path)
        declared = self.declared(path)
        if not declared and not shape:
            is_text = default == "" or isinstance(path[-1], int) or path[-1] == PLACEHOLDER
            if path[:-1] == ("lookups",):
                declared = "map"
            elif is_text:
                declared = "text"
            else:
                declared = "bool"
        options = _SHAPES[declared or shape]
        samples = [schema.sample(PLACEHOLDER)] if schema.types else []
        for value in [*dig_list(schema.schema, "enum"), *samples, *options, PLACEHOLDER]:
            if value and self._try(solution, path, value):
                if len(options) > 1 and value == options[0]:
                    solution.guesses[path] = options
                return

    def _try(self, solution: Solution, path: KeyPath, value: Any) -> bool:
        """Set a value, unless that would shut the region off again."""
        world = solution.world.set(path, value, invented=value is not True)
        if fits := world.passes(solution.region.guards):
            solution.world = world
        return fits

    def _schema(self, path: KeyPath) -> Shape:
        """Return what the values schema of the chart, or of a subchart, says of an input."""
        return self.schemas.at(path[1:]) if path[0] == "Values" else Shape({}, {})


def _expected(term: Term, index: int, outer: str, world: World) -> str:
    """Return the shape that a function expects of one argument."""
    name, is_last = term.function, index == len(term.arguments) - 1
    if name in _PASSES_ON:
        # The data is the last argument, but for tpl, whose last is the dot.
        is_data = not is_last if name == "tpl" else is_last
        return (outer or "text") if is_data else ""
    if name in ("eq", "ne"):
        other = world.value(term.arguments[index - 1])
        is_unshaped = world.value(term.arguments[index]) is SOMETHING
        return {str: "text", bool: "bool"}.get(type(other), "") if is_unshaped else ""
    if name in ("append", "prepend", "without", "omit", "pick", "set", "unset") and index:
        return ""
    if name in ("trunc", "substr", "join") and not is_last:
        return "text" if name == "join" else "number"
    return _EXPECTS.get(name, "")


def _unshaped(world: World, path: KeyPath) -> Iterator[KeyPath]:
    value = dig(world.data, *path)
    if value is SOMETHING:
        yield path
    for key, _ in children(value):
        yield from _unshaped(world, (*path, key))


def running(region: Region, world: World) -> Iterator[tuple[Region, World]]:
    """Yield each region below `region` that certainly runs, once for each item of its loops."""
    for child in region.children:
        for at, is_sure in world.passing(child.guards[len(region.guards) :]):
            if is_sure:
                yield child, at
                yield from running(child, at)


def _visit(region: Region, world: World) -> tuple[object, ...]:
    return region, *world.items.values()
