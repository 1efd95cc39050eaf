"""A real control plane for a test module, and short ways to look at it and to act on it."""

import json
import time
from dataclasses import dataclass

from chartquilt.cluster import records
from chartquilt.server import client
from support import apps
from support.cli import chartquilt


@dataclass
class Lab:
    cluster: client.Cluster

    @property
    def kubeconfig(self):
        return self.cluster.access.files[0]

    def run(self, folder, task, *arguments, **how):
        return chartquilt(folder, task, "--kubeconfig", self.kubeconfig, *arguments, **how)

    def get(self, kind, namespace, name):
        return next(
            (o for o in self.cluster.find(kind, namespace) if client.name_of(o) == name), None
        )

    def put(self, namespace, body, status=None):
        """Create or change an object, and then set its status."""
        self.cluster.apply(client.NAMESPACE, {"metadata": {"name": namespace}})
        until(lambda: self.get(client.SERVICE_ACCOUNT, namespace, "default"))
        kind = self.cluster.kind_of(body)
        self.cluster.apply(kind, {**body, "metadata": body["metadata"] | {"namespace": namespace}})
        if status:
            self.set_status(kind, namespace, client.name_of(body), status)

    def set_status(self, kind, namespace, name, status):
        self.cluster.merge(kind, self.get(kind, namespace, name), {"status": status}, "status")

    def revisions(self, namespace):
        return {r.name: r.revision for r in records.latest_records(self.cluster, namespace)}

    def nodes_of(self, namespace, **labels):
        pods = self.cluster.find(client.POD, namespace, labels)
        return {pod["spec"].get("nodeName") for pod in pods}


def until(condition):
    """What `condition` gives, as soon as that is true. The limit only ends a test that hangs."""
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


def app_in(folder, namespace, objects, files=None, **config):
    """A project with a chart and a release for each {name: the content of its one template}."""
    charts = {name: {"templates/all.yaml": content} for name, content in objects.items()}
    app = {"name": "demo", "version": "1.0-0", "namespace": namespace}
    return apps.project(folder, charts, files, app=app, **config)


def waiting(kind, name, *, hook=None, weight=0, delete=None, pod=None, spec=None, **needs):
    """A workload with DEPENDENCY_* variables, given as JOBS="a,b" or POD_JSON=[...]."""
    env = [
        {"name": f"DEPENDENCY_{key}", "value": v if isinstance(v, str) else json.dumps(v)}
        for key, v in needs.items()
    ]
    annotations = {"helm.sh/hook": hook, "helm.sh/hook-weight": str(weight)} if hook else {}
    annotations |= {"helm.sh/hook-delete-policy": delete} if delete else {}
    container = {"env": env}
    return apps.workload(
        kind, name, annotations=annotations, container=container, pod=pod, **(spec or {})
    )


def mounting(secret):
    return {"volumes": [{"name": "etc", "secret": {"secretName": secret}}]}


def helm_release(name, **spec):
    source = {"kind": "HelmRepository", "name": "charts"}
    spec = {"interval": "1m", "chart": {"spec": {"chart": name, "sourceRef": source}}, **spec}
    return apps.obj("HelmRelease", name, client.HELM_RELEASE.api_version, spec=spec)


def crd(fields, *, required=(), status=None, version="v1", annotations=None):
    """The CRD of the kind Shelf in a.example, whose spec has `fields`."""
    spec = {"type": "object", "properties": fields} | ({"required": required} if required else {})
    parts = {"spec": spec} | ({"status": status} if status else {})
    served = {"name": version, "served": True, "storage": True}
    served |= {"schema": {"openAPIV3Schema": {"type": "object", "properties": parts}}}
    served |= {"subresources": {"status": {}}} if status else {}
    names = {"kind": "Shelf", "plural": "shelves"}
    whole = {"group": "a.example", "scope": "Namespaced", "names": names, "versions": [served]}
    kind = client.CRD
    return apps.obj(
        kind.name, "shelves.a.example", kind.api_version, annotations=annotations, spec=whole
    )
