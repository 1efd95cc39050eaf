"""Detect that a rehearsal has stalled, and find what waits for what.

The evidence is the cluster's state and Helm's log. The install-order model has no part
in it, so that the two can be held against each other.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from chartquilt.cluster import needs, readiness
from chartquilt.cluster.mirror import Snapshot
from chartquilt.kube.apis import Object
from chartquilt.kube.workloads import pod_spec, uses
from chartquilt.server import client
from chartquilt.tools.children import tail
from chartquilt.yaml.data import dig, dig_text

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")

# The Job controller acts a second after a change, and Helm 3 looks every two.
_QUIET_SECONDS = 3
# For a wait that we cannot explain: a Helm that words it otherwise, a hook that never ends.
_PATIENCE_SECONDS = 90
_POLLS = re.compile(r"is not (ready|completed)|does not have enough")
_WATCHES = re.compile(
    r'"waiting for resource"|Jobs active: |"job status update"|[Pp]od (\S+ )?(pending|running)'
)


class Standstill:
    """One view of the cluster, and why each workload in it is not ready."""

    def __init__(
        self, view: Snapshot, unmet: Callable[[Object, Snapshot], list[needs.Unmet]]
    ) -> None:
        self._view = view
        self._unmet = unmet
        self.unready = [
            obj
            for kind in WORKLOADS
            for obj in view.all(kind)
            if readiness.counts(obj) and readiness.unready(obj)
        ]

    def is_final(self, logs: list[Path | None]) -> bool:
        """Return whether neither the cluster nor any Helm, each known by its log, can move."""
        quiet = time.monotonic() - self._view.changed_at
        if quiet < _QUIET_SECONDS or None in logs:
            return False
        if quiet > _PATIENCE_SECONDS:
            return all(_polls(log) or _age(log) > _PATIENCE_SECONDS for log in logs if log)
        waiting = all(self._is_waiting(log, quiet) for log in logs if log)
        return waiting and all(map(self.causes, self.unready))

    def awaited(self, log: Path) -> Object | None:
        """Return the workload that Helm last said it is waiting for, if that is still not ready."""
        line = "".join(tail(log, 1))
        if not _POLLS.search(line) and not _WATCHES.search(line):
            return None
        words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", line)}
        named = (o for o in self.unready if client.name_of(o) in words)
        return next((o for o in named if o["kind"].lower() in line.lower()), None)

    def causes(self, workload: Object) -> list[needs.Unmet]:
        """Return what holds the workload's pods back.

        None is found while a controller is catching up.
        """
        found = [
            unmet
            for pod in self._view.all("Pod")
            if client.namespace_of(pod) == client.namespace_of(workload)
            and dig(pod, "status", "phase") == "Pending"
            and readiness.workload_of(pod) == client.label_of(workload)
            for unmet in self._unmet(pod, self._view)
        ]
        return list(dict.fromkeys(found or self._refusals(workload)))

    def _is_waiting(self, log: Path, quiet: float) -> bool:
        # A Helm that polls may be content with less than full readiness, once it has looked again.
        return bool(self.awaited(log)) and not (_polls(log) and _age(log) > quiet - 0.5)

    def _refusals(self, workload: Object) -> Iterator[needs.Unmet]:
        """Yield why the server does not accept the workload's pods."""
        namespace = client.namespace_of(workload)
        for use in uses(pod_spec(workload)):
            if use.kind == "ServiceAccount" and not self._view.get(use.kind, namespace, use.name):
                yield needs.Unmet(f"ServiceAccount/{use.name}", needs.ABSENT)
        messages = [
            dig_text(event, "message")
            for event in self._view.all("Event")
            if dig(event, "involvedObject", "uid") == workload["metadata"]["uid"]
        ]
        if client.holds(workload, "ReplicaFailure"):
            messages.append(dig_text(client.condition(workload, "ReplicaFailure"), "message"))
        if messages and "service account" not in messages[-1]:
            yield needs.Unmet(
                "its pod", f"is refused: {messages[-1].partition(': ')[2] or messages[-1]}"
            )


def _polls(log: Path) -> bool:
    return _POLLS.search("".join(tail(log, 1))) is not None


def _age(log: Path) -> float:
    return time.time() - log.stat().st_mtime
