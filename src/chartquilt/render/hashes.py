"""Config hashes at build time, from a render whose random and clock functions are fixed."""

from __future__ import annotations

from collections.abc import Collection

from chartquilt.application import Application
from chartquilt.base import progress
from chartquilt.flux.postrender.confighash import ConfigHashes, config_hashes
from chartquilt.kube import workloads
from chartquilt.project import config
from chartquilt.project.project import Project
from chartquilt.render.installation import Rendered, read_app, render_app
from chartquilt.render.target import project_targets, resolve_target
from chartquilt.yaml.data import merge


def config_hashes_of(
    application: Application,
    target: config.TargetSettings,
    names: Collection[str],
    project: Project | None = None,
) -> dict[str, ConfigHashes]:
    """Return the hashes of the releases called `names` in an application that has none yet."""
    cluster = project_targets(project, application.metadata)[0] if project else None
    app = read_app(application, cluster or resolve_target(target, application.metadata))
    present = [release.name for release in app.releases if release.name in names]
    app = render_app(app, present, fixed=True)
    if project and any(rendered.error for rendered in app.renders):
        # A guess at an external object enters a hash only where nothing renders without it.
        app = read_app(application, app.target, project.config.external)
        app = render_app(app, present, fixed=True)
    if not all(map(_has_all_it_uses, app.renders)):
        app = render_app(app, fixed=True)
    everything = [found.body for found in app.flux.objects] + [
        merge(resource.body, {"metadata": {"namespace": resource.namespace}})
        for rendered, resource in app.resources()
        if not rendered.release.disabled
    ]
    hashes = {}
    for rendered in app.renders:
        name, own = rendered.release.name, [resource.body for resource in rendered.resources]
        if name in names and rendered.error:
            progress.warn(f"{name} does not render, so its pods get no config hash")
        elif name in names:
            hashes[name] = config_hashes(own, everything, rendered.release.target_namespace)
    return hashes


def _has_all_it_uses(rendered: Rendered) -> bool:
    own = {(resource.kind, resource.namespace, resource.name) for resource in rendered.resources}
    return all(
        (use.kind, resource.namespace, use.name) in own
        for resource in rendered.resources
        for use in workloads.uses(workloads.pod_spec(resource.body))
        if use.kind in ("ConfigMap", "Secret") and use.via != "pull"
    )
