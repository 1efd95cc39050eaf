"""Run every case in turns, so that a busy moment is shared, and report the medians."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator

from benchmarks.generate import generate, generate_repository
from benchmarks.measure import Measure, measure
from benchmarks.ours import BUILD, Ours
from benchmarks.today import Today
from chartquilt.base import disk, progress, settings
from chartquilt.workspace import Workspace

GROUPS = "builds", "report", "server", "explore", "repository"

_SERIAL, _PARALLEL = "today's way, one at a time", "today's way, on all cores"
_UNCHECKED = "today's way, one at a time, without lint and template"
_FLOOR = "the floor: Helm's lint and template on all cores"
_COLD, _UNVALIDATED = "empty cache, validated", "empty cache, --no-validate"
_VALIDATE = "validate, empty cache"
_REPORT, _WARM_REPORT = "HTML report of all patches, empty cache", "the same report, warm"
_REQUEST = "a one-patch pull request with its base's cache: validate --since, then diff"
_HTML = "diff", "--format=html", "--output=report.html"

_Timed = Iterator[tuple[str, Measure]]


def compare(
    config: str | None, *, rounds: int, scale: int, alone: bool, groups: Collection[str]
) -> str:
    """A Markdown table of seconds."""
    cores = settings.current().jobs
    measures: dict[str, list[Measure]] = defaultdict(list)
    with disk.scratch() as folder:
        workspace = Workspace.open(config or str(generate(folder / "generated", scale)))
        assert workspace.build is not None
        ours = Ours(workspace.build, folder / "ours")
        today = None if alone or "builds" not in groups else Today(workspace, folder / "today")
        # This one also installs the tools and compiles our modules.
        megabytes = ours.cold(*BUILD, memory=True).megabytes
        for number in range(rounds):
            progress.say(f"round {number + 1} of {rounds}")
            cases = [*_todays(today, cores), *_ours(ours, groups)]
            if "repository" in groups:
                own = generate_repository(folder / f"repository{number}", scale).parent
                took = measure(["validate"], own, folder / f"cache{number}", memory=True)
                cases.append(("validate a generated Flux repository, empty cache", took))
            for case, took in cases:
                measures[case].append(took)
    patches = sum(len(series.entries) for series in workspace.build.series.values())
    size = f"{len(workspace.application.charts)} charts, {patches} patches"
    return (
        f"{size}; {cores} cores; median of {rounds}; "
        f"in a cold build our processes peak at {megabytes:.0f} MB together\n\n"
        + "".join(f"| {' | '.join(row)} |\n" for row in _rows(measures))
    )


def _todays(today: Today | None, cores: int) -> _Timed:
    if today:
        seconds = *today.run(1), today.run(cores)[0], today.floor(cores)
        for case, one in zip((_SERIAL, _UNCHECKED, _PARALLEL, _FLOOR), seconds, strict=True):
            yield case, Measure(one, 0, 0)


def _ours(ours: Ours, groups: Collection[str]) -> _Timed:
    if "builds" in groups:
        yield _UNVALIDATED, ours.cold(*BUILD, "--no-validate")
        yield _COLD, ours.cold(*BUILD)
        yield "nothing changed", ours.again(*BUILD)
        yield "nothing changed, fresh clone, cache restored", ours.cloned()
        yield "the same, with counted revisions", ours.counted()
        if ours.edit:
            yield "one patch edited, validated", ours.edited()
    if "report" in groups:
        yield _VALIDATE, ours.cold("validate")
        if ours.edit:
            yield _REQUEST, ours.pull_request()
        yield _REPORT, ours.cold(*_HTML)
        yield _WARM_REPORT, ours.again(*_HTML)
    for flag in (f"--{group}" for group in ("server", "explore") if group in groups):
        yield f"validate {flag}, empty cache", ours.cold("validate", flag, memory=True)


def _rows(measures: dict[str, list[Measure]]) -> Iterator[list[str]]:
    times = {case: [one.seconds for one in found] for case, found in measures.items()}
    medians = {case: statistics.median(seconds) for case, seconds in times.items()}
    yield ["Case", "Seconds", "Range", "Notes"]
    yield ["---", "---:", "---:", "---"]
    for case, median in medians.items():
        notes = list(_notes(case, medians))
        if case == _COLD:
            share = statistics.median(one.main_share for one in measures[case])
            notes.append(f"{share:.0%} of the CPU time in the main process")
        if megabytes := max(one.megabytes for one in measures[case]):
            notes.append(f"{megabytes:.0f} MB")
        spread = f"{min(times[case]):.2f} to {max(times[case]):.2f}"
        yield [case, f"{median:.2f}", spread, "; ".join(notes)]


def _notes(case: str, medians: dict[str, float]) -> Iterator[str]:
    median = medians[case]
    if case in (_REPORT, _REQUEST):
        yield f"{median / medians[_VALIDATE]:.1f} uncached validates"
    elif case == _WARM_REPORT:
        yield f"{median / medians[_REPORT]:.0%} of its cold time"
    elif _SERIAL not in medians or case in (_SERIAL, _UNCHECKED) or case.startswith("validate"):
        return
    elif case == _UNVALIDATED:
        yield f"{medians[_UNCHECKED] / median:.1f} times as fast as without lint and template"
    else:
        yield f"{medians[_SERIAL] / median:.1f} times as fast"
        if case == _COLD:
            yield f"{medians[_PARALLEL] / median:.1f} times against all cores"
