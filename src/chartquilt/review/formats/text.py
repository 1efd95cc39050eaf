"""A review for a terminal or a log: the findings, the summary, then each release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from chartquilt.base.text import one_line
from chartquilt.checks.formats.text import describe
from chartquilt.review.formats import verdict, words
from chartquilt.review.model import Review

Paint = Callable[[str, str], str]

_COLOURS = {"+": "32", "-": "31", "@": "36", " ": "2", "path": "1"}
_COLOURS |= {"added": "1;32", "removed": "1;31", "changed": "1;33"}


def write(review: Review, *, colour: bool = False) -> str:
    def paint(text: str, code: str) -> str:
        text = one_line(text)
        return f"\x1b[{code}m{text}\x1b[0m" if colour and code else text

    lines = [*_findings(review, paint), *_summary(review, paint)]
    for release, changes in words.by_release(review.changes).items():
        lines += ["", paint(f"{words.marked(release, review)}: {words.tally(changes)}", "1;4")]
        for change in changes:
            lines += _block(words.change_lines(change, changes), paint)
    for patch in (*review.patches, *review.idle_sources):
        for preview in patch.previews:
            lines += ["", paint(f"{patch.name}, {words.preview(preview)}", "1;4")]
            for block in words.preview_lines(preview):
                lines += _block(block, paint)
    if review.files:
        lines += ["", paint("Chart files", "1;4")]
    for file in review.files:
        lines += _block(words.file_lines(file), paint)
    return "\n".join(lines) + "\n"


def _findings(review: Review, paint: Paint) -> Iterator[str]:
    if not review.findings:
        return
    yield paint(verdict.headline(review), "1")
    totals = verdict.totals(review)
    if verdict.has_many(review):
        for total in totals:
            patches = f" from {', '.join(total.patches)}" if total.patches else ""
            yield "  " + paint(f"{total.number}: {total.rule}{patches}", "")
    yield ""
    for total in totals:
        yield from (describe(finding, paint) for finding in total.findings)


def _summary(review: Review, paint: Paint) -> Iterator[str]:
    yield paint(f"{words.headline(review)} ({words.title(review)})", "1")
    if restarts := verdict.restarts(review):
        yield f"The upgrade: {restarts}"
    if folded := words.folded(review):
        yield f"Folded: {folded}"
    if uncertainty := words.uncertainty(review):
        yield f"Uncertain: {uncertainty}"
    for heading, items in words.lists(review).items():
        if items:
            yield from ("", paint(heading, "1"))
        for first, *details in (item.split("\n") for item in items):
            yield f"  {paint(first, '')}"
            yield from (f"    {paint(line, '')}" for line in details)


def _block(lines: Iterable[tuple[str, str]], paint: Paint) -> Iterator[str]:
    for role, text in lines:
        if role in words.SIGNS:
            yield "  " + paint(f"{words.SIGNS[role]} {text}", _COLOURS[role])
        elif role == "path":
            yield "    " + paint(text, _COLOURS[role])
        else:
            yield "      " + paint(text if role == "@" else f"{role} {text}", _COLOURS[role])
