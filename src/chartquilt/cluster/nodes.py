"""Which nodes a pod may run on, and nodes on which all of an application's pods may."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from chartquilt.server.client import Object, name_of
from chartquilt.yaml.data import dig_list, dig_map, dig_text

Labels = dict[str, str]

_HOSTNAME = "kubernetes.io/hostname"
_TERMS = (
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    "nodeSelectorTerms",
)


def has_labels(obj: Object, wanted: Mapping[str, Any]) -> bool:
    return wanted.items() <= dig_map(obj, "metadata", "labels").items()


def fits(pod_spec: Object, node: Object) -> bool:
    """Whether the node meets the pod's nodeSelector and required node affinity."""
    labels = dig_map(node, "metadata", "labels")
    terms = dig_list(pod_spec, *_TERMS)
    return has_labels(node, dig_map(pod_spec, "nodeSelector")) and any(
        all(_meets(rule, labels) for rule in dig_list(term, "matchExpressions"))
        and all(
            _meets(rule, {"metadata.name": name_of(node)}) for rule in dig_list(term, "matchFields")
        )
        for term in terms or [{}]
    )


def _meets(rule: Object, labels: Labels) -> bool:
    value, listed = labels.get(dig_text(rule, "key")), dig_list(rule, "values")
    operator = dig_text(rule, "operator")
    if operator in ("Gt", "Lt"):
        try:
            return (int(value or "") - int(listed[0])) * (1 if operator == "Gt" else -1) > 0
        except (ValueError, IndexError):
            return False
    found = value in listed if operator in ("In", "NotIn") else value is not None
    return found == (operator in ("In", "Exists"))


def nodes_for(pod_specs: Iterable[Object], number: int) -> dict[str, Labels]:
    """At least `number` nodes, by name, with the host names and labels that the pods ask for.

    A pod that contradicts them all gets a further node.
    """
    specs = list(pod_specs)
    named = list(dict.fromkeys(host for spec in specs for host in _hosts(spec)))
    hosts = named + [f"node-{index}" for index in range(len(named), number)]
    nodes = [{_HOSTNAME: host} for host in hosts]
    for spec in specs:
        if not any(_can_host(labels, spec) for labels in nodes):
            nodes.append({_HOSTNAME: f"node-{len(nodes)}"} | _asked(spec))
        _label(nodes, spec)
    for spec in specs:
        _label(nodes, spec)
    return {f"node-{index}": labels for index, labels in enumerate(nodes)}


def _hosts(spec: Object) -> Iterator[str]:
    if host := dig_text(spec, "nodeSelector", _HOSTNAME):
        yield host
    for rule in dig_list(spec, *_TERMS, 0, "matchExpressions"):
        if (dig_text(rule, "key"), dig_text(rule, "operator")) == (_HOSTNAME, "In"):
            yield from map(str, dig_list(rule, "values"))


def _label(nodes: list[Labels], spec: Object) -> None:
    for labels in nodes:
        if _can_host(labels, spec):
            labels |= _asked(spec) | labels


def _can_host(labels: Labels, spec: Object) -> bool:
    return fits(spec, {"metadata": {"labels": _asked(spec) | labels}})


def _asked(spec: Object) -> Labels:
    """Labels with which a node would fit the pod."""
    affinity = {
        dig_text(rule, "key"): dig_text(rule, "values", 0)
        for rule in dig_list(spec, *_TERMS, 0, "matchExpressions")
        if dig_text(rule, "operator") in ("In", "Exists")
    }
    selector = dig_map(spec, "nodeSelector")
    return affinity | {key: dig_text(selector, key) for key in selector}
