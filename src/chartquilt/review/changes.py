"""Turn two sets of objects into changes, and name the causes of each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from chartquilt.history.blame import Attribution, FieldStep, blame_along, patches_of
from chartquilt.history.causes import Cause, ChangeKind, Origin
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import VALUES
from chartquilt.kube.fields import differences, field_at, folds, line_balance
from chartquilt.kube.shape import FieldPath, Key, Objects, plain, spell
from chartquilt.review import lines
from chartquilt.review.mask import Masker
from chartquilt.review.model import Change, Field


def changes_between(
    release: str | None, old: Objects, new: Objects, blame: Attribution, masker: Masker
) -> tuple[list[Change], Counter[str]]:
    """The changes, and how many version labels and checksums were folded."""
    changes, folded = [], Counter[str]()
    for key in sorted({**old, **new}, key=_position):
        before, after = old.get(key), new.get(key)
        whole = before is None or after is None
        makers = blame(key, ()) if whole else []
        # What patches once did to an object does not matter when something else removes it.
        withdrawn = makers[-1:] if after is None and not patches_of(_causes(makers[-1:])) else []
        fields, causes = [], _causes(withdrawn or makers)
        for path in differences(before, after):
            pair = field_at(before, path), field_at(after, path)
            if fold := folds(path, *pair):
                folded[fold] += 1
                continue
            suspects = withdrawn or blame(key, path)
            causes += _causes(suspects)
            fields.append(_field(key, path, *pair, suspects, masker, whole=whole))
        if fields:
            changes.append(_change(release, key, before, after, causes, fields, masker))
    return changes, folded


def changes_of(
    cause: Cause, history: ReleaseHistory, step: RenderedStep, masker: Masker
) -> Iterator[Change]:
    """The part of a step's changes that one of its patches made, or may have made."""
    sides = step.before.everything, step.after.everything
    for change in changes_between(history.name, *sides, blame_along(history, [step]), masker)[0]:
        fields = tuple(field for field in change.fields if cause.patch in field.patches)
        if cause.patch in change.patches:
            yield replace(change, fields=fields or change.fields)


def _position(key: Key) -> tuple[bool, str, str, str]:
    return key.kind not in ("HelmRelease", VALUES), key.kind, key.name, key.namespace or ""


def _causes(suspects: Iterable[FieldStep]) -> list[Cause]:
    return [cause for step in suspects for cause in step.causes]


def _origin(causes: Sequence[Cause]) -> Origin:
    """``patch`` where one had a part in it, else the origin of the last cause."""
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
    suspects: list[FieldStep],
    masker: Masker,
    *,
    whole: bool,
) -> Field:
    """One changed field, masked. In an object that comes or goes `whole`, only texts get hunks."""
    old_shown, new_shown = masker.value(key.kind, path, old), masker.value(key.kind, path, new)
    old, new = plain(old), plain(new)
    new_shown = lines.mark_changed(old, new, old_shown, new_shown)
    causes = _causes(suspects)
    patches = patches_of(causes)
    is_text = any(isinstance(value, str) and "\n" in value.strip() for value in (old, new))
    uncertain = any(step.uncertain for step in suspects)
    field = Field(
        spell(path), old_shown, new_shown, _origin(causes), patches, (), is_text, uncertain
    )
    if whole and not is_text:
        return field
    balances = [
        (step, line_balance(step.before, step.after))
        for step in (suspects if len(patches) > 1 else ())
    ]

    def behind(signed: set[tuple[str, str]]) -> tuple[str, ...]:
        return patches_of(_causes(one for one, balance in balances if signed & balance.keys()))

    old_text, new_text = lines.texts_of(old, new, old_shown, new_shown)
    return replace(field, hunks=lines.hunks(old_text, new_text, behind))
