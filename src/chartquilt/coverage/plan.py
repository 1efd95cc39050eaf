"""For one release: what shuts each arm off, and the solutions that should open it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from chartquilt.base.once import lazy
from chartquilt.coverage.follow import Region
from chartquilt.coverage.functions import UNKNOWN
from chartquilt.coverage.invent import Inventor
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.solution import Solution, changes_of
from chartquilt.coverage.solve import satisfy
from chartquilt.coverage.terms import Guard, OutOfSteps, World
from chartquilt.coverage.trace import Trace
from chartquilt.gotemplate.arms import Arms, arms_of
from chartquilt.yaml.data import KeyPath

_ROUTES = 12
_WAYS = 4
_GROUPS = 16
_STEPS = 200_000
"""How many terms one search may evaluate."""
_ALL_STEPS = 2_000_000
"""How many all searches in one release may: so many to solve, and as many again to complete."""


@dataclass(frozen=True)
class Obstacle:
    """The outermost condition that keeps an arm from running in a release."""

    condition: str
    path: str
    line: int
    reads: tuple[KeyPath, ...] = ()
    is_solved: bool = False
    reason: str = ""
    """Why it is not solved."""


def condition_of(arms: Arms, number: int, ran: Collection[int]) -> str:
    """Return what an arm needs.

    Of the arms before an ``else if``, those that `ran` are in its way.
    """
    arm = arms.all[number]
    earlier = [arms.all[n].condition for n in arm.earlier if n in ran or not arm.condition]
    parts = [f"not {_operand(one.removeprefix('range '))}" for one in earlier]
    if arm.condition:
        parts.append(arm.condition)
    return f"and {' '.join(map(_operand, parts))}" if len(parts) > 1 else "".join(parts)


def _operand(text: str) -> str:
    return f"({text})" if " " in text else text


class Planner:
    """A planner finds the values under which the arms of one release should run.

    `ran` holds the arms that run in the release under the project's own values.
    """

    def __init__(self, trace: Trace, ran: Collection[ArmId]) -> None:
        self.trace, self.ran, self.base = trace, ran, trace.world
        self._found: dict[ArmId, list[tuple[Region, World]]] = {}

    @lazy
    def inventor(self) -> Inventor:
        """What completes this release's solutions."""
        self.base.steps.left = 20 * _STEPS
        return Inventor(self.trace)

    def obstacle(self, arm: ArmId, *, solve: bool) -> Obstacle | None:
        """Return the outermost condition that keeps `arm` from running.

        The result is None where nothing in the release leads to `arm`.
        """
        routes = self._routes(arm)
        if not routes:
            return None
        ways = self._ways(arm) if solve else []
        lineage = (ways[0][0] if ways else routes[0]).lineage()
        closed = [region for region in lineage if self._is_closed(region)]
        if not closed:
            return None
        obstacle = self._describe(closed[0])
        if ways or not solve:
            return replace(obstacle, is_solved=bool(ways))
        return replace(obstacle, reason=self._why_not(closed))

    def solutions(self, arm: ArmId) -> Iterator[Solution]:
        """Yield the ways to `arm`, those with the fewest changes first."""
        for region, world in self._ways(arm):
            if self.base.steps.spent > 2 * _ALL_STEPS:
                return
            with suppress(OutOfSteps, RecursionError):
                inventor = self.inventor
                world.steps.left = 5 * _STEPS
                yield inventor.complete(region, world)

    def opens(self, solution: Solution, arm: ArmId) -> bool:
        """Return whether our model says that `arm` runs under `solution`, which is for another."""
        world = solution.world.at({})
        world.steps.left = _STEPS
        with suppress(OutOfSteps, RecursionError):
            return any(is_sure for r in self._routes(arm) for _, is_sure in world.passing(r.guards))
        return False

    def merged(self, solutions: Iterable[Solution]) -> list[tuple[World, list[Solution]]]:
        """Return few worlds, each with the solutions that hold in it."""
        groups: list[tuple[World, list[Solution]]] = []
        for solution in sorted(solutions, key=lambda one: -len(one.world.changed)):
            for index, (world, members) in enumerate(groups[:_GROUPS]):
                if both := self._joined(world, members, solution):
                    groups[index] = both, [*members, solution]
                    break
            else:
                groups.append((solution.world.at({}), [solution]))
        return groups

    def _joined(self, world: World, members: list[Solution], other: Solution) -> World | None:
        own, added = changes_of(world), changes_of(other.world)
        if other.is_refused != members[0].is_refused:
            return None
        if all(path in own and own[path] == value for path, value in added.items()):
            joined = world
        elif any(
            a[: len(b)] == b[: len(a)] and (a != b or own[a] != added[b])
            for a in own
            for b in added
        ):
            return None
        else:
            joined = world
            for path, value in added.items():
                joined = joined.set(path, value)
        self.base.steps.left = 5 * _STEPS
        with suppress(OutOfSteps, RecursionError):
            if all(
                joined.at(one.world.items).passes(one.region.guards) for one in (other, *members)
            ) and (other.is_refused or joined is world or not self._refuses(joined)):
                return joined
        return None

    def _refuses(self, world: World) -> bool:
        is_worthwhile = self.trace.can_fail and self.base.steps.spent < _ALL_STEPS
        return is_worthwhile and any(one.fails for one, _ in self.inventor.opened(world))

    @property
    def _is_spent(self) -> bool:
        return self.base.steps.spent > _ALL_STEPS

    def _routes(self, arm: ArmId) -> list[Region]:
        def unrun(region: Region) -> int:
            return sum((one.path, one.number) not in self.ran for one in region.lineage())

        return sorted(self.trace.regions.get(arm, ()), key=unrun)[:_ROUTES]

    def _ways(self, arm: ArmId) -> list[tuple[Region, World]]:
        if arm not in self._found:
            found: dict[str, tuple[Region, World]] = {}
            for adjust in (lambda region: region, self._from_last_run):
                if found or self._is_spent:
                    break
                for route in self._routes(arm):
                    self.base.steps.left = _STEPS
                    with suppress(OutOfSteps, RecursionError):
                        region = adjust(route)
                        for world in islice(satisfy(region.guards, self.base), _WAYS):
                            if world.changed:
                                found.setdefault(repr(changes_of(world)), (region, world))
                    if len(found) >= _WAYS:
                        break
            self._found[arm] = sorted(found.values(), key=lambda way: _cost(way[1]))[:_WAYS]
        return self._found[arm]

    def _is_closed(self, region: Region) -> bool:
        if region.parent is None or region.guards == region.parent.guards:
            return False
        if region.number is None:
            return not any((one.path, one.number) in self.ran for one in region.children) and (
                region.path.endswith("Chart.yaml")
            )
        return (region.path, region.number) not in self.ran

    def _from_last_run(self, region: Region) -> Region:
        """Return `region` without the guards that Helm passed and our model does not."""
        self.base.steps.left = _STEPS
        guards: list[Guard] = []
        for one in takewhile(lambda one: not self._is_closed(one), region.lineage()):
            if self.base.passes([*guards, *one.own_guards]):
                guards += one.own_guards
            last = one
        kept = (*guards, *region.guards[len(last.guards) :])
        return Region(region.parent, region.path, region.number, kept, region.statements)

    def _describe(self, region: Region) -> Obstacle:
        assert region.parent is not None
        read: list[KeyPath] = []
        self.base.steps.left = _STEPS
        with suppress(OutOfSteps, RecursionError):
            at = next((at for at, _ in self.base.passing(region.parent.guards)), self.base)
            read = [p for guard in region.own_guards for p in at.reads(guard.term)]
        paths = tuple(path[1:] for path in read if path[0] == "Values" and path[1:])
        if region.number is None:
            switches = " ".join(f".Values.{'.'.join(map(str, path))}" for path in paths)
            return Obstacle(
                f"and {switches}" if len(paths) > 1 else switches, region.path, 1, paths
            )
        arms = arms_of(self.trace.texts[region.path])
        ran = [number for path, number in self.ran if path == region.path]
        condition = condition_of(arms, region.number, ran)
        return Obstacle(condition, region.path, arms.all[region.number].line, paths)

    def _why_not(self, closed: list[Region]) -> str:
        if self._is_spent:
            return "the search for values reached its limit in this release"
        for region in closed:
            condition = self._describe(region).condition
            self.base.steps.left = _STEPS
            try:
                world = next(satisfy(region.guards, self.base), None)
                if world is None:
                    return f"no values were found that make `{condition}` hold"
                if world.value(region.guards[-1].term) is UNKNOWN:
                    return f"`{condition}` is computed in a way that cannot be followed"
            except (OutOfSteps, RecursionError):
                return f"the search for values that make `{condition}` hold reached its limit"
        return "the templates change their values in a way that cannot be followed"


def _cost(world: World) -> tuple[int, int]:
    """Values come before answers of the cluster, and switches before invented values."""
    return len(world.changed) + sum(p[0] != "Values" for p in world.changed), len(world.invented)
