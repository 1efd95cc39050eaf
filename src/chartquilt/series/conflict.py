"""A conflict in the work tree: tell the packager of it, and take their resolution."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.markers import conflicts_in
from chartquilt.base.tree import File, Tree
from chartquilt.series import keys
from chartquilt.series.repository import Commit, differing
from chartquilt.series.session import Session, Stop
from chartquilt.series.worktree import WorkTree

_UNMERGED = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")


def stopped(work: WorkTree, stop: Stop, task: str) -> ChartquiltError:
    """The error that ends a run at a conflict."""
    go_on = work.command(task, "--continue")
    return ChartquiltError(
        f"{stop.record.name} is in conflict",
        details=[
            *(f"{path}: {reason}" for path, reason in stop.reasons.items()),
            *([stop.hint] if stop.hint else []),
            f"to drop the patch: {work.command(task, '--skip')}",
        ],
        next=f"mend and git add the files in {work.label}, then: {go_on}",
    )


def resolved(work: WorkTree, session: Session, *, skip: bool) -> tuple[Tree, list[Commit]]:
    """Upstream and the commits so far, with the mended patch. It need not be committed."""
    upstream, commits = work.commits(session)
    stop, changes = session.stop, work.changes()
    if stop is None:
        work.require_committed(changes)
        return upstream, commits
    name = stop.record.name
    if work.head() != session.head and all(commit.name != name for commit in commits):
        commits = _claim(commits, session.head, name)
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
        _require_settled(work, stop, changes, edited)
        resolution = Commit(name, stop.record.message, tree, after)
        commits += [resolution] if differing(tree, after) else []
    if faults := list(_faults(resolution, repository.changed_to(tree, "HEAD", stop.record.commit))):
        remedy = "correct that in the work tree (amend the commit, if you made one), and go on"
        raise ChartquiltError(f"{name} is not mended yet", details=faults, next=remedy)
    if commits and not commits[-1].id:
        commits[-1:] = work.store(commits[-1:], work.head())
    return upstream, commits


def _claim(commits: list[Commit], head: str, name: str) -> list[Commit]:
    """A commit made at the conflict is the mended patch, whatever its message and author."""
    after = next((i + 1 for i, commit in enumerate(commits) if commit.id == head), 0)
    at = next((i for i in range(after, len(commits)) if commits[i].name is None), None)
    return [replace(c, name=name) if i == at else c for i, c in enumerate(commits)]


def _require_settled(
    work: WorkTree, stop: Stop, changes: Mapping[str, str], edited: list[str]
) -> None:
    """A conflict without markers needs a sign that someone has looked: an edit, or git add."""
    work.require_committed({path: state for path, state in changes.items() if state == "??"})
    waiting = [p for p in stop.reasons if changes.get(p) in _UNMERGED and p not in edited]
    if waiting:
        raise ChartquiltError(
            f"{stop.record.name} is still in conflict",
            details=[f"{path}: {stop.reasons[path]}" for path in waiting],
            next=f"in {work.label}, mend each file and git add it, or git rm it",
        )


def _faults(commit: Commit, patch_side: Tree) -> Iterator[str]:
    for path in differing(commit.before, commit.after):
        file = commit.after.get(path)
        sides = [side[path] for side in (commit.before, patch_side) if path in side]
        if file and (line := _marker_line(path, file, sides)):
            yield f"{path}:{line}: a conflict marker is left"
        elif file and keys.is_values_file(path):
            fault = keys.new_fault(file.data, *(side.data for side in sides))
            yield from [f"{path}: {fault}"] if fault else []


def _marker_line(path: str, file: File, earlier: list[File]) -> int | None:
    """The line of a conflict marker, unless the file held such lines before."""
    known = {marker for side in earlier for marker, _ in conflicts_in(path, side.data)}
    found = conflicts_in(path, file.data)
    return next((lines[0] for marker, lines in found if marker not in known), None)
