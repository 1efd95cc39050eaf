"""The packager's tasks on a patch series."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.base.paths import shown
from chartquilt.base.text import count, printable
from chartquilt.tasks.command import command, emit

if TYPE_CHECKING:
    from chartquilt.series.export import SeriesUpdate
    from chartquilt.series.rebase import Summary

_SOURCE = {"source": "The source. May be left out where only one has patches."}
_CONFLICT = {
    "continue_": "Go on after mending a conflict in the work tree.",
    "skip": "Drop the patch that is in conflict, and go on.",
}


@command("patch.status", {"source": "Show only this source. Default: each that has patches."})
def status(config: str | None = None, source: str | None = None) -> None:
    """Show each patch's state, subject, charts and offsets."""
    from chartquilt.series.status import describe
    from chartquilt.series.worktree import held_project

    with held_project(config) as project:
        sources = project.config.sources
        names = [name for name in sources if sources[name].patches] or list(sources)
        for name in [project.patched_source(source)] if source else names:
            _print(describe(project, name))


@command(
    "patch.edit",
    {
        **_SOURCE,
        **_CONFLICT,
        "fresh": "Start again from the series. Unsaved work is kept on a branch.",
    },
)
def edit(
    config: str | None = None,
    source: str | None = None,
    continue_: bool = False,
    skip: bool = False,
    fresh: bool = False,
) -> None:
    """Open a git work tree with a commit per patch at build/edit/<source>/, and print its path."""
    from chartquilt.series import edit
    from chartquilt.series.worktree import held_project

    _at_most_one({"--continue": continue_, "--skip": skip, "--fresh": fresh})
    with held_project(config) as project:
        name = project.patched_source(source)
        if continue_ or skip:
            folder = edit.resume(project, name, skip=skip)
        else:
            folder = edit.edit(project, name, fresh=fresh)
    emit(f"{shown(folder)}\n")


@command("patch.save", _SOURCE)
def save(config: str | None = None, source: str | None = None) -> None:
    """Write the work tree's commits back as patches. An untouched patch keeps its bytes."""
    from chartquilt.series import edit
    from chartquilt.series.worktree import held_project

    with held_project(config) as project:
        plan = edit.save(project, project.patched_source(source))
    _print_files(plan)
    if not plan.files:
        progress.say("no patch has changed")


@command(
    "patch.drop",
    {**_SOURCE, "patch": "The patch: its name in the series, its path or its number."},
    positional=["patch"],
)
def drop(patch: str | None = None, config: str | None = None, source: str | None = None) -> None:
    """Remove a patch from the series, and name the patches that depended on it."""
    from chartquilt.series import status
    from chartquilt.series.worktree import held_project

    with held_project(config) as project:
        name = project.patched_source(source)
        plan, dependants = status.drop(project, name, patch or "")
    _print_files(plan)
    _print(
        f"{one.entry.name} depended on it: {one.error.message}" for one in dependants if one.error
    )
    if dependants:
        progress.say(f"next: mend them with chartquilt patch.edit --source {name}")


@command(
    "patch.rebase",
    {
        **_SOURCE,
        **_CONFLICT,
        "to": "The new upstream: a git ref, an archive, a chart version or a folder.",
        "dry_run": "List every merge and conflict of the whole series, and change nothing.",
        "abort": "Give the rebase up.",
    },
)
def rebase(
    config: str | None = None,
    source: str | None = None,
    to: str | None = None,
    dry_run: bool = False,
    continue_: bool = False,
    skip: bool = False,
    abort: bool = False,
) -> int:
    """Move the series to a new upstream. The pin and the patches change together, or not at all."""
    from chartquilt.series import rebase
    from chartquilt.series.worktree import held_project

    _at_most_one({"--dry-run": dry_run, "--continue": continue_, "--skip": skip, "--abort": abort})
    if not (to or continue_ or skip or abort):
        raise UsageError("where to?", next="add --to with the new ref, archive, version or folder")
    with held_project(config) as project:
        name = project.patched_source(source)
        if abort:
            rebase.abort(project, name)
            progress.say("the rebase is given up; the project is as it was")
            return 0
        if continue_ or skip or not to:
            summary = rebase.resume(project, name, skip=skip, to=to)
        else:
            summary = (rebase.preview if dry_run else rebase.start)(project, name, to)
    _print_summary(summary)
    return int(any(remark.verdict == rebase.CONFLICT for remark in summary.remarks))


def _at_most_one(flags: dict[str, bool]) -> None:
    given = [flag for flag, is_set in flags.items() if is_set]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} do not go together")


def _print(lines: Iterable[str]) -> None:
    emit("".join(f"{printable(line)}\n" for line in lines))


def _print_files(plan: SeriesUpdate) -> None:
    _print(f"{verb} {file}" for verb, file in plan.report)


def _print_summary(summary: Summary) -> None:
    from chartquilt.series.rebase import CLEAN

    for remark in summary.remarks:
        if remark.verdict != CLEAN:
            _print([f"{remark.name}: {remark.verdict}", *(f"  {line}" for line in remark.details)])
    if summary.plan:
        _print_files(summary.plan)
    _print(f"drift: {line}" for line in summary.drift)
    verdicts = Counter(remark.verdict.partition(",")[0] for remark in summary.remarks)
    tally = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    _print([f"{count(len(summary.remarks), 'patch', 'patches')}: {tally or 'nothing to merge'}"])
