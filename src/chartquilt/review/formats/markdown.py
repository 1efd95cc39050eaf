"""A review that fits a pull-request comment. Users' text stands only in code, where it is inert."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from chartquilt.base.errors import place
from chartquilt.base.text import count, printable
from chartquilt.checks.findings import Finding
from chartquilt.checks.formats.places import subject, values_lines
from chartquilt.review.formats import verdict, words
from chartquilt.review.model import Review

LIMIT = 60_000
"""In bytes. GitHub takes comments of up to 65,536 characters, and a CI job may add its own."""

_ITEMS = 40
_LIST_BYTES = 3_500
_REASON_BYTES = 12_000
_BLOCK_LINES = 80
_LINE = 300
_MESSAGE = 1_000
_NOTE_BYTES = 2_500
_FINDING_BYTES = 46_000
_HEADING_BYTES = 200

Fenced = list[str]


def write(review: Review) -> str:
    """Return the comment. The findings have the first claim to its room, and the diffs the last."""
    head = "\n".join([*_verdict(review), *_summary(review)])
    head = "\n".join([head, *_lists(review, LIMIT - _size(head) - _NOTE_BYTES)])
    groups, labels = {}, {}
    for release, changes in words.by_release(review.changes).items():
        name = words.marked(release, review)
        groups[name] = [_block(words.change_lines(change, changes)) for change in changes]
        labels[name] = words.tally(changes)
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


def _verdict(review: Review) -> Iterator[str]:
    """Yield the verdict, the totals where the findings are many, and the findings."""
    yield f"### {verdict.headline(review)}\n"
    totals = verdict.totals(review)
    many = verdict.has_many(review)
    if many:
        yield _list([_total(total) for total in totals]) + "\n"
    sections: dict[str, list[verdict.Total]] = {}
    for total in totals:
        heading = "In disabled releases" if total.disabled else f"{total.severity.title()}s"
        sections.setdefault(heading, []).append(total)
    room = _FINDING_BYTES
    for heading, own in sections.items():
        text = _findings(own, room)
        room -= _size(text)
        number = sum(len(total.findings) for total in own)
        yield _fold(heading, str(number), text) if many else text + "\n"


def _total(total: verdict.Total) -> str:
    patches = f" from {_code(', '.join(total.patches))}" if total.patches else ""
    return f"**{total.number}**: {_code(total.rule)}{patches}"


def _findings(totals: Sequence[verdict.Total], room: int) -> str:
    """Return a list of the findings that fit in `room` bytes.

    The totals take turns, so that one frequent fault crowds out no other.
    """
    kept: list[list[str]] = [[] for _ in totals]
    cut = 0
    for turn in zip_longest(*(total.findings for total in totals)):
        for finding, own in zip(turn, kept, strict=True):
            if finding is None:
                continue
            text = _finding(finding)
            if _size(text) < room:
                own.append(text)
                room -= _size(text) + 1
            else:
                cut += 1
    items = [text for own in kept for text in own]
    if cut:
        items.append(f"- and {cut} more, cut to fit; `chartquilt diff` prints them all")
    return "\n".join(items)


def _finding(finding: Finding) -> str:
    """Return a list item with all that it takes to mend a finding."""
    message, *details = finding.message.split("\n")
    said = ": ".join(filter(None, [subject(finding), message]))
    lines = [f"- **{finding.severity}** {_code(finding.rule)} {_code(said, _MESSAGE)}"]
    lines += [
        f"  - {_code(line.strip(), _MESSAGE)}" for line in _shortened(details) if line.strip()
    ]
    where = place(finding.file, finding.line)
    edit = place(finding.edit.file, finding.edit.line) if finding.edit else ""
    if where and where != edit:
        lines.append(f"  - in {_code(where)}")
    if finding.patches and (len(finding.patches) > 1 or finding.patches[0] not in edit):
        lines.append(f"  - from {_code(', '.join(finding.patches))}")
    if finding.upstream:
        lines.append("  - upstream has this fault without any patch")
    if edit:
        lines.append(f"  - edit {_code(edit)}")
    if finding.values:
        heading, *values = values_lines(finding)
        block = _shortened([_line(line.removeprefix("  ")) for line in values])
        lines.append(f"  - {heading}")
        lines += [f"    {line}" for line in _fenced([block], "yaml").split("\n")]
    return "\n".join(lines)


def _summary(review: Review) -> Iterator[str]:
    yield f"#### {words.headline(review)}\n\n{_code(words.title(review))}\n"
    if restarts := verdict.restarts(review):
        yield f"**The upgrade:** {restarts}.\n"
    if folded := words.folded(review):
        yield f"Folded: {folded}.\n"
    if uncertainty := words.uncertainty(review):
        yield f"**Uncertain:** {uncertainty}.\n"


def _lists(review: Review, room: int) -> Iterator[str]:
    """Yield the summary's lists, within `room` bytes. Each keeps at least its heading."""
    lists = {heading: items for heading, items in words.lists(review).items() if items}
    room -= _HEADING_BYTES * len(lists)
    for heading, items in lists.items():
        nested = ["\n  - ".join(map(_code, item.split("\n"))) for item in items]
        most = _REASON_BYTES if heading == words.NO_EFFECT else _LIST_BYTES
        text = _list(nested, min(most, room))
        room -= _size(text)
        yield _fold(heading, str(len(items)), text)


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
    return _shortened(block)


def _shortened(block: list[str]) -> list[str]:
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


def _fenced(blocks: list[Fenced], language: str = "diff") -> str:
    text = "\n\n".join("\n".join(block) for block in blocks)
    fence = "`" * max(3, len(_longest_ticks(text)) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str, most: int = _LINE) -> str:
    """Return `text` as inline code, whatever backticks it holds."""
    text = _line(text, most)
    ticks = _longest_ticks(text) + "`"
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def _html(text: str) -> str:
    return re.sub(r"[^\w ()./-]", lambda match: f"&#{ord(match[0])};", _line(text))


def _line(text: str, most: int = _LINE) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most} characters cut)"


def _longest_ticks(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
