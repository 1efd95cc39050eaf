"""The sentences and lines that the formats for people share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from chartquilt.base.text import count, one_line
from chartquilt.review.model import (
    BOTH_SIDES,
    NOT_COMPARED,
    Bump,
    Change,
    DiffHunk,
    Field,
    FileChange,
    PatchReview,
    Preview,
    Reason,
    Review,
    Unrendered,
)

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
APPLICATION = "(application)"
NO_EFFECT = "Patches with no rendered effect"

_DISABLED_RESTARTS = "Restarts only if these disabled releases are enabled"
_REASONS = 6
_ORIGINS = {"upstream": "upstream", "values": "the values", "manifest": "the manifest"}


def title(review: Review) -> str:
    profile = f", under profile {review.profile}" if review.profile else ""
    return f"{review.old} → {review.new}{profile}"


def headline(review: Review) -> str:
    if not review.changes:
        if review.unrendered or review.unchecked:
            return "No changes to objects that could be compared"
        return "No changes to objects" if review.differs else "No changes"
    releases = len({change.release for change in review.changes} - {None})
    within = f" in {count(releases, 'release')}" if releases else ""
    return f"{count(len(review.changes), 'object')}{within}: {tally(review.changes)}"


def tally(changes: Iterable[Change]) -> str:
    """Count changes by their kind: ``2 changed, 1 added``."""
    kinds = Counter(change.change for change in changes)
    return ", ".join(f"{kinds[k]} {k}" for k in ("changed", "added", "removed") if kinds[k])


def folded(review: Review) -> str:
    """Return how many version labels and checksums are not shown; empty if none."""
    numbers = {"version label": sum(one.version_labels for one in review.folded)}
    numbers["checksum"] = sum(one.checksums for one in review.folded)
    parts = " and ".join(count(number, noun) for noun, number in numbers.items() if number)
    return parts and f"{parts} in {count(len(review.folded), 'release')}"


def uncertainty(review: Review) -> str:
    """How many fields have no certain patch; empty where all have."""
    fields = [field.uncertain for change in review.changes for field in change.fields]
    if not any(fields):
        return ""
    return (
        f"{sum(fields)} of {count(len(fields), 'field')}, each named with the patches in question"
    )


def lists(review: Review) -> dict[str, list[str]]:
    """The summary's lists, by heading. An item's further lines are its details."""
    named = {name for change in review.changes for name in change.patches}
    unseen = [p for p in review.having("changes") if p.note and p.name not in named]
    plain = {
        "Not rendered": [
            f"{marked(one.release, review)} {unrendered(one)}: {' '.join(one.reason.split())}"
            for one in review.unrendered
        ],
        "Not checked": list(review.unchecked),
        "Charts": [f"{one.name}: {_bump(one)}" for one in review.charts],
        "Images": [f"{_bump(one)} ({some(one.releases)})" for one in review.images],
        "Restarts": [],
        _DISABLED_RESTARTS: [],
    }
    for one in review.restarts:
        heading = _DISABLED_RESTARTS if one.release in review.disabled else "Restarts"
        plain[heading].append(f"{one.release} {one.object}: {one.reason}")
    return {heading: [one_line(item) for item in items] for heading, items in plain.items()} | {
        NO_EFFECT: [_explained(one) for one in review.having("none")],
        "Sources that change no object": [_explained(one) for one in review.idle_sources],
        "Patches whose effect is unknown": [_noted(one) for one in review.having("unknown")],
        "Patches whose effect is not shown here": [_noted(one) for one in unseen],
    }


def marked(release: str, review: Review) -> str:
    """Return a release's name, and say so if it is disabled."""
    return f"{release} (disabled)" if release in review.disabled else release


def some(releases: Sequence[str]) -> str:
    """The names of a few releases, or the number of many."""
    return ", ".join(releases) if len(releases) <= 4 else count(len(releases), "release")


def _bump(one: Bump) -> str:
    if one.old and one.new:
        return f"{one.old} → {one.new}"
    return f"{one.new} is added" if one.new else f"{one.old} is removed"


def unrendered(one: Unrendered) -> str:
    """What follows the release's name in a sentence on why it is not compared as usual."""
    patches = ", ".join(one.patches)
    if one.note == BOTH_SIDES:
        return "is not checked on either side"
    if one.note == NOT_COMPARED:
        return "is not compared"
    if one.unchecked:
        return f"is not checked on the {one.side} side"
    if one.side == "new":
        text = "does not render on the new side" + (f", since {patches}" if patches else "")
        return text + (f"; {one.note}" if one.note else "")
    start = f"after {patches}" if patches else "the first state that does"
    how = one.note or f"compared from {start}"
    return "does not render on the old side" + (f"; {how}" if one.compared else "")


def _noted(patch: PatchReview) -> str:
    return one_line(f"{patch.name}: {patch.note}" if patch.note else patch.name)


def _explained(patch: PatchReview) -> str:
    lines = [reason(one) for one in patch.reasons[:_REASONS]]
    if len(patch.reasons) > _REASONS:
        lines.append(f"and {len(patch.reasons) - _REASONS} more")
    return "\n".join([_noted(patch), *map(one_line, lines)])


def reason(one: Reason) -> str:
    return f"{place(one)}: {one.message}" if one.file else one.message


def place(one: Reason) -> str:
    return f"{one.file}:{one.line}" if one.line else one.file or ""


def preview(one: Preview) -> str:
    """What follows a patch's name in the heading of what it does once its condition holds."""
    outcome = tally(one.changes) or ("renders only with it" if one.repairs else "nothing changes")
    outcome = "does not render" if one.error else outcome
    return f"with {one.settings} in {one.release}: {outcome}"


def coverage(patch: PatchReview) -> str:
    """Return how many of a patch's template lines run; empty if it adds none."""
    known = patch.coverage
    return f"{known.run} of {count(known.lines, 'added line')} run" if known and known.lines else ""


def cause(about: Change | Field) -> str:
    """Return the patches of a change or else its origin, marked where they are not certain."""
    names = ", ".join(about.patches) or _ORIGINS.get(about.origin, about.origin)
    if not about.uncertain:
        return names
    whole = isinstance(about, Field) or all(field.uncertain for field in about.fields)
    return f"uncertain: {names}" if whole else f"partly uncertain: {names}"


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


def preview_lines(one: Preview) -> Iterator[list[tuple[str, str]]]:
    """A block of lines, as `change_lines` gives them, for the error and for each change."""
    if one.error:
        yield [("-", one.error)]
    for change in one.changes:
        yield list(change_lines(change, one.changes))


def file_lines(file: FileChange) -> Iterator[tuple[str, str]]:
    yield file.change, file.file + (f"  ({', '.join(file.patches)})" if file.patches else "")
    yield from hunk_lines(file.hunks, numbered=True)


def hunk_lines(hunks: Sequence[DiffHunk], *, numbered: bool) -> Iterator[tuple[str, str]]:
    """Yield each line with its sign, and a heading with the role ``@`` between hunks."""
    for index, hunk in enumerate(hunks):
        if numbered or index:
            patches = f"  ({', '.join(hunk.patches)})" if hunk.patches else ""
            yield "@", f"@@ line {hunk.start}{patches}"
        yield from ((line.sign, line.text) for line in hunk.lines)
