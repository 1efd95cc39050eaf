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
