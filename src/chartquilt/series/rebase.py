"""patch.rebase: replay the series on the old pin, and merge each patch onto the new one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace as changed

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble
from chartquilt.patches.apply import apply_series
from chartquilt.patches.model import Mismatch
from chartquilt.pipeline import Pipeline
from chartquilt.project import journal
from chartquilt.project.project import Project
from chartquilt.series import conflict, edit, pin, stamps
from chartquilt.series.drift import find_drift
from chartquilt.series.export import plan_series
from chartquilt.series.layout import SeriesUpdate, describe_files
from chartquilt.series.merge import DELETION_ACCEPTED, Outcome, merge_patch
from chartquilt.series.renames import Renames
from chartquilt.series.repository import Commit, differing
from chartquilt.series.session import (
    CLEAN,
    CONFLICT,
    MERGED,
    OBSOLETE,
    RESOLVED,
    SKIPPED,
    TAKEN,
    PatchResult,
    Session,
    records_of,
)
from chartquilt.series.trial import Trial
from chartquilt.series.weakened import Changes, weakened_patches
from chartquilt.series.worktree import WorkTree
from chartquilt.sources.load import Sources
from chartquilt.tools.download import public


@dataclass(frozen=True)
class Summary:
    """What a rebase did with each patch, what needs a look, and the files that it changed."""

    remarks: tuple[PatchResult, ...]
    drift: tuple[str, ...] = ()
    plan: SeriesUpdate | None = None


def preview(
    project: Project,
    source: str,
    to: str | None,
    *,
    since: str | None = None,
    accept_deletions: bool = False,
) -> Summary:
    """Go through the whole series and change nothing. In a conflict the patch's side stands in."""
    rebase = _begin(project, source, to, since, accept_deletions)
    outcomes = rebase.replay(0, rebase.new, whole=True)
    remarks = tuple(map(_result_of, outcomes))
    merged = [outcome for outcome in outcomes if not outcome.conflicts]
    changes = {outcome.name: (outcome.onto, outcome.tree()) for outcome in merged}
    changes = {name: pair for name, pair in changes.items() if differing(*pair)}
    tree = outcomes[-1].tree() if outcomes else rebase.new
    if len(merged) < len(outcomes):
        # The rest of the drift depends on how the conflicts are resolved.
        faults = rebase.trial.new_faults(tree, rebase.old.tree)
        if failing := sorted(one.release or "all" for one in faults if not one.duplicate):
            progress.warn(
                "effects are not compared in the releases that do not render with the conflicts "
                f"unresolved: {conflict.some(failing)}"
            )
        return Summary(remarks, tuple(weakened_patches(rebase.trial, rebase.old, tree, changes)))
    steps = zip(rebase.old.steps, remarks, strict=True)
    rebase.moved_files(tree, [step.entry.path for step, one in steps if one.verdict != CLEAN])
    return Summary(remarks, rebase.drift(tree, changes))


def results_on(project: Project, source: str, to: str | None) -> tuple[PatchResult, ...]:
    """Return what a rebase onto `to` would do with each patch, and change nothing."""
    rebase = _begin(project, source, to, None, False)
    return tuple(map(_result_of, rebase.replay(0, rebase.new, whole=True)))


def start(
    project: Project,
    source: str,
    to: str | None,
    *,
    since: str | None = None,
    accept_deletions: bool = False,
) -> Summary:
    """Rebase onto `to`, or onto the pin as it stands, from the pin of the revision `since`."""
    previous = edit.refuse_unsaved(WorkTree(project, source))
    return _begin(project, source, to, since, accept_deletions).run(None, [], previous)


def _begin(
    project: Project, source: str, to: str | None, since: str | None, accept_deletions: bool
) -> _Rebase:
    """Load both upstreams, and apply the series to the old one."""
    commit, old = pin.upstream_at(project, source, since) if since else (None, None)
    move, new = pin.find_move(project, source, to)
    move = changed(move, since=commit, accept_deletions=accept_deletions)
    if old is not None and old.digest == new.digest:
        progress.say(f"source {source} has the same upstream at {since}")
    try:
        return _Rebase(project, source, move, new, old)
    except Mismatch as error:
        if not since:
            error.next = f"if the pin was moved already, add --from REVISION; else {error.next}"
            raise
        # A job that runs on each push meets the series that it has rebased itself.
        with suppress(Mismatch):
            rebase = _Rebase(project, source, move, new, new)
            progress.say(f"the series no longer fits {since}, and fits the new upstream already")
            return rebase
        error.next = "name with --from the revision whose upstream the series was made for"
        raise


