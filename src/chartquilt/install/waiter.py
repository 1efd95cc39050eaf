"""Which workloads hold up Helm's wait while none of their pods can start.

Helm 3's wait is ``ReadyChecker`` in pkg/kube/ready.go. Helm 4 waits for each object's kstatus.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from chartquilt.render.target import Target
from chartquilt.yaml.data import dig, dig_map, dig_text

_REPLICATED = "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"


def replicas(body: Any) -> int:
    given = dig(body, "spec", "replicas") if dig_text(body, "kind") in _REPLICATED else None
    return given if isinstance(given, int) else 1


def holds_wait(body: Any, target: Target) -> bool:
    """Whether the wait of the target's Helm lasts while no pod of the workload has started."""
    kind, spec = dig_text(body, "kind"), dig_map(body, "spec")
    on_delete = dig_text(spec, "updateStrategy", "type") == "OnDelete"
    if kind == "CronJob" or replicas(body) < 1 or (kind == "StatefulSet" and on_delete):
        return False
    if target.helm > 3:
        return True
    if kind == "Deployment":
        return spec.get("paused") is not True and replicas(body) > _max_unavailable(
            spec, replicas(body)
        )
    if kind == "DaemonSet":
        given = dig(spec, "updateStrategy", "rollingUpdate", "maxUnavailable")
        return not on_delete and target.nodes > _scaled(given, "1", target.nodes, math.ceil)
    # Helm 3 compares with `completions`, which gets no default once `parallelism` is set.
    return kind != "Job" or spec.get("parallelism") is None or spec.get("completions") is not None


def surges_first(body: Any) -> bool:
    """Whether a rollout stops no old pod until a new one is ready."""
    spec = dig_map(body, "spec")
    if dig_text(body, "kind") == "DaemonSet":
        return (
            _scaled(dig(spec, "updateStrategy", "rollingUpdate", "maxSurge"), "0", 1, math.ceil) > 0
        )
    recreates = dig_text(spec, "strategy", "type") == "Recreate"
    return not recreates and _max_unavailable(spec, replicas(body)) == 0


def _max_unavailable(spec: dict[str, Any], total: int) -> int:
    """Return how many of a Deployment's pods may be unavailable during a rollout."""
    if dig_text(spec, "strategy", "type") == "Recreate":
        return 0
    rolling = dig_map(spec, "strategy", "rollingUpdate")
    surge = _scaled(rolling.get("maxSurge"), "25%", total, math.ceil)
    return _scaled(rolling.get("maxUnavailable"), "25%", total, math.floor) or int(surge == 0)


def _scaled(given: Any, default: str, total: int, rounded: Callable[[float], int]) -> int:
    """Return a number such as ``2``, or a percentage of `total` such as ``25%``, as a count."""
    match = re.fullmatch(r"([0-9]{1,10})(%?)", default if given is None else str(given))
    if match is None:
        return 0
    return rounded(int(match[1]) * total / 100) if match[2] else int(match[1])
