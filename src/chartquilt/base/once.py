"""Work that is done once, however many threads ask for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
Owner = TypeVar("Owner")

_guard = threading.Lock()
_turns: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()


def turn(key: Hashable) -> threading.RLock:
    """Return the lock for `key`: every thread that asks with an equal key gets the same one."""
    with _guard:
        return _turns.setdefault(key, threading.RLock())


class lazy(Generic[T]):
    """A ``cached_property`` that locks per instance.

    Python 3.11's makes all instances take turns, and later ones do not lock at all.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        name, known = self.compute.__name__, vars(instance)
        with turn((id(instance), name)):
            if name not in known:
                known[name] = self.compute(instance)
        value: T = known[name]
        return value


def kept_with(owner: Owner, make: Callable[[Owner], T]) -> T:
    """Return `make` of `owner`, called once. The result lives as long as `owner` does."""
    name = f"_{make.__module__}.{make.__qualname__}"
    with turn((id(owner), name)):
        if name not in vars(owner):
            vars(owner)[name] = make(owner)
    value: T = vars(owner)[name]
    return value
