"""The rendered objects that vanish with a new upstream."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_template_path
from chartquilt.render.installation import Rendered
from chartquilt.render.release import Release
from chartquilt.series.conflict import some
from chartquilt.series.trial import Trial

_MOST_OBJECTS = 6


def vanished_objects(trial: Trial, old: Tree, new: Tree) -> list[str]:
    """Return a line for each kind of which the releases lose objects, the gravest first."""
    # Both hold, by kind and then by release/name, how the object is described.
    gone: dict[str, dict[str, str]] = {}
    renamed: dict[str, dict[str, str]] = {}
    kinds_left = set()
    for profile in trial.profiles:
        after = {_key(one.release): one for one in trial.rendered(new, profile=profile).renders}
        kinds_left |= {resource.kind for one in after.values() for resource in one.resources}
        for before in trial.rendered(old, profile=profile).renders:
            now = after.get(_key(before.release), Rendered(before.release))
            if now.error:
                continue
            for resource, successor in _gone_objects(before, now):
                group = renamed if successor and successor.kind == resource.kind else gone
                name = f"{before.release.name}/{resource.name}"
                text = _described(name, successor, profile)
                group.setdefault(resource.kind, {}).setdefault(name, text)

    def by_gravity(group: dict[str, dict[str, str]]) -> list[str]:
        return sorted(group, key=lambda kind: (kind in kinds_left, -len(group[kind]), kind))

    lines = []
    for kind in by_gravity(gone):
        objects = list(gone[kind].values())
        rest = "" if kind in kinds_left else ", and none is left"
        lines.append(f"{_subject(kind, objects)} gone{rest}: {some(objects, _MOST_OBJECTS)}")
    for kind in by_gravity(renamed):
        objects = list(renamed[kind].values())
        lines.append(f"{_subject(kind, objects)} renamed, and so made anew: {some(objects, 1)}")
    return lines


def _described(name: str, successor: Resource | None, profile: str | None) -> str:
    notes = []
    if successor:
        notes.append(f"now {successor.label}")
    if profile:
        notes.append(f"profile {profile}")
    return f"{name} ({', '.join(notes)})" if notes else name


def _subject(kind: str, objects: list[str]) -> str:
    return f"{count(len(objects), f'{kind} object')} {'is' if len(objects) == 1 else 'are'}"


def _key(release: Release) -> tuple[str, str]:
    return release.namespace, release.name


def _gone_objects(before: Rendered, after: Rendered) -> Iterator[tuple[Resource, Resource | None]]:
    """Yield each object that is gone, with the new one that clearly takes its place, if any."""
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