def resume(
    project: Project,
    source: str,
    *,
    skip: bool = False,
    to: str | None = None,
    accept_deletions: bool = False,
) -> Summary:
    """Take the resolved patch, or with `skip` drop it, and merge those that follow."""
    work = WorkTree(project, source)
    session, move = _under_way(work)
    if to is not None and public(to) != public(move.to):
        raise UsageError(f"the rebase under way goes to {public(move.to)}, not to {public(to)}")
    if skip and session.stop is None:
        raise UsageError("no patch is in conflict", next=work.command("rebase", "--continue"))
    old = pin.upstream_at(project, source, move.since)[1] if move.since else None
    move = changed(move, accept_deletions=move.accept_deletions or accept_deletions)
    rebase = _Rebase(project, source, move, pin.load_moved(project, source, move), old)
    if accept_deletions and session.stop and not skip:
        work.publish(changed(session, move=move))
        conflict.accept_deletions(work, session.stop)
    upstream, commits = conflict.resolved(work, session, skip=skip)
    if not rebase.inputs.began(session) or upstream.digest != rebase.new.digest:
        raise ChartquiltError(
            "the series, or the old or the new upstream, has changed since the rebase began",
            next=f"undo that change, or start again after: {work.command('rebase', '--abort')}",
        )
    remarks = session.remarks
    if stop := session.stop:
        remarks += (PatchResult(stop.record.name, RESOLVED),)
        rebase.require_rendering(stop.record.name, commits)
    kept = {commit.name for commit in commits}
    remarks = tuple(_after_resume(remark, is_kept=remark.name in kept) for remark in remarks)
    session = changed(edit.at_commits(session, commits), remarks=remarks)
    return rebase.run(session, commits, session.previous)


def _after_resume(result: PatchResult, *, is_kept: bool) -> PatchResult:
    """Return `result`, or that the person dropped the patch, as git can do to any earlier one."""
    if not is_kept and result.verdict not in (TAKEN, OBSOLETE):
        return PatchResult(result.name, SKIPPED)
    return result


def abort(project: Project, source: str) -> None:
    """Give the rebase up. The work tree goes only if it holds nothing that a person made."""
    work = WorkTree(project, source)
    session, _ = _under_way(work)
    if session.previous:
        work.publish(changed(session.previous, checked_out=False))
    elif work.is_untouched(session):
        work.remove()
    else:
        # It matches no series, so the next patch.edit fills it anew.
        work.publish(Session(series="", upstream="", base=session.base, head=session.base))
        progress.say(f"{work.label} stays, as it holds work of yours")


def _under_way(work: WorkTree) -> tuple[Session, pin.Move]:
    session = work.session()
    if session is None or session.move is None:
        message = f"no rebase of source {work.source} is under way"
        raise UsageError(message, next=work.command("rebase", "--to NEW"))
    return session, session.move


def _result_of(outcome: Outcome) -> PatchResult:
    """Return what the summary says about one merged patch."""
    notes = [(file.path, note) for file in outcome.files for note in file.notes]
    if outcome.conflicts:
        reasons = conflict.by_reason((f.path, f.conflict or "") for f in outcome.conflicts)
        return PatchResult(outcome.name, CONFLICT, (*reasons, *filter(None, [outcome.hint])))
    if not differing(outcome.onto, outcome.tree()):
        deleted = any(note == DELETION_ACCEPTED for _, note in notes)
        return PatchResult(outcome.name, OBSOLETE if deleted else TAKEN)
    return PatchResult(outcome.name, MERGED if notes else CLEAN, tuple(conflict.by_reason(notes)))


