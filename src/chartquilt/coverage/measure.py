"""Measure, and explore, the patched template lines of a whole application."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from chartquilt.base import cache, parallel, progress
from chartquilt.base.once import lazy
from chartquilt.charts.chart import SourcePath
from chartquilt.coverage.explore import Explorer, with_stand_ins
from chartquilt.coverage.lines import PatchedFiles, PatchedTemplate
from chartquilt.coverage.model import AddedLine, ArmId, Coverage, Exploration, Gate, PatchCoverage
from chartquilt.coverage.names import undefined_templates
from chartquilt.coverage.plan import Obstacle, Planner, condition_of
from chartquilt.coverage.probe import probe
from chartquilt.coverage.scenario import Scenario, request_of
from chartquilt.coverage.trace import Trace, inputs_of
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.render.template import asks_for_apis
from chartquilt.tools import binaries

_WAVES = 3
"""In how many releases an arm of a library chart is tried."""

PatchedArm = tuple[PatchedTemplate, int]


@dataclass(eq=False)
class Subject:
    """A release with patched templates, under one profile and on one target."""

    app: Installation
    release: Release
    templates: dict[str, PatchedTemplate]
    ran: frozenset[ArmId] = frozenset()
    explorations: list[Exploration] = field(default_factory=list)
    planner: Planner | None = None

    @lazy
    def repaired(self) -> Release:
        """`release` as it is explored. An undefined template has a rule of its own."""
        assert self.release.chart is not None
        missing = undefined_templates(self.release.chart, self.templates)
        return with_stand_ins(self.release, {one.name for one in missing})

    def arm_ids(self, arms: Collection[PatchedArm]) -> dict[ArmId, PatchedArm]:
        """Return those of `arms` that lie in its chart, by their ids there."""
        paths = {template: path for path, template in self.templates.items()}
        return {(paths[arm[0]], arm[1]): arm for arm in arms if arm[0] in paths}

    def obstacles(self, arms: list[ArmId], solve: bool) -> dict[ArmId, Obstacle]:
        """Return what keeps each of `arms` from running. `solve` also looks for values."""

        def find() -> dict[ArmId, Obstacle]:
            self.planner = planner = self._plan(arms, solve)
            return {arm: one for arm in arms if (one := planner.obstacle(arm, solve=solve))}

        return cache.memo(self._key("obstacles", arms, solve), dict[ArmId, Obstacle], find)

    def explore(self, arms: list[ArmId]) -> Exploration:
        """Render the release under values that should reach `arms`, through the cache."""
        added = {path: sorted(template.added) for path, template in self.templates.items()}

        def run() -> Exploration:
            planner = self.planner or self._plan(arms, True)
            return Explorer(self.app, self.repaired, planner, added).explore(arms)

        return cache.memo(self._key("exploration", arms, added), Exploration, run)

    def _plan(self, arms: list[ArmId], deep: bool) -> Planner:
        world = inputs_of(self.release, request_of(self.app, self.release).apis)
        return Planner(Trace(self.release, self.app.target.kubernetes, world, arms, deep), self.ran)

    def _key(self, *more: object) -> str:
        release, target = self.release, self.app.target
        assert release.chart is not None
        request = request_of(self.app, release)
        inputs = release.chart.digest, request, release.spec, sorted(self.ran)
        return cache.key(binaries.helm(target.helm).version, inputs, more)


def measure(
    apps: Sequence[Installation], *, explore: bool = False, releases: Collection[str] | None = None
) -> Coverage:
    """Return the coverage of one application, which `apps` hold under each profile and on each
    target. `releases` limits it to these releases and their charts.
    """
    return Measurement(apps, explore=explore, releases=releases).coverage()


class Measurement:
    """The work behind `measure`. `subjects` keeps what exploring rendered, for the checks.

    `only` limits it to some templates.
    """

    def __init__(
        self,
        apps: Sequence[Installation],
        *,
        explore: bool = False,
        only: Collection[SourcePath] | None = None,
        releases: Collection[str] | None = None,
    ) -> None:
        self.apps = apps
        self.provenance, self.explores = apps[0].provenance, explore
        self.files = files = PatchedFiles(self.provenance) if self.provenance else None
        charts = apps[0].application.charts
        self.charts = {one.member: own for one in charts if files and (own := files.of(one))}
        if releases is not None:
            used = {r.chart.member for r in apps[0].releases if r.chart and r.name in releases}
            self.charts = {member: own for member, own in self.charts.items() if member in used}
        self.templates = list(dict.fromkeys(t for c in self.charts.values() for t in c.values()))
        if only is not None:
            self.templates = [one for one in self.templates if (one.source, one.file) in only]
            wanted = set(self.templates)
            self.charts = {m: own for m, own in self.charts.items() if wanted & {*own.values()}}
        self.notes: list[str] = []
        self.ran: set[PatchedArm] = set()
        self.obstacles: dict[PatchedArm, tuple[Subject, Obstacle]] = {}
        self.reached: dict[PatchedArm, tuple[Subject, Scenario]] = {}
        self.reasons: dict[PatchedArm, str] = {}
        with progress.stage("coverage"):
            self.subjects = self._probe(apps, releases)
            unrun = [arm for arm in self._arms() if arm not in self.ran]
            self._explore(unrun if explore else [])
            self._assign([arm for arm in unrun if arm not in self.obstacles], set(), solve=False)

    def _arms(self) -> list[PatchedArm]:
        found = [
            (template, number)
            for template in self.templates
            for numbers in template.counted.values()
            for number in numbers
        ]
        return list(dict.fromkeys(found))

    def _probe(self, apps: Sequence[Installation], names: Collection[str] | None) -> list[Subject]:
        """Note what runs, and return each release under the first values with which it works."""
        subjects, failures = [], {}
        for app in apps:
            own = {
                release.name: (release, self.charts[release.chart.member])
                for release in app.releases
                if release.chart and release.chart.member in self.charts
                if names is None or release.name in names
            }
            # Only a render tells which CRDs a chart will find, and whether a release works.
            asking = [
                name
                for name, (release, _) in own.items()
                if self.explores or (release.chart and release.chart.cached(asks_for_apis, bool))
            ]
            if asking:
                app = render_app(app, None if self.explores and names is None else asking)
            errors = {one.release.name: one.error for one in app.renders}
            releases = [r for r in app.releases if r.name in own and r.chart]
            for release in (r for r in releases if r.chart and r.chart.member in self.charts):
                assert release.chart is not None
                subjects.append(Subject(app, release, self.charts[release.chart.member]))
                failures[subjects[-1]] = errors.get(release.name)
        probed = parallel.in_processes(lambda s: probe(s.app, s.release), subjects, "measuring")
        chosen: dict[tuple[str, str], Subject] = {}
        for subject, one in zip(subjects, probed, strict=True):
            subject.ran = one.arms
            self.ran |= {(subject.templates[p], n) for p, n in one.arms if p in subject.templates}
            if error := failures[subject] or one.error:
                under = f" under profile {subject.app.profile}" if subject.app.profile else ""
                note = f"{subject.release.name} does not render{under}: {error.splitlines()[0]}"
                if note not in self.notes:
                    self.notes.append(note)
            else:
                chosen.setdefault((subject.release.namespace, subject.release.name), subject)
        # A library's arms ride along with the renders that a chart needs for its own.
        return sorted(chosen.values(), key=lambda one: (one.release.disabled, -len(one.templates)))

    def _assign(
        self, arms: list[PatchedArm], tried: set[tuple[Subject, PatchedArm]], *, solve: bool
    ) -> dict[Subject, dict[ArmId, PatchedArm]]:
        """Give each arm to the first release that leads to it and, with `solve`, can open it."""
        assigned: dict[Subject, dict[ArmId, PatchedArm]] = defaultdict(dict)
        left = dict.fromkeys(arms)
        for subject in self.subjects:
            ids = {i: a for i, a in subject.arm_ids(left).items() if (subject, a) not in tried}
            obstacles = subject.obstacles(list(ids), solve) if ids else {}
            for id, obstacle in obstacles.items():
                self.obstacles.setdefault(ids[id], (subject, obstacle))
                if obstacle.is_solved or not solve:
                    self.obstacles[ids[id]] = subject, obstacle
                    assigned[subject][id] = ids[id]
                    del left[ids[id]]
            if subject not in assigned or not solve:
                subject.planner = None
        return assigned

    def _explore(self, arms: list[PatchedArm]) -> None:
        tried: set[tuple[Subject, PatchedArm]] = set()
        for _ in range(_WAVES):
            with progress.bar("finding values"):
                assigned = list(self._assign(arms, tried, solve=True).items())
            results = parallel.in_processes(
                lambda job: job[0].explore([*job[1]]), assigned, "exploring"
            )
            for (subject, ids), result in zip(assigned, results, strict=True):
                subject.planner = None
                subject.explorations.append(result)
                tried |= {(subject, arm) for arm in ids.values()}
                for (path, number), scenario in result.reached.items():
                    self.reached.setdefault((subject.templates[path], number), (subject, scenario))
                for id, reason in result.reasons.items():
                    self.reasons.setdefault(ids[id], reason)
            arms = [arm for _, ids in assigned for arm in ids.values() if arm not in self.reached]

    def coverage(self) -> Coverage:
        """Return the result, added up for each patch."""
        added: dict[tuple[str, str], dict[tuple[str, int], AddedLine]] = defaultdict(dict)
        hidden: dict[tuple[str, str], dict[PatchedArm, list[AddedLine]]] = defaultdict(dict)
        for template in self.templates:
            for line, numbers in template.counted.items():
                own, blame = template.added[line]
                ran, patch = (template, numbers[0]) in self.ran, (template.source, blame.patch)
                explored = not ran and (template, numbers[0]) in self.reached
                one = AddedLine(template.file, own, blame.line, ran, explored)
                added[patch][template.file, own] = one
                for arm in [(template, n) for n in numbers if (template, n) not in self.ran]:
                    hidden[patch].setdefault(arm, []).append(one)
                    if not ran:
                        break
        patches = [
            PatchCoverage(
                source,
                step.entry.name,
                step.entry.file,
                tuple(sorted(added[source, step.entry.name].values(), key=lambda a: a.patch_line)),
                tuple(self._gate(*pair) for pair in hidden[source, step.entry.name].items()),
            )
            for source, patched in (self.provenance.patched if self.provenance else {}).items()
            for step in patched.steps
        ]
        return Coverage(tuple(patches), tuple(self.notes))

    def _gate(self, arm: PatchedArm, lines: list[AddedLine]) -> Gate:
        reacher, scenario = self.reached.get(arm, (None, None))
        name: str | None
        if arm in self.obstacles:
            subject, obstacle = self.obstacles[arm]
            file, name = self._file(subject, obstacle.path), (reacher or subject).release.name
        else:
            obstacle, file = self._unfollowed(*arm), arm[0].file
            name = reacher.release.name if reacher else None
        reason = self.reasons.get(arm, obstacle.reason) if self.explores and not scenario else None
        place = obstacle.condition, file, obstacle.line
        return Gate(*place, tuple(lines), name, obstacle.reads, scenario, reason or None)

    def _unfollowed(self, template: PatchedTemplate, number: int) -> Obstacle:
        """Return what is known of an arm to which no working release leads."""
        if template.arms is None:
            return Obstacle("the template does not parse", "", 1, reason="it does not parse")
        ran = [n for one, n in self.ran if one is template]
        arm = next(arm for arm in template.arms.around(number) if arm.number not in ran)
        if not any(template in subject.templates.values() for subject in self.subjects):
            reason = "no release that renders has this chart"
        elif arm.parent is None:
            reason = f"no include of {arm.condition or 'this file'} was found"
        else:
            reason = "the way to it cannot be followed"
        condition = reason if arm.parent is None else condition_of(template.arms, arm.number, ran)
        return Obstacle(condition, "", arm.line, reason=reason)

    def _file(self, subject: Subject, path: str) -> str:
        """Return the path in its source of a file of `subject`'s chart."""
        chart = subject.release.chart
        assert chart is not None
        origin = self.files.origin(chart.member, path) if self.files else None
        return origin[1] if origin else f"{chart.name}/{path}"
