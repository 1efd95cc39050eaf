"""What an expression may stand for, and the record of what was read.

``set`` and ``merge`` change maps in place. Each such write is kept as a link from the place written
to what was put there, and reads are sent along the links at the end, so their order is no matter.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from chartquilt.gotemplate.parser import Unknowable

ValueKey = str | None
"""None is any key."""
ValuePath = tuple[Any, ...]
"""`VALUES` or a `Container`, then keys."""

VALUES = "Values"
_ANY = (None,)
_DEEPEST = 14
_MOST_READS = 50_000


@dataclass(eq=False, slots=True)
class Container:
    """A map or list that a template made. A list's keys are its indexes, as text."""

    fields: Mapping[ValueKey, Value]
    copy_of: Value
    asked: set[ValueKey] = field(default_factory=set)
    written: set[ValueKey] = field(default_factory=set)
    parts: Value = field(init=False)

    def __post_init__(self) -> None:
        self.parts = self.copy_of.union(*self.fields.values())


Value = frozenset[str | ValuePath | Container | None]
"""Every possibility: a known text, what lies at a place, or None for data from elsewhere."""

NOTHING: Value = frozenset()
UNKNOWN: Value = frozenset([None])


def union(values: Iterable[Value]) -> Value:
    """Return the value that may be any of `values`."""
    return NOTHING.union(*values)


def keys_of(value: Value) -> Collection[ValueKey]:
    """Return the keys that `value` may name: its texts if all are known, else any key."""
    for one in value:
        if type(one) is not str:
            return _ANY
    return cast("Collection[str]", value) or _ANY


def holds(value: Value, made: Container) -> bool:
    """Return whether `value` may be the container `made`, or have it at any depth."""
    return any(one is made or holds(one.parts, made) for one in value if type(one) is Container)


class Memory:
    """The memory records what templates read and write while they are followed."""

    def __init__(self) -> None:
        self.reached: set[ValuePath] = set()
        self.taken: set[ValuePath] = set()
        """Read with all that lies below."""
        self.code: set[str] = set()
        """Texts that were used and hold template syntax."""
        self.stale: list[Container] = []
        """One entry for each write that changed the answer to an earlier question."""
        self.site: object = None
        """The expression that is being worked out."""
        self.answers: dict[tuple[Value, tuple[ValueKey, ...]], Value] = {}
        """What `get` has found since the last entry of `stale`. Most questions come again."""
        self._links: dict[ValuePath, Value] = {}
        self._made: dict[object, Value] = {}

    def make(
        self, fields: Mapping[ValueKey, Value], copy_of: Value = NOTHING, site: object = None
    ) -> Value:
        """Equal maps from one `site` count as one, so that a helper is followed once for them."""
        key = site, copy_of, *fields.items()
        if (known := self._made.get(key)) is None:
            known = self._made[key] = frozenset([Container(fields, copy_of)])
        return known

    def get(self, value: Value, keys: tuple[ValueKey, ...]) -> Value:
        """Return what lies at `keys` below `value`."""
        if not keys:
            return value
        if (found := self.answers.get((value, keys))) is not None:
            return found
        found = NOTHING
        for one in value:
            if type(one) is tuple:
                self.reached.add(place := one + keys)
                more: Value = frozenset((place,))
            elif type(one) is Container:
                more = self.get(self._field(one, keys[0]), keys[1:])
            else:
                more = UNKNOWN
            found = found | more if found else more
        self.answers[value, keys] = found
        return found

    def _field(self, made: Container, key: ValueKey) -> Value:
        made.asked.add(key)
        if key is None:
            found = union(made.fields.values())
        else:
            found = made.fields.get(key, NOTHING)
            if None in made.fields:
                found |= made.fields[None]
        if made.copy_of:
            found |= self.get(made.copy_of, (key,))
        if made.written and (key is None or key in made.written or None in made.written):
            self.reached.add((made, key))
            found |= {(made, key)}
        return found

    def take(self, value: Iterable[str | ValuePath | Container | None]) -> None:
        """Note that all of `value` has an effect."""
        for one in value:
            if type(one) is str:
                if "{{" in one:
                    self.code.add(one)
            elif type(one) is tuple:
                self.taken.add(one)
            elif type(one) is Container and (one,) not in self.taken:
                self.taken.add((one,))
                self.take(one.parts)

    def write(self, target: Value, keys: tuple[ValueKey, ...], value: Value) -> None:
        """Put `value` under one key of `target`, or with no key merge it in."""
        key = keys[0] if keys else None
        for one in target:
            if type(one) is Container:
                if key not in one.written:
                    one.written.add(key)
                    outdated = one.asked & {key, None} if key else one.asked
                    if outdated:
                        self.stale.append(one)
                        self.answers.clear()
                one = (one,)
            if type(one) is tuple:
                self._links[one + keys] = self._links.get(one + keys, NOTHING) | value
            else:
                self.take(value)

    def settle(self) -> None:
        """Send every read along the links, until nothing new is read."""
        links = _Links()
        for place, value in self._links.items():
            # A text that is no template has no effect on what is read.
            if live := [x for x in value if x and (type(x) is not str or "{{" in x)]:
                links.add(place, frozenset(live))
        passed: dict[ValuePath, _Passed] = {(): ([links], ())}
        reached: set[ValuePath] = set()
        taken: set[ValuePath] = set()
        while len(reached) + len(taken) < len(self.reached) + len(self.taken):
            if len(reached) > _MOST_READS:
                raise Unknowable
            for whole, done, noted in ((False, reached, self.reached), (True, taken, self.taken)):
                new = noted - done
                done |= new
                for read in new:
                    self._follow(read, whole, passed)

    def _follow(self, read: ValuePath, whole: bool, passed: dict[ValuePath, _Passed]) -> None:
        if len(read) > _DEEPEST or (len(read) > 3 and read[-1] == read[-2] == read[-3] is not None):
            self.taken.add(read[:-1])  # A map that is put into itself has no bottom.
            return
        nodes, put = passed.get(read) or _passing(read, passed)
        for depth, value in put:
            found = self.get(value, read[depth:])
            if whole:
                self.take(found)
        while whole and (nodes := [inner for node in nodes for inner in node.below.values()]):
            self.take(union(node.value for node in nodes))


@dataclass(slots=True)
class _Links:
    """What was put at one place, and below it."""

    value: Value = NOTHING
    below: dict[object, _Links] = field(default_factory=dict)

    def add(self, place: ValuePath, value: Value) -> None:
        node = self
        for key in place:
            node = node.below.setdefault(key, _Links())
        node.value = value


_Passed = tuple[list[_Links], tuple[tuple[int, Value], ...]]
"""The links at a place, and what was put at each depth on the way there."""


def _passing(place: ValuePath, passed: dict[ValuePath, _Passed]) -> _Passed:
    found = nodes, put = passed.get(above := place[:-1]) or _passing(above, passed)
    if nodes:
        if (key := place[-1]) is None:
            nodes = [inner for node in nodes for inner in node.below.values()]
        else:
            nodes = [n.below[step] for n in nodes for step in (key, None) if step in n.below]
        values = [node.value for node in nodes if node.value]
        found = nodes, (*put, (len(place), union(values))) if values else put
    passed[place] = found
    return found
