"""The patches that lose their rendered effect in a rebase, wholly or in part.

A patch's effect is the difference between the finished series and the same without that patch. It
is measured on the old upstream and on the new one, and the two are compared field by field.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from chartquilt.base import parallel
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.history.effects import may_change, with_and_without
from chartquilt.history.release_state import ReleaseState, RenderedState, Renderer
from chartquilt.kube.fields import changed_fields, field_at, line_balance
from chartquilt.kube.shape import FieldPath, Key, spell
from chartquilt.patches.apply import Patched
from chartquilt.series.conflict import some
from chartquilt.series.merge import undo
from chartquilt.series.repository import differing
from chartquilt.series.trial import Trial, following_versions

Changes = Mapping[str, tuple[Tree, Tree]]
"""By the name of each rebased patch: the source before it, and after it."""

_Pair = tuple[RenderedState, RenderedState]
"""A release without a patch, and with it."""

_Effect = dict[tuple[str | None, str], _Pair]
"""By profile and release, for each release whose chart the patch changes."""


def weakened_patches(trial: Trial, old: Patched, new: Tree, changes: Changes) -> list[str]:
    """Return a line for each patch that changes less on `new` than it did on the old upstream."""
    steps = {step.entry.name: (step.before, step.after) for step in old.steps}

    def loss_of(name: str) -> str:
        trees = _with_and_without([(old.tree, *steps[name]), (new, *changes[name])])
        try:
            was, now = (_effect(trial, *pair) for pair in trees)
        except ChartquiltError:  # The project needs the patch to build at all.
            return ""
        if not any(may_change(*pair) for pair in was.values()):
            return ""
        if not any(may_change(*pair) for pair in now.values()):
            files = some(differing(*changes[name]))
            return f"{name} has lost its effect: no object depends on its changes to {files}"
        lost = list(dict.fromkeys(_lost_fields(trial, trees[1][0], was, now)))
        return f"{name} has lost a part of its effect: {some(lost)}" if lost else ""

    names = [name for name in changes if name in steps]
    return list(filter(None, parallel.in_threads(loss_of, names, "trying each patch")))


def _with_and_without(sides: list[tuple[Tree, Tree, Tree]]) -> list[tuple[Tree, Tree]]:
    """Return each side's source with the patch and without it.

    A side is the finished source, and the source before and after the patch. A patch on which a
    later one builds cannot be taken out, and is judged at its place.
    """
    try:
        return [(whole, undo(whole, before, after)) for whole, before, after in sides]
    except ChartquiltError:
        return [(after, before) for _, before, after in sides]


def _effect(trial: Trial, whole: Tree, without: Tree) -> _Effect:
    workspace = trial.workspace(without)
    effect = {}
    for profile in trial.profiles:
        apps = trial.app(whole, profile), following_versions(workspace.app(profile))
        for release, before, after in with_and_without(*apps):
            effect[profile, release] = before, after
    return effect


def _lost_fields(trial: Trial, whole: Tree, was: _Effect, now: _Effect) -> Iterator[str]:
    """Yield the name of each field that the patch changed, and changes less or not at all now."""
    for (profile, release), old in was.items():
        new = now.get((profile, release)) or _unaffected(trial, whole, profile, release)
        if new is None or any(state.error for state in (*old, *new)):
            continue
        for key, path in _lost_in(old, new):
            yield f"{release} {key.label} {spell(path)}".rstrip()


def _unaffected(trial: Trial, whole: Tree, profile: str | None, label: str) -> _Pair | None:
    """Return the pair for a release whose chart the patch no longer changes."""
    app = trial.app(whole, profile)
    for release in app.releases:
        if release.label == label and release.chart:
            state = ReleaseState(app, release, release.chart)
            objects = Renderer(state).rendered(state)
            return objects, objects
    return None


def _lost_in(old: _Pair, new: _Pair) -> Iterator[tuple[Key, FieldPath]]:
    was = list(changed_fields(old[0].objects, old[1].objects))
    gained = set(changed_fields(new[0].objects, new[1].objects)).difference(was)
    moved = [(key, path[-1:], _value(new[1], key, path)) for key, path in gained]
    for key, path in was:
        if key not in new[1].objects:
            continue  # It stays removed, or is among the objects that vanish.
        if key not in old[1].objects:
            yield key, ()
            continue
        unpatched, patched, upstream, result = (_value(one, key, path) for one in (*old, *new))
        if result == patched or (key, path[-1:], patched) in moved:
            continue
        # A text or a list item is one field, of which the patch may now change fewer lines.
        then, now = _added(unpatched, patched), _added(upstream, result)
        missing = then - _added(None, result)
        if key not in old[0].objects:
            # All of the patch's own object is its effect, also what upstream's helpers put in.
            is_lost = result in (None, "")
        elif then:
            is_lost = bool(missing) and len(now) < len(then)
        else:  # The patch only took lines away, and they are back.
            is_lost = bool(_added(patched, unpatched) & _added(None, result))
        if is_lost:
            yield key, path


def _value(state: RenderedState, key: Key, path: FieldPath) -> Any:
    return field_at(state.objects.get(key), path)


def _added(before: Any, after: Any) -> set[str]:
    """Return the lines that `after` has and `before` lacks."""
    return {line for sign, line in line_balance(before, after) if sign == "+"}
