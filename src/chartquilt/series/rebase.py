"""patch.rebase: replay the series on the old pin, and merge each patch onto the new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace as changed

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import apply_series
from chartquilt.project import journal
from chartquilt.project.project import Project
from chartquilt.series import conflict, edit, pin
from chartquilt.series.drift import find_drift
from chartquilt.series.export import SeriesUpdate, plan_series
from chartquilt.series.merge import Outcome, merge_patch
from chartquilt.series.renames import Renames
from chartquilt.series.repository import Commit, differing
from chartquilt.series.session import PatchResult, Session, records_of
from chartquilt.series.trial import Trial
from chartquilt.series.worktree import WorkTree

CLEAN, MERGED, TAKEN, CONFLICT = "clean", "merged", "dropped, as upstream has taken it", "conflict"
MENDED, SKIPPED = "mended by you", "dropped by you"


@dataclass(frozen=True)
class Summary:
    remarks: tuple[PatchResult, ...]
    drift: tuple[str, ...] = ()
    plan: SeriesUpdate | None = None


def preview(project: Project, source: str, to: str) -> Summary:
    """Go through the whole series and change nothing. In a conflict the patch's side stands in."""
    rebase = _Rebase(project, source, *pin.find_move(project, source, to))
    outcomes = rebase.replay(0, rebase.new, whole=True)
    remarks = tuple(map(_remark, outcomes))
    if any(outcome.conflicts for outcome in outcomes):
        return Summary(remarks)
    return Summary(remarks, rebase.drift(outcomes[-1].tree() if outcomes else rebase.new))


def start(project: Project, source: str, to: str) -> Summary:
    previous = edit.refuse_unsaved(WorkTree(project, source))
    return _Rebase(project, source, *pin.find_move(project, source, to)).run(None, [], previous)


def resume(project: Project, source: str, *, skip: bool = False, to: str | None = None) -> Summary:
    work = WorkTree(project, source)
    session, move = _under_way(work)
    if to not in (None, move.to):
        raise UsageError(f"the rebase under way goes to {move.to}, not to {to}")
    if skip and session.stop is None:
        raise UsageError("no patch is in conflict", next=work.command("rebase", "--continue"))
    rebase = _Rebase(project, source, move, pin.load_moved(project, source, move))
    upstream, commits = conflict.resolved(work, session, skip=skip)
    if not rebase.inputs.began(session) or upstream.digest != rebase.new.digest:
        raise ChartquiltError(
            "the series, or the old or the new upstream, has changed since the rebase began",
            next=f"undo that change, or start again after: {work.command('rebase', '--abort')}",
        )
    remarks = session.remarks
    if stop := session.stop:
        remarks += (PatchResult(stop.record.name, MENDED),)
    # Git can take out any earlier patch too, as by a reset.
    kept = {commit.name for commit in commits}
    remarks = tuple(
        one if one.name in kept or one.verdict == TAKEN else PatchResult(one.name, SKIPPED)
        for one in remarks
    )
    session = changed(edit.at_commits(session, commits), remarks=remarks)
    return rebase.run(session, commits, session.previous)


def abort(project: Project, source: str) -> None:
    work = WorkTree(project, source)
    session, _ = _under_way(work)
    if session.previous is None:
        work.remove()
    else:
        work.repository.git("add", "--all")
        work.publish(changed(session.previous, checked_out=False))


def _under_way(work: WorkTree) -> tuple[Session, pin.Move]:
    session = work.session()
    if session is None or session.move is None:
        message = f"no rebase of source {work.source} is under way"
        raise UsageError(message, next=work.command("rebase", "--to NEW"))
    return session, session.move


def _remark(outcome: Outcome) -> PatchResult:
    details = [f"{file.path}: {note}" for file in outcome.files for note in file.notes]
    if outcome.conflicts:
        reasons = [f"{file.path}: {file.conflict}" for file in outcome.conflicts]
        return PatchResult(outcome.name, CONFLICT, (*reasons, *filter(None, [outcome.hint])))
    if not differing(outcome.onto, outcome.tree()):
        return PatchResult(outcome.name, TAKEN)
    return PatchResult(outcome.name, MERGED if details else CLEAN, tuple(details))


