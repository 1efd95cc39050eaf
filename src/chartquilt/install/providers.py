"""Look up the objects that could meet a need, without a pass over all of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from chartquilt.install.needs import Need, labels_of
from chartquilt.install.waiter import replicas
from chartquilt.kube.workloads import pod_labels, pod_template_path
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

T = TypeVar("T")

_MOST_CLAIMS = 1000
_STEM = 5
_DATA = "data", "stringData", "binaryData"
# Custom resources whose operators make a Secret, and where they name it if not by their own name.
_SECRET_MAKERS = {
    ("cert-manager.io", "Certificate"): ("spec", "secretName"),
    ("external-secrets.io", "ExternalSecret"): ("spec", "target", "name"),
    ("bitnami.com", "SealedSecret"): ("spec", "template", "metadata", "name"),
    ("secrets.hashicorp.com", "VaultStaticSecret"): ("spec", "destination", "name"),
    ("secrets.hashicorp.com", "VaultDynamicSecret"): ("spec", "destination", "name"),
    ("onepassword.com", "OnePasswordItem"): ("metadata", "name"),
}


class Providers(Generic[T]):
    """An index of `items`; `read` gives each one's object and namespace."""

    def __init__(self, items: Iterable[T], read: Callable[[T], tuple[Any, str]]) -> None:
        self._named: dict[tuple[str, str, str], list[T]] = defaultdict(list)
        self._stems: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        self._labelled: dict[tuple[str, str, str, str], dict[int, T]] = defaultdict(dict)
        for number, item in enumerate(items):
            body, namespace = read(item)
            for kind, name in _made_by(body):
                self._named[kind, namespace, name].append(item)
                self._stems[kind, namespace, name[:_STEM]].append(name)
            kind, labels = _labels(body)
            for key, value in labels_of(labels):
                self._labelled[kind, namespace, key, value][number] = item

    def find(self, need: Need) -> list[T]:
        """Return the items whose object, or one that a controller makes from it, meets `need`."""
        if need.name:
            return self._named.get((need.kind, need.namespace, need.name), [])
        groups = [self._labelled.get((need.kind, need.namespace, *p), {}) for p in need.labels]
        fewest = min(groups, key=len, default={})
        return [item for number, item in fewest.items() if all(number in g for g in groups)]

    def names_like(self, need: Need) -> list[str]:
        """The names of its kind and namespace that begin as its own does."""
        return self._stems.get((need.kind, need.namespace, need.name[:_STEM]), [])


def claim_templates(body: Any) -> list[str]:
    """Return the names of a StatefulSet's claim templates, which replace volumes of those names."""
    return [dig_text(t, "metadata", "name") for t in dig_list(body, "spec", "volumeClaimTemplates")]


def own_need(body: Any, namespace: str) -> Need:
    """The need by which `Providers` finds this very object."""
    kind, group = dig_text(body, "kind"), dig_text(body, "apiVersion").rpartition("/")[0]
    return Need(_full_kind(kind, group), namespace, dig_text(body, "metadata", "name"))


def _full_kind(kind: str, group: str) -> str:
    """Return the kind, with its group for a custom resource, which may borrow a built-in kind's
    name.
    """
    return f"{kind}.{group}" if "." in group and not group.endswith(".k8s.io") else kind


def data_keys(body: Any) -> list[str]:
    """The keys of a Secret or ConfigMap. Empty where they are filled in or encrypted."""
    if dig_text(body, "type") == "kubernetes.io/service-account-token" or dig(body, "sops"):
        return []
    own = dig_text(body, "kind") in ("Secret", "ConfigMap")
    return [key for field in _DATA for key in dig_map(body, field)] if own else []


def _made_by(body: Any) -> Iterator[tuple[str, str]]:
    """The kind and name of the object itself, and of those that a controller makes from it."""
    kind, name = dig_text(body, "kind"), dig_text(body, "metadata", "name")
    group = dig_text(body, "apiVersion").rpartition("/")[0]
    if path := _SECRET_MAKERS.get((group, kind)):
        yield "Secret", dig_text(body, *path) or name
    yield _full_kind(kind, group), name
    for template in claim_templates(body):
        start = dig(body, "spec", "ordinals", "start")
        first = start if isinstance(start, int) else 0
        for ordinal in range(first, first + min(replicas(body), _MOST_CLAIMS)):
            yield "PersistentVolumeClaim", f"{template}-{name}-{ordinal}"


def _labels(body: Any) -> tuple[str, dict[str, Any]]:
    """Return the kind and labels by which a need can find the object.

    A Job is found by its own labels. Pods count only if they stay, which those of a Job do not.
    """
    kind = dig_text(body, "kind")
    if pod_template_path(body) is None or kind in ("CronJob", "PodTemplate"):
        return kind, {}
    if kind == "Job":
        return kind, dig_map(body, "metadata", "labels") or pod_labels(body)
    return "Pod", pod_labels(body)
