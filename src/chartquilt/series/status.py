"""patch.status and patch.drop: how each patch of a series fares."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import Step, apply_patch, sections_of
from chartquilt.patches.files import candidates
from chartquilt.patches.model import Mismatch
from chartquilt.patches.series import Entry, Series, locate
from chartquilt.project import journal
from chartquilt.project.project import Project
from chartquilt.series.edit import Inputs, refuse_unsaved
from chartquilt.series.export import SeriesUpdate, plan_files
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
    standings, tree = [], upstream
    for entry in series.entries:
        try:
            step = apply_patch(tree, entry, fuzz)
            standings.append(Attempt(entry, tree, step))
            tree = step.after
        except ChartquiltError as error:
            standings.append(Attempt(entry, tree, None, error))
    return standings


def drop(project: Project, source: str, name: str) -> tuple[SeriesUpdate, list[Attempt]]:
    """Remove a patch. Also returns the patches that applied with it, and do not without."""
    refuse_unsaved(WorkTree(project, source))
    inputs = Inputs.read(project, source)
    rest = inputs.series.without(inputs.series.named(name).name)
    failed = {s.entry for s in try_each(inputs.upstream, inputs.series, inputs.fuzz) if s.error}
    after = try_each(inputs.upstream, rest, inputs.fuzz)
    home = locate(project, source)
    assert home is not None
    plan = plan_files(project, inputs.series, rest, home)
    journal.commit(project.root, plan.files)
    return plan, [standing for standing in after if standing.error and standing.entry not in failed]


def describe(project: Project, source: str) -> list[str]:
    inputs = Inputs.read(project, source)
    series = inputs.series
    lines = [f"{source}: {count(len(series.entries), 'patch', 'patches')}"]
    for standing in try_each(inputs.upstream, series, inputs.fuzz):
        lines.append(f"{_state(standing):<9}{standing.entry.name}")
        details = [read_message(standing.entry).subject, _facts(standing)]
        if error := standing.error:
            details.append(f"line {error.line}: {error.message}" if error.line else error.message)
        lines += [f"{'':<9}  {detail}" for detail in details]
    lines += [f"{'unlisted':<9}{file}" for file in series.unlisted]
    return lines + _work_tree(WorkTree(project, source), inputs)


def _state(standing: Attempt) -> str:
    if step := standing.step:
        return "fuzz" if step.fuzzed else "offset" if any(step.offsets) else "applies"
    if not isinstance(standing.error, Mismatch):
        return "faulty"
    try:
        apply_patch(standing.before, replace(standing.entry, reverse=not standing.entry.reverse))
    except ChartquiltError:
        return "fails"
    return "upstream"


def _facts(standing: Attempt) -> str:
    step, entry = standing.step, standing.entry
    paths = list(step.touched) if step else []
    with suppress(ChartquiltError):
        paths = paths or [candidates(section, entry.strip)[0] for section in sections_of(entry)]
    trees = (standing.before, step.after) if step else (standing.before,)
    folders = {chart_of(path, tree) for path in paths for tree in trees}
    charts = sorted(folder or "." for folder in folders if folder is not None)
    facts = f"charts: {', '.join(charts) or 'none'}"
    if step:
        moved = [f"{offset:+}" for offset in step.offsets if offset]
        shown = ", ".join(moved[:_MOST_OFFSETS] + ["..."] * (len(moved) > _MOST_OFFSETS))
        facts += f"; {count(len(step.offsets), 'hunk')}; offsets: {shown or 'none'}"
    return facts


def _work_tree(work: WorkTree, inputs: Inputs) -> list[str]:
    session = work.session()
    if session is None:
        return []
    if session.move:
        state = f"holds a rebase to {session.move.to}"
    elif work.has_unsaved_work(session):
        state = "has unsaved work"
    else:
        state = "is up to date" if inputs.began(session) else "is behind the project"
    waiting = f"; {session.stop.record.name} is in conflict" if session.stop else ""
    return [f"{work.label} {state}{waiting}"]