class _Rebase:
    """One run of a rebase from the upstream `old`, by default the project's, to `new`."""

    def __init__(
        self, project: Project, source: str, move: pin.Move, new: Tree, old: Tree | None
    ) -> None:
        self.project, self.source, self.move, self.new = project, source, move, new
        self.inputs = edit.Inputs.read(project, source, old)
        self.old = apply_series(self.inputs.upstream, self.inputs.series, self.inputs.fuzz)
        self.renames = Renames(self.old.upstream, new)
        self.trial = Trial(project, source)

    @lazy
    def work(self) -> WorkTree:
        """The work tree. Asking for it makes ``build/``, which a dry run must not."""
        return WorkTree(self.project, self.source)

    def require_rendering(self, name: str, commits: list[Commit]) -> None:
        """Refuse the resolution of the patch `name` if a release stops rendering with it."""
        step = next(step for step in self.old.steps if step.entry.name == name)
        if resolution := next((commit for commit in commits if commit.name == name), None):
            faults = self.trial.new_faults(commits[-1].after, resolution.before, step.after)
            if failures := sorted(f.message for f in faults if f.release and not f.duplicate):
                raise conflict.not_resolved(name, failures[:3])

    def replay(self, start: int, tree: Tree, *, whole: bool) -> list[Outcome]:
        """Merge the patches from index `start`, up to the first conflict unless `whole`."""
        outcomes: list[Outcome] = []
        steps = self.old.steps[start:]
        with progress.bar("merging patches", len(steps)) as advance:
            for step in steps:
                outcome = merge_patch(step, tree, self.renames)
                if self.move.accept_deletions:
                    outcome = outcome.accepting_deletions()
                outcomes.append(outcome)
                if outcome.conflicts and not whole:
                    break
                tree = outcome.tree()
                advance(1)
        outcomes = self.trial.doubt_breaking(outcomes, steps)
        first = next((i for i, outcome in enumerate(outcomes) if outcome.conflicts), len(outcomes))
        return outcomes if whole else outcomes[: first + 1]

    def drift(self, tree: Tree, changes: Changes) -> tuple[str, ...]:
        """Return what needs a look in the rebased `tree`."""
        return find_drift(self.trial, self.old, tree, self.renames, changes)

    def moved_files(
        self, tree: Tree, patches: Iterable[Path], config: bytes | None = None
    ) -> dict[Path, bytes | None]:
        """Return the files that change with the pin, and warn of a version that stays.

        `tree` is the rebased source, for which `patches` and the configuration `config` change.
        """
        project, source = self.project, self.source
        changes = stamps.changed_charts(project, source, self.old.tree, tree)
        move = pin.plan_move(project, source, self._with_pins_for(tree), changes, config)
        written = [*patches, *move.files]
        stamps.warn_of_reuse(project, source, changes, move.version, written, self.move.since)
        return move.files

    def _with_pins_for(self, tree: Tree) -> pin.Move:
        """Return the move with the pins of all dependencies, for ``--locked`` to pass."""
        sources = Sources(self.project)
        for one in self.move.subcharts:
            sources.pins.use(one)
        try:
            build = Pipeline(self.project, trees={self.source: tree}, sources=sources)
            assemble(self.project, build.arranged, sources.dependency)
        except ChartquiltError:  # The drift says that the project does not build.
            return self.move
        return changed(self.move, subcharts=sources.pins.of_dependencies)

    def run(
        self, session: Session | None, earlier: list[Commit], previous: Session | None
    ) -> Summary:
        """Merge the patches after the `earlier` commits, and finish or stop for a person.

        `session` is that of a rebase under way, and `previous` what ``--abort`` goes back to. A
        rebase that needs no person makes no work tree.
        """
        done = session.done if session else 0
        tree = earlier[-1].after if earlier else self.new
        outcomes = self.replay(done, tree, whole=False)
        remarks = session.remarks if session else ()
        commits, stopped_at = [], None
        for outcome, message in zip(outcomes, self.inputs.messages()[done:], strict=False):
            if outcome.conflicts:
                stopped_at = outcome, message
                break
            remarks += (_result_of(outcome),)
            merged = outcome.tree()
            if differing(outcome.onto, merged):
                commits.append(Commit(outcome.name, message, outcome.onto, merged))
                tree = merged
        duplicates = [] if stopped_at else self.trial.new_duplicates(tree, self.old.tree, self.new)
        needs_person = bool(stopped_at or duplicates)
        if session or previous or needs_person:
            session = session or self.inputs.start(self.work, self.new)
            session, commits = edit.advanced(self.work, session, commits, stopped_at)
        if session and needs_person:
            waiting = changed(session, move=self.move, remarks=remarks, previous=previous)
            self.work.publish(changed(waiting, done=done + len(outcomes), saved=False))
            raise self._stopped(session, duplicates)
        commits = [*earlier, *commits]
        changes = {commit.name: (commit.before, commit.after) for commit in commits if commit.name}
        return self._finish(session, commits, Summary(remarks, self.drift(tree, changes)))

    def _stopped(self, session: Session, duplicates: Sequence[str]) -> ChartquiltError:
        if session.stop:
            return conflict.stopped(self.work, session.stop, "rebase")
        return ChartquiltError(
            "the rebased series renders a key twice",
            details=duplicates,
            next=f"correct the patch in {self.work.label} with git, then: "
            + self.work.command("rebase", "--continue"),
        )

    def _finish(self, session: Session | None, commits: list[Commit], summary: Summary) -> Summary:
        """Write the patches, the pin, the Debian package and the lock in one step."""
        edit.require_finished(self.work, commits)
        plan = plan_series(self.project, self.inputs.series, commits)
        config = plan.files.get(self.project.file)
        tree = commits[-1].after if commits else self.new
        files = plan.files | self.moved_files(tree, plan.files, config)
        plan = SeriesUpdate(plan.series, plan.commits, files, describe_files(self.project, files))
        if session is None:
            journal.commit(self.project.root, plan.files)
        else:
            digests = {"series": plan.series.digest, "upstream": self.new.digest}
            ended = changed(session, move=None, previous=None, remarks=(), saved=True, **digests)
            self.work.publish(changed(ended, records=records_of(plan.commits)), plan.files)
        return Summary(summary.remarks, summary.drift, plan)
