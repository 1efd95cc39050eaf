"""The sentences and lines that the formats for people share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from chartquilt.base.text import count
from chartquilt.review.model import (
    Bump,
    Change,
    DiffHunk,
    Field,
    FileChange,
    PatchReview,
    Review,
    Unrendered,
)

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
APPLICATION = "(application)"

_ORIGINS = {"upstream": "upstream", "values": "the values", "manifest": "the manifest"}


def title(review: Review) -> str:
    profile = f", under profile {review.profile}" if review.profile else ""
    return f"{review.old} → {review.new}{profile}"


def headline(review: Review) -> str:
    if not review.changes:
        compared = " that could be compared" if review.unrendered else ""
        return f"No changes to objects{compared}" if review.differs else "No changes"
    releases = len({change.release for change in review.changes} - {None})
    within = f" in {count(releases, 'release')}" if releases else ""
    return f"{count(len(review.changes), 'object')}{within}: {tally(review.changes)}"


def tally(changes: Iterable[Change]) -> str:
    kinds = Counter(change.change for change in changes)
    return ", ".join(f"{kinds[k]} {k}" for k in ("changed", "added", "removed") if kinds[k])


def outlook(review: Review) -> str:
    """What the upgrade will do, in one line; empty where there is nothing to say."""
    errors = sum(finding.severity == "error" for finding in review.findings)
    numbers = {"restart": len(review.restarts), "error": errors}
    numbers["warning"] = len(review.findings) - errors
    return ", ".join(count(number, noun) for noun, number in numbers.items() if number)


def folded(review: Review) -> str:
    numbers = {"version label": sum(one.version_labels for one in review.folded)}
    numbers["checksum"] = sum(one.checksums for one in review.folded)
    parts = " and ".join(count(number, noun) for noun, number in numbers.items() if number)
    return parts and f"{parts} in {count(len(review.folded), 'release')}"


def lists(review: Review) -> dict[str, list[str]]:
    """The summary's lists, by heading."""
    named = {name for change in review.changes for name in change.patches}
    unseen = [p for p in review.having("changes") if p.note and p.name not in named]
    return {
        "Not rendered": [
            f"{one.release} {unrendered(one)}: {' '.join(one.reason.split())}"
            for one in review.unrendered
        ],
        "Charts": [f"{one.name}: {_bump(one)}" for one in review.charts],
        "Images": [f"{_bump(one)} ({_some(one.releases)})" for one in review.images],
        "Restarts": [f"{one.release} {one.object}: {one.reason}" for one in review.restarts],
        "Patches with no rendered effect": [_noted(one) for one in review.having("none")],
        "Patches whose effect is unknown": [_noted(one) for one in review.having("unknown")],
        "Patches whose effect is not shown here": [_noted(one) for one in unseen],
    }


def _some(releases: Sequence[str]) -> str:
    return ", ".join(releases) if len(releases) <= 4 else count(len(releases), "release")


def _bump(one: Bump) -> str:
    if one.old and one.new:
        return f"{one.old} → {one.new}"
    return f"{one.new} is added" if one.new else f"{one.old} is removed"


def unrendered(one: Unrendered) -> str:
    """It goes on from the release's name."""
    patches = ", ".join(one.patches)
    if one.side == "new":
        return "does not render on the new side" + (f", since {patches}" if patches else "")
    start = f"after {patches}" if patches else "the first state that does"
    return "does not render on the old side" + (f"; compared from {start}" if one.compared else "")


def _noted(patch: PatchReview) -> str:
    return f"{patch.name}: {patch.note}" if patch.note else patch.name


def cause(about: Change | Field) -> str:
    return ", ".join(about.patches) or _ORIGINS.get(about.origin, about.origin)


def by_release(changes: Iterable[Change]) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.release or APPLICATION, []).append(change)
    return groups


def change_lines(change: Change, siblings: Sequence[Change]) -> Iterator[tuple[str, str]]:
    """Each line with its role: a kind of change for the heading, ``path``, ``@`` or a sign."""
    twins = sum(other.object == change.object for other in siblings) > 1
    where = f" in {change.namespace}" if twins else ""
    yield change.change, f"{change.object}{where}  ({cause(change)})"
    if change.whole:
        yield from hunk_lines(change.whole, numbered=False)
        return
    for field in change.fields:
        yield "path", field.path + (f"  ({cause(field)})" if cause(field) != cause(change) else "")
        yield from hunk_lines(field.hunks, numbered=field.is_text)


def file_lines(file: FileChange) -> Iterator[tuple[str, str]]:
    yield file.change, file.file + (f"  ({', '.join(file.patches)})" if file.patches else "")
    yield from hunk_lines(file.hunks, numbered=True)


def hunk_lines(hunks: Sequence[DiffHunk], *, numbered: bool) -> Iterator[tuple[str, str]]:
    for index, hunk in enumerate(hunks):
        if numbered or index:
            patches = f"  ({', '.join(hunk.patches)})" if hunk.patches else ""
            yield "@", f"@@ line {hunk.start}{patches}"
        yield from ((line.sign, line.text) for line in hunk.lines)
