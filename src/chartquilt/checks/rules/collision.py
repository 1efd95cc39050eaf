"""One object from two releases, or from two templates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base.yamlread import dig_text
from chartquilt.checks import locate
from chartquilt.checks.finding import Finding, Severity
from chartquilt.checks.rule import about_object, rule
from chartquilt.checks.runs import is_applied
from chartquilt.render.app import App, Rendered
from chartquilt.render.resource import Resource

_Made = tuple[Rendered, Resource]
_NAME = "metadata", "name"


@rule("collision")
def collision(app: App) -> Iterator[Finding]:
    """Two releases, or two templates of one, make the same object."""
    makers: dict[tuple[str | None, ...], list[_Made]] = defaultdict(list)
    for rendered, resource in app.resources():
        # Helm skips a file of crds/ whose object exists.
        if resource.name and resource.is_templated and is_applied(rendered.release, resource):
            group = resource.api_version.rpartition("/")[0]
            makers[group, resource.namespace, resource.label].append((rendered, resource))
    for made in makers.values():
        made.sort(key=lambda one: one[0].release.disabled)
        for index, second in enumerate(made):
            clashes = (_finding(first, second) for first in made[:index])
            if finding := next(filter(None, clashes), None):
                yield finding


def _finding(first: _Made, second: _Made) -> Finding | None:
    clash = _within(first[1], second[1]) if first[0] is second[0] else _across(first, second)
    if clash is None:
        return None
    finding = about_object(*second, _NAME, *clash)
    other = locate.in_templates(first[0].release, first[1], _NAME)[:1]
    return replace(finding, spots=finding.spots + other)


def _across(first: _Made, second: _Made) -> tuple[str, Severity] | None:
    one, other = first[0].release, second[0].release
    # The flux rule reports two HelmReleases for one Helm release.
    same = (one.storage_namespace, one.helm_name) == (other.storage_namespace, other.helm_name)
    if same or one.disabled:
        return None
    hooks = first[1].hooks or second[1].hooks
    effect = "one deletes or blocks the other's" if hooks else "they contend for it"
    message = f"the release {one.name} makes it too, in {first[1].template}, so {effect}"
    return f"{message}\nrename one, or turn one off", "error"


def _within(first: Resource, second: Resource) -> tuple[str, Severity] | None:
    where = f"{first.template} and {second.template} both make it"
    if first.template == second.template:
        where = f"{first.template} makes it twice"
    if first.hooks is None and second.hooks is None:
        return f"{where}, and Flux refuses such a release", "error"
    if first.hooks and second.hooks:
        shared = sorted({*first.hooks} & {*second.hooks})
        return (f"{where}, as a {shared[0]} hook", "error") if shared else None
    hook = first if first.hooks else second
    policy = dig_text(hook.body, "metadata", "annotations", "helm.sh/hook-delete-policy")
    if hook.hooks == ("pre-install",) and "hook-succeeded" in policy:
        return None  # The hook is gone before the ordinary object comes.
    return f"{where}, once as a hook, which deletes or blocks the other", "warning"
