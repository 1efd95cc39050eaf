"""Read a file's hunks. unidiff parses them, once their extent is checked against their headers."""

from __future__ import annotations

import re

from unidiff.patch import PatchSet

from chartquilt.patches.model import Hunk, Line, Refusal, readable

HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@", re.ASCII)

_RECOUNT = "correct the hunk's header, or make the patch again"
_SIGNATURES = ("--", "---")
# Editors and mailers drop blank lines from the end of a file.
_LOST_BLANKS = 3


def read_hunks(lines: list[str], at: int, crlf: bool) -> tuple[tuple[Hunk, ...], int]:
    """Return the hunks that start at index `at`, and the index after them."""
    hunks = []
    while at < len(lines) and lines[at].startswith("@@"):
        header = HEADER.match(lines[at])
        if not header:
            raise Refusal(f"cannot read the hunk header {_shown(lines[at])}", at + 1, _RECOUNT)
        body, end = _body(lines, at, int(header[2] or 1), int(header[4] or 1), crlf)
        hunks.append(_parse(header[0], at + 1, body))
        _refuse_surplus(lines, at, end)
        at = end
        while at < len(lines) and not lines[at].strip():
            at += 1
    return tuple(hunks), at


def starts_file(lines: list[str], at: int) -> bool:
    """Return whether a ``---`` line and a ``+++`` line stand at index `at`."""
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")


def _body(
    lines: list[str], start: int, old: int, new: int, crlf: bool
) -> tuple[list[tuple[int, str]], int]:
    """Return the hunk's lines by their number in the patch, each with its sign,
    and the next index.
    """
    body: list[tuple[int, str]] = []
    at = start + 1
    while at < len(lines) and (old or new or lines[at].startswith("\\")):
        line = lines[at][:-2] + "\n" if crlf and lines[at].endswith("\r\n") else lines[at]
        at += 1
        if line[0] == "\\":
            # The marker's text is translated, so only its first character counts.
            body.append((at, "\\"))
            continue
        if line[0] == "\t" or line in ("\n", "\r\n"):
            line = " " + line
        if line[0] != "+":
            old -= 1
        if line[0] != "-":
            new -= 1
        if line[0] not in " +-" or old < 0 or new < 0:
            raise _miscounted(line, start, at)
        if not line.endswith("\n"):
            if line[0] != " ":
                message = "the last line has no newline, so the patch may be cut short"
                raise Refusal(message, at, "if the patch is whole, end it with a newline")
            line += "\n"
        body.append((at, line))
    if old != new or old > _LOST_BLANKS:
        raise Refusal("the patch ends in the middle of this hunk", start + 1, _RECOUNT)
    return body + [(at, " \n")] * old, at


def _miscounted(line: str, start: int, number: int) -> Refusal:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return Refusal(
            "the patch holds the markers of a merge conflict", number, "finish the merge"
        )
    return Refusal(
        f"the hunk's lines do not add up to the counts in its header: "
        f"line {number}, {_shown(line)}, does not fit",
        start + 1,
        _RECOUNT,
    )


def _parse(header: str, number: int, body: list[tuple[int, str]]) -> Hunk:
    content = [(at, line) for at, line in body if line != "\\"]
    if all(line[0] == " " for _, line in content):
        raise Refusal("the hunk changes nothing", number, "remove it, or make the patch again")
    parsed = PatchSet(["--- a\n", "+++ a\n", f"{header}\n", *(line for _, line in content)])[0][0]
    unended = {at - 1 for at, line in body if line == "\\"}
    lines = tuple(
        Line(line.line_type, line.value[:-1] if at in unended else line.value, at)
        for (at, _), line in zip(content, parsed, strict=True)
    )
    hunk = Hunk(number, parsed.source_start, parsed.target_start, lines)
    if unended and not all(line.endswith("\n") for line in hunk.old[:-1] + hunk.new[:-1]):
        raise Refusal("the hunk goes on after its 'No newline at end of file'", number, _RECOUNT)
    return hunk


def _refuse_surplus(lines: list[str], start: int, end: int) -> None:
    """Other tools pass over changes beyond the header's counts, and so lose them."""
    for at in range(end, len(lines)):
        line = lines[at]
        if line[0] not in " +-\r\n" or line.rstrip() in _SIGNATURES or starts_file(lines, at):
            return
        if line[0] in "+-":
            raise Refusal(
                f"the hunk holds more lines than its header counts: "
                f"line {at + 1}, {_shown(line)}, would be lost",
                start + 1,
                _RECOUNT,
            )


def _shown(line: str) -> str:
    return repr(readable(line).rstrip("\r")[:60])
