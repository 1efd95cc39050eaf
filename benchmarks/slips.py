"""Plant slips into a project's patches, one at a time, and count those that validation finds.

A slip counts if Helm then fails, or the API server refuses an object, under values that turn its
line on and under which both accept the sound series. It is found if validation of its release
gives a finding that the sound series does not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from random import Random

from benchmarks.plant import HUNK, KINDS, slips_in
from chartquilt.base import parallel, progress, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.charts.chart import Chart, SourcePath
from chartquilt.charts.packaged import package
from chartquilt.checks.findings import Report
from chartquilt.checks.since import without_known
from chartquilt.coverage.measure import Measurement, Subject
from chartquilt.coverage.scenario import Scenario, render_with
from chartquilt.history.culprits import with_culprits
from chartquilt.history.states import States
from chartquilt.patches.parse import parse_patch
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.target import Target
from chartquilt.rules.shared.verdicts import submission, surroundings
from chartquilt.server.judge import judge
from chartquilt.server.submission import Submission
from chartquilt.workspace import Workspace

_BATCH = 150
"""How many slips are put to one API server."""


@dataclass(frozen=True)
class _Line:
    """A line that a patch adds to a template, and a release and values that run it."""

    source: str
    entry: Entry
    number: int
    subject: Subject
    scenario: Scenario


@dataclass(frozen=True)
class _Slip:
    kind: str
    line: _Line
    patch: bytes
    """The whole patch with the slip."""
    shown: str


def slips_report(config: str | None, *, wanted: int, seed: int) -> str:
    """Return a Markdown table of the slips found by kind, and a list of the misses."""
    workspace = Workspace.open(config)
    assert workspace.build is not None
    lines = list(_lines_that_run(workspace))
    if not lines:
        raise UsageError("no patch adds a template line that can be run")
    planted = _all_slips(lines, Random(seed))
    states, counting, tried = States(workspace.build), list[_Slip](), 0
    while len(counting) < wanted and (batch := list(islice(planted, _BATCH))):
        counting += _those_that_count(batch, states)
        tried += len(batch)
        progress.say(f"{len(counting)} of {tried} slips count")
    counting = counting[:wanted]
    checker = _Checker(workspace.build)
    # Only this process can run an API server, so the workers try without one first.
    results = parallel.in_processes(checker.without_server, counting, "validating")
    results = [
        checker.with_server(slip) if result == "missed" else result
        for slip, result in zip(counting, results, strict=True)
    ]
    return _table(counting, results, tried)


def _lines_that_run(workspace: Workspace) -> Iterator[_Line]:
    assert workspace.build is not None
    measured = Measurement(workspace.installations(), explore=True)
    ways = dict(measured.reached)
    for subject in reversed(measured.subjects):
        for path, number in sorted(subject.ran):
            if path in subject.templates:
                ways[subject.templates[path], number] = subject, Scenario()
    for template in measured.templates:
        entries = {one.name: one for one in workspace.build.series[template.source].entries}
        for line, arms in template.counted.items():
            writer = template.added[line][1]
            if way := ways.get((template, arms[-1])):
                yield _Line(template.source, entries[writer.patch], writer.line, *way)


def _all_slips(lines: Sequence[_Line], random: Random) -> Iterator[_Slip]:
    """Yield every slip once, in a seeded order in which the kinds take turns."""

    def of_kind(kind: str) -> Iterator[_Slip]:
        hunks = set()
        for line in random.sample(lines, len(lines)):
            rows = line.entry.data.decode(errors="surrogateescape").split("\n")
            if kind == HUNK:
                slip = _without_hunk(line, rows, random)
                if slip and slip.patch not in hunks:
                    hunks.add(slip.patch)
                    yield slip
            elif options := list(slips_in(rows[line.number - 1][1:], kind, random)):
                old, new = rows[line.number - 1][1:], random.choice(options)
                rows[line.number - 1] = f"+{new}"
                patch = "\n".join(rows).encode(errors="surrogateescape")
                yield _Slip(kind, line, patch, f"{old!r} became {new!r}")

    kinds = [of_kind(kind) for kind in KINDS]
    while turn := [slip for kind in kinds for slip in islice(kind, 1)]:
        yield from turn


def _without_hunk(line: _Line, rows: list[str], random: Random) -> _Slip | None:
    """Leave out another hunk of the line's patch."""
    hunks = [
        (section, hunk)
        for section in parse_patch(line.entry.data).sections
        for hunk in section.hunks
        if line.number not in {one.number for one in hunk.lines} and section.hunks[0].old
    ]
    if not hunks:
        return None
    section, hunk = random.choice(hunks)
    # The hunk stays in place with nothing to do: its old lines become context.
    body = [f" {one.text.removesuffix(chr(10))}" for one in hunk.lines if one.sign != "+"]
    header = f"@@ -{hunk.old_start},{len(body)} +{hunk.old_start},{len(body)} @@"
    rows[hunk.line - 1 : hunk.lines[-1].number] = [header, *body]
    patch = "\n".join(rows).encode(errors="surrogateescape")
    return _Slip(HUNK, line, patch, f"the hunk at line {hunk.line}, for {section.new}")


