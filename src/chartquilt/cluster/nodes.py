"""Which nodes a pod may run on, and nodes on which all of an application's pods may."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from chartquilt.kube import selectors
from chartquilt.kube.apis import Object
from chartquilt.kube.selectors import HOSTNAME, node_terms
from chartquilt.server.client import name_of
from chartquilt.yaml.data import dig_list, dig_map, dig_text

Labels = dict[str, str]


def has_labels(obj: Object, wanted: Mapping[str, Any]) -> bool:
    """Return whether the object's own labels hold every pair of `wanted`."""
    return selectors.has_labels(wanted, dig_map(obj, "metadata", "labels"))


def fits(pod_spec: Object, node: Object) -> bool:
    """Return whether the node meets the pod's nodeSelector and required node affinity."""
    return selectors.fits_node(pod_spec, name_of(node), dig_map(node, "metadata", "labels"))


def nodes_for(pod_specs: Iterable[Object], number: int) -> dict[str, Labels]:
    """Return at least `number` nodes, by name, with the host names and labels that the pods ask
    for.

    A pod that contradicts them all gets a further node.
    """
    specs = list(pod_specs)
    named = list(dict.fromkeys(host for spec in specs for host in _hosts(spec)))
    hosts = named + [f"node-{index}" for index in range(len(named), number)]
    nodes = [{HOSTNAME: host} for host in hosts]
    for spec in specs:
        if not any(_can_host(labels, spec) for labels in nodes):
            nodes.append({HOSTNAME: f"node-{len(nodes)}"} | _asked(spec))
        _label(nodes, spec)
    for spec in specs:
        _label(nodes, spec)
    return {f"node-{index}": labels for index, labels in enumerate(nodes)}


def _hosts(spec: Object) -> Iterator[str]:
    if host := dig_text(spec, "nodeSelector", HOSTNAME):
        yield host
    for rule in dig_list(node_terms(spec), 0, "matchExpressions"):
        if (dig_text(rule, "key"), dig_text(rule, "operator")) == (HOSTNAME, "In"):
            yield from map(str, dig_list(rule, "values"))


def _label(nodes: list[Labels], spec: Object) -> None:
    for labels in nodes:
        if _can_host(labels, spec):
            labels |= _asked(spec) | labels


def _can_host(labels: Labels, spec: Object) -> bool:
    return fits(spec, {"metadata": {"labels": _asked(spec) | labels}})


def _asked(spec: Object) -> Labels:
    """Return labels with which a node would fit the pod."""
    affinity = {
        dig_text(rule, "key"): dig_text(rule, "values", 0)
        for rule in dig_list(node_terms(spec), 0, "matchExpressions")
        if dig_text(rule, "operator") in ("In", "Exists")
    }
    selector = dig_map(spec, "nodeSelector")
    return affinity | {key: dig_text(selector, key) for key in selector}
