"""What holds a pod back, judged from the cluster's present state alone."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chartquilt.base.yamlread import dig, dig_list, dig_map, dig_text
from chartquilt.cluster import api
from chartquilt.cluster.api import Object
from chartquilt.cluster.mirror import View
from chartquilt.cluster.nodes import fits, has_labels
from chartquilt.cluster.readiness import workload_of
from chartquilt.flux.workloads import Use, containers, uses

ABSENT = "does not exist"

External = Callable[[str], bool]
"""Whether something outside the charts supplies ``Kind/name``."""


@dataclass(frozen=True)
class Unmet:
    what: str
    """``Kind/name``, or a description where labels say what is needed."""
    why: str
    namespace: str = ""


@dataclass(frozen=True)
class Dependency:
    kind: str
    namespace: str
    name: str
    labels: dict[str, str]
    same_node: bool


def _declared(spec: Object, namespace: str) -> Iterator[Dependency]:
    for _, container in containers(spec):
        env = {dig_text(e, "name"): dig_text(e, "value") for e in dig_list(container, "env")}
        for kind, var in (("Job", "JOBS"), ("Service", "SERVICE"), ("DaemonSet", "DAEMONSET")):
            for entry in filter(None, env.get(f"DEPENDENCY_{var}", "").split(",")):
                where, _, name = entry.rpartition(":")
                yield Dependency(kind, where or namespace, name, {}, kind == "DaemonSet")
        for kind, var in (("Job", "JOBS_JSON"), ("Pod", "POD_JSON")):
            for e in json.loads(env.get(f"DEPENDENCY_{var}") or "[]") or []:
                where = e.get("namespace") or namespace
                same = bool(e.get("requireSameNode"))
                yield Dependency(kind, where, e.get("name", ""), e.get("labels") or {}, same)


def unmet(pod: Object, view: View, external: External) -> list[Unmet]:
    spec, namespace = dig_map(pod, "spec"), api.namespace_of(pod)
    if not spec.get("nodeName"):
        has_room = any(fits(spec, node) for node in view.all("Node"))
        return [] if has_room else [Unmet("a node with the labels that it asks for", ABSENT)]
    found = [_lacking(use, namespace, view) for use in uses(spec) if _is_required(use)]
    found += [_pending(dependency, pod, view) for dependency in _declared(spec, namespace)]
    return [one for one in found if one and not external(one.what)]


def _is_required(use: Use) -> bool:
    # Without its account, the server would not have accepted the pod.
    return not use.optional and use.kind != "ServiceAccount"


def _lacking(use: Use, namespace: str, view: View) -> Unmet | None:
    found, label = view.get(use.kind, namespace, use.name), f"{use.kind}/{use.name}"
    if found is None:
        return Unmet(label, ABSENT, namespace)
    keys = dig_map(found, "data") | dig_map(found, "binaryData")
    # A controller that does not run here fills a token Secret.
    if use.key and use.key not in keys and found.get("type") != _TOKEN:
        return Unmet(label, f"has no key {use.key}", namespace)
    return None


_TOKEN = "kubernetes.io/service-account-token"


def _pending(wanted: Dependency, pod: Object, view: View) -> Unmet | None:
    """What kubernetes-entrypoint would find wanting."""
    matches = [
        obj
        for obj in view.all(wanted.kind)
        if api.namespace_of(obj) == wanted.namespace
        and (api.name_of(obj) == wanted.name if wanted.name else has_labels(obj, wanted.labels))
    ]
    labels = ",".join(f"{key}={value}" for key, value in sorted(wanted.labels.items()))
    what = f"{wanted.kind}/{wanted.name or labels}"
    if not matches:
        return Unmet(what, ABSENT, wanted.namespace)
    if wanted.kind == "Job":
        finished = all(dig(job, "status", "succeeded") for job in matches)
        return None if finished else Unmet(what, "has not finished")
    if wanted.kind == "Service":
        subsets = dig_list(view.get("Endpoints", wanted.namespace, wanted.name), "subsets")
        served = any(dig_list(subset, "addresses") for subset in subsets)
        return None if served else Unmet(what, "has no ready pod")
    if wanted.kind == "DaemonSet":
        pods = (p for p in view.all("Pod") if api.namespace_of(p) == wanted.namespace)
        matches = [one for one in pods if workload_of(one) == what]
    ready = [dig(one, "spec", "nodeName") for one in matches if api.holds(one, "Ready")]
    if ready and wanted.same_node and pod["spec"]["nodeName"] not in ready:
        return Unmet(what, f"is not ready on {pod['spec']['nodeName']}")
    return None if ready else Unmet(what, "is not ready")
