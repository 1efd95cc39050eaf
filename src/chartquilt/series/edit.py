"""patch.edit and patch.save: a series becomes commits, and commits become a series."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import replace as changed

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import Tree, inside
from chartquilt.charts.assemble import charts_in
from chartquilt.charts.opening import load_upstream, open_all
from chartquilt.charts.read import opened_marks
from chartquilt.patches.apply import apply_patch, apply_series
from chartquilt.patches.model import Mismatch
from chartquilt.patches.series import Series, read_series
from chartquilt.project.project import Project
from chartquilt.series import conflict
from chartquilt.series.export import plan_series
from chartquilt.series.layout import SeriesUpdate
from chartquilt.series.mail import Message, read_message
from chartquilt.series.merge import Outcome
from chartquilt.series.reject import open_conflict
from chartquilt.series.repository import Commit
from chartquilt.series.session import Session, records_of
from chartquilt.series.shelf import TAG
from chartquilt.series.worktree import WorkTree
from chartquilt.sources.load import Sources


@dataclass(frozen=True)
class Inputs:
    """A source's series, its unpatched files and its fuzz, as the project has them now."""

    series: Series
    upstream: Tree
    fuzz: int

    @classmethod
    def read(cls, project: Project, source: str, upstream: Tree | None = None) -> Inputs:
        """Read them from the project. `upstream` stands in for the files of the source's pin."""
        series, fuzz = read_series(project, source), project.config.sources[source].fuzz
        if upstream is None:
            upstream = load_upstream(Sources(project), series)
        return cls(series, upstream, fuzz)

    def began(self, session: Session) -> bool:
        """Whether `session` was made from this very series and upstream."""
        return (session.series, session.upstream) == (self.series.digest, self.upstream.digest)

    def messages(self) -> list[Message]:
        """Return each patch's message, with a date of its own that identifies it once reworded."""
        messages, seen = [], set()
        for message in map(read_message, self.series.entries):
            seconds, zone = int(message.date.split()[0]), message.date.split()[1]
            while seconds in seen:
                seconds += 1
            seen.add(seconds)
            messages.append(replace(message, date=f"{seconds} {zone}"))
        return messages

    def start(self, work: WorkTree, base: Tree) -> Session:
        """Store `base` as the first commit of `work`, and return a session without patches."""
        id = work.store_upstream(base)
        return Session(series=self.series.digest, upstream=self.upstream.digest, base=id, head=id)


def edit(project: Project, source: str, *, fresh: bool = False) -> Path:
    """Open the work tree, or bring it up to date. Unsaved work stays, or goes to a branch."""
    work, inputs = WorkTree(project, source), Inputs.read(project, source)
    session = work.session()
    refuse_during_rebase(work, session)
    if session and work.has_unsaved_work(session):
        if not fresh:
            _require_current(work, session, inputs)
            then = work.command("edit", "--continue") if session.stop else work.command("save")
            progress.say(f"{work.label} has unsaved work, and is left as it is; next: {then}")
            return work.folder
        session = None
    base = _with_every_subchart(project, inputs)
    is_whole = all((work.folder / mark).exists() for mark in opened_marks(base))
    if not (session and inputs.began(session) and not session.stop and is_whole):
        _apply_rest(work, inputs.start(work, base), inputs, base)
    return work.folder


def _with_every_subchart(project: Project, inputs: Inputs) -> Tree:
    """Return the upstream with all subcharts opened, so that a first patch can be made to any."""
    named = project.config.sources[inputs.series.source].charts
    charts = charts_in(inputs.upstream) if named is None else [inside(one) or "" for one in named]
    return open_all(inputs.upstream, inputs.series, Sources(project), charts)


def resume(project: Project, source: str, *, skip: bool = False) -> Path:
    """Take the resolved patch, or with `skip` drop it, and apply those that follow."""
    work = WorkTree(project, source)
    session = _opened(work)
    if session.stop is None:
        raise UsageError("no patch is in conflict", next=work.command("save"))
    inputs = Inputs.read(project, source)
    _require_current(work, session, inputs)
    upstream, commits = conflict.resolved(work, session, skip=skip)
    if all(commit.name != session.stop.record.name for commit in commits):
        progress.say(f"{session.stop.record.name} now changes nothing; patch.save will remove it")
    tree = commits[-1].after if commits else upstream
    _apply_rest(work, changed(at_commits(session, commits), saved=False), inputs, tree)
    return work.folder


