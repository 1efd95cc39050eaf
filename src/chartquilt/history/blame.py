"""Name the causes of each changed field."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import RenderedState
from chartquilt.kube.fields import field_at, line_balance
from chartquilt.kube.shape import FieldPath, Key


@dataclass(frozen=True)
class FieldStep:
    """A change of one field from `before` to `after`, and its causes."""

    causes: tuple[Cause, ...]
    before: Any
    after: Any
    uncertain: bool = False
    """Whether some of `causes` may have had no part in it."""


Attribution = Callable[[Key, FieldPath], list[FieldStep]]


def blame_on(causes: tuple[Cause, ...]) -> Attribution:
    """The same causes for every field."""
    return lambda _key, _path: [FieldStep(causes, None, None)]


def blame_along(history: ReleaseHistory, steps: Sequence[RenderedStep]) -> Attribution:
    """Every step that changed the field; for the empty path, that made or removed the object."""

    def blame(key: Key, path: FieldPath) -> list[FieldStep]:
        found = []
        for step in steps:
            old, new = step.before.everything.get(key), step.after.everything.get(key)
            if old is not new and _state(old, path) != _state(new, path):
                found += _suspects(history, step, key, path)
        return found

    return blame


def patches_of(causes: Iterable[Cause]) -> tuple[str, ...]:
    """The names of the patches among `causes`, each once."""
    return tuple(dict.fromkeys(cause.patch for cause in causes if cause.patch))


def _state(body: Any, path: FieldPath) -> Any:
    """A field's value; for the empty path, only whether the object exists."""
    return field_at(body, path) if path else None if body is None else "exists"


def _state_in(view: RenderedState, key: Key, path: FieldPath) -> Any:
    return _state(view.everything.get(key), path)


def _suspects(
    history: ReleaseHistory, step: RenderedStep, key: Key, path: FieldPath
) -> list[FieldStep]:
    """Which of a step's causes changed the field."""
    whole = FieldStep(
        step.causes, _state_in(step.before, key, path), _state_in(step.after, key, path)
    )
    if len(step.causes) == 1 or not patches_of(step.causes):
        return [whole]
    if step.left_out is None or any(cause.origin == "upstream" for cause in step.causes):
        return [_by_both_series(history, whole, key, path)]
    without = {cause: _state_in(view, key, path) for cause, view in step.left_out.items()}
    return _by_leaving_out(whole, without)


def _by_leaving_out(whole: FieldStep, without: Mapping[Cause, Any]) -> list[FieldStep]:
    """A patch is a cause if the field differs without it.

    Those that could not be left out are cleared if the others account for every changed line.
    """
    tested = [cause for cause in whole.causes if cause in without]
    shown = [FieldStep((c,), without[c], whole.after) for c in tested if without[c] != whole.after]
    explained = {line for one in shown for line in line_balance(one.before, one.after)}
    if shown and explained.issuperset(line_balance(whole.before, whole.after)):
        return shown
    rest = tuple(cause for cause in whole.causes if cause not in without)
    if shown and not rest:
        return shown
    rest = rest or whole.causes
    return [*shown, replace(whole, causes=rest, uncertain=len(rest) > 1 and bool(patches_of(rest)))]


def _by_both_series(
    history: ReleaseHistory, whole: FieldStep, key: Key, path: FieldPath
) -> FieldStep:
    """Where the old patches do not fit the new ones or the new upstream, no state lies between.

    A patch is then a cause if it does something else to the field than it did in the old series.
    """
    others = tuple(cause for cause in whole.causes if not cause.patch)
    upstream = tuple(cause for cause in others if cause.origin == "upstream")
    if upstream and whole.after is None and _removed_upstream(history, upstream[-1], key, path):
        return replace(whole, causes=upstream)
    kept, unknown = [], False
    for cause in (cause for cause in whole.causes if cause.patch):
        old, new = _effects(history, cause, key, path)
        if old is None or new is None or old != new:
            kept.append(cause)
            unknown = unknown or old is None or new is None
    causes = tuple(kept) or upstream or others
    return replace(whole, causes=causes or whole.causes, uncertain=unknown or not causes)


def _removed_upstream(history: ReleaseHistory, cause: Cause, key: Key, path: FieldPath) -> bool:
    """Whether the old upstream, unpatched, has the field or its object, and the new one has not."""
    counts = {cause.source or "": 0}
    old, new = (
        history.rendered_at(s, s.up_to("", counts).state) for s in (history.old, history.new)
    )
    if old is None or new is None or old.error or new.error:
        return False
    places = path, ()
    return any(
        _state_in(old, key, p) is not None and _state_in(new, key, p) is None for p in places
    )


def _effects(history: ReleaseHistory, cause: Cause, key: Key, path: FieldPath) -> Iterator[object]:
    """What the patch does to the field on each side; None where that is not known."""
    for side, entry in ((history.old, cause.old), (history.new, cause.new)):
        stack = side.state.get(cause.source or "")
        if entry is None or stack is None:
            yield {}
            continue
        index = stack.entries.index(entry)
        states = (side.up_to("", {cause.source or "": n}).state for n in (index, index + 1))
        views = [view for s in states if (view := history.rendered_at(side, s)) and not view.error]
        yield line_balance(*(_state_in(view, key, path) for view in views)) if views[1:] else None
