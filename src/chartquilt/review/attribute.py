"""Turn two sets of objects into changes, and name the causes of each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.review import lines
from chartquilt.review.fields import differences, field_at, folds
from chartquilt.review.mask import Masker
from chartquilt.review.model import Change, ChangeKind, Field, Origin
from chartquilt.review.route import Cause
from chartquilt.review.shape import FieldPath, Key, Objects, plain, spell
from chartquilt.review.track import Track, Transition
from chartquilt.review.view import VALUES, View


@dataclass(frozen=True)
class Suspect:
    """A change of one field from `before` to `after`, and its causes."""

    causes: tuple[Cause, ...]
    before: Any
    after: Any
    uncertain: bool = False
    """Whether some of `causes` may have had no part in it."""


Attribution = Callable[[Key, FieldPath], list[Suspect]]


def blame_on(causes: tuple[Cause, ...]) -> Attribution:
    """The same causes for every field."""
    return lambda _key, _path: [Suspect(causes, None, None)]


def blame_along(track: Track, steps: Sequence[Transition]) -> Attribution:
    """Every step that changed the field; for the empty path, that made or removed the object."""

    def blame(key: Key, path: FieldPath) -> list[Suspect]:
        found = []
        for step in steps:
            old, new = step.before.everything.get(key), step.after.everything.get(key)
            if old is not new and _state(old, path) != _state(new, path):
                found += _suspects(track, step, key, path)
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


def changes_of(cause: Cause, track: Track, step: Transition, masker: Masker) -> Iterator[Change]:
    """The part of a step's changes that one of its patches made, or may have made."""
    sides = step.before.everything, step.after.everything
    for change in changes_between(track.name, *sides, blame_along(track, [step]), masker)[0]:
        fields = tuple(field for field in change.fields if cause.patch in field.patches)
        if cause.patch in change.patches:
            yield replace(change, fields=fields or change.fields)


def patches_of(causes: Iterable[Cause]) -> tuple[str, ...]:
    """The names of the patches among `causes`, each once."""
    return tuple(dict.fromkeys(cause.patch for cause in causes if cause.patch))


def _position(key: Key) -> tuple[bool, str, str, str]:
    return key.kind not in ("HelmRelease", VALUES), key.kind, key.name, key.namespace or ""


def _causes(suspects: Iterable[Suspect]) -> list[Cause]:
    return [cause for suspect in suspects for cause in suspect.causes]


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
    suspects: list[Suspect],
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
    uncertain = any(suspect.uncertain for suspect in suspects)
    field = Field(
        spell(path), old_shown, new_shown, _origin(causes), patches, (), is_text, uncertain
    )
    if whole and not is_text:
        return field
    balances = [
        (suspect, _balance(suspect.before, suspect.after))
        for suspect in (suspects if len(patches) > 1 else ())
    ]

    def behind(signed: set[tuple[str, str]]) -> tuple[str, ...]:
        return patches_of(_causes(one for one, balance in balances if signed & balance.keys()))

    old_text, new_text = lines.texts_of(old, new, old_shown, new_shown)
    return replace(field, hunks=lines.hunks(old_text, new_text, behind))


def _state(body: Any, path: FieldPath) -> Any:
    """A field's value; for the empty path, only whether the object exists."""
    return field_at(body, path) if path else None if body is None else "exists"


def _state_in(view: View, key: Key, path: FieldPath) -> Any:
    return _state(view.everything.get(key), path)


def _suspects(track: Track, step: Transition, key: Key, path: FieldPath) -> list[Suspect]:
    """Which of a step's causes changed the field."""
    whole = Suspect(
        step.causes, _state_in(step.before, key, path), _state_in(step.after, key, path)
    )
    if len(step.causes) == 1 or not patches_of(step.causes):
        return [whole]
    if step.left_out is None or any(cause.origin == "upstream" for cause in step.causes):
        return [_by_both_series(track, whole, key, path)]
    without = {cause: _state_in(view, key, path) for cause, view in step.left_out.items()}
    return _by_leaving_out(whole, without)


def _by_leaving_out(whole: Suspect, without: Mapping[Cause, Any]) -> list[Suspect]:
    """A patch is a cause if the field differs without it.

    Those that could not be left out are cleared if the others account for every changed line.
    """
    tested = [cause for cause in whole.causes if cause in without]
    shown = [Suspect((c,), without[c], whole.after) for c in tested if without[c] != whole.after]
    explained = {line for one in shown for line in _balance(one.before, one.after)}
    if shown and explained.issuperset(_balance(whole.before, whole.after)):
        return shown
    rest = tuple(cause for cause in whole.causes if cause not in without)
    if shown and not rest:
        return shown
    rest = rest or whole.causes
    return [*shown, replace(whole, causes=rest, uncertain=len(rest) > 1 and bool(patches_of(rest)))]


def _by_both_series(track: Track, whole: Suspect, key: Key, path: FieldPath) -> Suspect:
    """Where the old patches do not fit the new ones or the new upstream, no state lies between.

    A patch is then a cause if it does something else to the field than it did in the old series.
    """
    others = tuple(cause for cause in whole.causes if not cause.patch)
    upstream = tuple(cause for cause in others if cause.origin == "upstream")
    if upstream and whole.after is None and _removed_upstream(track, upstream[-1], key, path):
        return replace(whole, causes=upstream)
    kept, unknown = [], False
    for cause in (cause for cause in whole.causes if cause.patch):
        old, new = _effects(track, cause, key, path)
        if old is None or new is None or old != new:
            kept.append(cause)
            unknown = unknown or old is None or new is None
    causes = tuple(kept) or upstream or others
    return replace(whole, causes=causes or whole.causes, uncertain=unknown or not causes)


def _removed_upstream(track: Track, cause: Cause, key: Key, path: FieldPath) -> bool:
    """Whether the old upstream, unpatched, has the field or its object, and the new one has not."""
    counts = {cause.source or "": 0}
    old, new = (track.view_at(s, s.up_to("", counts).state) for s in (track.old, track.new))
    if old is None or new is None or old.error or new.error:
        return False
    places = path, ()
    return any(
        _state_in(old, key, p) is not None and _state_in(new, key, p) is None for p in places
    )


def _effects(track: Track, cause: Cause, key: Key, path: FieldPath) -> Iterator[object]:
    """What the patch does to the field on each side; None where that is not known."""
    for side, entry in ((track.old, cause.old), (track.new, cause.new)):
        stack = side.state.get(cause.source or "")
        if entry is None or stack is None:
            yield {}
            continue
        index = stack.entries.index(entry)
        states = (side.up_to("", {cause.source or "": n}).state for n in (index, index + 1))
        views = [view for s in states if (view := track.view_at(side, s)) and not view.error]
        yield _balance(*(_state_in(view, key, path) for view in views)) if views[1:] else None


def _balance(before: Any, after: Any) -> Mapping[tuple[str, str], int]:
    return lines.line_balance(plain(before), plain(after))
