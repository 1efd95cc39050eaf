"""The releases of an install and their objects, each with the time at which Helm creates it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from chartquilt.install.waiter import holds_wait, replicas
from chartquilt.kube.hooks import WEIGHT, delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_template_path
from chartquilt.render.installation import Rendered
from chartquilt.render.release import Action, Release
from chartquilt.render.target import Target
from chartquilt.render.template import Request
from chartquilt.yaml.data import KeyPath, dig_map, dig_text

CRD = "CustomResourceDefinition"
CLAIM = "PersistentVolumeClaim"

Phase = Literal["pre-install", "pre-upgrade", "apply", "post-install", "post-upgrade"]
PRE: dict[Action, Phase] = {"install": "pre-install", "upgrade": "pre-upgrade"}
POST: dict[Action, Phase] = {"install": "post-install", "upgrade": "post-upgrade"}
PHASES: tuple[Phase, ...] = "pre-install", "apply", "post-install"
"""Those of an install, in order."""

# Hooks of one weight and name keep Helm's order of kinds, in which these follow all they use.
_LATE = "DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet"
_RANKS = {kind: rank for rank, kind in enumerate((*_LATE, "Job", "CronJob"), 1)}


@dataclass(frozen=True)
class Timing:
    """When Helm creates an object."""

    phases: tuple[Phase, ...] = ("apply",)
    """Empty for an object that is no part of the install or upgrade."""
    weight: int = 0
    deleted: bool = False
    """``hook-succeeded``: Helm deletes it once the last hook of its phase has finished."""


@dataclass(frozen=True, eq=False)
class Part:
    """One rendered object of a release, with the time at which Helm creates it."""

    release: Release = field(repr=False)
    key: ReleaseKey
    resource: Resource
    timing: Timing
    has_pods: bool
    holds_wait: bool
    """Whether Helm's wait, if it is on and this is no hook, lasts until the pods have started."""
    action: Action = "install"
    """What Helm does to its release."""
    request: Request | None = field(default=None, repr=False)
    """What Helm was asked, by which the object's lines are found."""

    @property
    def body(self) -> dict[str, Any]:
        return self.resource.body

    @property
    def kind(self) -> str:
        return self.resource.kind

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

    def hook_order(self, weight: int) -> tuple[int, str, int]:
        """Return its sort key among the hooks of a phase, if it had `weight`.

        This follows ``hookByWeight`` in Helm's pkg/action/hooks.go.
        """
        return weight, self.resource.name, _RANKS.get(self.resource.kind, 0)


ReleaseKey = tuple[str, str]
"""A HelmRelease's namespace and name."""


def key_of(release: Release) -> ReleaseKey:
    return release.namespace, release.name


def parts_of(rendered: Rendered, target: Target, action: Action = "install") -> tuple[Part, ...]:
    """Return the objects of a release as Helm treats them in `action`."""
    release, key = rendered.release, key_of(rendered.release)
    # The strategy `legacy` is Helm 3's wait, which Helm 4 still has.
    legacy = release.wait_strategy(target, action) == "legacy"
    target = replace(target, helm=3) if legacy else target
    parts = []
    for resource in rendered.resources:
        body = resource.body
        has_pods = (
            pod_template_path(body) is not None
            and resource.kind != "PodTemplate"
            and replicas(body) > 0
        )
        holds = has_pods and holds_wait(body, target)
        timing = _timing(resource, release, action)
        parts.append(
            Part(release, key, resource, timing, has_pods, holds, action, rendered.request)
        )
    return tuple(parts)


def _timing(resource: Resource, release: Release, action: Action) -> Timing:
    events = resource.hooks
    if events is None or not resource.is_templated:
        return Timing()
    annotations = dig_map(resource.body, "metadata", "annotations")
    # Helm takes a weight that is no integer for 0.
    weight = re.fullmatch(r"[+-]?[0-9]{1,18}", dig_text(annotations, WEIGHT))
    policies = delete_policies(resource.body)
    phases = tuple(
        p for p in (PRE[action], POST[action]) if p in events and release.runs_hooks(action)
    )
    return Timing(phases, int(weight[0]) if weight else 0, "hook-succeeded" in policies)


def spec_path(part: Part) -> KeyPath:
    """Return the path of the pod's spec within a workload."""
    return *(pod_template_path(part.body) or ()), "spec"


def comes_before(first: Part, second: Part) -> bool:
    """Whether Helm creates `first` in an earlier phase than `second`, or as an earlier hook."""
    return _moment(first) < _moment(second)


def _moment(part: Part) -> tuple[int, tuple[int, str, int]]:
    """Return a key that sorts objects by phase, and hooks by their turn within it."""
    phase = part.timing.phases[0]
    if phase == "apply":
        return 1, (0, "", 0)
    return 0 if phase.startswith("pre-") else 2, part.hook_order(part.timing.weight)
