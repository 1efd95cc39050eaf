"""Give a bare control plane what an application expects of a real cluster."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from chartquilt.base.errors import ChartquiltError
from chartquilt.cluster import apply, nodes
from chartquilt.cluster.kubelet import StandIn
from chartquilt.flux.crds import flux_crds
from chartquilt.kube import apis
from chartquilt.kube.apis import Object
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec, uses
from chartquilt.render.installation import Installation
from chartquilt.server import client
from chartquilt.yaml.data import dig_text

_CRD_SECONDS = 120


def prepare_cluster(
    cluster: client.Cluster, stand_in: StandIn, apps: Sequence[Installation]
) -> None:
    """Add Flux's CRDs, namespaces, nodes that suit the pods, and what `external` promises."""
    app = apps[-1]
    resources = [r for one in apps for by, r in one.resources() if not by.release.disabled]
    for crd in (*flux_crds(app.target.flux), *_external_crds(app, resources)):
        cluster.apply(client.CRD, crd)
    specs = [spec for resource in resources if (spec := pod_spec(resource.body))]
    stand_in.add_nodes(nodes.nodes_for(specs, app.target.nodes))
    for one in apps:
        apply.create_namespaces(cluster, one)
    for kind, metadata in _external_objects(app, resources):
        if kind.namespaced:
            cluster.apply(client.NAMESPACE, {"metadata": {"name": metadata["namespace"]}})
        cluster.apply(kind, {"metadata": metadata})
    deadline = time.monotonic() + _CRD_SECONDS
    while not all(client.holds(crd, "Established") for crd in cluster.find(client.CRD)):
        if time.monotonic() > deadline:
            raise ChartquiltError(f"the API server did not take up its CRDs in {_CRD_SECONDS} s")
        time.sleep(0.1)


def _external_objects(
    app: Installation, resources: list[Resource]
) -> Iterator[tuple[client.Kind, Object]]:
    """The stand-in takes our word for an external object; for these, the server does not."""
    for namespace in {resource.namespace for resource in resources}:
        if f"Namespace/{namespace}" in app.external:
            yield client.NAMESPACE, {"name": namespace}
    for resource in resources:
        for use in uses(pod_spec(resource.body)):
            if use.kind == "ServiceAccount" and f"{use.kind}/{use.name}" in app.external:
                yield client.SERVICE_ACCOUNT, {"name": use.name, "namespace": resource.namespace}


def _external_crds(app: Installation, resources: list[Resource]) -> Iterator[Object]:
    """A CRD that takes any content, for each kind that is used of a group listed as external."""
    own = {kind for (_, kind), _ in apis.defined_by(app.crds)}
    versions: dict[tuple[str, str], set[str]] = {}
    for body in [*(r.body for r in resources), *(found.body for found in app.flux.objects)]:
        group, _, version = dig_text(body, "apiVersion").rpartition("/")
        pattern, kind = f"{client.CRD.name}/*.{group}", dig_text(body, "kind")
        if kind not in own and any(fnmatchcase(name, pattern) for name in app.external):
            versions.setdefault((group, kind), set()).add(version)
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for (group, kind), used in versions.items():
        plural = f"{kind.lower()}s"
        served = [
            {"name": name, "served": True, "storage": name == max(used), "schema": anything}
            for name in sorted(used)
        ]
        # The server demands this annotation in Kubernetes' own groups.
        annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
        names = {"kind": kind, "plural": plural}
        yield {
            "metadata": {"name": f"{plural}.{group}", "annotations": annotations},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": served},
        }
