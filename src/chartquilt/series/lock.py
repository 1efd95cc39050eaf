"""Write chartquilt.lock anew, from what the sources and their charts ask for."""

from __future__ import annotations

from dataclasses import dataclass

from chartquilt.base import parallel, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble
from chartquilt.patches.apply import apply_series
from chartquilt.patches.series import read_series
from chartquilt.project.lock import FILE_NAME, Pin, describe, write_lock
from chartquilt.project.project import Project
from chartquilt.sources.arrange import arrangement
from chartquilt.sources.load import Sources


@dataclass(frozen=True)
class Relocked:
    before: frozenset[Pin]
    after: frozenset[Pin]


def relock(project: Project) -> Relocked:
    """A patch may add a dependency, so the series must apply. The manifests play no part."""
    sources = Sources(project, relock=True)
    configured = project.config.sources

    def prepare(name: str) -> Tree:
        series = read_series(project, name)
        patched = apply_series(sources.tree(name), series, configured[name].fuzz)
        return arrangement(project, name).apply(patched.tree).tree

    trees = parallel.each(prepare, configured, "fetching sources")
    assemble(project, dict(zip(configured, trees, strict=True)), sources.dependency)
    before, after = sources.pins.locked, sources.pins.used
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
