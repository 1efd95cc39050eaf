"""Objects that wait for each other, for tests of the install order."""

import json
from dataclasses import replace

from chartquilt.checks.run import run_upgrade_checks
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Rendered
from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.rules.collision import collision
from chartquilt.rules.missing_kind import missing_kind
from chartquilt.rules.stale_crd import stale_crd
from chartquilt.rules.stuck_rollout import stuck_rollout
from chartquilt.rules.upgrade_deadlock import upgrade_deadlock
from chartquilt.yaml.data import merge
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


def apart(releases):
    """Settings for `app_of` that give each of {name: (objects, spec)} a namespace of its own."""
    settings = {}
    for name, (objects, spec) in releases.items():
        own = {"targetNamespace": name, "releaseName": name}
        settings[name] = (
            objects,
            {"spec": merge({"install": {"createNamespace": True}}, own | spec)},
        )
    return settings


def crd(kind="Shelf", versions=("v1",), scope="Namespaced", annotations=None, group="shop.example"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = [
        {"name": one, "served": True, "storage": one == versions[0], "schema": schema}
        for one in versions
    ]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return obj(
        "CustomResourceDefinition",
        f"{names['plural']}.{group}",
        "apiextensions.k8s.io/v1",
        annotations=annotations,
        spec={"group": group, "scope": scope, "names": names, "versions": served},
    )


def custom(kind="Shelf", annotations=None, version="v1", name="top", **spec):
    return obj(kind, name, f"shop.example/{version}", annotations=annotations, spec=spec)


def claim(name="data", mode="ReadWriteOnce", **more):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return obj("PersistentVolumeClaim", name, spec=spec | more)


def node_port(name, number, **spec):
    ports = [{"port": 80, "nodePort": number}]
    return obj("Service", name, spec={"type": "NodePort", "ports": ports, **spec})


def in_namespace(namespace, body):
    return merge(body, {"metadata": {"namespace": namespace}})


def webhook(name, namespace, resource="pods", group="", annotations=None, **more):
    """A webhook that the Service `name` serves, for the creation of `resource`."""
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"]}
    one = {
        "name": "guard.shop.example",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": name, "namespace": namespace, "port": 80}},
        "rules": [rule | {"resources": [resource]}],
    }
    kind, api = "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
    return obj(kind, namespace, api, annotations=annotations, webhooks=[one | more])


def rights(account, resource, *verbs, **more):
    """A ServiceAccount, and a Role and binding that allow it `verbs` on `resource`."""
    group, role = "rbac.authorization.k8s.io", {"kind": "Role", "name": account}
    rule = {"apiGroups": [""], "resources": [resource], "verbs": list(verbs), **more}
    subjects = [{"kind": "ServiceAccount", "name": account}]
    return [
        obj("ServiceAccount", account),
        obj("Role", account, f"{group}/v1", rules=[rule]),
        obj(
            "RoleBinding",
            account,
            f"{group}/v1",
            roleRef=role | {"apiGroup": group},
            subjects=subjects,
        ),
    ]


def summary(findings):
    return [(one.severity, one.object, one.message) for one in findings]


def assert_one(findings, severity, words):
    assert [one.severity for one in findings] == [severity], summary(findings)
    assert words in findings[0].message


def upgrade_findings(old, new):
    """What the rules that read the order model find in an upgrade."""
    rules = collision, missing_kind, stale_crd, stuck_rollout, upgrade_deadlock
    return [one.finding for one in run_upgrade_checks(Upgrade(old, new), rules)]