def save(project: Project, source: str) -> SeriesUpdate:
    """Write the commits of the work tree to the project as patches."""
    work = WorkTree(project, source)
    if _opened(work).stop:
        resume(project, source)
    session, inputs = _opened(work), Inputs.read(project, source)
    if session.series != inputs.series.digest:
        if not work.has_unsaved_work(session):
            progress.say(f"{work.label} is behind the series; update it: {work.command('edit')}")
            return SeriesUpdate(inputs.series, ())
        _require_current(work, session, inputs)
    upstream, commits = conflict.resolved(work, session, skip=False)
    require_finished(work, commits)
    plan = plan_series(project, inputs.series, _with_own_messages(commits, session, inputs.series))
    # The new series may reach other subcharts, or ask for other versions of them.
    needed = load_upstream(Sources(project), plan.series)
    try:
        if needed.digest != upstream.digest:
            apply_series(needed, plan.series, inputs.fuzz)
        if inputs.began(session) and _holds_subcharts(upstream, needed):
            session = changed(session, upstream=needed.digest)
    except Mismatch as error:
        _require_current(work, session, inputs)
        progress.warn(
            f"{error.file} does not fit the version of a subchart that the build uses: "
            f"{error.message}\nnext: {work.command('rebase', '--from HEAD')}"
        )
    messages = {commit.id: commit.message for commit in commits}
    records = records_of([replace(one, message=messages[one.id]) for one in plan.commits])
    saved = changed(session, head=work.head(), records=records, saved=True)
    work.publish(changed(saved, series=plan.series.digest), plan.files)
    return plan


def _holds_subcharts(tree: Tree, needed: Tree) -> bool:
    """Return whether `tree` has each subchart that is opened in `needed`, in the same version."""
    charts = (posixpath.join(posixpath.dirname(m), "Chart.yaml") for m in opened_marks(needed))
    return all(tree.get(path) == needed.get(path) for path in charts)


def _with_own_messages(commits: list[Commit], session: Session, series: Series) -> list[Commit]:
    """Give each commit that nobody reworded its patch's message, however git shows that."""
    saved = {record.name: record.message for record in session.records if session.saved}
    entries = {entry.name: entry for entry in series.entries if entry.name in saved}
    return [
        replace(commit, message=read_message(entries[commit.name]))
        if commit.name in entries and commit.message.says_the_same(saved[commit.name])
        else commit
        for commit in commits
    ]


def at_commits(session: Session, commits: Sequence[Commit]) -> Session:
    """Return `session` with just these commits, and no conflict."""
    head = commits[-1].id if commits else session.base
    return changed(session, head=head, records=records_of(commits), stop=None, checked_out=False)


def advanced(
    work: WorkTree,
    session: Session,
    commits: Sequence[Commit],
    stopped_at: tuple[Outcome, Message] | None,
) -> tuple[Session, list[Commit]]:
    """Store further commits, and the conflict after them if there is one.

    Return the session that has them, and the commits with their ids.
    """
    stored = work.store(commits, session.head)
    head = stored[-1].id if stored else session.head
    stop = work.store_conflict(*stopped_at, head) if stopped_at else None
    records = session.records + records_of(stored)
    return changed(session, head=head, records=records, stop=stop, checked_out=False), stored


def require_finished(work: WorkTree, commits: Sequence[Commit]) -> None:
    """Raise if a commit is still meant to be squashed into another."""
    for commit in commits:
        subject = commit.message.subject
        if commit.name is None and subject.startswith(("fixup! ", "squash! ", "amend! ")):
            raise ChartquiltError(
                f"the commit {subject!r} is meant to be part of another",
                file=work.label,
                next=f"git rebase -i --autosquash {TAG}",
            )


def refuse_during_rebase(work: WorkTree, session: Session | None) -> None:
    if session and session.move:
        raise ChartquiltError(
            f"a rebase of source {work.source} to {session.move.to} is under way",
            next=f"{work.command('rebase', '--continue')}, or --abort",
        )


def refuse_unsaved(work: WorkTree) -> Session | None:
    """Return the session, or raise if the work tree holds a rebase or unsaved work."""
    session = work.session()
    refuse_during_rebase(work, session)
    if session and work.has_unsaved_work(session):
        remedy = f"{work.command('save')}, or set it aside: {work.command('edit', '--fresh')}"
        raise ChartquiltError("the work tree has unsaved work", file=work.label, next=remedy)
    return session


def _opened(work: WorkTree) -> Session:
    """Return the session of an open edit, or raise if there is none."""
    session = work.session()
    if session is None:
        raise UsageError(f"there is no work tree at {work.label}", next=work.command("edit"))
    refuse_during_rebase(work, session)
    return session


def _require_current(work: WorkTree, session: Session, inputs: Inputs) -> None:
    """Raise if the series or upstream has changed since the session began."""
    if not inputs.began(session):
        what = "upstream" if session.series == inputs.series.digest else "series"
        raise ChartquiltError(
            f"the {what} has changed since this work tree was made, and it has unsaved work",
            file=work.label,
            next=f"{work.command('edit', '--fresh')} puts that on a branch, for git cherry-pick",
        )


def _apply_rest(work: WorkTree, session: Session, inputs: Inputs, tree: Tree) -> None:
    """Commit the patches that the session lacks onto `tree`, and raise at the first conflict."""
    commits, stopped_at, done = [], None, session.done
    for entry, message in list(zip(inputs.series.entries, inputs.messages(), strict=True))[done:]:
        done += 1
        try:
            after = apply_patch(tree, entry, inputs.fuzz).after
        except Mismatch:
            stopped_at = open_conflict(tree, entry, inputs.fuzz), message
            break
        commits.append(Commit(entry.name, message, tree, after))
        tree = after
    session = changed(advanced(work, session, commits, stopped_at)[0], done=done)
    work.publish(session)
    if session.stop:
        raise conflict.stopped(work, session.stop, "edit")
