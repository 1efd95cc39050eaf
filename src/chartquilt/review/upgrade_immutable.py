"""The common fields that the API server lets no update change.

The server compares objects once it has filled in their defaults and parsed their quantities. So
both sides are brought to one spelling first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.kube.images import split_image
from chartquilt.kube.quantities import amount
from chartquilt.yaml.data import KeyPath, dig, dig_text

_IMMUTABLE = {
    "Deployment": ["spec.selector"],
    "DaemonSet": ["spec.selector"],
    "ReplicaSet": ["spec.selector"],
    "StatefulSet": [
        "spec.selector",
        "spec.volumeClaimTemplates",
        "spec.serviceName",
        "spec.podManagementPolicy",
    ],
    "Job": ["spec.selector", "spec.template", "spec.completionMode"],
    "PersistentVolumeClaim": ["spec.accessModes", "spec.storageClassName", "spec.volumeMode"],
    "RoleBinding": ["roleRef"],
    "ClusterRoleBinding": ["roleRef"],
    "Secret": ["type"],
    "StorageClass": ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
}
# By field name: the value that means the same as leaving the field out.
_DEFAULTS: dict[str, Any] = {
    "apiGroup": "rbac.authorization.k8s.io",
    "completionMode": "NonIndexed",
    "defaultMode": 0o644,
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "periodSeconds": 10,
    "podManagementPolicy": "OrderedReady",
    "protocol": "TCP",
    "reclaimPolicy": "Delete",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
    **dict.fromkeys(["hostIPC", "hostNetwork", "hostPID", "readOnly"], False),
    **dict.fromkeys(["stdin", "stdinOnce", "tty"], False),
    **dict.fromkeys(["hostPort", "initialDelaySeconds"], 0),
}
# The same, for a field whose name is also used elsewhere: by its parent's name and its own.
_DEFAULTS_WITHIN: dict[tuple[str, str], Any] = {
    ("fieldRef", "apiVersion"): "v1",
    ("httpGet", "path"): "/",
    ("resourceFieldRef", "divisor"): 0,
    ("spec", "securityContext"): {},
    ("volumeClaimTemplates", "apiVersion"): "v1",
    ("volumeClaimTemplates", "kind"): "PersistentVolumeClaim",
    ("volumeClaimTemplates", "status"): {"phase": "Pending"},
    ("volumes", "emptyDir"): {},
}
_SAME_IF_EMPTY = {"annotations", "labels", "limits", "matchLabels", "metadata", "nodeSelector"}
_SAME_IF_EMPTY |= {"parameters", "requests", "resources", "status", "data", "binaryData"}
_TEXT_MAPS = "annotations", "labels", "matchLabels", "nodeSelector", "parameters"
_DATA = "data", "binaryData"
# A Job that was made suspended may still be told where to run, and with what.
_BEFORE_START = "nodeSelector", "affinity", "tolerations", "schedulingGates"


def fixed_fields(kind: str, old: Any) -> list[KeyPath]:
    """The fields of a built-in object that cannot change, if it now stands as `old`."""
    frozen = _DATA if old.get("immutable") is True else ()
    return [tuple(name.split(".")) for name in (*_IMMUTABLE.get(kind, ()), *frozen)]


def changed_fixed_fields(kind: str, old: Any, new: Any) -> Iterator[KeyPath]:
    for path in fixed_fields(kind, old):
        before, after = (_normal({path[-1]: dig(one, *path)}, "") for one in (old, new))
        if path == ("spec", "template") and dig(old, "spec", "suspend") is True:
            before, after = (_without_scheduling(one.get("template")) for one in (before, after))
        if before != after:
            yield path


def _without_scheduling(template: Any) -> Any:
    spec = dig(template, "spec")
    return (
        {k: v for k, v in spec.items() if k not in _BEFORE_START} if isinstance(spec, dict) else {}
    )


def _normal(value: Any, name: str) -> Any:
    """`value`, which stands under the key `name`, without the fields that hold their default."""
    if isinstance(value, list):
        return [_normal(item, name) for item in value]
    if name in ("divisor", "sizeLimit"):
        return amount(value)
    if not isinstance(value, dict):
        return value
    if name in ("limits", "requests", "overhead"):
        return {key: amount(item) for key, item in value.items()}
    if name in (*_TEXT_MAPS, *_DATA):
        return value
    fields = {key: _normal(item, key) for key, item in value.items()}
    if name == "spec" and (account := fields.pop("serviceAccount", None)):
        fields["serviceAccountName"] = fields.get("serviceAccountName") or account
    return {k: item for k, item in fields.items() if not _is_default(name, k, item, fields)}


def _is_default(parent: str, name: str, value: Any, siblings: dict[str, Any]) -> bool:
    if value in (None, []) or (value == {} and name in _SAME_IF_EMPTY):
        return True
    if name == "imagePullPolicy" and value:
        image = split_image(dig_text(siblings, "image"))
        latest = image.tag == "latest" or not (image.tag or image.digest)
        return bool(value == ("Always" if latest else "IfNotPresent"))
    if value == "":
        return name != "storageClassName"
    return bool(value == _DEFAULTS_WITHIN.get((parent, name), _DEFAULTS.get(name)))
