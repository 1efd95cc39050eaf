"""Change the inputs of a render until guards hold.

A goal is a test on a term's value. It passes down through a function by becoming a test on one
argument, with the others as they are, and through a choice by making its guards hold or fail. At
an input, candidates made from the constants that were met on the way are tried against it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from chartquilt.coverage.functions import UNKNOWN, Datum, apply, is_true, kind_of
from chartquilt.coverage.scenario import PLACEHOLDER
from chartquilt.coverage.terms import Guard, Term, World
from chartquilt.yaml.data import KeyPath, dig


class _Unshaped(str):
    __slots__ = ()


SOMETHING = _Unshaped(PLACEHOLDER)
"""A value that is not empty. `invent` gives it the type that the templates expect."""

BUILT_IN = frozenset(["Values", "Release", "Chart", "Capabilities", "Files", "Template"])
"""A template that looks for one of these among the values has the wrong dot."""

_TRUTH_TESTS = ("not", "empty", "present", "toYaml", "deepCopy", "required", "tpl")
_TYPE_TESTS = ("kindIs", "kindOf", "typeIs", "typeOf")
_MOST_ITEMS = 8


@dataclass(frozen=True)
class Goal:
    """What a term's value must be."""

    test: Callable[[Any], bool]
    hints: tuple[Any, ...] = ()
    """The values that it is compared with."""
    is_truth: bool = False
    """Whether `test` only tells empty from not."""
    is_about_type: bool = False


_GOALS = {
    True: Goal(is_true, is_truth=True),
    False: Goal(lambda value: value is not UNKNOWN and not value, is_truth=True),
}


def satisfy(guards: Sequence[Guard], world: World) -> Iterator[World]:
    """Yield worlds in which all `guards` hold, or may hold, with each loop at an item."""

    def from_guard(index: int, world: World) -> Iterator[World]:
        if index == len(guards):
            yield world
            return
        guard = guards[index]
        ways = (
            _items(guard, world) if guard.ranges else _solve(guard.term, _GOALS[guard.wants], world)
        )
        for changed in ways:
            if changed.data is world.data or changed.passes(guards[: index + 1]):
                yield from from_guard(index + 1, changed)

    return from_guard(0, world)


def refute(guards: Sequence[Guard], world: World, depth: int = 0) -> Iterator[World]:
    """Yield worlds in which `guards` do not all hold, at any items."""
    passing = next((one for one, is_sure in world.passing(guards) if is_sure), None)
    if passing is None:
        yield world
    elif depth < _MOST_ITEMS:
        for guard in reversed(guards):
            for changed in _solve(guard.term, _GOALS[not guard.wants], passing):
                if changed.data is not world.data:
                    yield from refute(guards, changed.at(world.items), depth + 1)


def can_set(path: KeyPath, world: World) -> bool:
    """Return whether a user, or the cluster, could put something at `path`.

    A path starts with an input, such as ``Values``, which cannot be replaced whole. `UNKNOWN`
    marks what the templates compute, and `SOMETHING` a value whose shape is still open.
    """
    if len(path) < 2 or dig(world.data, *path) is UNKNOWN:
        return False
    found: Any = world.data[str(path[0])]
    for key in path[1:]:
        holder = list if isinstance(key, int) else dict
        if found and found is not SOMETHING and not isinstance(found, holder):
            return False
        found = dig(found, key)
        if found is None and key in BUILT_IN:
            return False
    return True


def _items(guard: Guard, world: World) -> Iterator[World]:
    """Yield `world` at each item of a range, then at a new item."""
    over = world.evaluate(guard.term)
    if over.value is UNKNOWN or guard in world.items:
        yield world
        return
    for key in over.keys()[:_MOST_ITEMS]:
        yield world.at({**world.items, guard: key})
    is_free = isinstance(over.value, dict | list) or over.value is SOMETHING or not over.value
    if over.path and is_free and not (over.is_made and isinstance(over.value, list)):
        is_map = isinstance(over.value, dict) or (
            guard.names_key and not isinstance(over.value, list)
        )
        key = PLACEHOLDER if is_map else len(over.keys())
        if key not in over.keys() and can_set((*over.path, key), world):  # noqa: SIM118
            added = world.set((*over.path, key), SOMETHING, invented=True)
            yield added.at({**world.items, guard: key})
    elif not over.value:
        for changed in _solve(guard.term, _GOALS[True], world):
            if changed.data is not world.data:
                yield from _items(guard, changed)


def _solve(term: Term, goal: Goal, world: World) -> Iterator[World]:
    term = term.resolved()
    now = world.evaluate(term)
    if goal.test(now.plain()):
        yield world
        return
    found = False
    for changed in _changes(term, now, goal, world):
        value = changed.value(term)
        if value is UNKNOWN or goal.test(value):
            found = True
            yield changed
    if now.value is UNKNOWN and not found:
        yield world  # It may hold already; Helm will tell.


