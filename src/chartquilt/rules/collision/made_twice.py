"""One object that two releases make, or two templates of one release."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from chartquilt.checks import locator
from chartquilt.checks.about import about_object
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.repeats import some_of
from chartquilt.install.applying import applies_server_side, is_applied
from chartquilt.install.model import model_of
from chartquilt.kube.hooks import delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.render.target import Target

_Made = tuple[Rendered, Resource]


_NAME = "metadata", "name"


@dataclass(frozen=True)
class _Collision:
    first: _Made
    second: _Made
    message: str
    severity: Severity


def objects_made_twice(app: Installation) -> Iterator[Finding]:
    """Yield one finding for each pair of templates that collide."""
    # Two templates that collide often do so in several objects, such as a Job and its account.
    by_templates: dict[object, list[_Collision]] = defaultdict(list)
    for found in _collisions(app):
        pair = [(id(one), resource.template) for one, resource in (found.first, found.second)]
        by_templates[*pair, found.severity].append(found)
    for collisions in by_templates.values():
        main, *rest = sorted(collisions, key=lambda found: not pod_spec(found.second[1].body))
        also = f"\nthe same holds for {some_of(c.second[1].label for c in rest)}" if rest else ""
        finding = about_object(*main.second, _NAME, main.message + also, main.severity)
        yield replace(finding, locations=(_location(*main.second), _location(*main.first)))


def _collisions(app: Installation) -> Iterator[_Collision]:
    makers: dict[tuple[str | None, ...], list[_Made]] = defaultdict(list)
    for rendered, resource in app.resources():
        # Helm skips a file of crds/ whose object exists.
        if resource.name and resource.is_templated and is_applied(rendered.release, resource):
            group = resource.api_version.rpartition("/")[0]
            namespace = None if model_of(app).is_cluster_scoped(resource) else resource.namespace
            makers[rendered.release.cluster, group, namespace, resource.label].append(
                (rendered, resource)
            )
    for made in makers.values():
        made.sort(key=lambda one: one[0].release.disabled)
        for index, second in enumerate(made):
            for first in made[:index]:
                same = first[0] is second[0]
                if (
                    fault := _within_release(first[0].release, app.target, first[1], second[1])
                    if same
                    else _across_releases(first, second)
                ):
                    yield _Collision(first, second, *fault)
                    break


def _location(rendered: Rendered, resource: Resource) -> Location:
    """Return the line of the object's own template that names it, or includes what does."""
    found = locator.in_templates(rendered.release, rendered.request, resource, _NAME, value=False)
    return (found[0], *found[0].callers)[-1]


def _across_releases(first: _Made, second: _Made) -> tuple[str, Severity] | None:
    """Return the message and severity for one object in two releases; None if that is harmless."""
    one, other = first[0].release, second[0].release
    # The flux rule reports two HelmReleases for one Helm release.
    same = (one.storage_namespace, one.helm_name) == (other.storage_namespace, other.helm_name)
    if same or one.disabled:
        return None
    hooks = first[1].hooks or second[1].hooks
    effect = "one deletes or blocks the other's" if hooks else "they contend for it"
    return f"the release {one.name} makes it too, in {first[1].template}, so {effect}", "error"


def _within_release(
    release: Release, target: Target, first: Resource, second: Resource
) -> tuple[str, Severity] | None:
    """Return the message and severity for one object twice in a release; None if harmless."""
    where = f"{first.template} and {second.template} both make it"
    if first.template == second.template:
        where = f"{first.template} makes it twice"
    if first.hooks is None and second.hooks is None:
        if not release.is_plain:
            return f"{where}, and Flux refuses such a release", "error"
        if applies_server_side(release, target):
            return f"{where}, so one overwrites the other", "warning"
        return f"{where}, so Helm cannot create the second", "error"
    if first.hooks and second.hooks:
        shared = sorted({*first.hooks} & {*second.hooks})
        return (f"{where}, as a {shared[0]} hook", "error") if shared else None
    hook = first if first.hooks else second
    if hook.hooks == ("pre-install",) and "hook-succeeded" in delete_policies(hook.body):
        return None  # The hook is gone before the ordinary object comes.
    return f"{where}, once as a hook, which deletes or blocks the other", "warning"
