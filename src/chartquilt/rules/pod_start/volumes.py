"""Mounts and claims with which a pod cannot start."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.part_findings import PartFault
from chartquilt.install.claims import ClaimUse, claims_of
from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import CLAIM, Part, spec_path
from chartquilt.install.providers import data_keys
from chartquilt.kube.quantities import amount
from chartquilt.kube.workloads import containers, pod_spec
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_SOURCES = {"configMap": ("ConfigMap", "name"), "secret": ("Secret", "secretName")}
_CLOSE = 0.8
_DEFAULT_MODE = 0o644
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


@dataclass(frozen=True)
class _MountedFiles:
    """What a ConfigMap or Secret volume holds."""

    label: str
    modes: dict[str, Any]
    """By file name. Empty where the keys are not known."""
    default_mode: Any
    path: KeyPath


def volume_faults(model: Model, part: Part) -> Iterator[PartFault]:
    spec = pod_spec(part.body)
    volumes = dict(_files(model, part, spec))
    for path, container in containers(spec):
        yield from _mounts(part, (*spec_path(part), *path), container, volumes)
    yield from _claims(model, part, spec)
    yield from _claim_templates(part)


def _files(model: Model, part: Part, spec: Any) -> Iterator[tuple[str, _MountedFiles]]:
    """Yield the name and content of each volume that a ConfigMap or Secret fills."""
    for index, volume in enumerate(dig_list(spec, "volumes")):
        for field, (kind, name_field) in _SOURCES.items():
            if name := dig_text(source := dig_map(volume, field), name_field):
                default = source.get("defaultMode")
                default = _DEFAULT_MODE if default is None else default
                modes = {
                    dig_text(item, "path"): default if dig(item, "mode") is None else item["mode"]
                    for item in dig_list(source, "items")
                }
                label = f"{kind}/{name}"
                if not modes and label not in model.app.external:
                    found = model.bodies(Need(kind, part.namespace, name), part)
                    modes = {key: default for body in found for key in data_keys(body)}
                at = *spec_path(part), "volumes", index, field, "defaultMode"
                yield dig_text(volume, "name"), _MountedFiles(label, modes, default, at)


def _mounts(
    part: Part, at: KeyPath, container: dict[str, Any], volumes: dict[str, _MountedFiles]
) -> Iterator[PartFault]:
    name, program = dig_text(container, "name"), dig_text(container, "command", 0)
    mounts = {
        posixpath.normpath(dig_text(mount, "mountPath")): (index, mount)
        for index, mount in enumerate(dig_list(container, "volumeMounts"))
    }
    # The mount with the longest path hides the others.
    holder = max((p for p in mounts if f"{program}/".startswith(f"{p}/")), key=len, default=None)
    for path, (index, mount) in mounts.items():
        files, inner = volumes.get(dig_text(mount, "name")), dig_text(mount, "subPath")
        if files is None or dig(mount, "subPathExpr"):
            continue
        here = *at, "volumeMounts", index
        file = posixpath.normpath(f"{inner}/{program.removeprefix(path)}").lstrip("/")
        if path == holder and files.modes and not _holds(files, file):
            message = f"container {name} runs {program}, but {files.label} has no key {file}"
            message += f", so it cannot start{did_you_mean(file, files.modes)}"
            yield PartFault(part, (*at, "command", 0), message)
        elif path == holder and _is_not_executable(files.modes.get(file, files.default_mode)):
            message = (
                f"container {name} runs {program} from {files.label}, which is not executable, "
                "so it cannot start\ncure: give the volume defaultMode: 0555"
            )
            yield PartFault(part, files.path, message)
        elif inner and _misses_its_file(mount, files, container):
            message = (
                f"{files.label} has no key {inner}, so container {name} gets an empty folder "
                f"at {path}, or cannot start{did_you_mean(inner, files.modes)}"
            )
            yield PartFault(part, (*here, "subPath"), message, certain=False)
        elif path == "/run/secrets" and not inner and _has_token(part):
            message = (
                f"container {name} mounts {files.label} at {path}, where most images need to "
                "mount the ServiceAccount's token, so it is unlikely to start"
            )
            yield PartFault(part, (*here, "mountPath"), message, certain=False)
        elif inner and (outer := _whole_mount_around(path, mounts, volumes)):
            message = (
                f"container {name} mounts the file {path} inside {outer.label}, which is mounted "
                "whole and read-only, so it is unlikely to start\ncure: use one projected volume"
            )
            yield PartFault(part, (*here, "mountPath"), message, certain=False)


def _holds(files: _MountedFiles, name: str) -> bool:
    """Return whether the volume has a file or folder `name`. Names with ``..`` are the kubelet's
    own.
    """
    return (
        name == "."
        or name.startswith("..")
        or any(f"{one}/".startswith(f"{name}/") for one in files.modes)
    )


def _misses_its_file(mount: Any, files: _MountedFiles, container: Any) -> bool:
    """Whether a ``subPath`` names no file, and it is likely that the container needs one.

    Charts often mount optional files that are left out, beside others that are there.
    """
    inner = posixpath.normpath(mount["subPath"]) if isinstance(mount["subPath"], str) else "."
    if not files.modes or _holds(files, inner):
        return False
    others = (one for one in container["volumeMounts"] if dig(one, "name") == mount.get("name"))
    unused = set(files.modes) - {dig_text(one, "subPath") for one in others}
    return len(unused) == len(files.modes) or bool(get_close_matches(inner, unused, 1, _CLOSE))


def _has_token(part: Part) -> bool:
    return dig(pod_spec(part.body), "automountServiceAccountToken") is not False


def _is_not_executable(mode: Any) -> bool:
    return type(mode) is int and not mode & 0o111


def _whole_mount_around(
    path: str, mounts: dict[str, tuple[int, Any]], volumes: dict[str, _MountedFiles]
) -> _MountedFiles | None:
    _, parent = mounts.get(posixpath.dirname(path), (0, None))
    return None if dig(parent, "subPath") else volumes.get(dig_text(parent, "name"))


def _claims(model: Model, part: Part, spec: Any) -> Iterator[PartFault]:
    first: dict[str, ClaimUse] = {}
    for claim in claims_of(model, part):
        uses = {
            field
            for _, container in containers(spec)
            for field in ("volumeMounts", "volumeDevices")
            if any(dig(one, "name") == claim.volume for one in dig_list(container, field))
        }
        mode = dig_text(claim.spec, "volumeMode") or "Filesystem"
        wrong = "volumeMounts" if mode == "Block" else "volumeDevices"
        if claim.spec and wrong in uses:
            message = f"{CLAIM}/{claim.name} has volumeMode {mode}, but is listed under {wrong}"
            yield PartFault(part, claim.path, f"{message}, so the pod cannot start")
        if uses and (twin := first.setdefault(claim.name, claim)) is not claim:
            message = (
                f"the volumes {twin.volume} and {claim.volume} are the same claim, "
                "which the kubelet may wait for without end\ncure: mount one volume twice"
            )
            yield PartFault(part, claim.path, message, certain=False)


def _claim_templates(part: Part) -> Iterator[PartFault]:
    """Check a StatefulSet's claim templates, which up to Kubernetes 1.33 the server does not."""
    for index, template in enumerate(dig_list(part.body, "spec", "volumeClaimTemplates")):
        for field in (("accessModes",), ("resources", "requests", "storage")):
            if not dig(template, "spec", *field):
                name = dig_text(template, "metadata", "name")
                message = (
                    f"the claim template {name} has no {'.'.join(field)}, so no pod is created"
                )
                yield PartFault(part, ("spec", "volumeClaimTemplates", index, "spec"), message)
                break


