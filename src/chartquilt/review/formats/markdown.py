"""A review that fits a pull-request comment. Users' text stands only in code, where it is inert."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from chartquilt.base.text import count, printable
from chartquilt.checks.findings import Finding
from chartquilt.review.formats import words
from chartquilt.review.model import Review

LIMIT = 60_000
"""In bytes. GitHub takes comments of up to 65,536 characters, and a CI job may add its own."""

_ITEMS = 40
_LIST_BYTES = 3_500
_REASON_BYTES = 12_000
_BLOCK_LINES = 80
_LINE = 300
_NOTE_BYTES = 2_500

Fenced = list[str]


def write(review: Review) -> str:
    head = "\n".join(_summary(review))
    groups = {
        name: [_block(words.change_lines(change, changes)) for change in changes]
        for name, changes in words.by_release(review.changes).items()
    }
    labels = {name: words.tally(own) for name, own in words.by_release(review.changes).items()}
    for patch in (*review.patches, *review.idle_sources):
        for preview in patch.previews:
            name = f"{patch.name}, {words.preview(preview)}"
            groups[name], labels[name] = list(map(_block, words.preview_lines(preview))), ""
    if review.files:
        groups["(chart files)"] = [_block(words.file_lines(file)) for file in review.files]
        labels["(chart files)"] = count(len(review.files), "file")
    kept = _fit(groups, LIMIT - _size(head) - _NOTE_BYTES)
    parts = [_fold(name, labels[name], _fenced(kept[name])) for name in groups if kept[name]]
    cut = {name: len(groups[name]) - len(kept[name]) for name in groups}
    return "\n".join([head, *parts, *_cut_note(cut)]).rstrip("\n") + "\n"


def _summary(review: Review) -> Iterator[str]:
    yield f"### {words.headline(review)}\n\n{_code(words.title(review))}\n"
    if outlook := words.outlook(review):
        yield f"**The upgrade:** {outlook}.\n"
    if folded := words.folded(review):
        yield f"Folded: {folded}.\n"
    if uncertainty := words.uncertainty(review):
        yield f"**Uncertain:** {uncertainty}.\n"
    findings = [_finding(one) for one in sorted(review.findings, key=lambda f: f.severity)]
    if findings:
        yield _list(findings) + "\n"
    for heading, items in words.lists(review).items():
        if items:
            nested = ["\n  - ".join(map(_code, item.split("\n"))) for item in items]
            room = _REASON_BYTES if heading == words.NO_EFFECT else _LIST_BYTES
            yield _fold(heading, str(len(items)), _list(nested, room))


def _finding(finding: Finding) -> str:
    about = " ".join(filter(None, [finding.release, finding.object]))
    said = ": ".join(filter(None, [about, finding.message.partition("\n")[0]]))
    patches = f" from {_code(', '.join(finding.patches))}" if finding.patches else ""
    return f"**{finding.severity}** {_code(finding.rule)} {_code(said)}{patches}"


def _list(items: Sequence[str], room: int = _LIST_BYTES) -> str:
    """Return a list of as many items as fit in `room` bytes."""
    shown: list[str] = []
    for item in items[:_ITEMS]:
        if _size("".join(shown) + item) > room:
            break
        shown.append(f"- {item}")
    if rest := len(items) - len(shown):
        shown.append(f"- and {rest} more, cut to fit")
    return "\n".join(shown)


def _block(lines: Iterable[tuple[str, str]]) -> Fenced:
    block = []
    for role, text in lines:
        if role in words.SIGNS:
            block.append(f"@@ {role} {_line(text)} @@")
        else:
            block.append(f"{'#' if role in ('path', '@') else role} {_line(text)}")
    rest = len(block) - _BLOCK_LINES
    return block if rest <= 1 else [*block[:_BLOCK_LINES], f"# {rest} more lines, cut to fit"]


def _fit(groups: dict[str, list[Fenced]], room: int) -> dict[str, list[Fenced]]:
    """Return the blocks of each group that fit in `room` bytes.

    The groups take turns, so that one large release crowds out no other.
    """
    kept: dict[str, list[Fenced]] = {name: [] for name in groups}
    for index in range(max(map(len, groups.values()), default=0)):
        for name, blocks in groups.items():
            if index < len(blocks):
                text = "\n".join(blocks[index])
                cost = _size(text) + 2 * len(_longest_ticks(text)) + 2
                if not kept[name]:
                    cost += 150 + _size(_html(name))  # The group's own markup.
                if cost <= room:
                    kept[name].append(blocks[index])
                    room -= cost
    return kept


def _cut_note(cut: dict[str, int]) -> Iterator[str]:
    if total := sum(cut.values()):
        places = [f"{_code(name[:50])} {number}" for name, number in cut.items() if number]
        while _size(", ".join(places)) > _NOTE_BYTES - 200:
            places[-2:] = ["and more"]
        yield (
            f"**Cut to fit a comment:** {count(total, 'change')} ({', '.join(places)}). "
            "`chartquilt diff --format html` shows everything."
        )


def _fold(name: str, label: str, body: str) -> str:
    """Return a section that opens on a click."""
    shown = name if re.fullmatch(r"[A-Za-z ]+", name) else f"<code>{_html(name)}</code>"
    return f"<details><summary>{shown}{label and ': '}{label}</summary>\n\n{body}\n\n</details>\n"


def _fenced(blocks: list[Fenced]) -> str:
    text = "\n\n".join("\n".join(block) for block in blocks)
    fence = "`" * max(3, len(_longest_ticks(text)) + 1)
    return f"{fence}diff\n{text}\n{fence}"


def _code(text: str) -> str:
    """Return `text` as inline code, whatever backticks it holds."""
    text = _line(text)
    ticks = _longest_ticks(text) + "`"
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def _html(text: str) -> str:
    return re.sub(r"[^\w ()./-]", lambda match: f"&#{ord(match[0])};", _line(text))


def _line(text: str) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= _LINE else f"{text[:_LINE]}… ({len(text) - _LINE} characters cut)"


def _longest_ticks(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
