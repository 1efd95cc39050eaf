"""The causes of each field that changes in the history of a release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.history.causes import Cause
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import RenderedState
from chartquilt.kube.fields import field_at, line_balance
from chartquilt.kube.shape import FieldPath, Key
from chartquilt.patches.series import Entry


@dataclass(frozen=True)
class FieldStep:
    """One field's step from the value `before` to `after`, and its causes."""

    causes: tuple[Cause, ...]
    before: Any
    after: Any
    uncertain: bool = False
    """Whether some of `causes` may have had no part in it."""


Attribution = Callable[[Key, FieldPath], list[FieldStep]]
"""Gives the steps of one field of one object. The empty path asks what made or removed it."""


def blame_on(causes: tuple[Cause, ...]) -> Attribution:
    """Return an attribution that gives every field the same causes."""
    return lambda _key, _path: [FieldStep(causes, None, None)]


def blame_along(history: ReleaseHistory, steps: Sequence[RenderedStep]) -> Attribution:
    """Return an attribution that gives a field the causes of each step that changed it."""

    def blame(key: Key, path: FieldPath) -> list[FieldStep]:
        found = []
        for step in steps:
            if step.before.everything.get(key) is step.after.everything.get(key):
                continue
            before, after = _value_in(step.before, key, path), _value_in(step.after, key, path)
            if before != after:
                found += _narrow(history, step, FieldStep(step.causes, before, after), key, path)
        return found

    return blame


def patches_of(causes: Iterable[Cause]) -> tuple[str, ...]:
    """Return the names of the patches among `causes`, each once."""
    return tuple(dict.fromkeys(cause.patch for cause in causes if cause.patch))


def _value_in(state: RenderedState, key: Key, path: FieldPath) -> Any:
    """Return a field's value. For the empty path it tells only whether the object exists."""
    body = state.everything.get(key)
    if path:
        return field_at(body, path)
    return None if body is None else "exists"


def _narrow(
    history: ReleaseHistory, step: RenderedStep, change: FieldStep, key: Key, path: FieldPath
) -> list[FieldStep]:
    """Narrow `change`, which has all the causes of `step`, to those that changed the field."""
    if len(step.causes) == 1 or not patches_of(step.causes):
        return [change]
    if step.left_out is None or any(cause.origin == "upstream" for cause in step.causes):
        return [_narrow_by_both_series(history, change, key, path)]
    without = {cause: _value_in(state, key, path) for cause, state in step.left_out.items()}
    return _narrow_by_leaving_out(change, without)


def _narrow_by_leaving_out(change: FieldStep, without: Mapping[Cause, Any]) -> list[FieldStep]:
    """Keep the patches without which the field differs. `without` has its value without each.

    Those that could not be left out are cleared if the others account for every changed line.
    """
    proven = [
        FieldStep((cause,), without[cause], change.after)
        for cause in change.causes
        if cause in without and without[cause] != change.after
    ]
    untested = tuple(cause for cause in change.causes if cause not in without)
    explained = {line for one in proven for line in line_balance(one.before, one.after)}
    is_explained = explained.issuperset(line_balance(change.before, change.after))
    if proven and (is_explained or not untested):
        return proven
    rest = untested or change.causes
    uncertain = len(rest) > 1 and bool(patches_of(rest))
    return [*proven, replace(change, causes=rest, uncertain=uncertain)]


def _narrow_by_both_series(
    history: ReleaseHistory, change: FieldStep, key: Key, path: FieldPath
) -> FieldStep:
    """Keep the patches that do something else to the field than they did in the old series.

    This is for old patches that fit neither the new ones nor the new upstream, so that no state
    lies between them.
    """
    others = tuple(cause for cause in change.causes if not cause.patch)
    upstream = tuple(cause for cause in others if cause.origin == "upstream")
    if upstream and change.after is None and _is_removed_upstream(history, upstream[-1], key, path):
        return replace(change, causes=upstream)
    patches = []
    uncertain = False
    for cause in change.causes:
        if not cause.patch:
            continue
        source = cause.source or ""
        old = _lines_changed_by(history, history.old, source, cause.old, key, path)
        new = _lines_changed_by(history, history.new, source, cause.new, key, path)
        if old is None or new is None:
            patches.append(cause)
            uncertain = True
        elif old != new:
            patches.append(cause)
    causes = tuple(patches) or upstream or others
    return replace(change, causes=causes or change.causes, uncertain=uncertain or not causes)


def _is_removed_upstream(history: ReleaseHistory, cause: Cause, key: Key, path: FieldPath) -> bool:
    """Return whether only the old upstream, unpatched, has the field or its object."""
    old = history.rendered_after(history.old, cause.source or "", patches=0)
    new = history.rendered_after(history.new, cause.source or "", patches=0)
    if old is None or new is None:
        return False
    return any(
        _value_in(old, key, place) is not None and _value_in(new, key, place) is None
        for place in (path, ())
    )


def _lines_changed_by(
    history: ReleaseHistory,
    project: ProjectState,
    source: str,
    patch: Entry | None,
    key: Key,
    path: FieldPath,
) -> Mapping[tuple[str, str], int] | None:
    """Return what `patch` does to a field at its place in `project`; None if that is not known."""
    if patch is None or source not in project.state:
        return {}
    earlier = project.state[source].entries.index(patch)
    before = history.rendered_after(project, source, earlier)
    after = history.rendered_after(project, source, earlier + 1)
    if before is None or after is None:
        return None
    return line_balance(_value_in(before, key, path), _value_in(after, key, path))
