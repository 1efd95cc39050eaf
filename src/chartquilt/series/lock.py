"""Write chartquilt.lock anew, from what the sources and their charts ask for."""

from __future__ import annotations

from dataclasses import dataclass

from chartquilt.base import parallel, progress, settings
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.charts.assemble import assemble
from chartquilt.charts.opening import load_upstream
from chartquilt.outputs.output import output_type
from chartquilt.patches.apply import apply_series
from chartquilt.patches.model import Mismatch
from chartquilt.patches.series import read_series
from chartquilt.project.lock import FILE_NAME, Pin, describe, write_lock
from chartquilt.project.project import Project
from chartquilt.project.revisions import with_revisions
from chartquilt.sources.arrange import Arranged, arrangement
from chartquilt.sources.load import Sources
from chartquilt.sources.pins import name_of


@dataclass(frozen=True)
class Relocked:
    """The pins of the lock, before and after."""

    before: frozenset[Pin]
    after: frozenset[Pin]


def relock(project: Project, only: str | None = None) -> Relocked:
    """Move every pin, or `only` that of one source or downloaded chart."""
    sources = Sources(project, relock=True, only=only)
    before = sources.pins.locked
    after = _all_pins(project, sources) if only is None else _one_pin(project, sources, only)
    if settings.current().locked:
        if unused := before - after:
            raise ChartquiltError(
                f"--locked forbids a change to {FILE_NAME}, which has pins that nothing uses",
                details=sorted(map(describe, unused)),
                next=f"run chartquilt lock, and commit {FILE_NAME}",
            )
    elif after != before or not (project.root / FILE_NAME).exists():
        write_lock(project, after)
    return Relocked(before, after)


def _all_pins(project: Project, sources: Sources) -> frozenset[Pin]:
    """Return the pins that the project needs. The series must apply, as a patch may add one."""
    project = with_revisions(project, app=False)
    configured = project.config.sources

    def prepare(name: str) -> Arranged:
        series = read_series(project, name)
        patched = apply_series(load_upstream(sources, series), series, configured[name].fuzz)
        return arrangement(project, name).apply(patched.tree)

    trees = parallel.in_threads(prepare, configured, "fetching sources")
    charts = assemble(project, dict(zip(configured, trees, strict=True)), sources.dependency)
    missing = output_type(project.config.output).fetch(project, sources, charts)
    for reason in missing:
        progress.warn(reason)
    # What could not be fetched may still be needed, so then no chart loses its pin.
    return sources.pins.with_unreached if missing else sources.pins.used


def _one_pin(project: Project, sources: Sources, name: str) -> frozenset[Pin]:
    """Return the lock with the pin of `name` moved. Dependencies come and go, but do not move."""
    before, source = sources.pins.locked, project.config.sources.get(name)
    known = {*project.config.sources, *(name_of(project, pin) for pin in before)}
    if name not in known or not name:
        raise UsageError(f"there is no source or pinned chart {name!r}{did_you_mean(name, known)}")
    if source and source.path:
        raise UsageError(f"source {name} is a folder, which has no pin")
    if source:
        sources.tree(name)
    try:
        dependencies = {pin for pin in _all_pins(project, sources) if not pin.source}
    except ChartquiltError as error:
        moved = {pin for pin in sources.pins.used if name_of(project, pin) == name}
        if not source and not (moved and isinstance(error, Mismatch)):
            raise
        # The pin must be able to move first, so that patch.rebase --from can follow it.
        which = "the pins of dependencies" if source else "the other pins"
        progress.warn(f"{which} stay as they are, because of: {error.message}")
        if isinstance(error, Mismatch):
            progress.say("next: chartquilt patch.rebase --from REVISION, and then lock again")
        pins = before if source else sources.pins.with_unreached
        dependencies = {pin for pin in pins if not pin.source}
    own = {pin for pin in sources.pins.used if pin.source == name}
    return frozenset({pin for pin in before if pin.source not in ("", name)} | own | dependencies)
