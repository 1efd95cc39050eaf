"""Most versions of Flux keep hooks from a HelmRelease's post-renderers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.checks.about import about_manifest, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.repeats import some_of
from chartquilt.checks.runs import is_applied
from chartquilt.flux.kustomize import KustomizeError
from chartquilt.flux.postrender.apply import post_render_objects
from chartquilt.flux.postrender.confighash import ANNOTATION
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import dig, dig_list, dig_map


@rule("post-render")
def post_render(app: Installation) -> list[Finding]:
    """A post-renderer would change hook Jobs, but the target's Flux keeps hooks from it."""

    def check(rendered: Rendered) -> Iterator[Finding]:
        spec = rendered.release.spec
        if not dig_list(spec, "postRenderers") or app.target.post_renders_hooks(spec):
            return
        hooks = [
            hook
            for hook in rendered.resources
            if hook.hooks and pod_spec(hook.body) and is_applied(rendered.release, hook)
        ]
        if missed := [hook.label for hook in _changed(hooks, spec)]:
            why, cure = f"Flux {app.target.flux}", "target Flux 2.9 or later"
            if app.target.post_renders_hooks({}):
                why, cure = "postRenderStrategy: nohooks", "choose another strategy"
            message = (
                f"the post-renderers miss {some_of(missed)}, as {why} keeps hooks from them\n"
                f"make the same change through the chart's values or a patch, or {cure}"
            )
            at = "spec", "postRenderers"
            yield about_manifest(app, rendered.release, at, message, "warning")

    return each_release(app, check, app.target.flux)


def _changed(hooks: list[Resource], spec: dict[str, Any]) -> list[Resource]:
    renderers = []
    for renderer in dig_list(spec, "postRenderers"):
        given = dig_map(renderer, "kustomize")
        # A patch without a target names an ordinary object, or the render would have failed.
        patches = [patch for patch in dig_list(given, "patches") if dig(patch, "target")]
        renderers.append({"kustomize": given | {"patches": patches}})
    hooks = list({(hook.namespace, hook.label): hook for hook in hooks}.values())
    try:
        after = post_render_objects([hook.body for hook in hooks], {"postRenderers": renderers})
    except KustomizeError:
        return []  # The patch does not fit these hooks, so it is not meant for them.
    results = [_essence(body) for body in after]
    return [hook for hook in hooks if _essence(hook.body) not in results]


def _essence(data: Any) -> Any:
    """Without the empty fields that kustomize drops, and the hash that a hook has no use for."""
    if isinstance(data, list):
        return [_essence(item) for item in data]
    if not isinstance(data, dict):
        return data
    fields = {key: _essence(value) for key, value in data.items() if key != ANNOTATION}
    return {key: value for key, value in fields.items() if value not in (None, {}, [])}
