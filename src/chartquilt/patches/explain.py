"""Say why a hunk found no place, in terms that a packager can act on."""

from __future__ import annotations

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator

from chartquilt.patches.model import NO_BREAK_SPACE, Hunk, readable
from chartquilt.patches.place import Placed, place

PRESENT = "the change is already there"

_SHOWN_LINES = 12
_SLACK = 12
_COMMON = 200


def is_present(hunk: Hunk, lines: list[str]) -> bool:
    """Return whether the file already reads as the hunk would leave it."""
    return bool(hunk.new) and _find(hunk.new, lines) is not None


def explain(hunk: Hunk, lines: list[str], previous: Placed | None) -> list[str]:
    """Return the lines of a message that says why `hunk` does not apply to `lines`."""
    if is_present(hunk, lines):
        return [f"{PRESENT}, at line {(_find(hunk.new, lines) or 0) + hunk.leading + 1}"]
    if not hunk.old:
        return [f"it inserts after line {hunk.old_start}, but the file has {len(lines)}"]
    if (exact := _find(hunk.old, lines)) is not None:
        return [f"its lines are at line {exact + 1}, but {_why_not_there(hunk, exact, previous)}"]
    if _find(_without_cr(hunk.old), _without_cr(lines)) is not None:
        if any(line.endswith("\r\n") for line in hunk.old):
            return ["the patch has CRLF line ends where the file has LF"]
        return ["the file has CRLF line ends where the patch has LF"]
    details = list(_nearest(hunk, lines))
    if _find([line.rstrip() for line in hunk.old], [line.rstrip() for line in lines]) is not None:
        details.insert(0, "the patch and the file differ only in white space at the ends of lines")
    if fuzzy := place(hunk, lines, previous, fuzz=2):
        details.append(f"it would apply with fuzz {fuzzy.fuzz}")
    return details


def _why_not_there(hunk: Hunk, index: int, previous: Placed | None) -> str:
    if previous and index < previous.end:
        return "that is before the end of the hunk before it"
    if hunk.trailing < hunk.leading:
        return "less context after the change than before ties it to the end of the file"
    return "less context before the change than after ties it to the start of the file"


def _find(wanted: list[str], lines: list[str]) -> int | None:
    starts = (i for i, line in enumerate(lines) if line == wanted[0])
    return next((i for i in starts if lines[i : i + len(wanted)] == wanted), None)


def _without_cr(lines: list[str]) -> list[str]:
    return [line.replace("\r\n", "\n") for line in lines]


def nearest_region(hunk: Hunk, lines: list[str]) -> tuple[int, int] | None:
    """Return the start and end of the lines that are most like the hunk's old lines."""
    where = defaultdict(list)
    for index, line in enumerate(lines):
        where[line.strip()].append(index)
    # Each line that the hunk shares with the file votes for the start that it implies.
    votes: Counter[int] = Counter()
    for position, line in enumerate(hunk.old):
        if line.strip() and len(indexes := where[line.strip()]) <= _COMMON:
            votes.update(index - position for index in indexes)
    if not votes:
        return None
    start = max(votes, key=lambda index: (votes[index], -abs(index - hunk.index)))
    low = max(0, start - _SLACK)
    window = lines[low : start + len(hunk.old) + _SLACK]
    old, near = ([line.strip() for line in side] for side in (hunk.old, window))
    blocks = difflib.SequenceMatcher(None, old, near, autojunk=False).get_matching_blocks()[:-1]
    first, last = blocks[0], blocks[-1]
    return max(0, low + first.b - first.a), min(len(lines), low + last.b + len(old) - last.a)


def _nearest(hunk: Hunk, lines: list[str]) -> Iterator[str]:
    region = nearest_region(hunk, lines)
    if region is None:
        yield "the file has none of the hunk's lines"
        return
    found = lines[region[0] : region[1]]
    changes = difflib.SequenceMatcher(None, hunk.old, found).get_opcodes()
    shown: list[str] = []
    first = None
    for tag, a, b, c, d in changes:
        if tag != "equal":
            first = first or region[0] + c + 1
            shown += [_row("-", line) for line in hunk.old[a:b]]
            shown += [_row("+", line) for line in found[c:d]]
    yield f"the nearest match is at line {first}, where the file has (+) in place of (-)"
    yield from shown[:_SHOWN_LINES]
    if len(shown) > _SHOWN_LINES:
        yield f"  and {len(shown) - _SHOWN_LINES} more lines"


def _row(sign: str, line: str) -> str:
    text = readable(NO_BREAK_SPACE.sub("<no-break space>", line))[:200]
    if not line.endswith("\n"):
        return f"  {sign} {text}  (no newline)"
    return f"  {sign} {text}" + ("  (ends in white space)" if text != text.rstrip() else "")
