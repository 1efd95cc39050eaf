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
from chartquilt.masking.masker import Masker
from chartquilt.review import lines
from chartquilt.review.mask import mask_value
from chartquilt.review.model import Change, Field


def changes_between(
    release: str | None, old: Objects, new: Objects, blame: Attribution, masker: Masker
) -> tuple[list[Change], Counter[str]]:
    """Return the changed objects, and how many version labels and checksums were left out."""
    changes = []
    folded: Counter[str] = Counter()
    for key in sorted({**old, **new}, key=_sort_key):
        before, after = old.get(key), new.get(key)
        comes_or_goes = before is None or after is None
        object_steps = blame(key, ()) if comes_or_goes else []
        # What patches once did to an object does not matter when something else removes it.
        removal = []
        if after is None and not patches_of(_causes_of(object_steps[-1:])):
            removal = object_steps[-1:]
        causes = _causes_of(removal or object_steps)
        fields = []
        for path in differences(before, after):
            values = field_at(before, path), field_at(after, path)
            if kind := folds(path, *values):
                folded[kind] += 1
                continue
            steps = removal or blame(key, path)
            causes += _causes_of(steps)
            fields.append(_field(key, path, *values, steps, masker, whole=comes_or_goes))
        if fields:
            changes.append(_change(release, key, before, after, causes, fields, masker))
    return changes, folded


def changes_of(
    cause: Cause, history: ReleaseHistory, step: RenderedStep, masker: Masker
) -> Iterator[Change]:
    """Yield the part of a step's changes that its patch `cause` made, or may have made."""
    sides = step.before.everything, step.after.everything
    for change in changes_between(history.name, *sides, blame_along(history, [step]), masker)[0]:
        fields = tuple(field for field in change.fields if cause.patch in field.patches)
        if cause.patch in change.patches:
            yield replace(change, fields=fields or change.fields)


def change_kind(old: object, new: object) -> ChangeKind:
    """Return what happens to something that differs. A side that lacks it has None."""
    if old is None:
        return "added"
    return "removed" if new is None else "changed"


def _sort_key(key: Key) -> tuple[bool, str, str, str]:
    """Sort the HelmRelease and its values first, and the rest by kind and name."""
    return key.kind not in ("HelmRelease", VALUES), key.kind, key.name, key.namespace or ""


def _causes_of(steps: Iterable[FieldStep]) -> list[Cause]:
    return [cause for step in steps for cause in step.causes]


def _origin(causes: Sequence[Cause]) -> Origin:
    """Return ``patch`` if one is among `causes`, and else the origin of the last cause."""
    if patches_of(causes):
        return "patch"
    return causes[-1].origin if causes else "manifest"


def _change(
    release: str | None,
    key: Key,
    old: Any,
    new: Any,
    causes: list[Cause],
    fields: list[Field],
    masker: Masker,
) -> Change:
    """Return one object's change. An object that comes or goes is also given whole, as YAML."""
    kind = change_kind(old, new)
    origin = _origin(causes)
    source = next((cause.source for cause in causes if cause.origin == origin), None)
    patches = patches_of(sorted(causes, key=lambda cause: cause.position))
    change = Change(release, key.namespace, key.label, kind, origin, source, patches, tuple(fields))
    if kind == "changed":
        return change
    old, new = (mask_value(masker, key.kind, (), body) for body in (old, new))
    return replace(change, whole=lines.hunks(lines.text_of(old, old), lines.text_of(new, new)))


def _field(
    key: Key,
    path: FieldPath,
    old: Any,
    new: Any,
    steps: list[FieldStep],
    masker: Masker,
    *,
    whole: bool,
) -> Field:
    """Return one masked field. In an object that comes or goes `whole`, only texts get hunks."""
    old_shown, new_shown = (
        mask_value(masker, key.kind, path, old),
        mask_value(masker, key.kind, path, new),
    )
    old, new = plain(old), plain(new)
    new_shown = lines.mark_changed(old, new, old_shown, new_shown)
    causes = _causes_of(steps)
    patches = patches_of(causes)
    is_text = any(isinstance(value, str) and "\n" in value.strip() for value in (old, new))
    uncertain = any(step.uncertain for step in steps)
    field = Field(
        spell(path), old_shown, new_shown, _origin(causes), patches, (), is_text, uncertain
    )
    if whole and not is_text:
        return field
    # With several patches, each hunk names those that changed one of its lines.
    balances = []
    if len(patches) > 1:
        balances = [(step, line_balance(step.before, step.after)) for step in steps]

    def patches_behind(signed_lines: set[tuple[str, str]]) -> tuple[str, ...]:
        writers = [step for step, balance in balances if signed_lines & balance.keys()]
        return patches_of(_causes_of(writers))

    old_text, new_text = lines.texts_of(old, new, old_shown, new_shown)
    return replace(field, hunks=lines.hunks(old_text, new_text, patches_behind))
