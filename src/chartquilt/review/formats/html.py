"""A review as one HTML file that needs nothing else.

The body of each card stands in a ``noscript`` element. A browser that runs scripts reads that as
plain text, so a large report opens at once, and report.js builds a body when its card is opened.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import groupby, zip_longest

import jinja2
from markupsafe import Markup, escape

from chartquilt.base.text import count, printable
from chartquilt.checks.findings import Finding
from chartquilt.checks.formats.places import values_lines
from chartquilt.history.causes import ChangeKind
from chartquilt.review.formats import graph, verdict, waits, words
from chartquilt.review.model import Change, DiffHunk, DiffLine, Restart, Review

_ROWS = 150


@dataclass(frozen=True)
class Cell:
    """One side of a row: the text before, in and after the part that differs."""

    number: int | None
    sign: str
    parts: tuple[str, str, str]


class _Anchors:
    """The id of each page and of each card on it. No two are the same."""

    def __init__(self) -> None:
        self._taken: Counter[str] = Counter()

    def __call__(self, page: str, *names: object) -> str:
        id = f"{page}--{_slug('-'.join(str(name) for name in names if name))}"
        self._taken[id] += 1
        return id if self._taken[id] == 1 else f"{id}_{self._taken[id]}"


class _Cards:
    """The card of each changed object on its release's page, to which others link."""

    def __init__(self, changes: Sequence[Change], anchor: _Anchors) -> None:
        self.by_release: dict[str, list[tuple[str, Change]]] = {}
        self._by_object: dict[str, list[tuple[str, Change]]] = {}
        for change in changes:
            release = change.release or words.APPLICATION
            card = anchor(f"release-{_slug(release)}", change.object.replace("/", ".")), change
            self.by_release.setdefault(release, []).append(card)
            self._by_object.setdefault(change.object, []).append(card)

    def id_of(self, about: Finding | Restart) -> str | None:
        """Return the id of the card of a finding's or a restart's object, if that has changed."""
        return next((id for id, _ in self._of(about)), None)

    def pod_fields(self, restart: Restart) -> list[str]:
        """Return the changed fields of a workload's pod template."""
        paths = [field.path for _, change in self._of(restart)[:1] for field in change.fields]
        own = [path for path in paths if path.startswith("spec.template.")]
        return [path.removeprefix("spec.template.").removeprefix("spec.") for path in own]

    def _of(self, about: Finding | Restart) -> list[tuple[str, Change]]:
        """Return the cards that may be meant, with the one in the same namespace first."""
        cards = []
        for id, change in self._by_object.get(about.object or "", ()):
            # Where two releases share a name, only a change has the namespace before it.
            bare = change.release and change.release.rpartition("/")[2]
            if about.release in (change.release, bare):
                cards.append((id, change))
        return sorted(cards, key=lambda card: card[1].namespace != about.namespace)


def write(review: Review) -> str:
    style, script = _read("report.css"), _read("report.js")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        loader=jinja2.FunctionLoader(_read),
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    releases = words.by_release(review.changes)
    names = [one.release for one in review.unrendered] + [one.release for one in review.restarts]
    for name in names + [one.release for one in review.findings if one.release]:
        releases.setdefault(name, [])
    anchor = _Anchors()
    patches = *review.patches, *review.idle_sources
    patch_ids = {(p.source, p.name): f"patch-{_slug(f'{p.source}-{p.name}')}" for p in patches}
    first_ids = {name: id for (_, name), id in reversed(patch_ids.items())}
    environment.globals |= {
        "review": review,
        "release_ids": {name: f"release-{_slug(name)}" for name in releases},
        "patch_id": lambda source, name: patch_ids.get((source, name)) or first_ids.get(name),
        "anchor": anchor,
        "cards": _Cards(review.changes, anchor),
        "disabled": review.disabled,
        "verdict": verdict,
        "totals": [
            (anchor("findings", "all", total.rule), total) for total in verdict.totals(review)
        ],
        "values_lines": values_lines,
        "prose": _prose,
        "split_more": _split_more,
        "slug": _slug,
        "words": words,
        "count": count,
        "rows": _rows_html,
    }
    return environment.get_template("report.html.j2").render(
        releases=dict(sorted(releases.items())),
        touched={(change.release, change.object): change.change for change in review.changes},
        graph=graph.lay_out(review.order),
        pictures=[waits.picture(one, review) for one in review.stages],
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}",
    )


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]", lambda match: f"_{ord(match[0]):x}_", name)


def _prose(text: str) -> Markup:
    """Return a message as HTML, with what it has between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _split_more(text: str) -> tuple[str, str]:
    """Part ``a and 2 more`` into ``a`` and ``and 2 more``, which is empty if nothing is counted."""
    match = re.fullmatch(r"(.*) (and \d+ more)", text)
    return (match[1], match[2]) if match else (text, "")


def _rows_html(hunk: DiffHunk, numbered: bool, kind: ChangeKind) -> Iterator[Markup]:
    """The rows of a hunk's table, in parts that a browser can lay out one by one.

    Each run of like lines is a ``tbody``, within which a narrow page puts the removed lines first.
    """
    sides = {"added": slice(1, 2), "removed": slice(0, 1), "changed": slice(0, 2)}[kind]
    for start in range(0, len(rows := list(_rows(hunk))), _ROWS):
        html = []
        for same, run in groupby(
            rows[start : start + _ROWS], lambda r: bool(r[0] and not r[0].sign)
        ):
            html.append('<tbody class="context">' if same else "<tbody>")
            for row in run:
                html += "<tr>", *(_cell_html(cell, numbered) for cell in list(row)[sides])
        yield Markup("".join(html))


def _cell_html(cell: Cell | None, numbered: bool) -> str:
    if cell is None:
        return '<td class="no gap"><td class="gap">'
    before, marked, after = (part and str(escape(printable(part))) for part in cell.parts)
    text = f"{before}<mark>{marked}</mark>{after}" if marked else before + after
    number = cell.number if numbered else ""
    return f'<td class="no {cell.sign}">{number}<td class="{cell.sign or "same"}">{text}'


def _rows(hunk: DiffHunk) -> Iterator[tuple[Cell | None, Cell | None]]:
    """Side by side: each removed line faces the added line that took its place."""
    for same, group in groupby(hunk.lines, lambda line: line.sign == " "):
        lines = list(group)
        if same:
            for line in lines:
                parts = line.text, "", ""
                yield Cell(line.old, "", parts), Cell(line.new, "", parts)
            continue
        olds, news = ([line for line in lines if line.sign == sign] for sign in "-+")
        for old, new in zip_longest(olds, news):
            yield _cell(old, new) if old else None, _cell(new, old) if new else None


def _cell(line: DiffLine, facing: DiffLine | None) -> Cell:
    """Return a line's cell, with the part marked in which it differs from the line it faces."""
    parts = line.text, "", ""
    if facing:
        ours, theirs = (re.findall(r"\w+|.", one.text, re.DOTALL) for one in (line, facing))
        start = _shared(ours, theirs)
        end = len(ours) - _shared(ours[start:][::-1], theirs[start:][::-1])
        if "".join(ours[:start] + ours[end:]).strip():
            parts = "".join(ours[:start]), "".join(ours[start:end]), "".join(ours[end:])
    return Cell(line.old or line.new, "del" if line.sign == "-" else "ins", parts)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """Return how many words the two lists share at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
