"""Where a Kubernetes object keeps its pods, and what those pods use.

Objects come from charts that have not been checked yet, so malformed ones raise no error.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from chartquilt.kube.hooks import hook_events
from chartquilt.yaml.data import KeyPath, dig_list, dig_map, dig_text

UseKind = Literal["Secret", "ConfigMap", "PersistentVolumeClaim", "ServiceAccount"]
Via = Literal["volume", "env", "pull", "account"]


@dataclass(frozen=True)
class PodKind:
    """This gives a kind's API group, and the path of its pod template."""

    group: str
    path: KeyPath


POD_KINDS = {
    "Pod": PodKind("", ()),
    "PodTemplate": PodKind("", ("template",)),
    "ReplicationController": PodKind("", ("spec", "template")),
    "Deployment": PodKind("apps", ("spec", "template")),
    "StatefulSet": PodKind("apps", ("spec", "template")),
    "DaemonSet": PodKind("apps", ("spec", "template")),
    "ReplicaSet": PodKind("apps", ("spec", "template")),
    "Job": PodKind("batch", ("spec", "template")),
    "CronJob": PodKind("batch", ("spec", "jobTemplate", "spec", "template")),
}

_VOLUMES: tuple[tuple[str, UseKind, str], ...] = (
    ("secret", "Secret", "secretName"),
    ("configMap", "ConfigMap", "name"),
    ("persistentVolumeClaim", "PersistentVolumeClaim", "claimName"),
)
_KEY_REFERENCES: dict[str, UseKind] = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}


@dataclass(frozen=True)
class Use:
    """A pod's reference to another object."""

    kind: UseKind
    name: str
    key: str | None
    """None where the pod takes the whole object."""
    optional: bool
    """Whether the pod starts without the object."""
    path: KeyPath
    """Within the pod spec: the map that names the object, or the item that names the key."""
    via: Via


def pod_template_path(obj: Any) -> KeyPath | None:
    """Return where the pod's `metadata` and `spec` stand in `obj`; None for a kind without pods."""
    known = POD_KINDS.get(dig_text(obj, "kind"))
    # A custom resource may borrow a kind's name. Its group, unlike these kinds', has a dot.
    return (
        known.path if known and "." not in dig_text(obj, "apiVersion").rpartition("/")[0] else None
    )


def pod_spec(obj: Any) -> dict[str, Any]:
    """Return the spec of the object's pods; empty for a kind without pods."""
    path = pod_template_path(obj)
    return {} if path is None else dig_map(obj, *path, "spec")


def pod_labels(obj: Any) -> dict[str, Any]:
    """Return the labels of the object's pods; empty for a kind without pods."""
    path = pod_template_path(obj)
    return {} if path is None else dig_map(obj, *path, "metadata", "labels")


def containers(pod_spec: Any) -> tuple[tuple[KeyPath, dict[str, Any]], ...]:
    """Return each container with its path in the pod spec, init containers first."""
    return (*_maps(pod_spec, ("initContainers",)), *_maps(pod_spec, ("containers",)))


def uses(pod_spec: Any) -> tuple[Use, ...]:
    """Return every object that the pod names. A reference without a name is left out."""
    found = (*_volume_uses(pod_spec), *_env_uses(pod_spec), *_own_uses(pod_spec))
    return tuple(use for use in found if use.name)


def account_field(pod_spec: Any) -> str:
    """Return the field that names the pod's ServiceAccount.

    The server still takes the older spelling.
    """
    return "serviceAccountName" if dig_text(pod_spec, "serviceAccountName") else "serviceAccount"


def is_plain_job(obj: Any) -> bool:
    """Return whether `obj` is a Job that is no hook.

    A plain Job's pod template can never change. A hook Job is made anew each time.
    """
    return dig_text(obj, "kind") == "Job" and hook_events(obj) is None


def _maps(spec: Any, path: KeyPath) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    for index, item in enumerate(dig_list(spec, *path)):
        if isinstance(item, dict):
            yield (*path, index), item


def _volume_uses(spec: Any) -> Iterator[Use]:
    mounted = {
        dig_text(mount, "name")
        for _, container in containers(spec)
        for field in ("volumeMounts", "volumeDevices")
        for mount in dig_list(container, field)
    }
    for at, volume in _maps(spec, ("volumes",)):
        is_idle = dig_text(volume, "name") not in mounted
        for key, kind, field in _VOLUMES:
            if key in volume:
                yield from _source_uses(spec, (*at, key), kind, field, is_idle)
        for source, _ in _maps(spec, (*at, "projected", "sources")):
            yield from _source_uses(spec, (*source, "secret"), "Secret", "name", is_idle)
            yield from _source_uses(spec, (*source, "configMap"), "ConfigMap", "name", is_idle)


def _source_uses(spec: Any, at: KeyPath, kind: UseKind, field: str, is_idle: bool) -> Iterator[Use]:
    source = dig_map(spec, *at)
    name, optional = dig_text(source, field), source.get("optional") is True
    # The kubelet skips a volume that no container mounts, but the scheduler wants every claim.
    if is_idle and kind != "PersistentVolumeClaim":
        optional = True
    items = [((*at, *path), dig_text(item, "key")) for path, item in _maps(source, ("items",))]
    for path, key in items or [(at, "")]:
        yield Use(kind, name, key or None, optional, path, "volume")


def _env_uses(spec: Any) -> Iterator[Use]:
    for container, _ in containers(spec):
        for at, _ in _maps(spec, (*container, "envFrom")):
            yield _env_use(spec, (*at, "secretRef"), "Secret")
            yield _env_use(spec, (*at, "configMapRef"), "ConfigMap")
        for at, variable in _maps(spec, (*container, "env")):
            for key in dig_map(variable, "valueFrom"):
                if kind := _KEY_REFERENCES.get(key):
                    yield _env_use(spec, (*at, "valueFrom", key), kind)


def _env_use(spec: Any, at: KeyPath, kind: UseKind) -> Use:
    reference = dig_map(spec, *at)
    name, key = dig_text(reference, "name"), dig_text(reference, "key")
    return Use(kind, name, key or None, reference.get("optional") is True, at, "env")


def _own_uses(spec: Any) -> Iterator[Use]:
    for at, secret in _maps(spec, ("imagePullSecrets",)):
        # The kubelet goes on without a pull Secret that is missing.
        yield Use("Secret", dig_text(secret, "name"), None, True, at, "pull")
    field = account_field(spec)
    yield Use("ServiceAccount", dig_text(spec, field), None, False, (field,), "account")
