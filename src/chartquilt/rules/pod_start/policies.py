"""Pods that their namespace refuses: by its Pod Security level, a LimitRange or a ResourceQuota.

The API server accepts the workload, and then refuses each pod that its controller makes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from chartquilt.checks.part_findings import PartFault
from chartquilt.install.model import Model, namespace_in_cluster
from chartquilt.install.parts import Part, spec_path
from chartquilt.install.waiter import replicas
from chartquilt.install.webhooks import namespace_labels
from chartquilt.kube.quantities import amount
from chartquilt.kube.workloads import containers, pod_spec
from chartquilt.rules.pod_start.containers import security_setting
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_Breaches = Iterator[tuple[KeyPath, str]]

_ENFORCE = "pod-security.kubernetes.io/enforce"
_BASELINE_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE
    SETFCAP SETGID SETPCAP SETUID SYS_CHROOT""".split()  # noqa: SIM905
_RESTRICTED_VOLUMES = """name configMap csi downwardAPI emptyDir ephemeral image
    persistentVolumeClaim projected secret""".split()  # noqa: SIM905
_QUOTA_KEYS = {
    f"{prefix}{name}": (field, name)
    for name in ("cpu", "memory")
    for prefix, field in (("", "requests"), ("requests.", "requests"), ("limits.", "limits"))
}


class NamespacePolicies:
    """The LimitRanges and ResourceQuotas of the releases, the manifests and the target."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._found: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for part in model.of_kind("LimitRange", "ResourceQuota"):
            if not part.release.disabled:
                self._found[part.kind, part.namespace].append(part.body)
        for body in model.existing:
            self._found[dig_text(body, "kind"), namespace_in_cluster(body)].append(body)

    def faults(self, part: Part) -> Iterator[PartFault]:
        """Yield the first breach of each policy. With ``--server``, that judges all but quotas."""
        checks = [] if self._model.app.server else [self._pod_security, self._limit_ranges]
        for check in (*checks, self._quotas):
            if breach := next(check(part, pod_spec(part.body)), None):
                path, message = breach
                yield PartFault(part, (*spec_path(part), *path), message)

    def _pod_security(self, part: Part, spec: Any) -> _Breaches:
        level = dig_text(namespace_labels(self._model, part), _ENFORCE)
        checks = {"baseline": [_baseline], "restricted": [_baseline, _restricted]}.get(level, [])
        if breaches := [breach for check in checks for breach in check(spec)]:
            all_of = ", ".join(dict.fromkeys(what for _, what in breaches))
            where = f"the namespace {part.namespace} enforces the Pod Security level {level}"
            yield breaches[0][0], f"{where}, so it refuses its pods for: {all_of}"

    def _limits(self, part: Part) -> Iterator[tuple[str, Any]]:
        for body in self._found["LimitRange", part.namespace]:
            for limit in dig_list(body, "spec", "limits"):
                if dig(limit, "type") == "Container":
                    yield f"LimitRange/{dig_text(body, 'metadata', 'name')}", limit

    def _resource(self, part: Part, container: Any, field: str, name: str) -> Any:
        """Return a container's request or limit, once the API server has filled in the defaults."""
        own = [dig(container, "resources", "limits", name)]
        defaults = ["default", "max"]
        if field == "requests":
            own.insert(0, dig(container, "resources", "requests", name))
            defaults = ["defaultRequest", "default", "max", "min"]
        inherited = [dig(limit, one, name) for _, limit in self._limits(part) for one in defaults]
        return next((value for value in own + inherited if value is not None), None)

    def _limit_ranges(self, part: Part, spec: Any) -> _Breaches:
        """Follow the admission plugin in Kubernetes' plugin/pkg/admission/limitranger."""
        for label, limit in self._limits(part):
            names = dig_map(limit, "min") | dig_map(limit, "max") | dig_map(limit, "default")
            for at, container in containers(spec):
                refuses = f"{label} refuses its pods: container {dig_text(container, 'name')}"
                for name in names:
                    for field, breach in self._out_of_range(part, container, limit, name):
                        yield (*at, "resources", field, name), f"{refuses} has {breach}"

    def _out_of_range(
        self, part: Part, container: Any, limit: Any, name: str
    ) -> Iterator[tuple[str, str]]:
        """Yield the field and the words for each way in which a resource breaks `limit`."""
        request = self._resource(part, container, "requests", name)
        most = self._resource(part, container, "limits", name)
        minimum, maximum = dig(limit, "min", name), dig(limit, "max", name)
        if _exceeds(minimum, request):
            yield "requests", f"a {name} request under {minimum}"
        if _exceeds(most, maximum):
            yield "limits", f"a {name} limit over {maximum}"
        # A request above the container's own limit is for the rule `object` to report.
        if _exceeds(request, most) and dig(container, "resources", "limits", name) is None:
            yield "requests", f"a {name} request over the default limit {most}"

    def _quotas(self, part: Part, spec: Any) -> _Breaches:
        """Yield where the workload alone breaks a quota, whatever else the namespace holds."""
        if dig(spec, "resources"):
            return  # Resources of the whole pod take the place of its containers'.
        pods = replicas(part.body)
        for quota in self._found["ResourceQuota", part.namespace]:
            if dig(quota, "spec", "scopes") or dig(quota, "spec", "scopeSelector"):
                continue
            hard = dig_map(quota, "spec", "hard")
            label = f"ResourceQuota/{dig_text(quota, 'metadata', 'name')}"
            if _exceeds(pods, hard.get("pods")):
                yield (), f"{label} allows {hard['pods']} pods, and it has {pods}"
            for key, (field, name) in _QUOTA_KEYS.items():
                if key not in hard:
                    continue
                total = Decimal(0)
                for at, container in containers(spec):
                    value = self._resource(part, container, field, name)
                    if value is None:
                        lacking = f"container {dig_text(container, 'name')} has no {field}.{name}"
                        yield (*at, "resources"), f"{label} refuses its pods: {lacking}"
                    elif at[0] == "containers":
                        total += amount(value) or 0
                if _exceeds(total * pods, hard[key]):
                    at = "containers", 0, "resources", field, name
                    yield at, f"its pods alone need more {key} than the {hard[key]} of {label}"


