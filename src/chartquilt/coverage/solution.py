"""A solution: changed inputs under which a region should run, and the scenario they make."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.coverage.follow import Region
from chartquilt.coverage.scenario import PLACEHOLDER, Scenario
from chartquilt.coverage.solve import SOMETHING
from chartquilt.coverage.terms import World
from chartquilt.yaml.data import KeyPath, dig, dig_map, leaves

_MOST_SHAPES = 9


@dataclass
class Solution:
    """Inputs under which `region` should run."""

    region: Region
    world: World
    guesses: dict[KeyPath, list[Any]] = field(default_factory=dict)
    """The invented values whose type is in doubt, each with all that it may be."""
    undefined: list[KeyPath] = field(default_factory=list)
    """The values that were invented because Go fails on the missing map above them."""
    is_refused: bool = False
    """Whether a ``fail`` will run."""
    is_incomplete: bool = False
    """Whether a line reads a key that an invented map lacks."""

    @lazy
    def scenario(self) -> Scenario:
        """The values and answers of the cluster that Helm is to be given."""
        return scenario_of(self.world)

    def reshaped(self) -> tuple[list[Solution], bool]:
        """Return this solution with other types for its guesses, and whether those are all there
        are.
        """
        options = list(islice(product(*self.guesses.values()), 1, _MOST_SHAPES + 1))
        others = []
        for values in options[: _MOST_SHAPES - 1]:
            world = self.world
            for path, value in zip(self.guesses, values, strict=True):
                world = world.set(path, value)
            others.append(replace(self, world=world, guesses={}))
        return others, len(options) < _MOST_SHAPES


def changes_of(world: World) -> dict[KeyPath, Any]:
    """Return what to put over the inputs.

    Values replace a list whole, so a path ends at the first.
    """
    paths = [
        path[: next((n for n, key in enumerate(path) if isinstance(key, int)), len(path))]
        for path in world.changed
    ]
    tops = [p for p in paths if not any(p[: len(o)] == o and p != o for o in paths)]
    tree: dict[str, Any] = {}
    for *parents, key in tops:
        below = tree
        for parent in parents:
            below = below.setdefault(str(parent), {})
        below[str(key)] = dig(world.data, *parents, key)
    return dict(leaves(tree))


def scenario_of(world: World) -> Scenario:
    """Return the scenario that makes the changes of `world`."""
    changed = World({}, world.steps)
    for path, value in changes_of(world).items():
        changed = changed.set(path, _plain(value))
    values, apis, lookups = (dig_map(changed.data, top) for top in ("Values", "apis", "lookups"))
    return Scenario(values, tuple(apis), lookups, "Release" in changed.data)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return PLACEHOLDER if value is SOMETHING else value
