"""outdated: each source's newest version, and how its series would fare there."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from chartquilt.base import mask
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count, one_line, printable_json
from chartquilt.patches.series import read_series
from chartquilt.project.project import Project
from chartquilt.series import rebase, session
from chartquilt.sources.load import Sources
from chartquilt.sources.newest import Newest, find_newest, pinned_version
from chartquilt.tools.download import public

Result = Literal["clean", "merged", "upstream", "conflict"]

_RESULTS: dict[str, Result] = {
    session.CLEAN: "clean",
    session.MERGED: "merged",
    session.TAKEN: "upstream",
    session.CONFLICT: "conflict",
}


@dataclass(frozen=True)
class PatchOutlook:
    """What a rebase onto the newest version would do with one patch."""

    name: str
    result: Result


@dataclass(frozen=True)
class SourceOutlook:
    """One source, its newest stable version, and how its patches would fare there."""

    source: str
    current: str
    newest: str | None
    """None where it is not known; `note` or `error` then says why."""
    patches: tuple[PatchOutlook, ...] = ()
    to: str | None = None
    """What ``patch.rebase --to`` takes; None unless there is a newer version."""
    note: str | None = None
    error: str | None = None
    """Why the upstream could not be asked, or the series not be tried there."""


def outdated(project: Project, source: str | None = None) -> list[SourceOutlook]:
    """Return the outlook of `source`, or of every source. A failure stops no other."""
    names = [project.patched_source(source)] if source else project.config.sources
    return [_outlook(project, name) for name in names]


def _outlook(project: Project, name: str) -> SourceOutlook:
    found = Newest(pinned_version(project.config.sources[name]))
    patches, error = [], None
    try:
        found = find_newest(Sources(project), name)
        if found.newest and read_series(project, name).entries:
            for one in rebase.results_on(project, name, found.to):
                patches.append(PatchOutlook(one.name, _RESULTS[one.verdict]))
    except ChartquiltError as failure:
        error = mask.message(str(failure))
    to = found.to and public(found.to)
    return SourceOutlook(
        name, found.current, found.newest, tuple(patches), to, found.why or None, error
    )


def as_json(outlooks: Sequence[SourceOutlook]) -> str:
    """Return the JSON document. Of the keys that are null, only `newest` stays."""
    sources = [
        {key: value for key, value in asdict(one).items() if value is not None or key == "newest"}
        for one in outlooks
    ]
    return printable_json(json.dumps({"format": 1, "sources": sources}, indent=2)) + "\n"


def as_text(outlooks: Sequence[SourceOutlook]) -> str:
    """Return a few lines for each source."""
    return "".join(f"{one_line(line)}\n" for one in outlooks for line in _lines(one))


def _lines(one: SourceOutlook) -> Iterator[str]:
    if one.newest is None:
        yield f"{one.source}: {one.current}; cannot tell the newest version"
    elif one.to is None:
        yield f"{one.source}: {one.current} is the newest version"
    else:
        yield f"{one.source}: {one.current} -> {one.newest}"
    if one.note:
        yield f"  {one.note}"
    if one.error:
        yield from (f"  {line}" for line in f"error: {one.error}".splitlines())
    if one.to is None:
        return
    for patch in one.patches:
        if patch.result != "clean":
            yield f"  {patch.result:<9}{patch.name}"
    if results := Counter(patch.result for patch in one.patches):
        tally = ", ".join(f"{number} {result}" for result, number in results.most_common())
        yield f"  {count(len(one.patches), 'patch', 'patches')}: {tally}"
    command = ["chartquilt", "patch.rebase", "--source", one.source, "--to", one.to]
    yield f"  next: {shlex.join(command)}"


FORMATS = {"text": as_text, "json": as_json}