def _those_that_count(slips: Sequence[_Slip], states: States) -> list[_Slip]:
    """Return the slips that make Helm fail, or the API server refuse an object."""
    effects = parallel.in_processes(lambda slip: _effect(slip, states), slips, "planting")
    app = slips[0].line.subject.app
    batches = [batch for effect in effects if isinstance(effect, tuple) for batch in effect]
    verdicts = iter(judge(app.target.kubernetes, surroundings(app), batches))
    counting = []
    for slip, effect in zip(slips, effects, strict=True):
        if isinstance(effect, tuple):
            before, after = (
                {one.message for verdict in next(verdicts) if verdict for one in verdict.objections}
                for _ in effect
            )
            effect = bool(after) and not before
        if effect:
            counting.append(slip)
    return counting


def _effect(slip: _Slip, states: States) -> bool | tuple[list[Submission], list[Submission]]:
    """Return whether Helm fails with the slip or, if objects change, those before and after."""
    line, subject = slip.line, slip.line.subject
    whole = states.whole[line.source]
    entries = _with_slip(whole.entries, slip)
    charts = states.charts({line.source: replace(whole, entries=entries)}) or {}
    assert subject.release.chart is not None
    member = subject.release.chart.member
    found = [
        c for c in charts.values() if isinstance(c, Chart) and member == f"charts/{c.file_name}"
    ]
    if not found:  # A later patch no longer applies, which any tool would say.
        return False
    sound = render_with(subject.app, subject.release, line.scenario, fixed=True)
    release = replace(subject.release, chart=package(found[0]))
    slipped = render_with(subject.app, release, line.scenario, fixed=True)
    if sound.error or slipped.error:
        return not sound.error
    target = subject.app.target
    return _changed(sound, slipped, target), _changed(slipped, sound, target)


def _changed(one: Rendered, other: Rendered, target: Target) -> list[Submission]:
    bodies = [resource.body for resource in other.resources]
    changed = (resource for resource in one.resources if resource.body not in bodies)
    return [submission(one, resource, target) for resource in changed]


def _with_slip(entries: Sequence[Entry], slip: _Slip) -> tuple[Entry, ...]:
    return tuple(replace(e, data=slip.patch) if e is slip.line.entry else e for e in entries)


class _OneRelease(Workspace):
    """A project with one of its releases, which is quicker to validate."""

    def __init__(self, build: Pipeline, release: str) -> None:
        super().__init__(build)
        self.release = release

    def app(self, profile: str | None = None, target: Target | None = None) -> Installation:
        app = super().app(profile, target)
        releases = tuple(one for one in app.releases if one.name == self.release)
        charts = tuple(one.chart for one in releases if one.chart)
        return replace(app, releases=releases, application=replace(app.application, charts=charts))

    def key(self, *more: object) -> str:
        return super().key(self.release, *more)


class _Checker:
    """Validates with a slip. What a quicker check finds, a slower one would find too."""

    def __init__(self, build: Pipeline) -> None:
        self.build = build
        self.sound = cache(self._sound)

    def without_server(self, slip: _Slip) -> str:
        result = self._check(slip, explore=False, server=False)
        return self._check(slip, explore=True, server=False) if result == "missed" else result

    def with_server(self, slip: _Slip) -> str:
        return self._check(slip, explore=slip.line.scenario != Scenario(), server=True)

    def _sound(self, release: str, files: frozenset[SourcePath], server: bool) -> Report:
        return _OneRelease(self.build, release).report(explored_files=files, server=server)

    @settings.override(quiet=True)
    def _check(self, slip: _Slip, *, explore: bool, server: bool) -> str:
        source, release = slip.line.source, slip.line.subject.release.name
        build = Pipeline(self.build.project, sources=self.build.sources)
        entries = _with_slip(self.build.series[source].entries, slip)
        build.series[source] = replace(build.series[source], entries=entries)
        # As under --since, only the templates that the slip's patch changes are explored.
        step = next(s for s in self.build.patched[source].steps if s.entry is slip.line.entry)
        files = frozenset((source, path) for path in step.touched if explore)
        workspace = _OneRelease(build, release)
        try:
            report = workspace.report(explored_files=files, server=server)
        except ChartquiltError:
            return "found"
        new = without_known(report, self.sound(release, files, server))
        new = replace(new, findings=tuple(f for f in new.findings if f.rule != "waiver"), waived=())
        if not new.findings:
            return "missed"
        named = {one.patches for one in with_culprits(workspace, new).findings}
        return "laid" if (slip.line.entry.name,) in named else "found"


def _table(slips: Sequence[_Slip], results: Sequence[str], tried: int) -> str:
    rows = ["| Kind | Slips that count | Found | Laid to their patch |", "|---|---:|---:|---:|"]
    for kind in (*KINDS, "all"):
        own = Counter(r for s, r in zip(slips, results, strict=True) if kind in (s.kind, "all"))
        found = own["found"] + own["laid"]
        rows.append(f"| {kind} | {own.total()} | {found} | {own['laid']} |")
    misses = [
        f"- {'missed' if result == 'missed' else 'no patch, or another'}: {slip.kind} in "
        f"{slip.line.entry.name}:{slip.line.number}, release {slip.line.subject.release.name}: "
        f"{slip.shown}"
        for slip, result in zip(slips, results, strict=True)
        if result != "laid"
    ]
    return "\n".join([f"{tried} slips planted", "", *rows, "", *misses]) + "\n"
