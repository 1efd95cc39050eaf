"""The state of a work tree that lasts from one run to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from chartquilt.series.mail import Message
from chartquilt.series.pin import Move
from chartquilt.series.repository import Commit


class Record(msgspec.Struct, frozen=True):
    """The commit that last stood for a patch."""

    name: str
    commit: str
    message: Message


class Stop(msgspec.Struct, frozen=True):
    """A patch in conflict, and three commits that are on no branch."""

    record: Record
    """Its commit has the patch's side of each conflict."""
    base: str
    """This commit has the files that the patch was made for."""
    marked: str
    """The files as the work tree first shows them."""
    reasons: dict[str, str]
    hint: str | None = None


class PatchResult(msgspec.Struct, frozen=True):
    """What a rebase did with one patch."""

    name: str
    verdict: str
    details: tuple[str, ...] = ()


CLEAN, MERGED, CONFLICT = "clean", "merged", "conflict"
TAKEN, OBSOLETE = "dropped, as upstream has taken it", "dropped, as upstream deleted its files"
RESOLVED, SKIPPED = "resolved by you", "dropped by you"


class Session(msgspec.Struct, frozen=True, kw_only=True):
    """The state of a work tree, kept in its ``.git/chartquilt.json``."""

    series: str
    upstream: str
    """With `series`: the digests of the project's own, when the session began or last saved."""
    base: str
    """The commit of the unpatched upstream."""
    head: str
    """The commit of the last patch that is not in conflict."""
    records: tuple[Record, ...] = ()
    done: int = 0
    """How many patches of the series have been through, the one in conflict included."""
    saved: bool = True
    """Whether the project's files hold all that `head` holds."""
    stop: Stop | None = None
    move: Move | None = None
    """Where the source moves to, while a rebase is under way."""
    remarks: tuple[PatchResult, ...] = ()
    previous: Session | None = None
    """What ``patch.rebase --abort`` goes back to."""
    checked_out: bool = False
    """Until it is set, each run checks the session out anew."""

    @property
    def shown(self) -> str:
        """The commit whose files the checkout gives."""
        return self.stop.marked if self.stop else self.head

    @property
    def has_resolutions(self) -> bool:
        """Whether `head` may hold a person's work that the project's files lack."""
        automatic = (CLEAN, MERGED, TAKEN, OBSOLETE)
        by_hand = any(remark.verdict not in automatic for remark in self.remarks)
        return not self.saved and (by_hand or self.move is None or self.stop is None)


def records_of(commits: Sequence[Commit]) -> tuple[Record, ...]:
    """Return a record for each commit that has a patch's name."""
    return tuple(
        Record(commit.name, commit.id, commit.message) for commit in commits if commit.name
    )


# What a commit may share with the record of its patch, the surest first.
_LIKENESSES: tuple[Callable[[str, Message], object], ...] = (
    lambda id, message: id,
    lambda id, message: (message.author, message.date, message.subject),
    lambda id, message: message.subject,
    lambda id, message: (message.author, message.date),
)


def name_commits(commits: Sequence[Commit], records: Sequence[Record]) -> list[Commit]:
    """Find each patch again after amend, reword, squash and reordering, which keep the author."""
    named, left = list(commits), list(records)
    for likeness in _LIKENESSES:
        for position, commit in enumerate(named):
            key = likeness(commit.id, commit.message)
            record = next((r for r in left if likeness(r.commit, r.message) == key), None)
            if record and commit.name is None:
                named[position] = replace(commit, name=record.name)
                left.remove(record)
    return named
