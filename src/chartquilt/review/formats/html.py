"""A review as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import groupby, zip_longest

import jinja2
from markupsafe import Markup

from chartquilt.base.text import count, printable
from chartquilt.review.formats import graph, words
from chartquilt.review.model import DiffHunk, DiffLine, Review


@dataclass(frozen=True)
class Cell:
    """One side of a row: the text before, in and after the part that differs."""

    number: int | None
    sign: str
    parts: tuple[str, str, str]


def write(review: Review) -> str:
    style, script = _read("report.css"), _read("report.js")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    releases = words.by_release(review.changes)
    for name in (one.release for one in review.unrendered):
        releases.setdefault(name, [])
    for name in (one.release for one in review.restarts):
        releases.setdefault(name, [])
    return environment.from_string(_read("report.html.j2")).render(
        review=review,
        releases=dict(sorted(releases.items())),
        release_ids={name: f"release-{_slug(name)}" for name in releases},
        patch_id=lambda source, name: f"patch-{_slug(f'{source}-{name}')}",
        sources={patch.name: patch.source for patch in review.patches},
        disabled={node.name for node in review.order if node.disabled},
        touched={(change.release, change.object): change.change for change in review.changes},
        graph=graph.lay_out(review.order),
        words=words,
        count=count,
        rows=_rows,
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


def _rows(hunk: DiffHunk) -> Iterator[tuple[Cell | None, Cell | None]]:
    """Side by side: each removed line faces the added line that took its place."""
    for same, group in groupby(hunk.lines, lambda line: line.sign == " "):
        lines = list(group)
        if same:
            for line in lines:
                yield (
                    Cell(line.old, "", (line.text, "", "")),
                    Cell(line.new, "", (line.text, "", "")),
                )
            continue
        olds, news = ([line for line in lines if line.sign == sign] for sign in "-+")
        for old, new in zip_longest(olds, news):
            yield _cell(old, new) if old else None, _cell(new, old) if new else None


def _cell(line: DiffLine, facing: DiffLine | None) -> Cell:
    parts = line.text, "", ""
    if facing:
        ours, theirs = (re.findall(r"\w+|.", one.text, re.DOTALL) for one in (line, facing))
        start = _shared(ours, theirs)
        end = len(ours) - _shared(ours[start:][::-1], theirs[start:][::-1])
        if "".join(ours[:start] + ours[end:]).strip():
            parts = "".join(ours[:start]), "".join(ours[start:end]), "".join(ours[end:])
    return Cell(line.old or line.new, "del" if line.sign == "-" else "ins", parts)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
