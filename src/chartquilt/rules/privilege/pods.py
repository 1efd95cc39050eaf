"""What pods may do on their node that they could not before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from chartquilt.install.messages import listed
from chartquilt.kube.images import split_image
from chartquilt.kube.shape import Key, Objects
from chartquilt.kube.workloads import containers, pod_spec
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

_HOST = {
    "hostNetwork": "the host's network",
    "hostPID": "the host's processes",
    "hostIPC": "the host's IPC",
}
# What containerd gives a container that asks for nothing.
_DEFAULT_CAPABILITIES = frozenset(
    """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP
    SETGID SETPCAP SETUID SYS_CHROOT""".split()  # noqa: SIM905
)


def pod_gains(old: Objects, new: Objects) -> Iterator[tuple[Key, str]]:
    """Yield each workload with each thing that it gains, in words."""
    gone = {key: pod_spec(body) for key, body in old.items() if key not in new and pod_spec(body)}
    for key, body in new.items():
        spec = pod_spec(body)
        if not spec:
            continue
        if key in old:
            earlier = [pod_spec(old[key])]
        else:
            images = programs_of(spec)
            earlier = [s for k, s in gone.items() if k.name == key.name or images & programs_of(s)]
        for gain in min((list(_gains(one, spec)) for one in earlier or [{}]), key=len):
            yield key, gain


def programs_of(spec: Any) -> set[str]:
    """Return the repositories of a pod's main images, by which a renamed workload is known."""
    images = (dig_text(one, "image") for one in dig_list(spec, "containers"))
    return {split_image(image).repository for image in images}


def _gains(old: Any, new: Any) -> Iterator[str]:
    for field, words in _HOST.items():
        if new.get(field) is True and old.get(field) is not True:
            yield words
    yield from _container_gains(old, new)
    had = _host_paths(old)
    for path, is_writable in _host_paths(new).items():
        covering = [writable for top, writable in had.items() if path.is_relative_to(top)]
        if not covering or (is_writable and not any(covering)):
            yield f"{'write' if is_writable else 'read'} access to the host's {path}"
    # On the host's network a pod has every port.
    if old.get("hostNetwork") is not True and new.get("hostNetwork") is not True:
        for port in sorted(_host_ports(new) - _host_ports(old)):
            yield f"the host's port {port}"


def _host_paths(spec: Any) -> dict[PurePosixPath, bool]:
    """Return each path of the host that the pod has, and whether a container can write to it."""
    mounts = [mount for _, one in containers(spec) for mount in dig_list(one, "volumeMounts")]
    written = {dig_text(mount, "name") for mount in mounts if dig(mount, "readOnly") is not True}
    paths: dict[PurePosixPath, bool] = defaultdict(bool)
    for volume in dig_list(spec, "volumes"):
        if path := dig_text(volume, "hostPath", "path"):
            paths[PurePosixPath(path)] |= dig_text(volume, "name") in written
    return paths


def _host_ports(spec: Any) -> set[str]:
    found = set()
    for _, container in containers(spec):
        for port in dig_list(container, "ports"):
            if dig(port, "hostPort"):
                found.add(f"{dig_text(port, 'hostPort')}/{dig_text(port, 'protocol') or 'TCP'}")
    return found


def _container_gains(old: Any, new: Any) -> Iterator[str]:
    """Yield each gain once, with the containers that get it."""
    before, after = _contexts(old), _contexts(new)
    gone = [context for name, context in before.items() if name not in after]
    names: dict[str, list[str]] = defaultdict(list)
    for name, context in after.items():
        # A container with a new name is held against those that went, and against the defaults.
        earlier = [before[name]] if name in before else [*gone, None]
        for gain in min((list(_context_gains(one, context)) for one in earlier), key=len):
            names[gain].append(name)
    for gain, gainers in names.items():
        yield f"{gain} in container{'s' if gainers[1:] else ''} {listed(gainers)}"


def _contexts(spec: Any) -> dict[str, dict[str, Any]]:
    return {dig_text(one, "name"): dig_map(one, "securityContext") for _, one in containers(spec)}


def _context_gains(old: dict[str, Any] | None, new: dict[str, Any]) -> Iterator[str]:
    """Yield what a security context adds to `old`, which is None for a new container."""
    if dig(old, "privileged") is True:
        return
    if new.get("privileged") is True:
        yield "privileged mode"
        return
    # Escalation is allowed unless it is turned off, so a new container counts only if it asks.
    escalates = new.get("allowPrivilegeEscalation")
    if old is None and escalates is True:
        yield "privilege escalation"
    if dig(old, "allowPrivilegeEscalation") is False and escalates is not False:
        yield "privilege escalation"
    had = _capabilities(old)
    gained = set() if "ALL" in had else _capabilities(new) - had
    if "ALL" in gained:
        yield "all capabilities"
    elif gained:
        # Those beyond the defaults come first, as a long list is cut.
        names = sorted(gained, key=lambda name: (name in _DEFAULT_CAPABILITIES, name))
        yield f"the {'capabilities' if names[1:] else 'capability'} {listed(names)}"


def _capabilities(context: Any) -> set[str]:
    added, dropped = (_names(dig_list(context, "capabilities", key)) for key in ("add", "drop"))
    if "ALL" in dropped:
        return added - dropped
    return (added | _DEFAULT_CAPABILITIES) - dropped


def _names(capabilities: Sequence[Any]) -> set[str]:
    return {str(name).upper().removeprefix("CAP_") for name in capabilities}
