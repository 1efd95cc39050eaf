"""Pods for which the scheduler finds no node, whatever resources the nodes have."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.base.text import count
from chartquilt.checks.part_findings import PartFault
from chartquilt.install.claims import claims_of
from chartquilt.install.model import Model
from chartquilt.install.parts import CLAIM, Part, spec_path
from chartquilt.install.placement import exclusion, may_spread, node_limit
from chartquilt.install.waiter import replicas
from chartquilt.kube.selectors import meets, node_terms
from chartquilt.kube.workloads import pod_spec
from chartquilt.yaml.data import dig_list, dig_map, dig_text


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


def _contradicted(spec: dict[str, Any]) -> str | None:
    """A label whose value in the nodeSelector fails every term of the node affinity."""
    fixed, key = dig_map(spec, "nodeSelector"), None
    for term in node_terms(spec):
        asked = (one for one in dig_list(term, "matchExpressions") if dig_text(one, "key") in fixed)
        key = next((dig_text(one, "key") for one in asked if not meets(one, fixed)), None)
        if key is None:
            return None
    return key
