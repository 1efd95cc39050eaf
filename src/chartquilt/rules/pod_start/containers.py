"""Pods that never start, become ready or end, going by the workload's own spec."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.part_findings import PartFault
from chartquilt.install.parts import Part, spec_path
from chartquilt.install.stages import is_awaited
from chartquilt.kube.admission.forms import PORT_NAME
from chartquilt.kube.quantities import amount
from chartquilt.kube.workloads import containers, pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_text

_SpecFaults = Iterator[tuple[KeyPath, str, bool]]
"""A path below what was looked at, a message, and whether the outcome is certain."""

_NAMED_PORTS = {
    ("readinessProbe",): ("the pod is never ready", True),
    ("startupProbe",): ("the container never counts as started", True),
    ("lifecycle", "postStart"): ("the container is killed as it starts", True),
    ("livenessProbe",): ("the probe never runs", False),
}
_PROBES = "readinessProbe", "livenessProbe", "startupProbe"
_LOOPBACK = "localhost", "127.0.0.1", "::1"
_BRIEF_SECONDS = 10
_LEAST_MEMORY = 2**20
_MOST_CORES = 100
_LONGEST_VARIABLE = 128 * 1024
_SAFE_SYSCTLS = frozenset(
    """kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports
    net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout
    net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time
    net.ipv4.tcp_rmem net.ipv4.tcp_syncookies net.ipv4.tcp_wmem""".split()  # noqa: SIM905
)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def startup_faults(part: Part) -> Iterator[PartFault]:
    """Yield the faults that the workload's own spec shows."""
    at, spec = spec_path(part), pod_spec(part.body)
    for path, container in containers(spec):
        for check in (_named_ports, _probe_hosts, _user, _resources, _command, _variables):
            for below, message, certain in check(container, spec):
                text = f"container {dig_text(container, 'name')} {message}"
                yield PartFault(part, (*at, *path, *below), text, certain)
    of_pod = (
        *_sysctls(spec),
        *_empty_dir_media(spec),
        *_shared_ports(spec),
        *_probes_after_timeout(part, spec),
    )
    for below, message, certain in of_pod:
        yield PartFault(part, (*at, *below), message, certain)
    yield from _endless_hook(part)
    yield from _job_deleted_too_soon(part)


def _named_ports(container: dict[str, Any], _: Any) -> _SpecFaults:
    """Check the port names of probes, which the kubelet looks up in the probed container alone."""
    for at, (effect, certain) in _NAMED_PORTS.items():
        for handler in ("httpGet", "tcpSocket"):
            port = dig(container, *at, handler, "port")
            names = [dig_text(one, "name") for one in dig_list(container, "ports")]
            if port and isinstance(port, str) and port not in names and not PORT_NAME.problem(port):
                message = f"has no port called {port}, which its {at[-1]} names, so {effect}"
                yield (*at, handler, "port"), message + did_you_mean(port, names), certain


def _probe_hosts(container: dict[str, Any], spec: Any) -> _SpecFaults:
    """Check for probes of ``localhost``. The kubelet probes from the node, not the pod."""
    if dig(spec, "hostNetwork") is True:
        return
    for probe in _PROBES:
        for handler in ("httpGet", "tcpSocket"):
            if (host := dig_text(container, probe, handler, "host")) in _LOOPBACK:
                message = f"aims its {probe} at {host}, which is the node and not the pod"
                yield (probe, handler, "host"), f"{message}\ncure: leave host out", True


def security_setting(container: Any, spec: Any, *path: str) -> Any:
    """A field of the container's securityContext, or else of the pod's."""
    own = dig(container, "securityContext", *path)
    return dig(spec, "securityContext", *path) if own is None else own


def _user(container: dict[str, Any], spec: Any) -> _SpecFaults:
    user = security_setting(container, spec, "runAsUser")
    if (
        type(user) is int
        and user == 0
        and security_setting(container, spec, "runAsNonRoot") is True
    ):
        message = "has runAsNonRoot and runAsUser 0, so the kubelet refuses to start it"
        yield ("securityContext", "runAsUser"), message, True


def _resources(container: dict[str, Any], _: Any) -> _SpecFaults:
    at = "resources", "limits", "memory"
    if (given := dig(container, *at)) and 0 < (amount(given) or 0) < _LEAST_MEMORY:
        meant = re.match(r"[\d.]*", str(given))
        message = f"has the memory limit {given}, which is under 1Mi, so it cannot start"
        yield at, f"{message}; did you mean {meant[0] if meant else ''}Mi?", True
    asked = "requests" if dig(container, "resources", "requests", "cpu") else "limits"
    at = "resources", asked, "cpu"
    if (given := dig(container, *at)) and (amount(given) or 0) >= _MOST_CORES:
        yield at, f"asks for {given} whole CPUs, which few nodes have; 1000m is one", False


def _command(container: dict[str, Any], spec: Any) -> _SpecFaults:
    """Check the working folder and the commands. No shell splits a command's first item."""
    effects: dict[tuple[str, ...], str] = {
        ("command",): "it cannot start",
        **{(probe, "exec", "command"): "the probe always fails" for probe in _PROBES},
    }
    folder = dig_text(container, "workingDir")
    if folder and not folder.startswith("/") and dig(spec, "os", "name") != "windows":
        yield ("workingDir",), f"has the relative workingDir {folder}, so it cannot start", True
    for at, effect in effects.items():
        first = dig(container, *at, 0)
        words = first.split() if isinstance(first, str) else []
        if len(words) > 1:
            # A path may hold a space; an option or a second path shows that it is not one.
            certain = "/" not in words[0] or words[1].startswith(("-", "/"))
            message = f"runs {words[0]} and its arguments as the name of one file, so {effect}"
            yield (*at, 0), f"{message}\ncure: give each word an item of its own", certain


