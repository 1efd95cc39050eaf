"""Render one release under the solutions for its arms, and judge each failure.

A failure is a breakage only if a patched line leads to it, and no other value in place of an
invented one would cure it. A ``fail``, a ``required`` or a values schema is the chart's own
refusal, and is none, unless the schema forbids the very key that a patched line reads.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from chartquilt.base.tree import File
from chartquilt.charts.packaged import all_files
from chartquilt.coverage.follow import Region
from chartquilt.coverage.model import ArmId, Batch, Breakage, Exploration, Reach
from chartquilt.coverage.plan import Planner
from chartquilt.coverage.probe import probe
from chartquilt.coverage.scenario import Scenario, render_with, shrink, with_files, without
from chartquilt.coverage.solution import Solution, scenario_of
from chartquilt.coverage.solve import BUILT_IN, can_set
from chartquilt.coverage.terms import OutOfSteps, World
from chartquilt.gotemplate.arms import arms_of
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath, dig, leaves

_ROUNDS = 3
# Helm may render one release so often, and so much more often for each arm, up to the most.
_BASE_RENDERS, _RENDERS_PER_ARM, _MOST_RENDERS = 24, 2, 200

_FRAME = re.compile(r"([^\s:(\"]+/templates/[^\s:\"]+):(\d+)")
_COLUMN = re.compile(r"/templates/[^\s:\"]+:\d+:(\d+)")
NOT_YAML = re.compile(r"(?:YAML parse error on|the output of) ([^\s:]+)")
REFUSAL = re.compile(r"execution error at \(|meet the specifications of the schema|post-renderer")
_FORBIDDEN = re.compile(r"[Aa]dditional propert(?:y|ies) (.+?) (?:is )?not allowed")
_UNDER_ANY_VALUE = re.compile(r"wrong number of args|argument to non-function|expected \w+; found")
_NO_TEXT = re.compile(r"expected string; got (map|\[\]|float64|int)")
_NO_PARENT = re.compile(r"at <(?:\$\w*)?\.(Values(?:\.\w+)+)\.\w+>: nil pointer")
_WRONG_DOT = re.compile(rf"evaluate field ({'|'.join(BUILT_IN)}) in type (?!interface)")
_MISSING = re.compile(r"nil pointer|invalid value|of (untyped )?nil|got interface \{\}|zero Value")


def with_stand_ins(release: Release, names: Collection[str]) -> Release:
    """Return `release` with an empty template for each of `names`,
    so that the rest can be checked.
    """
    if not names or release.chart is None:
        return release
    text = "".join(f"{{{{define {json.dumps(name)}}}}}{{{{end}}}}" for name in sorted(names))
    stand_ins = {"templates/_chartquilt-undefined.tpl": File(text.encode())}
    return with_files(release, all_files(release.chart.loaded).changed(stand_ins))


class Explorer:
    """An explorer renders one release under values that should reach its unrun arms.

    `patched` holds the added lines of each template of the release's chart.
    """

    def __init__(
        self,
        app: Installation,
        release: Release,
        planner: Planner,
        patched: Mapping[str, Collection[int]],
    ) -> None:
        self.app, self.release, self.planner, self.patched = app, release, planner, patched
        self.result = Exploration()
        self._errors: dict[str, str | None] = {}
        self._refused: list[tuple[Scenario, str]] = []
        self._incidental: dict[ArmId, Scenario] = {}
        self._limit = 0

    def explore(self, arms: Sequence[ArmId]) -> Exploration:
        """Try to reach each of `arms`, within the limit on renders."""
        self._limit = min(_BASE_RENDERS + _RENDERS_PER_ARM * len(arms), _MOST_RENDERS)
        ways = {arm: self.planner.solutions(arm) for arm in arms}
        for _ in range(_ROUNDS):
            todo = [next(ways[arm], None) for arm in arms if arm not in self.result.reached]
            self._attempt_all([solution for solution in todo if solution])
        reached = self._incidental | self.result.reached
        reasons = {
            arm: self.result.reasons.get(arm, "the search for values reached its limit")
            for arm in arms
            if arm not in reached
        }
        return replace(self.result, reached=reached, reasons=reasons)

    def _attempt_all(self, solutions: list[Solution]) -> None:
        for world, members in self.planner.merged(s for s in solutions if self._should_try(s)):
            if still := [one for one in members if self._should_try(one)]:
                if len(still) < len(members):
                    self._attempt_all(still)
                else:
                    self._attempt(world, members)

    def _should_try(self, solution: Solution) -> bool:
        arm = _arm(solution)
        if arm in self.result.reached:
            return False
        if len(self._errors) >= self._limit:
            self.result.reasons.setdefault(arm, f"the limit of {self._limit} renders was reached")
            return False
        for breakage in self.result.breakages:
            if breakage.severity == "error" and _contains(solution.scenario, breakage.scenario):
                self.result.reasons[arm] = "a fault that is reported stops the render before it"
                return False
        for scenario, reason in self._refused:
            if _contains(solution.scenario, scenario):
                self.result.reasons.setdefault(arm, reason)
                return False
        return True

    def _attempt(self, world: World, members: list[Solution]) -> None:
        scenario = scenario_of(world)
        if members[0].is_refused and all(_is_refusal(one) for one in members):
            self._measure(scenario, members)
        elif (error := self._error(scenario)) is None:
            self._accept(scenario, members)
        elif any(one.scenario != scenario for one in members):
            for part in self._split(members, error):
                self._attempt_all(part)
        elif parent := self._map_that_upstream_needs(world, error):
            self._attempt_all([replace(one, world=one.world.set(parent, {})) for one in members])
        else:
            self._judge(members, error)

    def _map_that_upstream_needs(self, world: World, error: str) -> KeyPath | None:
        """Return the path of a missing map on which Helm fails, where no patched line leads there.

        The same switch may open lines of upstream's, in templates that were not followed.
        """
        match = _NO_PARENT.search(error)
        if match is None or self._is_patched(self._frames(error)):
            return None
        path = tuple(match[1].split("."))
        return path if dig(world.data, *path) is None and can_set(path, world) else None

    def _split(self, members: list[Solution], error: str) -> list[list[Solution]]:
        """Return the likeliest causes of `error`, then the rest."""
        frames = self._frames(error)
        inside = [one for one in members if any(self._spans(one, *frame) for frame in frames)]
        files = {path for path, _ in frames}
        near = [m for m in members if files & {region.path for region in m.region.lineage()}]
        if inside:
            deepest = max(inside, key=lambda one: len(one.region.guards)).scenario
            near = [one for one in members if one.scenario == deepest]
        if len(near) in (0, len(members)):
            near = sorted(members, key=lambda one: len(one.world.changed))[: len(members) // 2]
        return [near, [one for one in members if all(one is not other for other in near)]]

    def _spans(self, solution: Solution, path: str, line: int) -> bool:
        own, number = _arm(solution)
        arms = arms_of(self.planner.trace.texts[own])
        arm = arms.all[number]
        return path == own and arm.line <= line <= arms.template.line_at(arm.end)

    def _error(self, scenario: Scenario) -> str | None:
        key = repr(scenario)
        if key not in self._errors:
            self._errors[key] = render_with(self.app, self.release, scenario).error
        return self._errors[key]

    def _measure(self, scenario: Scenario, members: list[Solution]) -> frozenset[ArmId]:
        """Note, and return, the patched arms that only `scenario` runs."""
        ran = probe(self.app, self.release, scenario, self.patched).arms
        new = frozenset(arm for arm in ran if arm not in self.planner.ran)
        for one in members:
            if _arm(one) in new:
                self.result.reached.setdefault(_arm(one), one.scenario)
            else:
                reason = f"Helm does not run it with {one.scenario.describe()}"
                self.result.reasons[_arm(one)] = reason
        for arm in sorted(new - self.result.reached.keys()):
            # Any other is still tried by itself, so that a fault there has values that give it.
            if opener := next((m for m in members if self.planner.opens(m, arm)), None):
                self.result.reached[arm] = opener.scenario
            self._incidental.setdefault(arm, scenario)
        return new

    def _accept(self, scenario: Scenario, members: list[Solution]) -> None:
        new = self._measure(scenario, members)
        reaches: dict[str, Reach] = {}
        for one in members:
            new_reach = Reach(one.scenario, (), one.is_incomplete)
            known = reaches.get(repr(one.scenario), new_reach)
            reaches[repr(one.scenario)] = replace(known, arms=(*known.arms, _arm(one)))
            self._try_without_undefined(one)
        if new:
            self.result.batches.append(Batch(scenario, tuple(reaches.values()), tuple(sorted(new))))

    def _try_without_undefined(self, solution: Solution) -> None:
        """Warn where one of the chart's own switches fails unless further values are given."""
        undefined, base = solution.undefined, self.planner.base
        given = [p for p in solution.world.changed if all(p[: len(u)] != u for u in undefined)]
        if not undefined or any(dig(base.data, *path) is None for path in given):
            return
        values = solution.scenario.values
        for path in undefined:
            if path[0] == "Values":
                values = without(values, path[1:])
        scenario = replace(solution.scenario, values=values)
        error = self._error(scenario) or ""
        if "nil pointer" in error and self._is_patched(self._frames(error)[-1:]):
            self._report(scenario, error, "warning")

    def _judge(self, members: list[Solution], error: str) -> None:
        """`members` have one scenario, under which Helm fails."""
        solution = members[0]
        others, is_exhaustive = solution.reshaped()
        frames, is_syntax = self._frames(error), bool(NOT_YAML.search(error))
        is_refusal = bool(REFUSAL.search(error))
        is_invented = None if is_syntax or is_refusal else self._involves_invented(solution, error)
        errors = {error}
        if (
            is_invented is False
        ):  # No invented value is involved, so another type for one is no cure.
            others = []
        for other in others:
            if (again := self._error(other.scenario)) is None:
                self._accept(other.scenario, [replace(other, region=m.region) for m in members])
                return
            errors.add(again)
        severity: Literal["error", "warning"] = "error"
        if is_syntax:
            paths = {region.path for one in members for region in one.region.lineage()}
            is_fault = is_exhaustive and any(path in paths for path, _ in frames)
            # Helm also reads each object's metadata, and refuses a value of the wrong type there.
            if "unmarshal" in error:
                is_fault = is_fault and self._are_declared(solution, solution.world.invented)
            is_fault = is_fault and {tuple(self._frames(one)) for one in errors} == {tuple(frames)}
        else:
            is_fault = not is_refusal and (self._is_patched(frames) or self._needs_arms(members))
            is_fault = is_fault and not (
                solution.world.invented if is_invented is None else is_invented
            )
            severity = "warning" if is_invented is None and _MISSING.search(error) else "error"
        if is_fault:
            self._measure(solution.scenario, members)
            self._report(solution.scenario, error, severity)
        elif is_refusal:
            self._report_forbidden(solution, error)
        verb = "the chart refuses" if is_refusal else "Helm fails with"
        reason = f"{verb} {solution.scenario.describe()}: {error.splitlines()[0]}"
        for one in members:
            self.result.reasons.setdefault(_arm(one), reason)
        # A refusal that our model foresees can be avoided by further values; this one cannot.
        if is_refusal and not solution.is_refused and not solution.world.invented:
            self._refused.append((solution.scenario, reason))

    def _needs_arms(self, members: list[Solution]) -> bool:
        """Return whether the release renders under their scenario once their arms are emptied.

        A helper that parses a template's output fails at its own line, whoever spoilt that output.
        """
        assert self.release.chart is not None
        files = all_files(self.release.chart.loaded)
        for path in {one.region.path for one in members}:
            numbers = [number for own, number in map(_arm, members) if own == path]
            text = arms_of(self.planner.trace.texts[path]).emptied(numbers)
            files = files.changed({path: File(text.encode(errors="surrogateescape"))})
        emptied = with_files(self.release, files)
        return render_with(self.app, emptied, members[0].scenario).error is None

    def _report(
        self, scenario: Scenario, error: str, severity: Literal["error", "warning"]
    ) -> None:
        if all(known.error != error for known in self.result.breakages):
            smallest = shrink(scenario, lambda smaller: self._error(smaller) == error)
            self.result.breakages.append(Breakage(smallest, error, severity))

    def _report_forbidden(self, solution: Solution, error: str) -> None:
        """Warn where the values schema forbids a key which a patched line reads."""
        keys = {key.strip("' ") for found in _FORBIDDEN.findall(error) for key in found.split(",")}
        if any(known.error == error for known in self.result.breakages):
            return
        data, base = solution.world.data, self.planner.base.data
        for region in solution.region.lineage():
            for statement in region.statements:
                reader = region.path, statement.line
                if not self._is_patched([reader]):
                    continue
                read = [path for path in statement.term.inputs() if keys.intersection(path[1:])]
                if any(dig(data, *path) != dig(base, *path) for path in read):
                    self.result.breakages.append(
                        Breakage(solution.scenario, error, "warning", reader)
                    )
                    return

    def _are_declared(self, solution: Solution, paths: Collection[KeyPath]) -> bool:
        """Return whether the chart itself says of each of `paths` that it is no text."""
        inventor = self.planner.inventor
        return all(inventor.has_declared_type(solution.world, path) for path in paths)

    def _involves_invented(self, solution: Solution, error: str) -> bool | None:
        """Return whether the action that fails reads an invented value; None if it was not
        followed.
        """
        if _UNDER_ANY_VALUE.search(error) or _WRONG_DOT.search(error):
            return False
        world, frames = solution.world.at({}), self._frames(error)
        world.steps.left = 1_000_000
        with suppress(OutOfSteps, RecursionError):
            on_line = [
                (statement, at)
                for region, at in self._visits(world, frames[-1:])
                for statement in region.statements
                if (region.path, statement.line) in frames[-1:]
            ]
            column = int(_COLUMN.findall(error)[-1]) if _COLUMN.search(error) else 0
            start = max((one.column for one, _ in on_line if one.column <= column), default=None)
            reads = [at.reads(one.term) for one, at in on_line if start in (None, one.column)]
            paths = [path for read in reads for path in read]
            wrong_dot = {key for path in paths for key in path[1:] if key in BUILT_IN}
            if any(re.search(rf"at <(\$\w+)?\.{key}\b", error) for key in wrong_dot):
                return False
            if reads:
                ours = [p for p in world.changed if not isinstance(dig(world.data, *p), bool)]
                involved = [path for path in paths for top in ours if path[: len(top)] == top]
                if _NO_TEXT.search(error):
                    return not self._are_declared(solution, involved)
                return bool(involved)
        return None

    def _visits(self, world: World, frames: list[tuple[str, int]]) -> list[tuple[Region, World]]:
        """Return the regions of the files in `frames` that may run,
        each at the items of its loops.
        """
        return [
            (region, at)
            for (path, _), regions in self.planner.trace.regions.items()
            for region in regions
            if any((path, statement.line) in frames for statement in region.statements)
            for at, _ in world.passing(region.guards)
        ]

    def _frames(self, error: str) -> list[tuple[str, int]]:
        """Return the templates and lines that `error` names, outermost first; 0 is no line."""
        found = [(name, "0") for name in NOT_YAML.findall(error)] or _FRAME.findall(error)
        homes = self.planner.trace.homes
        return [(homes[name], int(line)) for name, line in found if name in homes]

    def _is_patched(self, frames: list[tuple[str, int]]) -> bool:
        return any(line in self.patched.get(path, ()) for path, line in frames)


def _arm(solution: Solution) -> ArmId:
    return solution.region.path, solution.region.number or 0


def _is_refusal(solution: Solution) -> bool:
    """Return whether the arm is there to ``fail``, so that it has no output to check."""
    return any(region.fails for region in solution.region.lineage())


def _contains(scenario: Scenario, part: Scenario) -> bool:
    values = dict(leaves(scenario.values))
    has_values = all(path in values and values[path] == v for path, v in leaves(part.values))
    return has_values and {*part.circumstances} <= {*scenario.circumstances}
