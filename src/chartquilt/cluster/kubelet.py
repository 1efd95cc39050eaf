"""Stands in for the scheduler, the kubelets, storage and load balancers. No container runs.

A pod is reported as started, or as finished, once all that it declares is there.
"""

from __future__ import annotations

import datetime
import ipaddress
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from chartquilt.cluster import needs, nodes
from chartquilt.cluster.mirror import Mirror, Snapshot
from chartquilt.install.runtime import argument_words
from chartquilt.kube.apis import Object
from chartquilt.kube.hooks import hook_events
from chartquilt.server import client
from chartquilt.yaml.data import dig, dig_map, dig_text

_WATCHED = (
    client.NODE,
    client.POD,
    client.JOB,
    client.DEPLOYMENT,
    client.STATEFUL_SET,
    client.DAEMON_SET,
    client.EVENT,
    client.SECRET,
    client.CONFIG_MAP,
    client.CLAIM,
    client.SERVICE_ACCOUNT,
    client.SERVICE,
    client.ENDPOINTS,
)
_PAUSE_SECONDS = 0.05


class StandIn:
    """Schedules pods, binds claims and reports both as ready. `external` counts as present."""

    def __init__(self, cluster: client.Cluster, external: Collection[str]) -> None:
        self.mirror = Mirror(cluster, _WATCHED)
        self._external = external
        self._written: set[tuple[str, str]] = set()
        self._cluster = cluster
        self._addresses = ipaddress.ip_network("10.244.0.0/14").hosts()
        self._handled: set[str] = set()
        self._placed: Counter[tuple[str, str]] = Counter()
        self._failure: Exception | None = None

    def add_nodes(self, labelled: Mapping[str, nodes.Labels]) -> None:
        """Create a Node for each name, with its labels."""
        for name, labels in labelled.items():
            self._cluster.apply(client.NODE, {"metadata": {"name": name, "labels": labels}})

    def unmet(self, pod: Object, view: Snapshot) -> list[needs.Unmet]:
        """Return what `pod` waits for, less what is external or a Job is taken to have made."""
        return [
            one
            for one in needs.unmet(pod, view)
            if one.what not in self._external and (one.namespace, one.what) not in self._written
        ]

    def check(self) -> None:
        """Raise whatever ended one of the stand-in's threads."""
        if failure := self._failure or self.mirror.failure:
            raise failure

    def run(self, stop: threading.Event) -> None:
        """Act on each change to the cluster until `stop` is set."""
        try:
            while not stop.wait(_PAUSE_SECONDS):
                if self.mirror.changed.is_set():
                    self.mirror.changed.clear()
                    self._round(self.mirror.view())
        except Exception as error:
            self._failure = error

    def _round(self, view: Snapshot) -> None:
        steps: dict[client.Kind, Callable[[Object, Snapshot], bool]] = {
            client.CLAIM: self._bind_claim,
            client.SERVICE: self._balance,
            client.POD: self._advance,
        }
        for kind, step in steps.items():
            for obj in view.all(kind.name):
                version = obj["metadata"]["resourceVersion"]
                try:
                    if version not in self._handled and step(obj, view):
                        self._handled.add(version)
                except client.Unreachable:
                    self.mirror.changed.set()
                except client.Refused as refusal:
                    # The object has changed or gone, and the mirror will say how.
                    if refusal.code not in (403, 404, 409):
                        raise

    def _bind_claim(self, claim: Object, _: Snapshot) -> bool:
        if dig(claim, "status", "phase") != "Bound":
            size = dig_map(claim, "spec", "resources", "requests")
            status = {"phase": "Bound", "capacity": size}
            self._cluster.merge(client.CLAIM, claim, {"status": status}, "status")
        return True

    def _balance(self, service: Object, _: Snapshot) -> bool:
        balanced = dig(service, "spec", "type") == "LoadBalancer"
        if balanced and not dig(service, "status", "loadBalancer", "ingress"):
            status = {"loadBalancer": {"ingress": [{"ip": str(next(self._addresses))}]}}
            self._cluster.merge(client.SERVICE, service, {"status": status}, "status")
        return True

    def _advance(self, pod: Object, view: Snapshot) -> bool:
        """Take the pod one step on; False if it has to wait."""
        if dig(pod, "metadata", "deletionTimestamp"):
            self._cluster.delete_now(client.POD, pod)
        elif not dig_text(pod, "spec", "nodeName"):
            return self._schedule(pod, view)
        elif dig(pod, "status", "phase") == "Pending":
            if self.unmet(pod, view):
                return False
            self._cluster.merge(client.POD, pod, {"status": self._started(pod)}, "status")
        return True

    def _schedule(self, pod: Object, view: Snapshot) -> bool:
        spec, workload = dig_map(pod, "spec"), dig_text(client.controller_of(pod), "uid")
        names = sorted(client.name_of(node) for node in view.all("Node") if nodes.fits(spec, node))
        if names:
            chosen = min(names, key=lambda name: self._placed[workload, name])
            self._cluster.bind(pod, chosen)
            self._placed[workload, chosen] += 1
        return bool(names)

    def _started(self, pod: Object) -> Object:
        if _runs_to_an_end(pod):
            self._note_writes(pod)
            return {"phase": "Succeeded"}
        # Being ready since yesterday satisfies any minReadySeconds.
        since = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
        held = {"status": "True", "lastTransitionTime": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
        kinds = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        return {
            "phase": "Running",
            "podIP": str(next(self._addresses)),
            "conditions": [{"type": kind, **held} for kind in kinds],
        }

    def _note_writes(self, pod: Object) -> None:
        """A Job is taken to have made each Secret or ConfigMap that it names and may create."""
        namespace, words = client.namespace_of(pod), set(argument_words(pod["spec"]))
        account = dig_text(pod, "spec", "serviceAccountName")
        for kind in (client.SECRET, client.CONFIG_MAP):
            if self._cluster.may_create(kind, namespace, account):
                self._written |= {(namespace, f"{kind.name}/{word}") for word in words}


def _runs_to_an_end(pod: Object) -> bool:
    one_off = client.controller_of(pod).get("kind") == "Job" or hook_events(pod) is not None
    return one_off and dig(pod, "spec", "restartPolicy") != "Always"


@contextmanager
def standing_in(cluster: client.Cluster, external: Collection[str]) -> Iterator[StandIn]:
    """Yield a `StandIn` that runs in a thread of its own."""
    stand_in, stop = StandIn(cluster, external), threading.Event()
    thread = threading.Thread(target=stand_in.run, args=[stop], daemon=True)
    thread.start()
    try:
        yield stand_in
    finally:
        stop.set()
        stand_in.mirror.close()
