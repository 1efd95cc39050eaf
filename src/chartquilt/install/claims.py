"""The PersistentVolumeClaims that all pods of a workload share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import CLAIM, Part, spec_path
from chartquilt.install.providers import claim_templates
from chartquilt.kube.workloads import pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text


@dataclass(frozen=True)
class ClaimUse:
    """A pod's volume that stands for a claim which all pods of the workload share."""

    name: str
    volume: str
    path: KeyPath
    """Within the workload."""
    spec: dict[str, Any]
    """The claim's; empty where it is not known."""

    def has_only(self, mode: str) -> bool:
        return dig_list(self.spec, "accessModes") == [mode]


def claims_of(model: Model, part: Part) -> Iterator[ClaimUse]:
    """Yield the claims that a workload's volumes name, but for a StatefulSet's own templates."""
    replaced = claim_templates(part.body)
    for index, volume in enumerate(dig_list(pod_spec(part.body), "volumes")):
        name = dig_text(volume, "persistentVolumeClaim", "claimName")
        if name and dig_text(volume, "name") not in replaced:
            found = model.bodies(Need(CLAIM, part.namespace, name), part)
            spec = dig_map(found, 0, "spec") if dig(found, 0, "kind") == CLAIM else {}
            at = *spec_path(part), "volumes", index, "persistentVolumeClaim", "claimName"
            yield ClaimUse(name, dig_text(volume, "name"), at, spec)
