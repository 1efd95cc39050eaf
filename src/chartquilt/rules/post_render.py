"""Flux cannot post-render a release, or a post-renderer misses what it is meant for.

**Error.** Flux passes every release through kustomize to label it, and that refuses an object with
only a `generateName`, and a hook with the id of another object in the same stream. With Helm 4, the
items of a List cannot share a YAML anchor.

It is a warning where the target of a [post-renderer's](flux.md#post-renderers) patch matches no
object, as after a rename upstream. So it is where post-renderers would change a hook's pods, but
`target.flux` keeps hooks from them. Flux 2.8.0 to 2.8.5 pass hooks through, and so do 2.9 and later
unless `postRenderStrategy` is `nohooks`. `configHash` alone raises no warning, as a hook is made
anew each time.

```text
HelmRelease/nova: the post-renderers miss Job/nova-db-sync, as Flux 2.8.8 keeps hooks from them
```

Cure: make the change through the chart's values or a patch.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chartquilt.checks.about import about_manifest, about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.repeats import some_of
from chartquilt.checks.rule import rule
from chartquilt.flux.kustomize import KustomizeError
from chartquilt.flux.postrender.apply import post_render_objects
from chartquilt.flux.postrender.confighash import ANNOTATION
from chartquilt.flux.postrender.patches import is_generated
from chartquilt.flux.probes import mark_of, probe_for, target_of
from chartquilt.install.applying import is_applied
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.installation import Installation, Rendered, render_release
from chartquilt.render.target import Target
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text


@rule("post-render", __doc__)
def post_render(app: Installation) -> list[Finding]:

    def check(rendered: Rendered) -> Iterator[Finding]:
        yield from _refused(rendered, app.target)
        yield from _unmatched(app, rendered)
        spec = rendered.release.spec
        if not dig_list(spec, "postRenderers") or app.target.post_renders_hooks(spec):
            return
        hooks = [
            hook
            for hook in rendered.resources
            if hook.hooks and pod_spec(hook.body) and is_applied(rendered.release, hook)
        ]
        if missed := [hook.label for hook in _hooks_changed_by_post_renderers(hooks, spec)]:
            why, cure = f"Flux {app.target.flux}", "target Flux 2.9 or later"
            if app.target.post_renders_hooks({}):
                why, cure = "postRenderStrategy: nohooks", "choose another strategy"
            message = (
                f"the post-renderers miss {some_of(missed)}, as {why} keeps hooks from them\n"
                f"make the same change through the chart's values or a patch, or {cure}"
            )
            at = "spec", "postRenderers"
            yield about_manifest(app, rendered.release, at, message, "warning")

    return each_release(app, check, app.target.flux, app.target.helm)


def _unmatched(app: Installation, rendered: Rendered) -> Iterator[Finding]:
    """Yield a finding for each patch whose target matches nothing at its turn."""
    release = rendered.release
    renderers = dig_list(release.spec, "postRenderers")
    if all(map(is_generated, renderers)):
        return
    body: dict[str, Any] = release.manifest.body | {"spec": release.spec | {"postRenderers": []}}
    bare = replace(release, manifest=replace(release.manifest, body=body))
    resources = render_release(app, bare, app.renders).resources
    # Hooks are among them, since a patch that is meant for one has a warning of its own.
    objects = list({(r.namespace, r.label): r.body for r in resources if r.is_templated}.values())
    for number, renderer in enumerate(renderers):
        patches = dig_list(renderer, "kustomize", "patches")
        for index, patch in enumerate(patches):
            if not dig(patch, "target") or is_generated(renderer):
                continue
            probing = {"kustomize": {"patches": [*patches[:index], probe_for(patch, 0)]}}
            with suppress(KustomizeError):
                spec = {"postRenderers": [*renderers[:number], probing]}
                if mark_of(0) not in repr(post_render_objects(objects, spec)):
                    message = f"the post-renderer's patch for {target_of(patch)} matches no object"
                    at = "spec", "postRenderers", number, "kustomize", "patches", index, "target"
                    yield about_manifest(app, release, at, message, "warning")


def _refused(rendered: Rendered, target: Target) -> Iterator[Finding]:
    spec, flux = rendered.release.spec, f"Flux {target.flux}"
    with_hooks, has_helm_4 = (
        target.post_renders_hooks(spec),
        binaries.numbers(target.flux) >= (2, 8),
    )
    seen: dict[object, Resource] = {}
    for resource in rendered.resources:
        is_hook = resource.hooks is not None
        if not resource.is_templated or (is_hook and not with_hooks):
            continue
        if resource.borrowed_anchors and has_helm_4 and target.helm == 4:
            message = (
                f"uses the YAML anchor {resource.borrowed_anchors[0]} from elsewhere in its List, "
                "which Helm 4 splits before Flux post-renders it\nwrite the data out in each item"
            )
            yield about_object(rendered, resource, ("metadata", "name"), message, value=False)
        if not resource.name:
            # The rule `object` reports one that has neither.
            if dig_text(resource.body, "metadata", "generateName"):
                message = f"has only a generateName, and {flux} needs a name to label it"
                at = "metadata", "generateName"
                yield about_object(rendered, resource, at, message, value=False)
            continue
        # kustomize knows no release namespace: to it, none is the same as default.
        namespace = dig_text(resource.body, "metadata", "namespace") or "default"
        stream = is_hook and not target.combines_hooks(spec)
        identity = stream, resource.api_version, resource.label, resource.namespace and namespace
        first = seen.setdefault(identity, resource)
        # Two ordinary objects are a collision, with or without Flux.
        if first is not resource and (is_hook or first.hooks is not None):
            cure = "rename one of the two"
            if binaries.numbers(target.flux) >= (2, 9):
                cure += ", or set postRenderStrategy: nohooks"
            message = (
                f"{first.template} makes it too, and {flux} post-renders both in one stream, "
                f"where kustomize refuses an id that is already registered\n{cure}"
            )
            yield about_object(rendered, resource, ("metadata", "name"), message, value=False)


def _hooks_changed_by_post_renderers(hooks: list[Resource], spec: dict[str, Any]) -> list[Resource]:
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
    results = [_comparable(body) for body in after]
    return [hook for hook in hooks if _comparable(hook.body) not in results]


def _comparable(data: Any) -> Any:
    """Without the empty fields that kustomize drops, and the hash that a hook has no use for."""
    if isinstance(data, list):
        return [_comparable(item) for item in data]
    if not isinstance(data, dict):
        return data
    fields = {key: _comparable(value) for key, value in data.items() if key != ANNOTATION}
    return {key: value for key, value in fields.items() if value not in (None, {}, [])}
