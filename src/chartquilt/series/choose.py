"""Which source a task means, where ``--source`` is left out.

Within a source's work tree it is always that source. What changes patches is never a guess: where
two sources fit, the task asks.

Elsewhere, a source is meant if it alone has patches, has the named patch, has an open work tree,
unsaved work or a conflict, or has a pin that moved since ``--from``.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.charts.opening import load_upstream
from chartquilt.patches.series import read_series
from chartquilt.project.project import Project
from chartquilt.series.session import Session
from chartquilt.series.worktree import WorkTree
from chartquilt.sources.load import Sources
from chartquilt.sources.revision import project_at


def is_open(work: WorkTree, session: Session) -> bool:
    return session.move is None


def is_in_conflict(work: WorkTree, session: Session) -> bool:
    return session.move is None and session.stop is not None


def is_unsaved(work: WorkTree, session: Session) -> bool:
    return session.move is None and work.has_unsaved_work(session)


def is_rebasing(work: WorkTree, session: Session) -> bool:
    return session.move is not None


def _patched(project: Project) -> list[str]:
    return [name for name, source in project.config.sources.items() if source.patches]


def _named_or_here(project: Project, named: str | None) -> str | None:
    """Return the source `named`, or else the one whose work tree holds the current folder."""
    if named is not None:
        return project.patched_source(named)
    here, trees = Path.cwd(), project.root / "build" / "edit"
    return next(
        (name for name in project.config.sources if here.is_relative_to(trees / name)), None
    )


def source_to_edit(project: Project, named: str | None) -> str:
    """Return `named`, or the only source with patches, or the one whose work tree is open."""
    if len(_patched(project)) == 1:
        return source_in_use(project, named)
    return source_in_use(project, named, is_open)


def source_in_use(
    project: Project, named: str | None, *tests: Callable[[WorkTree, Session], bool]
) -> str:
    """Return `named`, or the source whose work tree passes a test. `tests` are tried in turn."""
    if source := _named_or_here(project, named):
        return source
    sessions = []
    for name in project.config.sources:
        work = WorkTree(project, name)
        with suppress(ChartquiltError):
            if session := work.recorded():
                sessions.append((work, session))
    for test in tests:
        if found := [work.source for work, session in sessions if test(work, session)]:
            return _only(found, "several work trees are open")
    return project.patched_source(None)


def source_with_patch(project: Project, named: str | None, patch: str) -> str:
    """Return `named`, or the source whose series has `patch`."""
    if source := _named_or_here(project, named):
        return source
    names = _patched(project)
    if len(names) < 2:
        return project.patched_source(None)
    every = [read_series(project, name) for name in names]
    if found := [series.source for series in every if series.matching(patch)]:
        return _only(found, f"several have a patch {patch!r}")
    hint = did_you_mean(patch, [entry.name for series in every for entry in series.entries])
    raise UsageError(f"no source has a patch {patch!r}{hint}")


def source_to_rebase(project: Project, named: str | None, revision: str | None) -> str:
    """Return `named`, or the source with patches whose upstream has moved since `revision`."""
    if source := _named_or_here(project, named):
        return source
    names = _patched(project)
    if len(names) < 2 or not revision:
        return project.patched_source(None)
    with disk.scratch() as scratch:
        earlier = project_at(project.file, revision, scratch, flag="--from")
        kept = (name for name in names if name in earlier.config.sources)
        moved = [name for name in kept if _digest(earlier, name) != _digest(project, name)]
    return _only(
        moved or names, f"{'several have' if moved else 'none has'} moved since {revision}"
    )


def _digest(project: Project, source: str) -> str:
    """Return the digest of a source's upstream, with the subcharts that its patches reach."""
    return load_upstream(Sources(project), read_series(project, source)).digest


def _only(sources: list[str], problem: str) -> str:
    """Return the one source, or raise UsageError with `problem` if there are several."""
    if len(sources) > 1:
        raise UsageError(f"which source? {problem}", next=f"add --source {' | '.join(sources)}")
    return sources[0]
