"""Which of some template lines Helm runs for a release, and what stands in the way of the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace

from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.coverage.model import ArmId
from chartquilt.coverage.plan import Obstacle, Planner, condition_of
from chartquilt.coverage.probe import probe
from chartquilt.coverage.scenario import request_of
from chartquilt.coverage.trace import Trace, inputs_of
from chartquilt.gotemplate.arms import Arm, Arms, arms_of
from chartquilt.gotemplate.fragments import values_in
from chartquilt.gotemplate.lexer import text_of
from chartquilt.gotemplate.parser import Unknowable
from chartquilt.history.release_state import ReleaseState
from chartquilt.render.release import Release

TemplateLines = dict[str, set[int]]
"""Line numbers, by the path of their template in the chart."""


@dataclass(frozen=True)
class Probing:
    """Tells which of `lines` run in `state`, which must render, and why the others do not.

    An *arm* is a part of a template that runs as a whole or not at all, such as one branch of an
    ``if``.
    """

    state: ReleaseState
    lines: TemplateLines

    @lazy
    def release(self) -> Release:
        """The state's release. The project's own chart is kept, as coverage has probed that."""
        release = self.state.release
        assert release is not None
        own = release.chart and self.state.key == replace(self.state, chart=release.chart).key
        return release if own else replace(release, chart=self.state.packaged)

    @lazy
    def ran(self) -> frozenset[ArmId]:
        """The arms that run, in all templates of the chart."""
        return probe(self.state.app, self.release).arms

    @property
    def running(self) -> list[tuple[str, int]]:
        """The lines that run, or whose first part does."""
        return [place for place, arms in self._arms.items() if arms[0] in self.ran]

    @lazy
    def unrun(self) -> list[ArmId]:
        """The arms on `lines` that do not run."""
        arms = (arm for arms in self._arms.values() for arm in arms)
        return list(dict.fromkeys(arm for arm in arms if arm not in self.ran))

    @lazy
    def planner(self) -> Planner:
        """Finds the values under which the arms in `unrun` would run."""
        app, release = self.state.app, self.release
        world = inputs_of(release, request_of(app, release).apis)
        return Planner(Trace(release, app.target.kubernetes, world, self.unrun, True), self.ran)

    @property
    def obstacles(self) -> list[Obstacle]:
        """The outermost conditions that keep lines from running."""
        return list(dict.fromkeys(one for one in self._obstacles.values() if one))

    @property
    def never_entered(self) -> list[str]:
        """The templates with lines in a block or file to which nothing leads."""
        return list(dict.fromkeys(path for (path, _), one in self._obstacles.items() if not one))

    def differs_only_unrun(self, other: ReleaseState, path: str) -> bool:
        """Return whether a template differs in `other` only within one arm that never runs here."""
        ours, theirs = _arms_in(self.state, path), _arms_in(other, path)
        if ours is None or theirs is None or probe(self.state.app, self.release).error:
            return False
        return any(
            _text_around(ours, arm) == _text_around(theirs, twin)
            for arm in ours.all
            if (path, arm.number) not in self.ran and not ours.is_empty(arm)
            if arm.number or not (ours.template.defines or theirs.template.defines)
            for twin in theirs.all
            if twin.start == arm.start
        )

    @lazy
    def _obstacles(self) -> dict[ArmId, Obstacle | None]:
        """For each arm that does not run: the condition in its way, with the values it reads."""
        found = {}
        for arm in self.unrun:
            obstacle = self.planner.obstacle(arm, solve=False) or self._obstacle_in_file(arm)
            if obstacle and not obstacle.reads:
                obstacle = replace(obstacle, reads=tuple(values_in(obstacle.condition.encode())))
            found[arm] = obstacle
        return found

    def _obstacle_in_file(self, arm: ArmId) -> Obstacle | None:
        """Return the condition in the arm's own file that keeps it from running.

        This serves where the way to that file cannot be followed.
        """
        path, number = arm
        arms = _arms_in(self.state, path)
        assert arms is not None
        ran = [number for own, number in self.ran if own == path]
        closed = next(one for one in arms.around(number) if one.number not in ran)
        if closed.parent is None:
            return None
        return Obstacle(condition_of(arms, closed.number, ran), path, closed.line)

    @lazy
    def _arms(self) -> dict[tuple[str, int], list[ArmId]]:
        """The arms on each line. What stands between the blocks of a helper never runs."""
        found: dict[tuple[str, int], list[ArmId]] = {}
        for path, lines in sorted(self.lines.items()):
            arms = _arms_in(self.state, path)
            if arms is None:
                continue
            for line in sorted(lines):
                own = [arms.all[number] for number in arms.by_line.get(line, (0,))]
                own = [arm for arm in own if arm.parent is not None or not arms.is_empty(arm)]
                if own:
                    found[path, line] = [(path, arm.number) for arm in own]
        return found


def _arms_in(state: ReleaseState, path: str) -> Arms | None:
    """Return the arms of a template; None if the chart lacks it, or it does not parse."""
    if not isinstance(state.chart, Chart) or path not in state.chart.files:
        return None
    try:
        return arms_of(text_of(state.chart.files[path].data))
    except Unknowable:
        return None


def _text_around(arms: Arms, arm: Arm) -> tuple[str, str]:
    """Return the template's text before and after the body of `arm`."""
    text, opener, closer = arms.template.text, arm.body.opener, arm.body.closer
    return text[: opener.end if opener else 0], text[closer.start if closer else len(text) :]
