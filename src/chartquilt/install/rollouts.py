"""Which workloads get new pods in an upgrade, and which keep pods whose configuration changes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from chartquilt.base.once import kept_with
from chartquilt.flux.postrender.confighash import ANNOTATION
from chartquilt.install.applying import is_kept
from chartquilt.install.reloader import reloads
from chartquilt.install.upgrade import ChangedField, ReleaseUpgrade, Upgrade
from chartquilt.kube import workloads
from chartquilt.kube.fields import differences, field_at, folds, reordered
from chartquilt.kube.shape import Key, plain, spell, value_at
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

_ROLLING = ("Deployment", "DaemonSet", "StatefulSet")


_DATA = ("data", "binaryData")


_TEMPLATE = ("spec", "template")


@dataclass(frozen=True)
class Rollout:
    """What an upgrade does to the pods of one Deployment, DaemonSet or StatefulSet."""

    release: ReleaseUpgrade
    key: Key
    reason: str = ""
    """Why the pods are replaced; empty where they stay."""
    unseen: tuple[ChangedField, ...] = ()
    """The changed keys of ConfigMaps and Secrets, where the pods that read them stay."""
    is_manual: bool = False
    """Whether its update strategy is ``OnDelete``."""


def rollouts(upgrade: Upgrade) -> list[Rollout]:
    """Return an entry for each workload whose pods or configuration change."""
    return kept_with(upgrade, _find_rollouts)


def changed_configuration(releases: Iterable[ReleaseUpgrade]) -> dict[Key, ReleaseUpgrade]:
    """Return each ConfigMap and Secret whose data changes, with the release that owns it."""
    changed = {}
    for release in releases:
        for key, new in release.new.items():
            if key.kind not in ("ConfigMap", "Secret") or key not in release.old:
                continue
            if any(dig(release.old[key], name) != dig(new, name) for name in _DATA):
                changed[key] = release
    return changed


def _find_rollouts(upgrade: Upgrade) -> list[Rollout]:
    configuration = changed_configuration((*upgrade.deployed, upgrade.manifests))
    found: list[Rollout] = []
    for release in (*upgrade.deployed, *upgrade.unchanged, upgrade.manifests):
        found += _reinstalled(release)
        found += _updated(release, configuration, rehashed=upgrade.rehashed)
    return found


def _reinstalled(release: ReleaseUpgrade) -> Iterator[Rollout]:
    if not release.reinstall_cause:
        return
    for key in release.new:
        if key.kind in _ROLLING and release.was_ordinary(key) and not is_kept(release.old[key]):
            yield Rollout(release, key, f"a new install, as the {release.reinstall_cause} changes")


def _updated(
    release: ReleaseUpgrade, configuration: Mapping[Key, ReleaseUpgrade], *, rehashed: bool
) -> Iterator[Rollout]:
    for key, old, new in release.updated_in_place():
        if key.kind not in _ROLLING or workloads.pod_template_path(new) is None:
            continue
        reads = tuple(_changed_reads(key, new, configuration))
        reason = _reason(value_at(old, _TEMPLATE), value_at(new, _TEMPLATE), bool(reads))
        annotations = dig_map(new, *_TEMPLATE, "metadata", "annotations")
        if not reason and reads and rehashed and ANNOTATION in annotations:
            reason = "its configuration"
        reason = reason or _random_field(release, key)
        changed = {one.key: configuration[one.key].new[one.key] for one in reads}
        if watched := [used for used, body in changed.items() if reloads(new, used, body)]:
            reason = reason or f"Reloader, for {watched[0].label}"
        is_manual = dig(new, "spec", "updateStrategy", "type") == "OnDelete"
        if reason and not is_manual:
            yield Rollout(release, key, reason)
        elif reads:
            yield Rollout(release, key, unseen=reads, is_manual=is_manual)


def _random_field(release: ReleaseUpgrade, key: Key) -> str:
    """Return why the workload's pods are replaced in every upgrade; an empty text if not."""
    paths = [path for own, path in release.drawn_anew if own == key and path[:2] == _TEMPLATE]
    return f"a random value in {min(spell(path[2:]) for path in paths)}" if paths else ""


def _changed_reads(
    key: Key, body: Any, configuration: Mapping[Key, ReleaseUpgrade]
) -> Iterator[ChangedField]:
    """Yield the changed keys of ConfigMaps and Secrets that the workload's pods get."""
    spec = workloads.pod_spec(plain(body))
    for use in workloads.uses(spec):
        used = Key(use.kind, key.namespace, use.name)
        if used not in configuration or use.via == "pull":
            continue
        owner = configuration[used]
        wanted = {use.key} if use.key else _mounted_keys(spec, use)
        for path in differences(owner.old[used], owner.new[used]):
            if path[0] in _DATA and (wanted is None or path[-1] in wanted):
                yield ChangedField(owner.release, used, path)


def _mounted_keys(spec: Any, use: workloads.Use) -> set[str] | None:
    """The keys that are mounted one by one; None where the pod sees them all."""
    if use.via != "volume":
        return None
    volume = dig(spec, *use.path[:2], "name")
    mounts = [m for _, one in workloads.containers(spec) for m in dig_list(one, "volumeMounts")]
    files = {dig_text(mount, "subPath") for mount in mounts if dig(mount, "name") == volume}
    return None if "" in files or not files else files


def _reason(old: Any, new: Any, reads_changed: bool) -> str:
    """Return why a pod template's change replaces the pods; an empty text if it has not changed."""
    paths = list(differences(old, new))
    kinds = {path: folds(path, field_at(old, path), field_at(new, path)) for path in paths}
    if own := [path for path in paths if not kinds[path]]:
        more = f" and {len(own) - 1} more" if len(own) > 1 else ""
        return spell(own[0]).removeprefix("spec.") + more
    if "checksum" in kinds.values():
        return "its configuration" if reads_changed else "a checksum"
    if paths:
        return "a version label"
    return "the order of a list" if reordered(old, new) else ""
