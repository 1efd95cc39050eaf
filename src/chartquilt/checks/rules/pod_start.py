"""Workloads that the API server accepts, but whose pods never run."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import findings_of
from chartquilt.checks.registry import rule
from chartquilt.checks.runs import is_applied
from chartquilt.install.model import Model, model_of
from chartquilt.install.parts import PartFault
from chartquilt.install.placement import placement_faults
from chartquilt.install.policies import NamespacePolicies
from chartquilt.install.startup import startup_faults
from chartquilt.install.volumes import unbound_claims, volume_faults
from chartquilt.render.installation import Installation


@rule("pod-start")
def pod_start(app: Installation) -> Iterator[Finding]:
    """A workload's pods are never created, scheduled, started or ready."""
    return findings_of(_faults(model_of(app)))


def _faults(model: Model) -> Iterator[PartFault]:
    policies = NamespacePolicies(model)
    for part in model.all_parts():
        if part.has_pods and is_applied(part.release, part.resource):
            yield from policies.faults(part)
            yield from placement_faults(model, part)
            yield from volume_faults(model, part)
            yield from startup_faults(part)
    yield from unbound_claims(model)
