"""Objects that wait for each other, for tests of the install order."""

import json
from dataclasses import replace

from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Rendered
from chartquilt.render.kustomize import FluxObject, FluxTree
from support.apps import IMAGE, obj, project, workload

PRE, POST = "pre-install", "post-install"
NO_WAIT = {"install": {"disableWait": True}}


def hook(events, weight=None, delete=None):
    given = {"hook": events, "hook-weight": weight, "hook-delete-policy": delete}
    return {f"helm.sh/{key}": str(value) for key, value in given.items() if value is not None}


def waiting(kind, name, annotations=None, *, needs=None, pod=None, **spec):
    """A workload. `needs` are its DEPENDENCY_* variables, without that prefix."""
    env = [
        {"name": f"DEPENDENCY_{key}", "value": v if isinstance(v, str) else json.dumps(v)}
        for key, v in (needs or {}).items()
    ]
    init = {"initContainers": [{"name": "init", "image": IMAGE, "env": env}]} if env else {}
    return workload(kind, name, annotations=annotations, pod=init | (pod or {}), **spec)


def job(name, annotations=None, *, after=None, **more):
    return waiting(
        "Job", name, annotations, **({"needs": {"JOBS": after}} if after else {}), **more
    )


def deployment(name, *, after=None, **more):
    return waiting("Deployment", name, **({"needs": {"JOBS": after}} if after else {}), **more)


def service(name, app=None):
    return obj("Service", name, spec={"selector": {"app": app or name}, "ports": [{"port": 80}]})


def mounts(kind, name, **more):
    field, key = {
        "Secret": ("secret", "secretName"),
        "ConfigMap": ("configMap", "name"),
        "PersistentVolumeClaim": ("persistentVolumeClaim", "claimName"),
    }[kind]
    return {"volumes": [{"name": "data", field: {key: name, **more}}]}


def app_of(folder, releases, *, disabled=(), files=None, **config):
    """Write a project from {name: objects} or {name: (objects, the release's settings)}."""
    pairs = {n: one if isinstance(one, tuple) else (one, {}) for n, one in releases.items()}
    charts = {name: {"templates/all.yaml": objects} for name, (objects, _) in pairs.items()}
    files = {"metadata.yaml": {"disabled_charts": list(disabled)}, **(files or {})}
    config["app"] = {"name": "demo", "version": "1.0-0", "metadata": "metadata.yaml"}
    settings = {name: own for name, (_, own) in pairs.items()}
    return project(folder, charts, files, releases=settings, **config)


def made_up(app, releases):
    """`app` with {name: (objects, HelmRelease spec)} for its releases, without running Helm."""
    renders = []
    for name, (objects, spec) in releases.items():
        body = {
            "kind": "HelmRelease",
            "metadata": {"name": name, "namespace": "demo"},
            "spec": spec,
        }
        release = replace(app.releases[0], manifest=FluxObject(body, "helmrelease.yaml"))
        resources = tuple(Resource(one, "demo", "templates/all.yaml") for one in objects)
        renders.append(Rendered(release, resources))
    every = tuple(rendered.release for rendered in renders)
    return replace(app, flux=FluxTree(), releases=every, renders=tuple(renders))
