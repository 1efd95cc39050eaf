"""What a pod needs before it can start: what its containers wait for, and what it uses."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from chartquilt.install.commands import awaited_jobs
from chartquilt.kube.workloads import containers, uses
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

LabelPairs = tuple[tuple[str, str], ...]

_NAME_LISTS = {
    "DEPENDENCY_JOBS": "Job",
    "DEPENDENCY_SERVICE": "Service",
    "DEPENDENCY_DAEMONSET": "DaemonSet",
}
_JSON_LISTS = {"DEPENDENCY_JOBS_JSON": "Job", "DEPENDENCY_POD_JSON": "Pod"}
_VARIABLES = {"NAMESPACE", *_NAME_LISTS, *_JSON_LISTS}
_CLASSES = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


@dataclass(frozen=True)
class Need:
    """An object by name, or objects by labels.

    A Job must have succeeded; by labels, there must be one and all must have. A Service must have
    an endpoint. One pod of a DaemonSet, or one Pod with the labels, must be ready. Any other kind
    must exist.
    """

    kind: str
    namespace: str
    """Empty for a kind that has none."""
    name: str = ""
    labels: LabelPairs = ()

    @property
    def label(self) -> str:
        """``Job/db-sync`` or ``Pod/app=db,tier=1``, as `external` spells it."""
        return f"{self.kind}/{self.name or ','.join(map('='.join, self.labels))}"


@dataclass(frozen=True)
class PodDependency:
    """A need, and the place in a pod's spec that states it."""

    need: Need
    via: str
    """A variable's name; else ``command``, ``volume``, ``env``, ``account`` or ``class``."""
    path: KeyPath
    """Within the pod spec."""
    same_node: bool = False
    """The pod that it waits for must run on its own node."""
    key: str | None = None
    """The key that it reads of a Secret or ConfigMap, where it names one."""

    @property
    def is_declared(self) -> bool:
        """Whether a container waits for it, as opposed to using it."""
        return self.via == "command" or self.via.startswith("DEPENDENCY_")


def declared(pod_spec: Any, namespace: str) -> tuple[PodDependency, ...]:
    """Return what a pod's containers wait for: in ``DEPENDENCY_*``, or by their commands."""
    found: list[PodDependency] = []
    ends = dig(pod_spec, "restartPolicy") in ("Never", "OnFailure")
    for at, container in containers(pod_spec):
        found += _of_container(container, at, namespace)
        # A container that stays up counts as started while its command waits.
        is_sidecar = container.get("restartPolicy") == "Always"
        if (ends or at[0] == "initContainers") and not is_sidecar:
            found += _of_command(container, at, namespace)
    return tuple(found)


def used(
    pod_spec: Any, namespace: str, replaced: Collection[str] = ()
) -> tuple[PodDependency, ...]:
    """Return the objects that the pod needs to start, but for those of the `replaced` volumes."""
    classes = tuple(
        PodDependency(Need(kind, "", name), "class", (field,))
        for field, kind in _CLASSES.items()
        if (name := dig_text(pod_spec, field))
    )
    return classes + tuple(
        PodDependency(Need(use.kind, namespace, use.name), use.via, use.path, key=use.key)
        for use in uses(pod_spec)
        if not use.optional
        and not (use.via == "volume" and dig_text(pod_spec, *use.path[:2], "name") in replaced)
    )


def labels_of(mapping: dict[str, Any]) -> LabelPairs:
    """Return labels as sorted pairs of texts, which can be compared and hashed."""
    return tuple(sorted((str(key), dig_text(mapping, key)) for key in mapping))


def _of_command(container: Any, at: KeyPath, namespace: str) -> Iterator[PodDependency]:
    for job in awaited_jobs(container, namespace):
        places = (
            (*at, key, index)
            for key in ("args", "command")
            for index, word in enumerate(dig_list(container, key))
            if job.name in str(word)
        )
        yield PodDependency(Need("Job", job.namespace, job.name), "command", next(places, at))


def _of_container(container: Any, at: KeyPath, namespace: str) -> Iterator[PodDependency]:
    entries = dig_list(container, "env")
    names = (dig_text(entry, "name") for entry in entries)
    places = {name: index for index, name in enumerate(names) if name in _VARIABLES}
    values = {name: dig_text(entries[index], "value") for name, index in places.items()}
    namespace = values.get("NAMESPACE") or namespace
    if values.get("DEPENDENCY_JOBS_JSON"):
        # kubernetes-entrypoint reads only one of the two.
        values.pop("DEPENDENCY_JOBS", None)
    for variable, text in values.items():
        if variable in _NAME_LISTS:
            found = _names(_NAME_LISTS[variable], text, namespace)
        elif variable in _JSON_LISTS:
            found = _entries(_JSON_LISTS[variable], text, namespace)
        else:
            continue
        for need, same_node in found:
            # Only the kubelet can fill in $(VARIABLE).
            if "$(" not in need.namespace + need.label:
                yield PodDependency(
                    need, variable, (*at, "env", places[variable], "value"), same_node
                )


def _names(kind: str, text: str, namespace: str) -> Iterator[tuple[Need, bool]]:
    """Read a list such as ``db,other:api``. Yield each need, and whether it must be on the pod's
    node.
    """
    for entry in text.split(","):
        own, _, name = entry.rpartition(":")
        if name and ":" not in own and not entry.startswith(":"):
            yield Need(kind, own or namespace, name), kind == "DaemonSet"


def _entries(kind: str, text: str, namespace: str) -> Iterator[tuple[Need, bool]]:
    """Read a JSON list of names or labels. Yield each need, and whether it must be on the pod's
    node.
    """
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        # kubernetes-entrypoint logs this and waits for nothing.
        return
    for entry in dig_list(entries):
        name = dig_text(entry, "name") if kind == "Job" else ""
        labels = () if name else labels_of(dig_map(entry, "labels"))
        if name or labels:
            need = Need(kind, dig_text(entry, "namespace") or namespace, name, labels)
            yield need, entry.get("requireSameNode") is True