def _exceeds(value: Any, bound: Any) -> bool:
    """Return whether both are valid quantities, and `value` is the greater."""
    if value is None or bound is None:
        return False
    first, second = amount(value), amount(bound)
    return first is not None and second is not None and first > second


def _baseline(spec: Any) -> _Breaches:
    """Yield the common breaches of the level ``baseline`` of the Pod Security Standards."""
    for field in ("hostNetwork", "hostPID", "hostIPC"):
        if dig(spec, field) is True:
            yield (field,), field
    for index, volume in enumerate(dig_list(spec, "volumes")):
        if dig(volume, "hostPath") is not None:
            yield ("volumes", index, "hostPath"), "a hostPath volume"
    for at, container in containers(spec):
        context = *at, "securityContext"
        if dig(spec, *context, "privileged") is True:
            yield (*context, "privileged"), "a privileged container"
        for name in dig_list(spec, *context, "capabilities", "add"):
            if name not in _BASELINE_CAPABILITIES:
                yield (*context, "capabilities", "add"), f"the capability {name}"
        if any(dig(port, "hostPort") for port in dig_list(container, "ports")):
            yield (*at, "ports"), "a hostPort"
        if security_setting(container, spec, "seccompProfile", "type") == "Unconfined":
            yield (*context, "seccompProfile"), "the seccomp profile Unconfined"


def _restricted(spec: Any) -> _Breaches:
    """Yield the breaches of what the level ``restricted`` asks beyond ``baseline``."""
    for index, volume in enumerate(dig_list(spec, "volumes")):
        for source, given in dig_map(volume).items():
            if given is not None and source not in _RESTRICTED_VOLUMES:
                yield ("volumes", index, source), f"a {source} volume"
    if dig(spec, "os", "name") == "windows":
        return
    for at, container in containers(spec):
        context = *at, "securityContext"
        # From Kubernetes 1.35, a pod with a user namespace of its own may run as root.
        if dig(spec, "hostUsers") is not False:
            if security_setting(container, spec, "runAsNonRoot") is not True:
                yield context, "no runAsNonRoot: true"
            if security_setting(container, spec, "runAsUser") == 0:
                yield (*context, "runAsUser"), "runAsUser 0"
        if dig(spec, *context, "allowPrivilegeEscalation") is not False:
            yield context, "no allowPrivilegeEscalation: false"
        if "ALL" not in dig_list(spec, *context, "capabilities", "drop"):
            yield context, "no capabilities.drop: [ALL]"
        for name in dig_list(spec, *context, "capabilities", "add"):
            if name != "NET_BIND_SERVICE":
                yield (*context, "capabilities", "add"), f"the capability {name}"
        if not security_setting(container, spec, "seccompProfile", "type"):
            yield context, "no seccompProfile"