def _variables(container: dict[str, Any], _: Any) -> _SpecFaults:
    variables = {}
    for index, entry in enumerate(dig_list(container, "env")):
        name = dig_text(entry, "name")
        variables[name] = entry
        if len(dig_text(entry, "value")) >= _LONGEST_VARIABLE:
            message = f"has over 128 KiB in the variable {name}, so Linux cannot start it"
            yield ("env", index, "value"), message, True
    if "envFrom" in container:
        return  # It may bring any variable.
    for index, mount in enumerate(dig_list(container, "volumeMounts")):
        for name in re.findall(r"(?<!\$)\$\(([\w.-]+)\)", dig_text(mount, "subPathExpr")):
            entry = variables.get(name)
            # The kubelet adds variables for Services.
            given = (
                dig(entry, "value") or dig(entry, "valueFrom") or re.search("_(SERVICE|PORT)", name)
            )
            if not given:
                message = f"has no value for {name}, which a subPathExpr uses, so it cannot start"
                yield ("volumeMounts", index, "subPathExpr"), message, True


def _sysctls(spec: Any) -> _SpecFaults:
    for index, sysctl in enumerate(dig_list(spec, "securityContext", "sysctls")):
        name = dig_text(sysctl, "name")
        if name and name.replace("/", ".") not in _SAFE_SYSCTLS:
            message = (
                f"the sysctl {name} is unsafe, so a kubelet refuses the pod unless it allows it"
            )
            yield ("securityContext", "sysctls", index, "name"), message, False


def _empty_dir_media(spec: Any) -> _SpecFaults:
    for index, volume in enumerate(dig_list(spec, "volumes")):
        medium = dig_text(volume, "emptyDir", "medium")
        if medium not in ("", "Memory") and not medium.startswith("HugePages"):
            message = f"the kubelet knows no medium {medium}, so the pod cannot start"
            at = "volumes", index, "emptyDir", "medium"
            yield at, message + did_you_mean(medium, ["Memory"]), True


def _shared_ports(spec: Any) -> _SpecFaults:
    owners: dict[tuple[str, str], str] = {}
    for number, container in enumerate(dig_list(spec, "containers")):
        name = dig_text(container, "name")
        for index, port in enumerate(dig_list(container, "ports")):
            key = dig_text(port, "containerPort"), dig_text(port, "protocol") or "TCP"
            if key[0] and (owner := owners.setdefault(key, name)) != name:
                message = f"containers {owner} and {name} cannot both listen on port {key[0]}"
                yield ("containers", number, "ports", index, "containerPort"), message, False


def _probes_after_timeout(part: Part, spec: Any) -> _SpecFaults:
    """Check for a probe that begins only when Helm has given up waiting."""
    if part.is_hook or part.kind == "Job" or not is_awaited(part):
        return
    release = part.release.spec
    timeout = dig_text(release, part.action, "timeout") or dig_text(release, "timeout") or "5m"
    units = re.findall(r"(\d{1,9}(?:\.\d+)?)(ms|[hms])", timeout)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in units)
    for number, container in enumerate(dig_list(spec, "containers")):
        for probe in ("readinessProbe", "startupProbe"):
            delay = dig(container, probe, "initialDelaySeconds")
            if type(delay) is int and 0 < seconds <= delay:
                message = f"the {probe} begins after {delay} s, but Helm waits only {timeout}"
                cure = "\ncure: raise the HelmRelease's timeout"
                yield ("containers", number, probe, "initialDelaySeconds"), message + cure, False


def _job_deleted_too_soon(part: Part) -> Iterator[PartFault]:
    at = "spec", "ttlSecondsAfterFinished"
    seconds = dig(part.body, *at) if part.kind == "Job" and not part.is_hook else None
    if type(seconds) is int and seconds < _BRIEF_SECONDS and is_awaited(part):
        message = f"it is deleted {seconds} s after it ends, so Helm's wait may fail to find it"
        yield PartFault(part, at, f"{message}\ncure: keep it longer, or make it a hook", False)


def _endless_hook(part: Part) -> Iterator[PartFault]:
    if not part.is_hook or not part.holds_hooks:
        return
    if part.kind == "Pod" and dig(part.body, "spec", "restartPolicy") in (None, "", "Always"):
        message = "Helm waits for this hook to end, but with restartPolicy Always it never does"
        yield PartFault(
            part, ("spec", "restartPolicy"), f"{message}\ncure: set restartPolicy: Never"
        )
    elif part.kind == "Job":
        for field, idle in (("suspend", True), ("parallelism", 0)):
            if (given := dig(part.body, "spec", field)) == idle and type(given) is type(idle):
                value = dig_text(part.body, "spec", field)
                message = (
                    f"Helm waits for this hook to end, but with {field}: {value} it runs no pod"
                )
                yield PartFault(part, ("spec", field), message, certain=False)
