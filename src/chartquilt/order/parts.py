"""The releases of an install and their objects, each with the time at which Helm creates it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

from chartquilt.kube.hooks import WEIGHT, delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_template_path
from chartquilt.order.waiter import holds_wait, replicas
from chartquilt.render.installation import Rendered
from chartquilt.render.release import Release
from chartquilt.render.target import Target
from chartquilt.yaml.data import dig_map, dig_text

Phase = Literal["pre-install", "apply", "post-install"]
PHASES: tuple[Phase, ...] = "pre-install", "apply", "post-install"

# Hooks of one weight and name keep Helm's order of kinds, in which these follow all they use.
_LATE = "DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet"
_RANKS = {kind: rank for rank, kind in enumerate((*_LATE, "Job", "CronJob"), 1)}


@dataclass(frozen=True)
class Timing:
    phases: tuple[Phase, ...] = ("apply",)
    """Empty for an object that is no part of an install."""
    weight: int = 0
    deleted: bool = False
    """``hook-succeeded``: Helm deletes it once the last hook of its phase has finished."""


@dataclass(frozen=True, eq=False)
class Part:
    """One object of a release."""

    release: Release = field(repr=False)
    key: ReleaseKey
    """Its release's."""
    resource: Resource
    timing: Timing
    has_pods: bool
    holds_wait: bool
    """Whether Helm's wait, if it is on and this is no hook, lasts until the pods have started."""

    @property
    def label(self) -> str:
        return self.resource.label

    @property
    def namespace(self) -> str:
        return self.resource.namespace or ""

    @property
    def holds_hooks(self) -> bool:
        """Whether, as a hook, it must finish before Helm goes on."""
        return self.has_pods and self.resource.kind in ("Job", "Pod")

    @property
    def is_hook(self) -> bool:
        return self.timing.phases != ("apply",)

    def turn(self, weight: int) -> tuple[int, str, int]:
        """Its place among the hooks of a phase."""
        return weight, self.resource.name, _RANKS.get(self.resource.kind, 0)


ReleaseKey = tuple[str, str]
"""A HelmRelease's namespace and name."""


def key_of(release: Release) -> ReleaseKey:
    return release.namespace, release.name


def parts_of(rendered: Rendered, target: Target) -> tuple[Part, ...]:
    release, key = rendered.release, key_of(rendered.release)
    parts = []
    for resource in rendered.resources:
        body = resource.body
        has_pods = (
            pod_template_path(body) is not None
            and resource.kind != "PodTemplate"
            and replicas(body) > 0
        )
        holds = has_pods and holds_wait(body, target)
        parts.append(Part(release, key, resource, _timing(resource, release), has_pods, holds))
    return tuple(parts)


def _timing(resource: Resource, release: Release) -> Timing:
    events = resource.hooks
    if events is None:
        return Timing()
    annotations = dig_map(resource.body, "metadata", "annotations")
    # Helm takes a weight that is no integer for 0.
    weight = re.fullmatch(r"[+-]?[0-9]{1,18}", dig_text(annotations, WEIGHT))
    policies = delete_policies(resource.body)
    phases = tuple(phase for phase in PHASES if phase in events and release.runs_hooks())
    return Timing(phases, int(weight[0]) if weight else 0, "hook-succeeded" in policies)