class _Rebase:
    def __init__(self, project: Project, source: str, move: pin.Move, new: Tree) -> None:
        self.project, self.source, self.move, self.new = project, source, move, new
        self.work = WorkTree(project, source)
        self.inputs = edit.Inputs.read(project, source)
        self.old = apply_series(self.inputs.upstream, self.inputs.series, self.inputs.fuzz)
        self.renames = Renames(self.old.upstream, new)
        self.trial = Trial(project, source)

    def replay(self, start: int, tree: Tree, *, whole: bool) -> list[Outcome]:
        """Merge the patches from index `start`, up to the first conflict unless `whole`."""
        outcomes: list[Outcome] = []
        steps = self.old.steps[start:]
        with progress.bar("merging patches", len(steps)) as advance:
            for step in steps:
                outcomes.append(merge_patch(step, tree, self.renames))
                if outcomes[-1].conflicts and not whole:
                    break
                tree = outcomes[-1].tree()
                advance(1)
        outcomes = self.trial.doubt_breaking(outcomes, steps)
        first = next((i for i, outcome in enumerate(outcomes) if outcome.conflicts), len(outcomes))
        return outcomes if whole else outcomes[: first + 1]

    def drift(self, tree: Tree) -> tuple[str, ...]:
        version = self.project.config.sources[self.source].version
        if version and "{version}" not in version and tree.digest != self.old.tree.digest:
            progress.warn(
                f"source {self.source} still stamps version {version} on its charts; raise it in "
                f"{self.project.file.name}, as StarlingX refuses a known version with other content"
            )
        return find_drift(self.trial, self.old, tree, self.renames)

    def run(
        self, session: Session | None, earlier: list[Commit], previous: Session | None
    ) -> Summary:
        """Go on from `earlier` commits. A rebase that needs no person needs no work tree."""
        done = session.done if session else 0
        outcomes = self.replay(done, earlier[-1].after if earlier else self.new, whole=False)
        pairs = list(zip(outcomes, self.inputs.messages()[done:], strict=False))
        stopped_at = pairs.pop() if outcomes and outcomes[-1].conflicts else None
        remarks = (session.remarks if session else ()) + tuple(_remark(o) for o, _ in pairs)
        commits = [Commit(o.name, message, o.onto, o.tree()) for o, message in pairs]
        commits = [commit for commit in commits if differing(commit.before, commit.after)]
        tree = [self.new, *(commit.after for commit in (*earlier, *commits))][-1]
        twice = [] if stopped_at else self.trial.new_duplicates(tree, self.old.tree, self.new)
        if session or previous or stopped_at or twice:
            session = session or self.inputs.start(self.work, self.new)
            session, commits = edit.advanced(self.work, session, commits, stopped_at)
        if session and (stopped_at or twice):
            state = {"move": self.move, "remarks": remarks, "previous": previous, "saved": False}
            self.work.publish(changed(session, done=done + len(outcomes), **state))
            raise self._stopped(session, twice)
        return self._finish(session, [*earlier, *commits], Summary(remarks, self.drift(tree)))

    def _stopped(self, session: Session, twice: Sequence[str]) -> ChartquiltError:
        if session.stop:
            return conflict.stopped(self.work, session.stop, "rebase")
        return ChartquiltError(
            "the rebased series renders a key twice",
            details=twice,
            next=f"correct the patch in {self.work.label} with git, then: "
            + self.work.command("rebase", "--continue"),
        )

    def _finish(self, session: Session | None, commits: list[Commit], summary: Summary) -> Summary:
        edit.require_finished(self.work, commits)
        plan = plan_series(self.project, self.inputs.series, commits)
        moved = pin.plan_move(self.project, self.source, self.move)
        verbs = tuple(
            ("changed" if path.exists() else "added", self.project.label(path)) for path in moved
        )
        plan = SeriesUpdate(plan.series, plan.commits, plan.files | moved, plan.report + verbs)
        if session is None:
            journal.commit(self.project.root, plan.files)
        else:
            digests = {"series": plan.series.digest, "upstream": self.new.digest}
            ended = changed(session, move=None, previous=None, remarks=(), saved=True, **digests)
            self.work.publish(changed(ended, records=records_of(plan.commits)), plan.files)
        return Summary(summary.remarks, summary.drift, plan)
