"""Whether an object is ready: one check for each kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chartquilt.kube.apis import Object
from chartquilt.kube.hooks import hook_events
from chartquilt.server import client
from chartquilt.server.client import condition, holds
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

_TEST_EVENTS = frozenset({"test", "test-success", "test-failure"})


@dataclass(frozen=True)
class Unready:
    """This says why an object is not ready."""

    reason: str
    failed: bool = False
    """Whether waiting longer cannot help."""


def _flux(obj: Object) -> Unready | None:
    if holds(obj, "Stalled"):
        return Unready(f"stalled: {_words(condition(obj, 'Stalled'))}", failed=True)
    ready = condition(obj, "Ready")
    if not holds(obj, "Ready"):
        return Unready(_words(ready) or "Flux has not reported on it")
    generation = _number(obj, "metadata", "generation")
    return _STALE if ready.get("observedGeneration", generation) < generation else None


def _deployment(obj: Object) -> Unready | None:
    wanted, updated = _number(obj, "spec", "replicas"), _number(obj, "status", "updatedReplicas")
    if holds(obj, "ReplicaFailure"):
        return Unready(_words(condition(obj, "ReplicaFailure")))
    old = _number(obj, "status", "replicas") - updated
    return (
        _too_few(obj, "availableReplicas", wanted, "available")
        or _too_few(obj, "updatedReplicas", wanted, "updated")
        or (Unready(f"{old} of its old pods still run") if old > 0 else None)
    )


def _stateful_set(obj: Object) -> Unready | None:
    wanted = _number(obj, "spec", "replicas")
    held_back = _number(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
    to_update = wanted - held_back if _rolls(obj) else 0
    return _too_few(obj, "readyReplicas", wanted, "ready") or _too_few(
        obj, "updatedReplicas", to_update, "updated"
    )


def _daemon_set(obj: Object) -> Unready | None:
    wanted = _number(obj, "status", "desiredNumberScheduled")
    return _too_few(obj, "numberAvailable", wanted, "available") or _too_few(
        obj, "updatedNumberScheduled", wanted if _rolls(obj) else 0, "updated"
    )


def _job(obj: Object) -> Unready | None:
    if holds(obj, "Failed"):
        return Unready(f"failed: {_words(condition(obj, 'Failed'))}", failed=True)
    done = holds(obj, "Complete") or dig(obj, "spec", "suspend") is True
    return None if done else Unready("has not finished")


def _pod(obj: Object) -> Unready | None:
    phase = dig_text(obj, "status", "phase")
    if phase == "Failed":
        return Unready(f"failed: {trouble_of(obj)}", failed=True)
    return None if phase == "Succeeded" or holds(obj, "Ready") else Unready(trouble_of(obj))


CHECKS: dict[client.Kind, Callable[[Object], Unready | None]] = {
    client.HELM_RELEASE: _flux,
    client.KUSTOMIZATION: _flux,
    client.DEPLOYMENT: _deployment,
    client.STATEFUL_SET: _stateful_set,
    client.DAEMON_SET: _daemon_set,
    client.JOB: _job,
    client.POD: _pod,
}

_BY_NAME = {kind.name: check for kind, check in CHECKS.items()}
_STALE = Unready("its controller has not yet acted on the latest change")


def unready(obj: Object) -> Unready | None:
    """Return why `obj`, of a kind in `CHECKS`, is not ready.

    A status of an older generation is void.
    """
    seen = _number(obj, "status", "observedGeneration")
    generation = _number(obj, "metadata", "generation")
    stalled_now = condition(obj, "Stalled").get("observedGeneration") == generation
    if obj["kind"] not in ("Job", "Pod") and seen < generation and not stalled_now:
        # Flux sets observedGeneration only at the end, and says meanwhile what it is doing.
        ready = condition(obj, "Ready")
        return Unready(_words(ready)) if ready and not holds(obj, "Ready") else _STALE
    return _BY_NAME[obj["kind"]](obj)


def counts(obj: Object) -> bool:
    """Return whether readiness waits for `obj`.

    A hook that only tests run is no part of an install. A pod or Job with a controller is judged
    through that.
    """
    if _TEST_EVENTS.issuperset(hook_events(obj) or [""]):
        return False
    if obj["kind"] in ("Job", "Pod"):
        return not client.controller_of(obj) and not dig(obj, "metadata", "deletionTimestamp")
    return True


def workload_of(pod: Object) -> str:
    """Return ``Kind/name`` of the object that a chart wrote to get `pod`."""
    owner = client.controller_of(pod)
    if not owner:
        return client.label_of(pod)
    revision = dig_text(pod, "metadata", "labels", "pod-template-hash")
    if owner["kind"] == "ReplicaSet" and revision:
        return f"Deployment/{owner['name'].removesuffix(f'-{revision}')}"
    return f"{owner['kind']}/{owner['name']}"


def troubled_pod(obj: Object, pods: Iterable[Object]) -> str:
    """Return what is wrong with one of `obj`'s pods; empty if none has trouble."""
    for pod in pods:
        same_place = client.namespace_of(pod) == client.namespace_of(obj)
        if same_place and pod is not obj and workload_of(pod) == client.label_of(obj) and _pod(pod):
            return f"pod {client.name_of(pod)}: {trouble_of(pod)}"
    return ""


def trouble_of(pod: Object) -> str:
    """Return why a pod is not ready: it is not scheduled, or a container waits or has ended."""
    if condition(pod, "PodScheduled").get("status") == "False":
        return _words(condition(pod, "PodScheduled"))
    status = dig_map(pod, "status")
    for key in ("initContainerStatuses", "containerStatuses"):
        for container in dig_list(status, key):
            if not container.get("ready"):
                state = dig_map(container, "state")
                words = _words(state.get("waiting") or state.get("terminated") or {})
                return f"container {container['name']}: {words or 'running, not ready'}"
    return _words(status) or dig_text(status, "phase") or "Pending"


def _too_few(obj: Object, field: str, wanted: int, adjective: str) -> Unready | None:
    have = _number(obj, "status", field)
    return Unready(f"{have} of {wanted} pods {adjective}") if have < wanted else None


def _rolls(obj: Object) -> bool:
    return dig_text(obj, "spec", "updateStrategy", "type") != "OnDelete"


def _number(obj: Object, *path: str) -> int:
    return int(dig(obj, *path) or 0)


def _words(report: Object) -> str:
    parts = (dig_text(report, "reason"), " ".join(dig_text(report, "message").split()))
    return ": ".join(filter(None, parts))
