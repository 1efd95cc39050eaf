"""Rendered objects against the API server's own validation."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base.yamlread import spell_path
from chartquilt.checks.admission.objects import refusals
from chartquilt.checks.finding import Finding
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import about_object, each_release, rule
from chartquilt.checks.runs import is_applied
from chartquilt.render.app import App, Rendered


@rule("object")
def object_rule(app: App) -> list[Finding]:
    """The API server would refuse an object that its schema allows."""
    kubernetes = app.target.kubernetes

    def check(rendered: Rendered) -> Iterator[tuple[str, Finding]]:
        for resource in rendered.resources:
            if not is_applied(rendered.release, resource):
                continue
            for one in refusals(resource.body, kubernetes):
                message = f"{spell_path(one.path)} {one.problem}"
                at = one.against if resource.is_post_rendered(one.against) else one.path
                finding = about_object(rendered, resource, at, message, value=one.of_value)
                yield one.problem, finding

    return each_release(app, lambda rendered: fold_repeats(check(rendered)), kubernetes)
