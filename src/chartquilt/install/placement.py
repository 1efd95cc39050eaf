"""On which nodes a workload's pods can run, and which pods cannot share a node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from chartquilt.install.model import Model
from chartquilt.install.parts import Part, spec_path
from chartquilt.kube.selectors import HOSTNAME, REQUIRED, node_terms, selects
from chartquilt.kube.workloads import pod_labels, pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_text


@dataclass(frozen=True)
class Exclusion:
    """Why two pods cannot share a node."""

    reason: str
    path: KeyPath


def host_ports(part: Part) -> dict[tuple[str, str, str], KeyPath]:
    """Return the path of each host port of a pod, by number, protocol and address."""
    spec, found = pod_spec(part.body), {}
    for number, container in enumerate(dig_list(spec, "containers")):
        for index, port in enumerate(dig_list(container, "ports")):
            on_host = spec.get("hostNetwork") is True and not dig(port, "hostPort")
            field = "containerPort" if on_host else "hostPort"
            if dig(port, field):
                address = dig_text(port, "hostIP").replace("0.0.0.0", "")
                key = dig_text(port, field), dig_text(port, "protocol") or "TCP", address
                found[key] = (*spec_path(part), "containers", number, "ports", index, field)
    return found


def exclusion(part: Part, other: Part) -> Exclusion | None:
    """Return what keeps a pod of `part` off a node that runs a pod of `other`, if anything."""
    taken = host_ports(other)
    for port, path in host_ports(part).items():
        if port in taken:
            return Exclusion(f"the host port {port[0]}", path)
    at = *spec_path(part), "affinity", "podAntiAffinity", REQUIRED
    for index, term in enumerate(dig_list(part.body, *at)):
        # With matchLabelKeys, a term may be confined to one revision.
        by_revision = part is not other and dig(term, "matchLabelKeys")
        namespaces = dig_list(term, "namespaces") or [part.namespace]
        applies = dig(term, "topologyKey") == HOSTNAME and other.namespace in namespaces
        if (
            applies
            and not by_revision
            and selects(dig(term, "labelSelector"), pod_labels(other.body))
        ):
            return Exclusion("its podAntiAffinity", (*at, index, "topologyKey"))
    return None


def node_limit(model: Model, part: Part) -> int | None:
    """Return the most nodes that the pods may use; None where neither they nor the target say."""
    spec, target = pod_spec(part.body), model.app.target
    limits = [target.nodes] if target.nodes_stated else []
    if dig(spec, "nodeName") or dig(spec, "nodeSelector", HOSTNAME):
        limits.append(1)
    hosts = [_hosts(term) for term in node_terms(spec)]
    if hosts and all(hosts):
        limits.append(len(set().union(*hosts)))
    return min(limits, default=None)


def _hosts(term: Any) -> set[str]:
    for one in dig_list(term, "matchExpressions"):
        if (dig(one, "key"), dig(one, "operator")) == (HOSTNAME, "In"):
            return set(map(str, dig_list(one, "values")))
    return set()


def may_spread(model: Model, part: Part) -> bool:
    """Whether two of the workload's pods may be put on different nodes."""
    terms = dig_list(pod_spec(part.body), "affinity", "podAffinity", REQUIRED)
    return node_limit(model, part) != 1 and all(dig(t, "topologyKey") != HOSTNAME for t in terms)
