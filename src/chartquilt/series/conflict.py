"""A conflict in the work tree: describe it to the packager, and take their resolution."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.markers import conflicts_in
from chartquilt.base.text import count
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.series.merge import CHART_DELETED, DELETED
from chartquilt.series.repository import Commit, differing
from chartquilt.series.session import Session, Stop
from chartquilt.series.syntax import new_syntax_fault
from chartquilt.series.worktree import WorkTree

_UNMERGED = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")
"""What ``git status --porcelain`` shows for a file in conflict."""
_MOST_NAMES, _MOST_REASONS = 3, 6


def some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    """Return a short list such as ``a, b, c and 4 more``; with ``--verbose``, all the names."""
    if len(names) <= most + 1 or settings.current().verbose:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def by_reason(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """Describe what happened to each path. Many files with one reason share a line."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for path, reason in reasons:
        kind = re.sub(r", in \d+ places?$", "", reason)
        kind = re.sub(r"doubtful: the line .*", "doubtful: a line would change its place", kind)
        groups.setdefault(kind, []).append((path, reason))
    lines = []
    for kind, pairs in groups.items():
        if len(pairs) <= _MOST_NAMES or settings.current().verbose:
            lines += [f"{path}: {reason}" for path, reason in pairs]
        else:
            lines.append(f"{len(pairs)} files, {some([path for path, _ in pairs])}: {kind}")
    if len(lines) > _MOST_REASONS + 1 and not settings.current().verbose:
        lines[_MOST_REASONS:] = [f"and {len(lines) - _MOST_REASONS} more; --verbose lists all"]
    return lines


def stopped(work: WorkTree, stop: Stop, task: str) -> ChartquiltError:
    """Return the error that ends a run of `task` at a conflict."""
    details = by_reason(stop.reasons.items())
    if stop.hint:
        details.append(stop.hint)
    if len(details) < len(stop.reasons):
        details.append(f"to see each file and why: {work.command('status')}")
    if any("is doubtful" in reason for reason in stop.reasons.values()):
        details.append("a doubtful merge may have no markers: read it with git diff HEAD")
    if {DELETED, CHART_DELETED} & {*stop.reasons.values()}:
        accept = work.command(task, "--continue --accept-deletions")
        details.append(f"to drop the changes to deleted files, here and in later patches: {accept}")
    go_on = work.command(task, "--continue")
    return ChartquiltError(
        f"{stop.record.name} is in conflict",
        details=[*details, f"to drop the patch: {work.command(task, '--skip')}"],
        next=f"resolve and git add the files in {work.label}, then: {go_on}",
    )


def accept_deletions(work: WorkTree, stop: Stop) -> None:
    """Remove the files in conflict that upstream deleted, but for any that a person has changed."""
    repository, changes = work.repository, work.changes()
    edited = repository.paths_between(stop.marked, repository.snapshot())
    for path, reason in stop.reasons.items():
        waits = changes.get(path) in _UNMERGED and path not in edited
        if waits and reason in (DELETED, CHART_DELETED):
            repository.git("rm", "--quiet", "--force", "--", f":(literal){path}")


def not_resolved(name: str, faults: Sequence[str]) -> ChartquiltError:
    """Return the error that refuses the resolution of the patch `name`."""
    remedy = "correct that in the work tree (amend the commit, if you made one), and go on"
    return ChartquiltError(f"{name} is not resolved yet", details=faults, next=remedy)


def resolved(work: WorkTree, session: Session, *, skip: bool) -> tuple[Tree, list[Commit]]:
    """Return upstream and the commits so far, with the resolved patch unless `skip`.

    A resolution that is only in the files is committed here. One that leaves a marker or no longer
    parses is refused.
    """
    upstream, commits = work.commits(session)
    stop, changes = session.stop, work.changes()
    if stop is None:
        work.require_committed(changes)
        return upstream, commits
    name = stop.record.name
    if work.head() != session.head and all(commit.name != name for commit in commits):
        commits = _name_resolution(commits, session.head, name)
    resolution = next((commit for commit in commits if commit.name == name), None)
    if resolution and skip:
        remedy = "go on with --continue, or take the commit back with git reset"
        raise ChartquiltError(f"{name} has been committed", file=work.label, next=remedy)
    if skip:
        return upstream, commits
    repository, tree = work.repository, commits[-1].after if commits else upstream
    if resolution:
        work.require_committed(changes)
    else:
        after = repository.changed_to(tree, "HEAD", repository.snapshot())
        edited = differing(repository.changed_to(tree, "HEAD", stop.marked), after)
        _require_looked_at(work, stop, changes, edited)
        resolution = Commit(name, stop.record.message, tree, after)
        if differing(tree, after):
            commits.append(resolution)
    patch_side = repository.changed_to(tree, "HEAD", stop.record.commit)
    if faults := by_reason(_faults(resolution, patch_side, work.project.config.target.helm)):
        raise not_resolved(name, faults)
    if commits and not commits[-1].id:
        commits[-1:] = work.store(commits[-1:], work.head())
    return upstream, commits


def _name_resolution(commits: list[Commit], head: str, name: str) -> list[Commit]:
    """Give the patch's name to the first new commit after `head`, whatever its message."""
    after = next((i + 1 for i, commit in enumerate(commits) if commit.id == head), 0)
    at = next((i for i in range(after, len(commits)) if commits[i].name is None), None)
    return [replace(c, name=name) if i == at else c for i, c in enumerate(commits)]


def _require_looked_at(
    work: WorkTree, stop: Stop, changes: Mapping[str, str], edited: list[str]
) -> None:
    """Raise unless each file in conflict was edited or added, as it may have no markers."""
    work.require_committed({path: state for path, state in changes.items() if state == "??"})
    waiting = [p for p in stop.reasons if changes.get(p) in _UNMERGED and p not in edited]
    if waiting:
        raise ChartquiltError(
            f"{stop.record.name} is still in conflict, in {count(len(waiting), 'file')}",
            details=[some(waiting)],
            next=f"in {work.label}, resolve each file and git add it, or git rm it",
        )


def _faults(commit: Commit, patch_side: Tree, helm: int) -> Iterator[tuple[str, str]]:
    """Yield each file that has a marker or no longer parses, with the reason."""
    for path in differing(commit.before, commit.after):
        file = commit.after.get(path)
        sides = [side[path] for side in (commit.before, patch_side) if path in side]
        if file is None or file in sides or file.mode == LINK:
            continue
        if line := _marker_line(path, file, sides):
            yield f"{path}:{line}", "a conflict marker is left"
        elif fault := new_syntax_fault(path, file.data, [side.data for side in sides], helm):
            yield path, fault


def _marker_line(path: str, file: File, earlier: list[File]) -> int | None:
    """Return the line of a conflict marker, unless the file held such lines before."""
    known = {marker for side in earlier for marker, _ in conflicts_in(path, side.data)}
    found = conflicts_in(path, file.data)
    return next((lines[0] for marker, lines in found if marker not in known), None)
