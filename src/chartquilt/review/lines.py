"""Line diffs. The true text decides what changed; the masked text is what is shown."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from chartquilt.kube.fields import lines_of_value
from chartquilt.masking.credentials import HIDDEN
from chartquilt.review.mask import CHANGED
from chartquilt.review.model import DiffHunk, DiffLine

_CONTEXT = 2
_NO_NEWLINE = " (no newline at the end)"


@dataclass(frozen=True)
class MaskedText:
    """The lines of a text as they are, and as they are shown."""

    true: list[str]
    shown: list[str]


def text_of(true: Any, shown: Any) -> MaskedText:
    """Return the lines of a value and of its masked form. What is no text is spelt as YAML."""
    lines, masked = lines_of_value(true), lines_of_value(shown)
    return MaskedText(lines if len(lines) == len(masked) else masked, masked)


def mark_changed(old: Any, new: Any, old_shown: Any, new_shown: Any) -> Any:
    """Return `new_shown`, with ``(masked, changed)`` where only a masked part differs."""
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        before = MaskedText(old.split("\n"), old_shown.split("\n"))
        after = MaskedText(new.split("\n"), new_shown.split("\n"))
        for tag, start, end, new_start, new_end in _matcher(before, after).get_opcodes():
            if tag != "replace":
                continue
            for index in range(new_start, new_end):
                if after.shown[index] in before.shown[start:end]:
                    after.shown[index] = after.shown[index].replace(HIDDEN, CHANGED)
        return "\n".join(after.shown)
    if isinstance(old, list) and isinstance(new, list):
        return [
            _marked(shown) if true not in old and shown in old_shown else shown
            for true, shown in zip(new, new_shown, strict=True)
        ]
    return _marked(new_shown) if old != new and old_shown == new_shown else new_shown


def hunks(
    old: MaskedText,
    new: MaskedText,
    blame: Callable[[set[tuple[str, str]]], tuple[str, ...]] = lambda _: (),
) -> tuple[DiffHunk, ...]:
    """Return the line diff. `blame` names the patches behind some lines, each with its sign."""
    result = []
    for group in _matcher(old, new).get_grouped_opcodes(_CONTEXT):
        lines: list[DiffLine] = []
        signed = set()
        for tag, start, end, new_start, new_end in group:
            olds, news = range(start, end), range(new_start, new_end)
            if tag == "equal":
                lines += _context(old, new, olds, news)
                continue
            lines += [DiffLine("-", old.shown[i], i + 1, None) for i in olds]
            lines += [DiffLine("+", new.shown[i], None, i + 1) for i in news]
            signed |= {("-", old.true[i]) for i in olds} | {("+", new.true[i]) for i in news}
        result.append(DiffHunk(tuple(lines), blame(signed)))
    return tuple(result)


def texts_of(old: Any, new: Any, old_shown: Any, new_shown: Any) -> tuple[MaskedText, MaskedText]:
    """Return the lines of both sides, with a note where only the final newline differs."""
    before, after = text_of(old, old_shown), text_of(new, new_shown)
    if before.true == after.true and old != new:
        for text, value in ((before, old), (after, new)):
            if isinstance(value, str) and not value.endswith("\n"):
                text.shown[-1] += _NO_NEWLINE
                text.true[-1] += "\n"
    return before, after


def _context(old: MaskedText, new: MaskedText, olds: range, news: range) -> Iterator[DiffLine]:
    for i, j in zip(olds, news, strict=True):
        # One side alone may show a line to be a credential.
        text = old.shown[i] if HIDDEN in old.shown[i] else new.shown[j]
        yield DiffLine(" ", text, i + 1, j + 1)


def _matcher(old: MaskedText, new: MaskedText) -> SequenceMatcher[str]:
    # Without its shortcut for frequent lines, difflib takes minutes over very long texts.
    return SequenceMatcher(None, old.true, new.true, autojunk=len(new.true) > 3000)


def _marked(shown: Any) -> Any:
    """Return a masked value in which every mask says that it has changed."""
    if isinstance(shown, dict):
        return {key: _marked(item) for key, item in shown.items()}
    if isinstance(shown, list):
        return [_marked(item) for item in shown]
    return shown.replace(HIDDEN, CHANGED) if isinstance(shown, str) else shown
