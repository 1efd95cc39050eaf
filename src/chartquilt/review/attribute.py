"""Turn two sets of objects into changes, and lay each field to its causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.review import lines
from chartquilt.review.fields import differences, field_at, folds
from chartquilt.review.mask import Masker
from chartquilt.review.model import Change, ChangeKind, Field, Origin
from chartquilt.review.route import Cause
from chartquilt.review.shape import FieldPath, Key, Objects, plain, spell
from chartquilt.review.track import Track, Transition
from chartquilt.review.view import VALUES


@dataclass(frozen=True)
class Suspect:
    """What `causes` made of one field."""

    causes: tuple[Cause, ...]
    before: Any
    after: Any


Attribution = Callable[[Key, FieldPath], list[Suspect]]


def blame_on(causes: tuple[Cause, ...]) -> Attribution:
    return lambda _key, _path: [Suspect(causes, None, None)]


def blame_along(track: Track, steps: Sequence[Transition]) -> Attribution:
    """Every step that changed the field; for the empty path, that made or removed the object."""

    def blame(key: Key, path: FieldPath) -> list[Suspect]:
        found = []
        for step in steps:
            old, new = step.before.everything.get(key), step.after.everything.get(key)
            before, after = field_at(old, path), field_at(new, path)
            if (before != after) if path else ((old is None) != (new is None)):
                found.append(Suspect(_sifted(track, step.causes, key, path), before, after))
        return found

    return blame


def changes_between(
    release: str | None, old: Objects, new: Objects, blame: Attribution, masker: Masker
) -> tuple[list[Change], Counter[str]]:
    """The changes, and how many version labels and checksums were folded."""
    changes, folded = [], Counter[str]()
    for key in sorted({**old, **new}, key=_position):
        before, after = old.get(key), new.get(key)
        whole = before is None or after is None
        fields, causes = [], _causes(blame(key, ())) if whole else []
        for path in differences(before, after):
            pair = field_at(before, path), field_at(after, path)
            if fold := folds(path, *pair):
                folded[fold] += 1
                continue
            suspects = blame(key, path)
            causes += _causes(suspects)
            fields.append(_field(key, path, *pair, suspects, masker, whole=whole))
        if fields:
            changes.append(_change(release, key, before, after, causes, fields, masker))
    return changes, folded


def patches_of(causes: Iterable[Cause]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(cause.patch for cause in causes if cause.patch))


def _position(key: Key) -> tuple[bool, str, str, str]:
    return key.kind not in ("HelmRelease", VALUES), key.kind, key.name, key.namespace or ""


def _causes(suspects: Iterable[Suspect]) -> list[Cause]:
    return [cause for suspect in suspects for cause in suspect.causes]


def _origin(causes: Sequence[Cause]) -> Origin:
    """A patch where one had a part in it, else whatever had the last word."""
    return "patch" if patches_of(causes) else causes[-1].origin if causes else "manifest"


def _change(
    release: str | None,
    key: Key,
    old: Any,
    new: Any,
    causes: list[Cause],
    fields: list[Field],
    masker: Masker,
) -> Change:
    kind: ChangeKind = "added" if old is None else "removed" if new is None else "changed"
    origin = _origin(causes)
    source = next((cause.source for cause in causes if cause.origin == origin), None)
    patches = patches_of(sorted(causes, key=lambda cause: cause.position))
    change = Change(release, key.namespace, key.label, kind, origin, source, patches, tuple(fields))
    if kind == "changed":
        return change
    old, new = (masker.value(key.kind, (), body) for body in (old, new))
    return replace(change, whole=lines.hunks(lines.text_of(old, old), lines.text_of(new, new)))


def _field(
    key: Key,
    path: FieldPath,
    old: Any,
    new: Any,
    suspects: list[Suspect],
    masker: Masker,
    *,
    whole: bool,
) -> Field:
    """An object that comes or goes `whole` is shown whole, and its short fields need no lines."""
    old_shown, new_shown = masker.value(key.kind, path, old), masker.value(key.kind, path, new)
    old, new = plain(old), plain(new)
    new_shown = lines.mark_changed(old, new, old_shown, new_shown)
    causes = _causes(suspects)
    patches = patches_of(causes)
    is_text = any(isinstance(value, str) and "\n" in value.strip() for value in (old, new))
    field = Field(spell(path), old_shown, new_shown, _origin(causes), patches, (), is_text)
    if whole and not is_text:
        return field
    balances = [
        (suspect, lines.line_balance(plain(suspect.before), plain(suspect.after)))
        for suspect in (suspects if len(patches) > 1 else ())
    ]

    def behind(signed: set[tuple[str, str]]) -> tuple[str, ...]:
        return patches_of(_causes(one for one, balance in balances if signed & balance.keys()))

    old_text, new_text = lines.texts_of(old, new, old_shown, new_shown)
    return replace(field, hunks=lines.hunks(old_text, new_text, behind))


def _sifted(
    track: Track, causes: tuple[Cause, ...], key: Key, path: FieldPath
) -> tuple[Cause, ...]:
    """Where an old patch does not fit the new upstream, no state lies between the two.

    The patch is then to blame if it does something else to the field than it did before.
    """
    upstream = tuple(cause for cause in causes if cause.origin == "upstream")
    if not upstream or not patches_of(causes):
        return causes
    kept = []
    for cause in causes:
        doings = list(_doings(track, cause, key, path)) if cause.patch else []
        if cause.patch and (None in doings or doings[0] != doings[1]):
            kept.append(cause)
    return tuple(kept) or upstream


def _doings(track: Track, cause: Cause, key: Key, path: FieldPath) -> Iterator[object]:
    """What the patch does to the field on each side; None where that is not known."""
    for side, entry in ((track.old, cause.old), (track.new, cause.new)):
        stack = side.state.get(cause.source or "")
        if entry is None or stack is None:
            yield {}
            continue
        index = stack.entries.index(entry)
        states = (side.up_to("", {cause.source or "": n}).state for n in (index, index + 1))
        views = [view for s in states if (view := track.view_at(side, s)) and not view.error]
        values = [plain(field_at(view.everything.get(key), path)) for view in views]
        yield lines.line_balance(*values) if len(values) == 2 else None
