"""What the API server asks of a pod's spec."""

from __future__ import annotations

from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.kube.admission import forms
from chartquilt.kube.admission.forms import Invalid, Invalids, items
from chartquilt.kube.quantities import amount
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_HANDLERS = "exec", "httpGet", "tcpSocket", "grpc"
_POLICIES = {
    **dict.fromkeys(["Job", "CronJob"], ("Never", "OnFailure")),
    **dict.fromkeys(["Pod", "PodTemplate"], ("Always", "Never", "OnFailure")),
}


def pod_refusals(body: dict[str, Any], at: KeyPath) -> Invalids:
    """Yield what the API server refuses in the pod spec at the path `at`."""
    if not dig_map(body, *at):
        return
    containers = items(body, *at, "initContainers") + items(body, *at, "containers")
    volumes = items(body, *at, "volumes")
    if dig(body, *at, "containers") == []:
        yield Invalid((*at, "containers"), "is empty, and a pod needs a container", False)
    yield from _restart_policy(body, at)
    yield from forms.labels(body, *at, "nodeSelector")
    yield from forms.unique(body, containers, "name", "container")
    yield from forms.unique(body, volumes, "name", "volume")
    for volume in volumes:
        yield from _volume(body, volume)
    names = [dig_text(body, *volume, "name") for volume in volumes]
    claims = dig_list(body, "spec", "volumeClaimTemplates")
    names += [dig_text(claim, "metadata", "name") for claim in claims]
    for path in containers:
        # Paths are made whole only for the few that are refused.
        for found in _container(dig(body, *path), names):
            at_fault = path + found.path
            yield Invalid(at_fault, found.problem, found.of_value, lacks_volume=found.lacks_volume)


def _restart_policy(body: dict[str, Any], at: KeyPath) -> Invalids:
    allowed = _POLICIES.get(body["kind"], ("Always",))
    if "Always" not in allowed and dig(body, *at, "restartPolicy") in (None, ""):
        yield Invalid((*at, "restartPolicy"), "must be set to Never or OnFailure in a Job", False)
    yield from forms.one_of(allowed, body, *at, "restartPolicy")


def _volume(body: dict[str, Any], at: KeyPath) -> Invalids:
    yield from forms.DNS_LABEL.check(body, *at, "name")
    yield from forms.quantity(body, *at, "emptyDir", "sizeLimit")
    sources = [key for key, value in dig_map(body, *at).items() if isinstance(value, dict)]
    if len(sources) > 1:
        yield Invalid((*at, sources[1]), f"stands beside {sources[0]}; a volume has one", False)
    for source in sources:
        mode = dig(body, *at, source, "defaultMode")
        if type(mode) is int and not 0 <= mode <= 0o777:
            problem = f"is {mode}, and may be 511 (octal 0777) at most; 420 is octal 0644"
            yield Invalid((*at, source, "defaultMode"), problem)


def _container(container: dict[str, Any], volumes: list[str]) -> Invalids:
    yield from forms.DNS_LABEL.check(container, "name")
    if container.get("image") in (None, ""):
        yield Invalid(("image",), "is required", "image" in container)
    yield from forms.one_of(("Always", "IfNotPresent", "Never"), container, "imagePullPolicy")
    yield from _resources(container)
    yield from _mounts(container, volumes)
    ports = items(container, "ports")
    yield from forms.unique(container, ports, "name", "port")
    for at in ports:
        yield from forms.port(container, *at, "containerPort")
        yield from forms.PORT_NAME.check(container, *at, "name")
        yield from forms.one_of(forms.PROTOCOLS, container, *at, "protocol")
    for index, variable in enumerate(dig_list(container, "env")):
        if isinstance(variable, dict) and variable.get("valueFrom") and variable.get("value"):
            yield Invalid(("env", index, "valueFrom"), "may not stand beside a value", False)
    for probe in ("livenessProbe", "readinessProbe", "startupProbe"):
        if isinstance(container.get(probe), dict):
            yield from _probe(container, probe)


def _resources(container: dict[str, Any]) -> Invalids:
    limits = dig_map(container, "resources", "limits")
    yield from forms.quantities(container, "resources", "limits")
    yield from forms.quantities(container, "resources", "requests")
    for name, request in dig_map(container, "resources", "requests").items():
        wanted, limit = amount(request), amount(limits.get(name))
        if wanted is not None and limit is not None and 0 <= limit < wanted:
            problem = f"is {request}, which is more than the limit of {limits[name]}"
            yield Invalid(("resources", "requests", name), problem)


def _mounts(container: dict[str, Any], volumes: list[str]) -> Invalids:
    mounts = items(container, "volumeMounts")
    yield from forms.unique(container, mounts, "mountPath", "mount")
    for at in mounts:
        mount = dig(container, *at)
        name, inner = mount.get("name"), mount.get("subPath")
        if isinstance(name, str) and name not in volumes:
            problem = f"is {name!r}, and the pod has no such volume{did_you_mean(name, volumes)}"
            yield Invalid((*at, "name"), problem, lacks_volume=True)
        if isinstance(inner, str) and (inner.startswith("/") or ".." in inner.split("/")):
            yield Invalid((*at, "subPath"), f"is {inner!r}, and must be relative, without '..'")


def _probe(container: dict[str, Any], probe: str) -> Invalids:
    given = container[probe]
    handlers = [name for name in _HANDLERS if given.get(name) is not None]
    # An unknown map may be a misspelt handler, which the schema rule reports.
    misspelt = any(isinstance(given[key], dict) for key in given if key not in _HANDLERS)
    if len(handlers) > 1 or not (handlers or misspelt):
        has = " and ".join(handlers) or "none"
        yield Invalid((probe,), f"needs one of {', '.join(_HANDLERS)}, and has {has}", False)
    for handler in handlers:
        yield from forms.port_or_name(container, probe, handler, "port")
