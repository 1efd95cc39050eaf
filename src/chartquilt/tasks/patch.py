"""The packager's tasks on a patch series."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from chartquilt.base import progress, settings
from chartquilt.base.errors import UsageError
from chartquilt.base.paths import shown
from chartquilt.base.text import count, one_line
from chartquilt.tasks.command import command, emit

if TYPE_CHECKING:
    from chartquilt.project.project import Project
    from chartquilt.series.layout import SeriesUpdate
    from chartquilt.series.rebase import Summary

_SOURCE = {"source": "The source. Needed only where nothing else settles it."}
_CONFLICT = {
    "continue_": "Go on after resolving a conflict in the work tree.",
    "skip": "Drop the patch that is in conflict, and go on.",
}
_WOULD = {"added": "add", "changed": "change", "removed": "remove", "renamed": "rename"}


@command("patch.status", {"source": "Show only this source. Default: each that has patches."})
def status(config: str | None = None, source: str | None = None) -> None:
    """Show each patch's state, subject, charts and offsets."""
    from chartquilt.series.status import describe

    with _project(config, read_only=True) as project:
        sources = project.config.sources
        names = [name for name in sources if sources[name].patches] or list(sources)
        if source:
            names = [project.patched_source(source)]
        for name in names:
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
    from chartquilt.series import choose, edit

    _at_most_one({"--continue": continue_, "--skip": skip, "--fresh": fresh})
    with _project(config) as project:
        if continue_ or skip:
            name = choose.source_in_use(project, source, choose.is_in_conflict, choose.is_open)
            folder = edit.resume(project, name, skip=skip)
        else:
            folder = edit.edit(project, choose.source_to_edit(project, source), fresh=fresh)
    emit(f"{shown(folder)}\n")


@command("patch.save", _SOURCE)
def save(config: str | None = None, source: str | None = None) -> None:
    """Write the work tree's commits back as patches. An untouched patch keeps its bytes."""
    from chartquilt.series import choose, edit

    with _project(config) as project:
        name = choose.source_in_use(project, source, choose.is_unsaved, choose.is_open)
        plan = edit.save(project, name)
    _print_files(plan)
    if not plan.files:
        progress.say("no patch has changed")


@command("patch.import", {**_SOURCE, "from_": "A changed copy of the source, or of one chart."})
def import_(config: str | None = None, source: str | None = None, from_: str | None = None) -> None:
    """Append the patches that turn the source into a changed copy, one for each file."""
    from chartquilt.series import choose
    from chartquilt.series.fork import import_fork

    if not from_:
        raise UsageError("from where?", next="add --from FOLDER, the changed copy")
    with _project(config) as project:
        plan = import_fork(project, choose.source_in_use(project, source), Path(from_))
    _print_files(plan)
    if not plan.files:
        progress.say(f"the series gives {from_} already")


@command(
    "patch.drop",
    {
        **_SOURCE,
        "patch": "The patch: its name in the series, its path or its number.",
        "dry_run": "Name the patches that depend on it, and change nothing.",
    },
    positional=["patch"],
)
def drop(
    patch: str | None = None,
    config: str | None = None,
    source: str | None = None,
    dry_run: bool = False,
) -> None:
    """Remove a patch from the series, and name the patches that depended on it."""
    from chartquilt.series import choose, status

    with _project(config, read_only=dry_run) as project:
        name = choose.source_with_patch(project, source, patch or "")
        plan, dependants = status.drop(project, name, patch or "", dry_run=dry_run)
    _print_files(plan, dry_run)
    verb = "depends" if dry_run else "depended"
    _print(f"{one.entry.name} {verb} on it: {one.error.message}" for one in dependants if one.error)
    if dry_run and not dependants:
        _print(["every other patch applies without it"])
    elif dependants and not dry_run:
        progress.say(f"next: correct them with chartquilt patch.edit --source {name}")


@command("patch.renumber", {**_SOURCE, "dry_run": "List the new names, and change nothing."})
def renumber(config: str | None = None, source: str | None = None, dry_run: bool = False) -> None:
    """Rename the patches so that their numbers count from 1 in the order of the series."""
    from chartquilt.series import choose, status

    with _project(config, read_only=dry_run) as project:
        plan = status.renumber(project, choose.source_to_edit(project, source), dry_run=dry_run)
    _print_files(plan, dry_run)
    if not plan.files:
        progress.say("every patch has its number already")


@command(
    "patch.rebase",
    {
        **_SOURCE,
        **_CONFLICT,
        "to": "The new upstream: a git ref, an archive, a chart version or a folder.",
        "dry_run": "List every merge and conflict of the whole series, and change nothing.",
        "abort": "Give the rebase up.",
        "from_": "The revision of the project that has the old pin, where that has moved.",
        "accept_deletions": "Drop the patches' changes to files that upstream deleted.",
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
    from_: str | None = None,
    accept_deletions: bool = False,
) -> int:
    """Move the series to a new upstream. The pin and the patches change together, or not at all."""
    from chartquilt.series import choose, rebase
    from chartquilt.series.session import CONFLICT

    under_way = {"--continue": continue_, "--skip": skip, "--abort": abort}
    _at_most_one({"--dry-run": dry_run, **under_way})
    _at_most_one({"--from": bool(from_), **under_way})
    if not (to or from_ or any(under_way.values())):
        raise UsageError(
            "where to?",
            next="add --to with the new ref, archive, version or folder; "
            "or, if the pin has moved already, --from with the revision before that",
        )
    # Here --verbose asks for the whole report, which hundreds of renders would bury.
    with _project(config, read_only=dry_run) as project, settings.override(shows_programs=False):
        if any(under_way.values()):
            name = choose.source_in_use(project, source, choose.is_rebasing)
            if abort:
                rebase.abort(project, name)
                progress.say("the rebase is given up; the project is as it was")
                return 0
            summary = rebase.resume(
                project, name, skip=skip, to=to, accept_deletions=accept_deletions
            )
        else:
            name = choose.source_to_rebase(project, source, from_)
            begin = rebase.preview if dry_run else rebase.start
            summary = begin(project, name, to, since=from_, accept_deletions=accept_deletions)
    _print_summary(summary)
    return int(any(remark.verdict == CONFLICT for remark in summary.remarks))


def _project(config: str | None, *, read_only: bool = False) -> AbstractContextManager[Project]:
    """Return the project.

    A task that changes it waits for its turn; one that only reads needs none.
    """
    from chartquilt.project.project import load_project
    from chartquilt.series.worktree import held_project

    return nullcontext(load_project(config)) if read_only else held_project(config)


def _at_most_one(flags: dict[str, bool]) -> None:
    given = [flag for flag, is_set in flags.items() if is_set]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} do not go together")


def _print(lines: Iterable[str]) -> None:
    emit("".join(f"{one_line(line)}\n" for line in lines))


def _print_files(plan: SeriesUpdate, dry_run: bool = False) -> None:
    _print(f"{f'would {_WOULD[verb]}' if dry_run else verb} {file}" for verb, file in plan.report)


def _print_summary(summary: Summary) -> None:
    from chartquilt.series.session import CLEAN

    for remark in summary.remarks:
        if remark.verdict != CLEAN:
            _print([f"{remark.name}: {remark.verdict}", *(f"  {line}" for line in remark.details)])
    if summary.plan:
        _print_files(summary.plan)
    _print(f"drift: {line}" for line in summary.drift)
    verdicts = Counter(remark.verdict.partition(",")[0] for remark in summary.remarks)
    tally = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    _print([f"{count(len(summary.remarks), 'patch', 'patches')}: {tally or 'nothing to merge'}"])
