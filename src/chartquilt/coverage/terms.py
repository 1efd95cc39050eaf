"""Terms, which say how a template computes something from its inputs, and their evaluation.

The inputs are one tree, a `World`: ``Values``, ``Release``, the ``apis`` that the cluster serves
and the objects that ``lookup`` finds. Evaluating a term also tells where in that tree the result
lies, if it lies anywhere; that is the place to change.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chartquilt.coverage.functions import UNKNOWN, Datum, apply, is_true
from chartquilt.yaml.data import KeyPath


@dataclass(slots=True, eq=False)
class Term:
    """A template function with its `arguments`, or one of these, whose `data` is:

    ``const`` a value; ``input`` a path; ``choice`` the guards that pick the first argument over
    the second; ``item`` and ``key`` the guard of their ``range``; ``later`` a function that gives
    the term; ``get`` whether Go fails if the first argument is missing.
    """

    function: str
    arguments: tuple[Term, ...] = ()
    data: Any = None

    _inputs: frozenset[KeyPath] | None = None

    def inputs(self) -> frozenset[KeyPath]:
        """Return the paths below which it may read, as far as they are spelt out."""
        if self._inputs is None:
            self._inputs = frozenset()
            if path := self.spelt_path():
                found = {path} if path[1:] else set()
            else:
                guards = {"choice": self.data, "item": [self.data], "key": [self.data]}
                terms = [guard.term for guard in guards.get(self.function, ())]
                terms += [self.data()] if self.function == "later" else self.arguments
                found = {path for term in terms for path in term.inputs()}
                if self.function == "get" and (base := self.arguments[0].spelt_path()):
                    found.add(base)
            self._inputs = frozenset(found)
        return self._inputs

    def spelt_path(self) -> KeyPath | None:
        """Return its place among the inputs, where that depends on no value."""
        if self.function == "input":
            return tuple(self.data)
        if self.function == "set":
            return self.arguments[0].spelt_path() if self.arguments else None
        if self.function == "get" and self.arguments[1].function == "const":
            base = self.arguments[0].spelt_path()
            return (*base, self.arguments[1].data) if base else None
        return None

    def resolved(self) -> Term:
        """Return the term that a ``later`` stands for, or else this one."""
        return self.data() if self.function == "later" else self


@dataclass(slots=True, eq=False)
class Guard:
    """A condition on the way to an arm: `term` is true, is false, or has an item to range over."""

    term: Term
    wants: bool = True
    ranges: bool = False
    names_key: bool = False
    """Whether the ``range`` seems to be written for a map."""


def const(value: Any) -> Term:
    """Return the term for a fixed value."""
    return Term("const", (), value)


def choice(guards: Sequence[Guard], then: Term, otherwise: Term) -> Term:
    """Return the term that is `then` where all `guards` hold, and else `otherwise`."""
    return Term("choice", (then, otherwise), tuple(guards)) if guards else then


def get(base: Term, key: Term, *, strict: bool = False, depth: int = 0) -> Term:
    """Return ``index base key``, worked out at once where the template spelt `base` out."""
    if base.function == "choice" and depth < 3:
        sides = [get(side, key, depth=depth + 1) for side in base.arguments]
        return choice(base.data, *sides)
    if key.function == "const":
        parts = base.arguments
        if base.function == "list" and key.data in range(len(parts)):
            return parts[int(key.data)]
        if base.function == "dict" and all(name.function == "const" for name in parts[::2]):
            pairs = zip(parts[::2], parts[1::2], strict=False)
            return next((value for name, value in pairs if name.data == key.data), const(None))
    return Term("get", (base, key), strict)


class OutOfSteps(Exception):
    """A search has used up its steps."""


@dataclass(slots=True)
class Steps:
    """What a search may still spend. It also notes each input that is read, if asked to."""

    left: int
    read: list[KeyPath] | None = None
    spent: int = 0
    """By all searches together."""


@dataclass(frozen=True, slots=True)
class World:
    """The inputs of a render, what a search has changed in them, and the item each loop is at."""

    data: dict[str, Any]
    steps: Steps
    changed: tuple[KeyPath, ...] = ()
    invented: tuple[KeyPath, ...] = ()
    """The changed values that no condition spells out."""
    items: Mapping[Guard, str | int] = field(default_factory=dict)

    def at(self, items: Mapping[Guard, str | int]) -> World:
        """Return this world with its loops at `items`."""
        return World(self.data, self.steps, self.changed, self.invented, items)

    def set(self, path: KeyPath, value: Any, *, invented: bool = False) -> World:
        """Return this world with `value` at `path`, noted as a change."""
        changed = self.changed if path in self.changed else (*self.changed, path)
        made = (*self.invented, path) if invented and path not in self.invented else self.invented
        return World(_put(self.data, path, value), self.steps, changed, made, self.items)

    def is_invented(self, path: KeyPath) -> bool:
        """Return whether the value at `path`, or one above it, was invented."""
        return any(path[: len(top)] == top for top in self.invented)

    def value(self, term: Term) -> Any:
        """Return the value of `term` as plain data."""
        return self.evaluate(term).plain()

    def evaluate(self, term: Term) -> Datum:
        """Return the value of `term` with its place. Raise OutOfSteps at the search's limit."""
        self.steps.left -= 1
        self.steps.spent += 1
        if self.steps.left < 0:
            raise OutOfSteps
        function = term.function
        if function == "const":
            return Datum(term.data)
        if function == "later":
            return self.evaluate(term.data())
        if function == "choice":
            return self._choose(term)
        if function == "input":
            found = Datum(self.data, ())
            for key in term.data:
                found = found.child(key)
            return found
        if function in ("item", "key"):
            if (key := self.items.get(term.data)) is None:
                return Datum(UNKNOWN)
            found = Datum(key) if function == "key" else self.evaluate(term.data.term).child(key)
        else:
            found = apply(function, [self.evaluate(argument) for argument in term.arguments])
        if self.steps.read is not None and found.path:
            self.steps.read.append(found.path)
        return found

    def _choose(self, term: Term) -> Datum:
        found = None
        for world, is_sure in self.passing(term.data):
            one = world.evaluate(term.arguments[0]) if is_sure else Datum(UNKNOWN)
            # A variable that a loop assigns mostly gathers something, so a true value is kept.
            if found is None or is_true(one.value):
                found = one
        return self.evaluate(term.arguments[1]) if found is None else found

    def passing(self, guards: Sequence[Guard], sure: bool = True) -> Iterator[tuple[World, bool]]:
        """Yield this world at each set of items that passes `guards`,
        and whether that is certain.
        """
        if not guards:
            yield self, sure
            return
        guard, found = guards[0], self.evaluate(guards[0].term)
        if found.value is UNKNOWN:
            yield from self.passing(guards[1:], False)
        elif not guard.ranges:
            if is_true(found.value) == guard.wants:
                yield from self.passing(guards[1:], sure)
        else:
            for key in found.keys():  # noqa: SIM118
                if self.items.get(guard, key) == key:
                    yield from self.at({**self.items, guard: key}).passing(guards[1:], sure)

    def passes(self, guards: Sequence[Guard]) -> bool:
        """Return whether `guards` hold, or may hold."""
        return any(True for _ in self.passing(guards))

    def reads(self, term: Term) -> list[KeyPath]:
        """Return the inputs that `term` reads, without the maps that it only passes through."""
        read: list[KeyPath] = []
        self.steps.read = read
        try:
            self.evaluate(term)
        finally:
            self.steps.read = None
        parents = {path[:length] for path in read for length in range(len(path))}
        return [path for path in dict.fromkeys(read) if path not in parents]


def _put(data: Any, path: KeyPath, value: Any) -> Any:
    """Return a copy of `data` with `value` at `path`; whatever is in the way becomes a map or a
    list.
    """
    if not path:
        return value
    key = path[0]
    if isinstance(key, int):
        items = list(data) if isinstance(data, list) else []
        items += [None] * (key + 1 - len(items))
        items[key] = _put(items[key], path[1:], value)
        return items
    fields = data if isinstance(data, dict) else {}
    return fields | {key: _put(fields.get(key), path[1:], value)}
