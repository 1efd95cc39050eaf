"""Workloads whose host port a DaemonSet has on every node that they could run on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from chartquilt.checks.part_findings import PartFault
from chartquilt.install.model import Model
from chartquilt.install.parts import Part
from chartquilt.install.placement import host_ports
from chartquilt.kube.selectors import has_labels, node_terms
from chartquilt.kube.workloads import pod_spec
from chartquilt.yaml.data import dig_map


def host_port_conflicts(model: Model) -> Iterator[PartFault]:
    """Yield one fault for each such workload."""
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
                theirs = pod_spec(rival.body).get("tolerations")
                certain = theirs == pod_spec(part.body).get("tolerations")
                yield PartFault(part, path, f"{message}, so only one of them is scheduled", certain)
                reported = True
            if part.kind == "DaemonSet":
                holders[port].append(part)


def _covers(model: Model, daemons: Part, part: Part) -> bool:
    """Return whether `daemons` has all nodes of `part`, or a DaemonSet `part` all of its."""
    is_same = (daemons.namespace, daemons.label) == (part.namespace, part.label)
    if is_same or not model.sees(part.key, daemons.key):
        return False
    return _has_all_nodes_of(daemons, part) or (
        part.kind == "DaemonSet" and _has_all_nodes_of(part, daemons)
    )


def _has_all_nodes_of(wide: Part, narrow: Part) -> bool:
    """Return whether the selectors of `wide` ask for nothing that those of `narrow` do not."""
    outer, inner = pod_spec(wide.body), pod_spec(narrow.body)
    if node_terms(outer) not in ([], node_terms(inner)):
        return False
    return has_labels(dig_map(outer, "nodeSelector"), dig_map(inner, "nodeSelector"))