def unbound_claims(model: Model) -> Iterator[PartFault]:
    """Claims that are never bound, or not while Helm waits for them."""
    claims = model.of_kind(CLAIM)
    if not claims:
        return
    classes = [*(part.body for part in model.of_kind("StorageClass")), *model.existing]
    defaults = [c for c in classes if dig(c, "metadata", "annotations", _DEFAULT_CLASS) == "true"]
    users: dict[tuple[str, str], list[Part]] = {}
    for part in model.all_parts():
        if not part.has_pods or not part.timing.phases:
            continue
        for use in claims_of(model, part):
            users.setdefault((part.namespace, use.name), []).append(part)
    for claim in claims:
        spec = dig_map(claim.body, "spec")
        if volume := dig_text(spec, "volumeName"):
            for found in model.bodies(Need("PersistentVolume", "", volume), claim)[:1]:
                if lack := _mismatch(spec, dig_map(found, "spec")):
                    message = f"PersistentVolume/{volume} {lack}, so the claim is never bound"
                    yield PartFault(claim, ("spec", "volumeName"), message)
            continue
        name = dig_text(spec, "storageClassName")
        named = model.bodies(Need("StorageClass", "", name), claim) if name else []
        known = defaults if spec.get("storageClassName") is None else named
        is_late = known and all(c.get("volumeBindingMode") == "WaitForFirstConsumer" for c in known)
        in_time = any(
            user.kind != "CronJob" and (user.key != claim.key or user.timing.phases[0] == "apply")
            for user in users.get((claim.namespace, claim.resource.name), ())
        )
        if is_late and not in_time and not claim.is_hook and claim.release.waits():
            message = (
                "Helm waits for this claim to be bound, but its class binds it only for a pod, "
                "and none mounts it by then\n"
                "cure: set install.disableWait: true, or use another class"
            )
            # An operator may make a pod that mounts it.
            certain = (claim.namespace, claim.resource.name) in users
            yield PartFault(claim, ("spec", "storageClassName"), message, certain)


def _mismatch(claim: dict[str, Any], volume: dict[str, Any]) -> str:
    """Return why a volume cannot be bound to a claim; an empty text if it can."""
    has, wants = dig(volume, "capacity", "storage"), dig(claim, "resources", "requests", "storage")
    if has and wants and (amount(has) or 0) < (amount(wants) or 0):
        return f"holds {has}, less than the {wants} that it asks for"
    if dig(volume, "claimRef"):
        return ""
    for mode in dig_list(claim, "accessModes"):
        if mode not in dig_list(volume, "accessModes"):
            return f"lacks the access mode {mode}"
    own = dig_text(volume, "storageClassName")
    if claim.get("storageClassName") not in (None, own):
        return f"has the class {own!r}, not {claim['storageClassName']!r}"
    return ""
