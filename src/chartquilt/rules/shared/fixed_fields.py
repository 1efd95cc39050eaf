"""The common fields that the API server lets no update change.

The server compares objects once it has filled in their defaults and parsed their quantities. So
both sides are brought to one spelling first.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from chartquilt.kube import apis, schemas
from chartquilt.kube.images import split_image
from chartquilt.kube.quantities import amount
from chartquilt.yaml.data import KeyPath, dig, dig_map, dig_text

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
    "podManagementPolicy": "OrderedReady",
    "protocol": "TCP",
    "reclaimPolicy": "Delete",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
    **dict.fromkeys(["hostIPC", "hostNetwork", "hostPID", "readOnly"], False),
    **dict.fromkeys(["stdin", "stdinOnce", "tty"], False),
    **dict.fromkeys(["hostPort", "initialDelaySeconds"], 0),
}
_PROBE_DEFAULTS = {
    "failureThreshold": 3,
    "periodSeconds": 10,
    "successThreshold": 1,
    "timeoutSeconds": 1,
}
# The same, for a field whose name is also used elsewhere: by its parent's name and its own.
_DEFAULTS_WITHIN: dict[tuple[str, str], Any] = {
    ("fieldRef", "apiVersion"): "v1",
    ("httpGet", "path"): "/",
    ("resourceFieldRef", "divisor"): 0,
    ("spec", "securityContext"): {},
    ("volumeClaimTemplates", "status"): {"phase": "Pending"},
    ("volumes", "emptyDir"): {},
}
_SAME_IF_EMPTY = {"annotations", "labels", "limits", "matchLabels", "metadata", "nodeSelector"}
_SAME_IF_EMPTY |= {"parameters", "requests", "resources", "status", "data", "binaryData"}
_TEXT_MAPS = "annotations", "labels", "matchLabels", "nodeSelector", "parameters"
CLAIM_SIZE = "spec", "resources", "requests", "storage"
_DATA = "data", "binaryData"
# A Job that was made suspended may still be told where to run.
_BEFORE_START = "nodeSelector", "affinity", "tolerations", "schedulingGates"


def changed_fixed_fields(old: apis.Object, new: apis.Object, kubernetes: str) -> list[KeyPath]:
    """The fields that differ between two versions of an object, and may not."""
    definition = apis.builtin(kubernetes).get((dig_text(new, "apiVersion"), dig_text(new, "kind")))
    if definition is None or not any(_changes(old, new)):
        return []
    return list(_changes(*(_known_fields(one, kubernetes, definition) for one in (old, new))))


def _known_fields(body: apis.Object, kubernetes: str, definition: str) -> apis.Object:
    """Without server-side apply, the server drops the others."""
    known = copy.deepcopy(body)
    for one in schemas.check_builtin(body, kubernetes, definition):
        if one.is_unknown:
            dig_map(known, *one.path[:-1]).pop(str(one.path[-1]), None)
    return known


def _changes(old: apis.Object, new: apis.Object) -> Iterator[KeyPath]:
    if new["kind"] == "PersistentVolumeClaim":
        was, now = (amount(dig(one, *CLAIM_SIZE)) for one in (old, new))
        if was is not None and now is not None and now < was:
            yield CLAIM_SIZE
    frozen = (*_DATA, "immutable") if old.get("immutable") is True else ()
    for name in (*_IMMUTABLE.get(new["kind"], ()), *frozen):
        path = tuple(name.split("."))
        before, after = (_normal({path[-1]: dig(one, *path)}, "") for one in (old, new))
        if name == "spec.template":
            _drop_what_may_change(before, after, dig(old, "spec", "suspend") is True)
        elif (new["kind"], name) == ("Secret", "data"):
            # A key that was written as stringData stays in the Secret when it is left out.
            after = {name: dig_map(before, name) | dig_map(after, name)} if before else after
        if before != after:
            yield path
            if name in frozen:
                return


def _drop_what_may_change(before: Any, after: Any, suspended: bool) -> None:
    old, new = (dig_map(one, "template", "spec") for one in (before, after))
    # The server keeps a copy of the account's name, and restores it from there.
    restored = () if "serviceAccountName" in new else ("serviceAccountName",)
    for key in (*restored, *(_BEFORE_START if suspended else ())):
        old.pop(key, None)
        new.pop(key, None)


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
    if name in _PROBE_DEFAULTS:
        return value in (0, _PROBE_DEFAULTS[name])
    if parent == "volumeClaimTemplates" and name in ("apiVersion", "kind"):
        return True
    if value == "":
        return name != "storageClassName"
    return bool(value == _DEFAULTS_WITHIN.get((parent, name), _DEFAULTS.get(name)))
