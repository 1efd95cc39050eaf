"""Find the workloads whose pods a label selector takes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from chartquilt.install.needs import labels_of
from chartquilt.install.parts import Part
from chartquilt.install.waiter import replicas
from chartquilt.kube.selectors import meets
from chartquilt.kube.workloads import pod_labels
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

_POD_NAME = "statefulset.kubernetes.io/pod-name"
_JOB_NAMES = "job-name", "batch.kubernetes.io/job-name"
_JOB_LABELS = (
    *_JOB_NAMES,
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
)
_FROM_CONTROLLER = {
    "StatefulSet": (_POD_NAME, "apps.kubernetes.io/pod-index", "controller-revision-hash"),
    "DaemonSet": ("controller-revision-hash", "pod-template-generation"),
    "Deployment": ("pod-template-hash",),
    "Job": _JOB_LABELS,
    "CronJob": _JOB_LABELS,
}
_ADDED = {key for keys in _FROM_CONTROLLER.values() for key in keys}


@dataclass(frozen=True, eq=False)
class PodSet:
    """The pods of one workload, of a release or of the cluster."""

    body: dict[str, Any]
    namespace: str
    labels: dict[str, str]
    part: Part | None

    @property
    def label(self) -> str:
        return f"{dig_text(self.body, 'kind')}/{dig_text(self.body, 'metadata', 'name')}"

    def matches(self, selector: Any) -> bool:
        """Whether `selector` takes one of the pods, with the labels that its controller adds."""
        added = _FROM_CONTROLLER.get(dig_text(self.body, "kind"), ())
        wanted = labels_of(dig_map(selector, "matchLabels"))
        return all(
            self._may_have(key, value) if key in added else self.labels.get(key) == value
            for key, value in wanted
        ) and all(
            dig_text(term, "key") in added or meets(term, self.labels)
            for term in dig_list(selector, "matchExpressions")
        )

    def _may_have(self, key: str, value: str) -> bool:
        name = dig_text(self.body, "metadata", "name")
        if key == _POD_NAME:
            ordinal = re.fullmatch(rf"{re.escape(name)}-([0-9]{{1,9}})", value)
            start = dig(self.body, "spec", "ordinals", "start")
            first = start if isinstance(start, int) else 0
            # Without `replicas` an autoscaler may decide, and a set at 0 is there to be scaled.
            fixed = dig(self.body, "spec", "replicas") and replicas(self.body)
            return ordinal is not None and (not fixed or 0 <= int(ordinal[1]) - first < fixed)
        return key not in _JOB_NAMES or value == name or dig_text(self.body, "kind") == "CronJob"


def pod_set(body: dict[str, Any], namespace: str, part: Part | None = None) -> PodSet:
    # Where a workload misses its own pods, the rule `object` says so, and that is enough.
    meant = pod_labels(body) | dig_map(body, "spec", "selector", "matchLabels")
    return PodSet(body, namespace, dict(labels_of(meant)), part)


class PodIndex:
    """Pod sets by namespace and label, so that no selector needs a pass over all of them."""

    def __init__(self, sets: Iterable[PodSet]) -> None:
        self.in_namespace: dict[str, list[PodSet]] = defaultdict(list)
        self._labelled: dict[tuple[str, str, str], list[PodSet]] = defaultdict(list)
        for one in sets:
            self.in_namespace[one.namespace].append(one)
            for pair in one.labels.items():
                self._labelled[one.namespace, *pair].append(one)

    def select(self, selector: Any, namespace: str) -> list[PodSet]:
        """Return the pod sets in `namespace` that a label selector takes."""
        # Each label that the selector requires gives a list of candidates. The shortest will do.
        candidates = []
        for key, value in labels_of(dig_map(selector, "matchLabels")):
            if key not in _ADDED:
                candidates.append(self._labelled.get((namespace, key, value), []))
        for term in dig_list(selector, "matchExpressions"):
            key = dig_text(term, "key")
            if dig_text(term, "operator") == "In" and key not in _ADDED:
                with_any_value = []
                for value in dict.fromkeys(map(str, dig_list(term, "values"))):
                    with_any_value += self._labelled.get((namespace, key, value), [])
                candidates.append(with_any_value)
        fewest = min(candidates, key=len, default=self.in_namespace.get(namespace, []))
        return [one for one in fewest if one.matches(selector)]
