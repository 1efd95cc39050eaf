"""What a new upstream does to the rendered objects: those that vanish, and patches left idle."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from chartquilt.base import parallel
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.history.effects import has_effect
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_template_path
from chartquilt.patches.apply import Patched
from chartquilt.render.installation import Rendered
from chartquilt.render.release import Release
from chartquilt.series.conflict import some
from chartquilt.series.merge import undo
from chartquilt.series.repository import differing
from chartquilt.series.trial import Trial, following_versions

Changes = Mapping[str, tuple[Tree, Tree]]
"""By the name of each rebased patch: the source before it, and after it."""

_MOST_OBJECTS = 6


def vanished_objects(trial: Trial, old: Tree, new: Tree) -> list[str]:
    """A line for each kind of which the releases lose objects. A mere new name comes last."""
    lost: dict[tuple[bool, str], dict[str, str]] = {}
    remaining = set()
    for profile in trial.profiles:
        after = {_key(one.release): one for one in trial.rendered(new, profile=profile).renders}
        remaining |= {resource.kind for one in after.values() for resource in one.resources}
        for before in trial.rendered(old, profile=profile).renders:
            now = after.get(_key(before.release), Rendered(before.release))
            for resource, successor in () if now.error else _lost(before, now):
                is_renamed = successor is not None and successor.kind == resource.kind
                name = f"{before.release.name}/{resource.name}"
                notes = [f"now {successor.label}"] if successor else []
                notes += [f"profile {profile}"] if profile else []
                text = f"{name} ({', '.join(notes)})" if notes else name
                lost.setdefault((is_renamed, resource.kind), {}).setdefault(name, text)
    lines = []
    for is_renamed, kind in sorted(lost, key=lambda k: (k[0], k[1] in remaining, -len(lost[k]), k)):
        objects = [*lost[is_renamed, kind].values()]
        subject = f"{count(len(objects), f'{kind} object')} {'are' if objects[1:] else 'is'}"
        if is_renamed:
            lines.append(f"{subject} renamed, and so made anew: {some(objects, 1)}")
        else:
            rest = "" if kind in remaining else ", and none is left"
            lines.append(f"{subject} gone{rest}: {some(objects, _MOST_OBJECTS)}")
    return lines


def _key(release: Release) -> tuple[str, str]:
    return release.namespace, release.name


def _lost(before: Rendered, after: Rendered) -> Iterator[tuple[Resource, Resource | None]]:
    """Each object that is gone, with the new one of its name or its template, if that is clear."""
    old, new = ({(r.label, r.namespace): r for r in one.resources} for one in (before, after))
    gone = [resource for key, resource in old.items() if key not in new]
    added = [resource for key, resource in new.items() if key not in old]

    def are_alike(first: Resource, second: Resource) -> bool:
        workloads = all(pod_template_path(one.body) is not None for one in (first, second))
        renamed = (first.template, first.kind) == (second.template, second.kind)
        return renamed or (workloads and first.name == second.name)

    for resource in gone:
        heirs = [other for other in added if are_alike(resource, other)]
        is_clear = len(heirs) == 1 and sum(are_alike(other, heirs[0]) for other in gone) == 1
        yield resource, heirs[0] if is_clear else None


def idle_patches(trial: Trial, old: Patched, new: Tree, changes: Changes) -> list[str]:
    """A line for each patch that changed some rendered object before the rebase, and now none."""
    steps = {step.entry.name: (step.before, step.after) for step in old.steps}

    def is_idle(name: str) -> bool:
        with suppress(ChartquiltError):  # If it cannot be taken out, something needs it.
            if name in steps and not _has_effect(trial, new, *changes[name]):
                return _has_effect(trial, old.tree, *steps[name])
        return False

    idle = parallel.in_threads(is_idle, changes, "trying each patch")
    return [
        f"{name} has lost its effect: no object depends on its changes to "
        + some(differing(*changes[name]))
        for name, is_lost in zip(changes, idle, strict=True)
        if is_lost
    ]


def _has_effect(trial: Trial, whole: Tree, before: Tree, after: Tree) -> bool:
    """Return whether the patch from `before` to `after` has an effect on the `whole` series."""
    without = trial.workspace(undo(whole, before, after))
    return any(
        has_effect(trial.app(whole, profile), following_versions(without.app(profile)))
        for profile in trial.profiles
    )
