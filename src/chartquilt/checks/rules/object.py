"""Rendered objects against the API server's own validation."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.runs import is_applied
from chartquilt.kube.admission.objects import refusals
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import spell_path


@rule("object")
def object_rule(app: Installation) -> list[Finding]:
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
