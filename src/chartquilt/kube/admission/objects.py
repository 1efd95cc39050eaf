"""What the API server asks of every object's metadata, and of each common kind."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from chartquilt.kube import apis
from chartquilt.kube.admission import forms
from chartquilt.kube.admission.forms import Invalid, Invalids, items
from chartquilt.kube.admission.pods import pod_refusals
from chartquilt.kube.apis import Object
from chartquilt.kube.selectors import selects
from chartquilt.kube.workloads import pod_labels, pod_template_path
from chartquilt.tools import binaries
from chartquilt.yaml.data import KeyPath, dig, dig_map, dig_text

_POD_LABELS = "spec", "template", "metadata", "labels"
_ANNOTATION_BYTES = 256 * 1024
# A label value has 63 characters, and the controller adds "-" and a hash of 10 to the name.
_LONGEST_STATEFUL_SET = 52
_BASE64 = re.compile(r"[A-Za-z0-9+/]*+={0,2}")
_CRON_FIELD = r"[\w*?/,-]+"
_SCHEDULE = re.compile(rf"\s*(@\w+.*|((CRON_)?TZ=\S+\s+)?{_CRON_FIELD}(\s+{_CRON_FIELD}){{4}})\s*")
_NAMES = {
    **dict.fromkeys(
        """ConfigMap CustomResourceDefinition DaemonSet Deployment Endpoints HorizontalPodAutoscaler
        Ingress IngressClass LimitRange NetworkPolicy PersistentVolume PersistentVolumeClaim Pod
        PriorityClass ReplicaSet ResourceQuota Secret ServiceAccount StorageClass""".split(),  # noqa: SIM905
        forms.DNS_NAME,
    ),
    **dict.fromkeys(["Namespace", "StatefulSet", "Service"], forms.DNS_LABEL),
    # A Job's name becomes a label of its pods, and a CronJob adds 11 characters for each Job.
    "Job": replace(forms.DNS_NAME, longest=63),
    "CronJob": replace(forms.DNS_NAME, longest=52),
}
_SECRET_KEYS = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
}


def refusals(body: Object, kubernetes: str) -> Invalids:
    """Yield each field of `body` that the API server of this version refuses."""
    api = version, kind = dig_text(body, "apiVersion"), dig_text(body, "kind")
    if removed := apis.removal(api, kubernetes):
        served = [v for v, k in apis.builtin(kubernetes) if k == kind and v in removed[1].split()]
        cure = f"use {served[0]}" if served else f"{kind} has no successor"
        problem = f"is {version}, which Kubernetes {kubernetes} no longer serves; {cure}"
        yield Invalid(("apiVersion",), problem)
        return
    if not version or not kind:
        return
    yield from metadata_refusals(body, kubernetes)
    if api not in apis.builtin(kubernetes):
        return
    if (template := pod_template_path(body)) is not None:
        if template:  # A Pod's metadata is the object's own, which is checked above.
            yield from _metadata(body, (*template, "metadata"))
        yield from pod_refusals(body, (*template, "spec"))
    for check in _BY_KIND.get(kind, ()):
        yield from check(body)


def metadata_refusals(body: Object, kubernetes: str) -> Invalids:
    """Yield what the API server refuses in the name, labels and annotations."""
    kind = dig_text(body, "kind")
    is_builtin = (dig_text(body, "apiVersion"), kind) in apis.builtin(kubernetes)
    yield from _name(
        body, _NAMES.get(kind, forms.SEGMENT) if is_builtin else forms.DNS_NAME, kubernetes
    )
    yield from _metadata(body, ("metadata",))


def _name(body: Object, form: forms.Form, kubernetes: str) -> Invalids:
    if body["kind"] == "Service" and binaries.numbers(kubernetes) < (1, 36):
        form = forms.LETTER_FIRST
    if dig(body, "metadata", "name") not in (None, ""):
        as_label = _POD_LABELS if body["kind"] == "Job" else ()
        yield from (replace(one, against=as_label) for one in form.check(body, "metadata", "name"))
    elif isinstance(body.get("metadata"), dict | None) and not dig(
        body, "metadata", "generateName"
    ):
        yield Invalid(("metadata", "name"), "is required", False)
    if dig(body, "metadata", "namespace") and body["kind"] not in apis.CLUSTER_KINDS:
        yield from forms.DNS_LABEL.check(body, "metadata", "namespace")


def _metadata(body: Object, at: KeyPath) -> Invalids:
    yield from forms.labels(body, *at, "labels")
    annotations = dig_map(body, *at, "annotations")
    for key in annotations:
        if problem := forms.QUALIFIED.problem(key.lower()):
            yield Invalid((*at, "annotations", key), f"is no valid key: {problem}", False)
    sizes = {key: len(f"{key}{value}".encode()) for key, value in annotations.items()}
    if (size := sum(sizes.values())) > _ANNOTATION_BYTES:
        problem = f"brings the annotations to {size} bytes, over the limit of {_ANNOTATION_BYTES}"
        yield Invalid((*at, "annotations", max(sizes, key=sizes.__getitem__)), problem, False)


def _selector(body: Object) -> Invalids:
    at = "spec", "selector"
    selector, labels = dig(body, *at), pod_labels(body)
    if not isinstance(selector, dict) or not dig_map(body, "spec", "template", "spec"):
        return
    wanted = dig_map(selector, "matchLabels")
    if not any(selector.values()):
        yield Invalid(at, "is empty, and must select the pods of its template", False, _POD_LABELS)
    elif not set(selector) <= {"matchLabels", "matchExpressions"} or selects(selector, labels):
        return
    elif missed := [k for k in wanted if not selects({"matchLabels": {k: wanted[k]}}, labels)]:
        key = missed[0]
        has = f"have {dig_text(labels, key)!r}" if key in labels else "lack that label"
        problem = f"is {wanted[key]!r}, but its own pods {has}"
        yield Invalid((*at, "matchLabels", key), problem, against=(*_POD_LABELS, key))
    else:
        yield Invalid(
            (*at, "matchExpressions"), "do not match the labels of its own pods", False, _POD_LABELS
        )


def _strategy(body: Object) -> Invalids:
    at = "spec", "strategy"
    yield from forms.one_of(("RollingUpdate", "Recreate"), body, *at, "type")
    if dig(body, *at, "type") == "Recreate" and dig(body, *at, "rollingUpdate") is not None:
        yield Invalid((*at, "rollingUpdate"), "may not be given with the type Recreate", False)


def _schedule(body: Object) -> Invalids:
    schedule = dig(body, "spec", "schedule")
    if isinstance(schedule, str) and not _SCHEDULE.fullmatch(schedule):
        yield Invalid(("spec", "schedule"), f"is {schedule!r}, and must have five fields")


def _claims(body: Object) -> Invalids:
    for at in items(body, "spec", "volumeClaimTemplates") or [()]:
        for one in forms.quantities(body, *at, "spec", "resources", "requests"):
            yield replace(one, is_admitted=bool(at))


def _pod_identity(body: Object) -> Invalids:
    """A StatefulSet's pods get its service's name as their subdomain, and its own in a label."""
    if dig(body, "spec", "serviceName"):
        for one in forms.DNS_LABEL.check(body, "spec", "serviceName"):
            problem = f"{one.problem}\nit is the subdomain of the pods, so none can be made"
            yield replace(one, problem=problem, is_admitted=True)
    length = len(dig_text(body, "metadata", "name"))
    if _LONGEST_STATEFUL_SET < length <= forms.DNS_LABEL.longest:
        problem = (
            f"has {length} characters, so the StatefulSet can make no pod\n"
            f"their label controller-revision-hash leaves room for {_LONGEST_STATEFUL_SET}"
        )
        yield Invalid(("metadata", "name"), problem, is_admitted=True)


def _budget(body: Object) -> Invalids:
    if None not in (dig(body, "spec", "minAvailable"), dig(body, "spec", "maxUnavailable")):
        yield Invalid(("spec", "maxUnavailable"), "may not stand beside minAvailable", False)


def _service(body: Object) -> Invalids:
    spec, ports = dig_map(body, "spec"), items(body, "spec", "ports")
    kind = spec.get("type") or "ClusterIP"
    kinds = "ClusterIP", "NodePort", "LoadBalancer", "ExternalName"
    yield from forms.one_of(kinds, body, "spec", "type")
    yield from forms.labels(body, "spec", "selector")
    headless = spec.get("clusterIP") == "None" or spec.get("clusterIPs") == ["None"]
    if spec.get("ports") in (None, []) and kind != "ExternalName" and not headless:
        yield Invalid(("spec", "ports"), "is required, but in a headless Service", False)
    yield from forms.unique(body, ports, "name", "port")
    seen = []
    for at in ports:
        port = dig_map(body, *at)
        yield from forms.port(body, *at, "port")
        yield from forms.one_of(forms.PROTOCOLS, body, *at, "protocol")
        if port.get("targetPort"):
            yield from forms.port_or_name(body, *at, "targetPort")
        if port.get("name"):
            yield from forms.DNS_LABEL.check(body, *at, "name")
        elif len(ports) > 1:
            yield Invalid((*at, "name"), "is required where a Service has several ports", False)
        if port.get("nodePort") and kind == "ClusterIP":
            yield Invalid((*at, "nodePort"), "may not be given with the type ClusterIP", False)
        number = port.get("port"), port.get("protocol") or "TCP"
        if number[0] and number in seen:
            yield Invalid((*at, "port"), f"is {number[0]}, as is that of an earlier port")
        seen.append(number)


def _data(body: Object) -> Invalids:
    coded = "data" if body["kind"] == "Secret" else "binaryData"
    fields = "data", "stringData", "binaryData"
    for field in fields:
        for key, value in dig_map(body, field).items():
            if problem := forms.DATA_KEY.problem(key):
                yield Invalid((field, key), f"is no valid key: {problem}", False)
            elif field == coded and isinstance(value, str) and not _is_base64(value):
                yield Invalid((field, key), "is not base64; pipe it through b64enc", False)
    for key in _SECRET_KEYS.get(dig_text(body, "type"), ()):
        if not any(key in dig_map(body, field) for field in fields):
            problem = f"is {body['type']}, which needs the key {key}"
            yield Invalid(("type",), problem, against=("data", key))


def _is_base64(text: str) -> bool:
    text = text.replace("\n", "").replace("\r", "")
    return len(text) % 4 == 0 and _BASE64.fullmatch(text) is not None


_BY_KIND: dict[str, list[Callable[[Object], Invalids]]] = {
    "ConfigMap": [_data],
    "CronJob": [_schedule],
    "DaemonSet": [_selector],
    "Deployment": [_selector, _strategy],
    "PersistentVolume": [lambda body: forms.quantities(body, "spec", "capacity")],
    "PersistentVolumeClaim": [_claims],
    "PodDisruptionBudget": [_budget],
    "ReplicaSet": [_selector],
    "ResourceQuota": [lambda body: forms.quantities(body, "spec", "hard")],
    "Secret": [_data],
    "Service": [_service],
    "StatefulSet": [_selector, _claims, _pod_identity],
}
