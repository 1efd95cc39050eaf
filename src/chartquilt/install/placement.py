"""Pods for which the scheduler finds no node, whatever resources the nodes have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.base.text import count
from chartquilt.install.model import Model
from chartquilt.install.parts import Part, PartFault
from chartquilt.install.startup import spec_path
from chartquilt.install.volumes import CLAIM, claims_of
from chartquilt.install.waiter import replicas
from chartquilt.kube.selectors import HOSTNAME, REQUIRED, has_labels, meets, node_terms, selects
from chartquilt.kube.workloads import pod_labels, pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text


@dataclass(frozen=True)
class Exclusion:
    """Why two pods cannot share a node."""

    reason: str
    path: KeyPath


def host_ports(part: Part) -> dict[tuple[str, str, str], KeyPath]:
    """The number, protocol and address of each port that a pod takes on its node."""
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
    """What keeps a pod of `part` off a node that runs a pod of `other`."""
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
    """The most nodes that the pods may run on; None where neither they nor the target say."""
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


def placement_faults(model: Model, part: Part) -> Iterator[PartFault]:
    if part.kind == "DaemonSet":
        return
    spec, number = pod_spec(part.body), replicas(part.body)
    if key := _contradicted(spec):
        message = f"its nodeSelector and its node affinity disagree on {key}, so no node fits"
        yield PartFault(part, (*spec_path(part), "nodeSelector", key), message)
    if number < 2:
        return
    apart, nodes = exclusion(part, part), node_limit(model, part)
    if apart and nodes is not None and number > nodes:
        message = (
            f"{apart.reason} allows one pod on a node, "
            f"so on {count(nodes, 'node')} not all {number} replicas are scheduled"
        )
        yield PartFault(part, apart.path, message)
    for claim in claims_of(model, part):
        shares = f"its {number} replicas share {CLAIM}/{claim.name}"
        if claim.has_only("ReadWriteOncePod"):
            yield PartFault(part, claim.path, f"{shares}, which only one pod can use")
        elif claim.has_only("ReadWriteOnce") and may_spread(model, part):
            effect = (
                f"but {apart.reason} keeps them apart"
                if apart
                else "so any on another never starts"
            )
            message = f"{shares}, which only one node can mount, {effect}"
            yield PartFault(part, claim.path, message, certain=apart is not None)


def may_spread(model: Model, part: Part) -> bool:
    """Whether two of the workload's pods may be put on different nodes."""
    terms = dig_list(pod_spec(part.body), "affinity", "podAffinity", REQUIRED)
    return node_limit(model, part) != 1 and all(dig(t, "topologyKey") != HOSTNAME for t in terms)


def _contradicted(spec: dict[str, Any]) -> str | None:
    """A label whose value in the nodeSelector fails every term of the node affinity."""
    fixed, key = dig_map(spec, "nodeSelector"), None
    for term in node_terms(spec):
        asked = (one for one in dig_list(term, "matchExpressions") if dig_text(one, "key") in fixed)
        key = next((dig_text(one, "key") for one in asked if not meets(one, fixed)), None)
        if key is None:
            return None
    return key


def host_port_conflicts(model: Model) -> Iterator[PartFault]:
    """Workloads whose host port a DaemonSet has on every node that they could run on."""
    holders: dict[tuple[str, str, str], list[Part]] = defaultdict(list)
    parts = model.of_kind("DaemonSet")
    parts.sort(key=lambda part: part.release.disabled)
    for part in (*parts, *model.of_kind("Deployment", "StatefulSet")):
        reported = not part.has_pods
        for port, path in host_ports(part).items():
            rivals = (one for one in holders[port] if _covers(model, one, part))
            if not reported and (rival := next(rivals, None)):
                message = f"{rival.label} also takes the host port {port[0]} on the same nodes"
                # Taints may keep the two apart.
                tolerations = (pod_spec(one.body).get("tolerations") for one in (rival, part))
                certain = next(tolerations) == next(tolerations)
                yield PartFault(part, path, f"{message}, so only one of them is scheduled", certain)
                reported = True
            if part.kind == "DaemonSet":
                holders[port].append(part)


def _covers(model: Model, daemons: Part, part: Part) -> bool:
    """Whether the nodes of one include those of the other, going by their selectors."""
    if (daemons.namespace, daemons.label) == (part.namespace, part.label):
        return False
    pairs = [(daemons, part), *([(part, daemons)] if part.kind == "DaemonSet" else [])]
    specs = [(pod_spec(wide.body), pod_spec(narrow.body)) for wide, narrow in pairs]
    return model.sees(part.key, daemons.key) and any(
        node_terms(wide) in ([], node_terms(narrow))
        and has_labels(dig_map(wide, "nodeSelector"), dig_map(narrow, "nodeSelector"))
        for wide, narrow in specs
    )
