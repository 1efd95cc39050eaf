"""patch.status, patch.drop and patch.renumber: tasks on a series that need no work tree."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from msgspec.structs import replace as changed

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.gotemplate.fragments import includes_in
from chartquilt.gotemplate.lexer import defined_in, text_of
from chartquilt.patches.apply import Step, apply_patch, sections_of
from chartquilt.patches.files import candidates
from chartquilt.patches.model import Mismatch
from chartquilt.patches.series import Entry, Series, read_series
from chartquilt.project import journal
from chartquilt.project.project import Project
from chartquilt.series.edit import Inputs, refuse_unsaved
from chartquilt.series.layout import SeriesUpdate, home_of, plan_files, plan_renumbering
from chartquilt.series.mail import read_message
from chartquilt.series.renames import chart_of
from chartquilt.series.worktree import WorkTree

_MOST_OFFSETS = 8


@dataclass(frozen=True)
class Attempt:
    """One patch, tried upon those before it that apply."""

    entry: Entry
    before: Tree
    step: Step | None
    error: ChartquiltError | None = None


def try_each(upstream: Tree, series: Series, fuzz: int) -> list[Attempt]:
    """Apply each patch in turn, and go on without those that do not apply."""
    attempts, tree = [], upstream
    for entry in series.entries:
        try:
            step = apply_patch(tree, entry, fuzz)
            attempts.append(Attempt(entry, tree, step))
            tree = step.after
        except ChartquiltError as error:
            attempts.append(Attempt(entry, tree, None, error))
    return attempts


def drop(
    project: Project, source: str, name: str, *, dry_run: bool = False
) -> tuple[SeriesUpdate, list[Attempt]]:
    """Remove a patch. Also returns the patches that depend on it, each with why as its error."""
    if not dry_run:
        refuse_unsaved(WorkTree(project, source))
    inputs = Inputs.read(project, source)
    dropped = inputs.series.named(name)
    rest = inputs.series.without(dropped.name)
    before = try_each(inputs.upstream, inputs.series, inputs.fuzz)
    after = try_each(inputs.upstream, rest, inputs.fuzz)
    lost = _defined(before, inputs.upstream) - _defined(after, inputs.upstream)
    failed = {attempt.entry for attempt in before if attempt.error}
    after = [_missing_template(attempt, lost) for attempt in after]
    plan = plan_files(project, inputs.series, rest, home_of(project, source))
    if not dry_run:
        journal.commit(project.root, plan.files)
    return plan, [attempt for attempt in after if attempt.error and attempt.entry not in failed]


def _defined(attempts: list[Attempt], upstream: Tree) -> set[str]:
    """The named templates that exist after the patches which apply."""
    tree = next((one.step.after for one in reversed(attempts) if one.step), upstream)
    return {name for file in tree.values() for name in defined_in(file.data)}


def _missing_template(attempt: Attempt, lost: set[str]) -> Attempt:
    """Return `attempt`, with an error if its patch adds a use of a template in `lost`."""
    added = "\n".join(re.findall(r"(?m)^\+.*", text_of(attempt.entry.data)))
    if attempt.error or not (used := lost.intersection(includes_in(added))):
        return attempt
    message = f"it includes the template {min(used)}"
    return replace(attempt, error=ChartquiltError(message))


def renumber(project: Project, source: str, *, dry_run: bool = False) -> SeriesUpdate:
    """Number the patches in the series' order. An open work tree stays in step."""
    work, series = WorkTree(project, source), read_series(project, source)
    plan = plan_renumbering(project, series)
    if dry_run or not plan.files:
        return plan
    session = refuse_unsaved(work)
    pairs = zip(series.entries, plan.series.entries, strict=True)
    names = {old.name: new.name for old, new in pairs if old.name != new.name}
    if session and session.series == series.digest and not session.stop:
        records = tuple(changed(r, name=names.get(r.name, r.name)) for r in session.records)
        work.publish(changed(session, records=records, series=plan.series.digest), plan.files)
    else:
        journal.commit(project.root, plan.files)
    for waiver in project.config.waivers:
        if name := next((n for n in names if (waiver.file or "").endswith(n)), None):
            progress.warn(f"a waiver in {project.file.name} names {name}; write {names[name]}")
    return plan


def describe(project: Project, source: str) -> list[str]:
    """Return the lines that ``patch.status`` prints for one source."""
    inputs = Inputs.read(project, source)
    series = inputs.series
    lines = [f"{source}: {count(len(series.entries), 'patch', 'patches')}"]
    for attempt in try_each(inputs.upstream, series, inputs.fuzz):
        lines.append(f"{_state(attempt):<9}{attempt.entry.name}")
        details = [read_message(attempt.entry).subject, _facts(attempt)]
        if error := attempt.error:
            details.append(f"line {error.line}: {error.message}" if error.line else error.message)
        lines += [f"{'':<9}  {detail}" for detail in details]
    lines += [f"{'unlisted':<9}{file}" for file in series.unlisted]
    return lines + _work_tree(WorkTree(project, source), inputs)


def _state(attempt: Attempt) -> str:
    """Return one word for how a patch fares. One that applies in reverse is ``upstream``."""
    if step := attempt.step:
        if step.fuzzed:
            return "fuzz"
        return "offset" if any(step.offsets) else "applies"
    if not isinstance(attempt.error, Mismatch):
        return "faulty"
    try:
        apply_patch(attempt.before, replace(attempt.entry, reverse=not attempt.entry.reverse))
    except ChartquiltError:
        return "fails"
    return "upstream"


def _facts(attempt: Attempt) -> str:
    """Return a line with the charts that a patch changes, and its hunks' offsets."""
    step, entry = attempt.step, attempt.entry
    paths = list(step.touched) if step else []
    with suppress(ChartquiltError):
        paths = paths or [candidates(section, entry.strip)[0] for section in sections_of(entry)]
    trees = (attempt.before, step.after) if step else (attempt.before,)
    folders = {chart_of(path, tree) for path in paths for tree in trees}
    charts = sorted(folder or "." for folder in folders if folder is not None)
    facts = f"charts: {', '.join(charts) or 'none'}"
    if step:
        moved = [f"{offset:+}" for offset in step.offsets if offset]
        shown = ", ".join(moved[:_MOST_OFFSETS])
        if len(moved) > _MOST_OFFSETS:
            shown += ", ..."
        facts += f"; {count(len(step.offsets), 'hunk')}; offsets: {shown or 'none'}"
    return facts


def _work_tree(work: WorkTree, inputs: Inputs) -> list[str]:
    """Describe the work tree. It is only read, as the checkout may be read-only."""
    session = work.recorded()
    if session is None:
        return []
    if session.move:
        state = f"holds a rebase to {session.move.to}"
    elif session.stop or not session.checked_out:
        state = "holds an unfinished edit"
    elif work.has_unsaved_work(session):
        state = "has unsaved work"
    else:
        state = "is up to date" if inputs.began(session) else "is behind the project"
    if session.stop is None:
        return [f"{work.label} {state}"]
    reasons = (f"  {path}: {reason}" for path, reason in session.stop.reasons.items())
    return [f"{work.label} {state}; {session.stop.record.name} is in conflict", *reasons]
