"""What holds a pod back, judged from the cluster's present state alone."""

from __future__ import annotations

from dataclasses import dataclass

from chartquilt.cluster.mirror import Snapshot
from chartquilt.cluster.nodes import fits, has_labels
from chartquilt.cluster.readiness import workload_of
from chartquilt.install.needs import Need, PodDependency, declared
from chartquilt.kube.apis import Object
from chartquilt.kube.workloads import Use, uses
from chartquilt.server import client
from chartquilt.yaml.data import dig, dig_list, dig_map

ABSENT = "does not exist"

# A controller that does not run here fills a Secret of this type.
_TOKEN = "kubernetes.io/service-account-token"


@dataclass(frozen=True)
class Unmet:
    """Something that a pod waits for."""

    what: str
    """As `external` spells it, or a description."""
    why: str
    namespace: str = ""


def unmet(pod: Object, view: Snapshot) -> list[Unmet]:
    """Return all that keeps `pod` from being scheduled or started."""
    spec, namespace = dig_map(pod, "spec"), client.namespace_of(pod)
    if not spec.get("nodeName"):
        has_node = any(fits(spec, node) for node in view.all("Node"))
        return [] if has_node else [Unmet("a node with the labels that it asks for", "is lacking")]
    # Without its account, the server would not have accepted the pod.
    required = [use for use in uses(spec) if not use.optional and use.kind != "ServiceAccount"]
    found = [_lacking(use, namespace, view) for use in required]
    for dependency in declared(spec, namespace):
        why = _pending(dependency, spec["nodeName"], view)
        found.append(Unmet(dependency.need.label, why, dependency.need.namespace) if why else None)
    return [one for one in found if one]


def _lacking(use: Use, namespace: str, view: Snapshot) -> Unmet | None:
    """Return the object or key that the pod uses, if the cluster lacks it."""
    found, label = view.get(use.kind, namespace, use.name), f"{use.kind}/{use.name}"
    if found is None:
        return Unmet(label, ABSENT, namespace)
    keys = dig_map(found, "data") | dig_map(found, "binaryData")
    if use.key and use.key not in keys and found.get("type") != _TOKEN:
        return Unmet(label, f"has no key {use.key}", namespace)
    return None


def _pending(dependency: PodDependency, node: str, view: Snapshot) -> str | None:
    """Return why kubernetes-entrypoint would still wait for `dependency`; None if it holds."""
    need = dependency.need
    matches = _matches(need, view)
    if not matches:
        return ABSENT
    if need.kind == "Job":
        finished = all(dig(job, "status", "succeeded") for job in matches)
        return None if finished else "has not finished"
    if need.kind == "Service":
        # Without a selector, its endpoints are made by someone else.
        outside = not dig(matches[0], "spec", "selector")
        subsets = dig_list(view.get("Endpoints", need.namespace, need.name), "subsets")
        served = any(dig_list(subset, "addresses") for subset in subsets)
        return None if served or outside else "has no ready pod"
    if need.kind == "DaemonSet":
        pods = _matches(Need("Pod", need.namespace), view)
        matches = [pod for pod in pods if workload_of(pod) == need.label]
    ready = [dig(pod, "spec", "nodeName") for pod in matches if client.holds(pod, "Ready")]
    if ready and dependency.same_node and node not in ready:
        return f"is not ready on {node}"
    return None if ready else "is not ready"


def _matches(need: Need, view: Snapshot) -> list[Object]:
    if need.name:
        found = view.get(need.kind, need.namespace, need.name)
        return [found] if found else []
    labels = dict(need.labels)
    return [
        obj
        for (namespace, _), obj in view.kinds[need.kind].items()
        if namespace == need.namespace and has_labels(obj, labels)
    ]