def _changes(term: Term, now: Datum, goal: Goal, world: World) -> Iterator[World]:
    if term.function == "choice":
        then, otherwise = term.arguments
        for passing in islice(satisfy(term.data, world), 2 * _MOST_ITEMS):
            yield from (one.at(world.items) for one in _solve(then, goal, passing))
        for failing in islice(refute(term.data, world), 3):
            yield from _solve(otherwise, goal, failing)
    elif term.function == "key":
        yield from _renamed(term.data, goal, world)
    elif now.path and not now.is_made:
        yield from _assigned(now.path, now.value, goal, world)
    else:
        yield from _through(term, now, goal, world)


def _through(term: Term, now: Datum, goal: Goal, world: World) -> Iterator[World]:
    """Reach `goal` by changing one argument of a function, or else two."""
    data = [world.evaluate(argument) for argument in term.arguments]
    for index, argument in reversed(list(enumerate(term.arguments))):
        if argument.function == "const":
            continue

        def test(value: Any, index: int = index) -> bool:
            changed = [*data[:index], Datum(value), *data[index + 1 :]]
            return goal.test(apply(term.function, changed).plain())

        others = [one.plain() for one in (*data[:index], *data[index + 1 :])]
        hints = (*goal.hints, *(one for one in others if isinstance(one, str | int | float | list)))
        is_truth = goal.is_truth and term.function in _TRUTH_TESTS
        inner = Goal(test, hints, is_truth, goal.is_about_type or term.function in _TYPE_TESTS)
        yield from _solve(argument, inner, world)
        if now.value is UNKNOWN and data[index].path and not data[index].value:
            yield from _solve(argument, _GOALS[True], world)


def _renamed(guard: Guard, goal: Goal, world: World) -> Iterator[World]:
    """Give a new item of a map the key that a condition asks for; or add items to a list."""
    over, key = world.evaluate(guard.term), world.items.get(guard)
    if over.path is None or key is None or not world.is_invented((*over.path, key)):
        return
    item = over.child(key).value
    if isinstance(key, int) and goal.test(key + 1):
        longer = world.set((*over.path, key + 1), item, invented=True)
        yield longer.at({**world.items, guard: key + 1})
    if key != PLACEHOLDER:
        return
    for name in goal.hints:
        if isinstance(name, str) and name not in over.value and goal.test(name):
            old, new = (*over.path, key), (*over.path, name)
            data = world.set(over.path, {name if k == key else k: v for k, v in over.value.items()})
            changed, invented = (
                tuple((*new, *path[len(old) :]) if path[: len(old)] == old else path for path in ps)
                for ps in (world.changed, world.invented)
            )
            yield World(data.data, world.steps, changed, invented, {**world.items, guard: name})


def _assigned(path: KeyPath, now: Any, goal: Goal, world: World) -> Iterator[World]:
    if not can_set(path, world) or (path in world.changed and now is not SOMETHING):
        return
    if path[0] == "apis" or path[0] == "Release":
        # An API that the target serves is never taken away: what renders then could not install.
        if goal.test(True):
            yield world.set(path, True)
        return
    is_free = now is None or now is SOMETHING or goal.is_about_type
    fitting = (
        (value, invented)
        for value, invented in _candidates(now, goal)
        if (is_free or value is None or value is SOMETHING or kind_of(value) == kind_of(now))
        and goal.test(value)
    )
    for value, invented in islice(fitting, 3):
        yield world.set(path, value, invented=invented)


def _candidates(now: Any, goal: Goal) -> Iterator[tuple[Any, bool]]:
    """Values for an input, likeliest first, each with whether it is invented."""
    if isinstance(now, bool):
        yield not now, False
    elif goal.is_truth:
        yield SOMETHING, True
    hints: list[Any] = []
    if not goal.is_about_type:
        for hint in goal.hints:
            hints += hint if isinstance(hint, list) else [hint]
        hints = hints[: 4 * _MOST_ITEMS]
    texts = [hint for hint in hints if isinstance(hint, str)]
    for hint in hints:
        if isinstance(hint, bool):
            yield from ((hint, False), (not hint, False))
        elif isinstance(hint, int | float):
            yield from ((hint, False), (hint + 1, True), (hint - 1, True), (str(hint), False))
        elif isinstance(hint, str):
            yield hint, False
            if hint in ("true", "false"):
                yield hint == "true", False
            if version := re.fullmatch(r"[<>=~^ v]+(\d+(\.\d+)*).*", hint):
                yield from ((one, True) for one in (version[1], "0.0.1", "999.0.0"))
    yield PLACEHOLDER, True
    for text in texts:
        yield [*(now if isinstance(now, list) else ()), text], False
        if isinstance(now, str) and now and not goal.test(PLACEHOLDER):
            yield from ((f"{now}{mark}{text}", False) for mark in (",", " "))
    for size in (n + more for n in hints if type(n) is int and 0 <= n < 300 for more in (0, 1)):
        if size <= _MOST_ITEMS:
            yield [SOMETHING] * size, True
        yield PLACEHOLDER.ljust(size, "x")[:size], True
    yield from ((one, True) for one in ([SOMETHING], {PLACEHOLDER: SOMETHING}, 1))
    yield from ((one, False) for one in (True, False))
    # Helm merges maps, so only a null empties one.
    yield from (("", True), (0, True), ([], True), (None, True))
