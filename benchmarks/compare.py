"""Run every case in turns, so that a busy moment is shared, and report the medians."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.generate import generate
from benchmarks.ours import Ours
from benchmarks.today import Today
from chartquilt.base import disk, progress, settings
from chartquilt.workspace import Workspace

_SERIAL, _PARALLEL = "today's way, one at a time", "today's way, on all cores"
_UNCHECKED = "today's way, one at a time, without lint and template"
_FLOOR = "the floor: Helm's lint and template on all cores"
_COLD, _UNVALIDATED = "empty cache, validated", "empty cache, --no-validate"


def compare(config: str | None, *, rounds: int, scale: int, alone: bool) -> str:
    """A Markdown table of seconds."""
    cores = settings.current().jobs
    times: dict[str, list[float]] = defaultdict(list)
    with disk.scratch() as folder:
        workspace = Workspace.open(config or str(generate(folder / "generated", scale)))
        assert workspace.build is not None
        ours = Ours(workspace.build, folder / "ours")
        today = None if alone else Today(workspace, folder / "today")
        ours.cold()  # Installs the tools and compiles our modules.
        for number in range(rounds):
            progress.say(f"round {number + 1} of {rounds}")
            for case, seconds in _round(ours, today, cores):
                times[case].append(seconds)
    patches = sum(len(series.entries) for series in workspace.build.series.values())
    size = f"{len(workspace.application.charts)} charts, {patches} patches"
    return (
        f"{size}; {cores} cores; median of {rounds}; our process peaks at {ours.megabytes} MB\n\n"
        + "".join(f"| {' | '.join(row)} |\n" for row in _rows(times))
    )


def _round(ours: Ours, today: Today | None, cores: int) -> Iterator[tuple[str, float]]:
    if today:
        yield from zip((_SERIAL, _UNCHECKED), today.run(1), strict=True)
        yield _PARALLEL, today.run(cores)[0]
        yield _FLOOR, today.floor(cores)
    yield _UNVALIDATED, ours.cold("--no-validate")
    yield _COLD, ours.cold()
    yield "nothing changed", ours.build()
    yield "nothing changed, fresh clone, cache restored", ours.cloned()
    if ours.edit:
        yield "one patch edited, validated", ours.edited()


def _rows(times: dict[str, list[float]]) -> Iterator[list[str]]:
    medians = {case: statistics.median(seconds) for case, seconds in times.items()}
    yield ["Case", "Seconds", "Range", "Against today's way"]
    yield ["---", "---:", "---:", "---"]
    for case, median in medians.items():
        against = ""
        if _SERIAL in medians and case not in (_SERIAL, _UNCHECKED):
            against = (
                f"{medians[_UNCHECKED if case == _UNVALIDATED else _SERIAL] / median:.1f} times"
            )
        if _PARALLEL in medians and case == _COLD:
            against += f"; {medians[_PARALLEL] / median:.1f} times that on all cores"
        yield [case, f"{median:.2f}", f"{min(times[case]):.2f} to {max(times[case]):.2f}", against]
