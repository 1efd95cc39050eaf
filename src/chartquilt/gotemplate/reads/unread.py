"""The parts of a set of values that no read covers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chartquilt.gotemplate.reads.data import ValueKey

Keys = tuple[str, ...]


@dataclass
class _Read:
    """The reads that begin with one path. The key None is any key."""

    whole: bool = False
    below: dict[str | None, _Read] = field(default_factory=dict)


def unread(data: dict[str, Any], reads: Reads) -> dict[Keys, list[str]]:
    """Return the top of each subtree that nothing reads, with the keys beside it that could take
    it.
    """
    root = _Read()
    for pattern in reads.reached | reads.taken:
        node = root
        for key in pattern:
            node = node.below.setdefault(key, _Read())
        node.whole = pattern in reads.taken
    return dict(_unread_below(data, [root], ()))


def _unread_below(data: Any, reads: list[_Read], path: Keys) -> Iterator[tuple[Keys, list[str]]]:
    if not isinstance(data, dict) or any(read.whole for read in reads):
        return
    # Of a map that is only tested, any key may be what makes it true.
    if path and not any(read.below for read in reads):
        return
    for key, value in data.items():
        if inner := [r.below[step] for r in reads for step in (key, None) if step in r.below]:
            yield from _unread_below(value, inner, (*path, key))
        else:
            beside = [pair for read in reads for pair in read.below.items()]
            yield (
                (*path, key),
                sorted({k for k, read in beside if k and _has_shape_for(value, read)}),
            )


def _has_shape_for(value: Any, read: _Read) -> bool:
    if read.whole or not read.below:
        return True
    return isinstance(value, dict) and any(key is None or key in value for key in read.below)


Pattern = tuple[ValueKey, ...]
"""A path in the values, in which None is any key."""


@dataclass(frozen=True)
class Reads:
    """These are the paths in the values that a chart's templates may read."""

    reached: frozenset[Pattern]
    taken: frozenset[Pattern]
    """Read with all that lies below."""
