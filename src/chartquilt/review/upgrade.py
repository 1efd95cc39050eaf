"""What an upgrade from the old objects to the new will do: restarts, and what will go wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from chartquilt.base.once import lazy
from chartquilt.checks.findings import Finding, Severity
from chartquilt.flux.postrender.confighash import ANNOTATION
from chartquilt.history.blame import Attribution, patches_of
from chartquilt.history.causes import Cause
from chartquilt.kube import workloads
from chartquilt.kube.apis import DEFAULT_KUBERNETES
from chartquilt.kube.fields import differences, field_at, folds, reordered
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Key, Objects, plain, spell, value_at
from chartquilt.render.installation import Rendered
from chartquilt.render.noise import is_fresh
from chartquilt.review.model import Restart
from chartquilt.review.upgrade_immutable import changed_fixed_fields
from chartquilt.server.submission import is_kept, reinstall_cause
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_ROLLING = ("Deployment", "DaemonSet", "StatefulSet")
_DATA = ("data", "binaryData")
_TEMPLATE = ("spec", "template")


@dataclass(frozen=True)
class Upgrade:
    """One release's objects before and after."""

    release: str
    old: Objects
    new: Objects
    blame: Attribution
    disabled: bool
    numbered: bool = False
    """Whether the chart puts the release's revision, which we render as 1, in a name."""
    before: Rendered | None = None
    after: Rendered | None = None
    """The renders that `old` and `new` were shaped from."""

    @lazy
    def reinstalls(self) -> str:
        """The setting whose change makes Flux uninstall the release and install it anew, if any."""
        old, new = self.before, self.after
        return reinstall_cause(old.release, new.release) if old and new else ""

    def was_ordinary(self, key: Key) -> bool:
        """Whether the old release records the object: it is neither a hook nor from ``crds/``."""
        return key in self.old and not _is_hook(self.old[key]) and key not in self._crds[0]

    def is_ordinary(self, key: Key) -> bool:
        """The same for the new release."""
        return key in self.new and not _is_hook(self.new[key]) and key not in self._crds[1]

    @lazy
    def _crds(self) -> tuple[set[Key], set[Key]]:
        return _in_crds(self.before), _in_crds(self.after)

    def kept(self) -> Iterator[tuple[Key, Any, Any]]:
        """Objects that are changed in place. Helm makes a hook anew, and what gets a new name."""
        for key, body in self.new.items():
            by_revision = self.numbered and re.search(r"(?<!\d)1$", key.name)
            if key.kind == "Job" and (by_revision or is_fresh(key.name)):
                continue
            if self.reinstalls and not is_kept(self.old.get(key)):
                continue
            if key in self.old and not (_is_hook(body) or _is_hook(self.old[key])):
                yield key, self.old[key], body

    def finding(
        self, rule: str, severity: Severity, key: Key, message: str, causes: list[Cause]
    ) -> Finding:
        return Finding(
            message,
            rule,
            "warning" if self.disabled else severity,
            release=self.release,
            namespace=key.namespace,
            object=key.label,
            source=next((cause.source for cause in causes if cause.patch), None),
            patches=patches_of(sorted(causes, key=lambda cause: cause.position)),
        )

    def causes(self, key: Key, paths: list[FieldPath]) -> list[Cause]:
        return [c for path in paths for step in self.blame(key, path) for c in step.causes]


def key_of(resource: Resource) -> Key:
    return Key(resource.kind, resource.namespace, resource.name)


def _in_crds(rendered: Rendered | None) -> set[Key]:
    """The objects that only ``crds/`` holds."""
    resources = rendered.resources if rendered else ()
    templated = {key_of(one) for one in resources if one.is_templated}
    return {key_of(one) for one in resources} - templated


def immutable_changes(
    upgrade: Upgrade, kubernetes: str = DEFAULT_KUBERNETES
) -> Iterator[tuple[Key, KeyPath, Finding]]:
    """Each fixed field that changes, with its object and its finding."""
    for key, old, new in upgrade.kept():
        if old is new:
            continue
        for at in changed_fixed_fields(plain(old), plain(new), kubernetes):
            unless = ""
            if dig(old, "spec", "ttlSecondsAfterFinished") is not None:
                unless = " unless the Job has expired"
            elif at[-1] == "storageClassName" and value_at(old, at) is None:
                unless = " unless this is the default class, which the claim was given"
            cure = "make the Job a hook" if key.kind == "Job" else "undo the change"
            message = f"{spell(at)} cannot be changed, so the upgrade will fail{unless}"
            message += f"\n{cure}, rename the {key.kind}, or delete it before the upgrade"
            paths = list(differences(value_at(old, at), value_at(new, at), at))
            severity: Severity = "warning" if unless else "error"
            causes = upgrade.causes(key, paths)
            yield key, at, upgrade.finding("immutable-field", severity, key, message, causes)


def changed_configuration(upgrades: list[Upgrade]) -> dict[Key, Upgrade]:
    return {
        key: upgrade
        for upgrade in upgrades
        for key, body in upgrade.new.items()
        if key.kind in ("ConfigMap", "Secret")
        and any(dig(upgrade.old.get(key, body), name) != dig(body, name) for name in _DATA)
    }


def rollouts(
    upgrade: Upgrade, configuration: Mapping[Key, Upgrade], *, rehashed: bool
) -> Iterator[Restart | Finding]:
    """`rehashed` says that both sides carry one build's config hashes, which would be made anew."""
    for key in upgrade.new if upgrade.reinstalls else ():
        if key.kind in _ROLLING and upgrade.was_ordinary(key) and not is_kept(upgrade.old[key]):
            reason = f"a new install, as the {upgrade.reinstalls} changes"
            yield Restart(upgrade.release, key.namespace, key.label, reason)
    for key, old, new in upgrade.kept():
        if key.kind not in _ROLLING or workloads.pod_template_path(new) is None:
            continue
        read = _changed_reads(key, new, configuration)
        annotations = dig_map(new, *_TEMPLATE, "metadata", "annotations")
        follows = any(map(is_fresh, annotations.values())) or (
            rehashed and ANNOTATION in annotations
        )
        reason = _reason(value_at(old, _TEMPLATE), value_at(new, _TEMPLATE), bool(read))
        reason = reason or ("its configuration" if read and follows else "")
        manual = dig(new, "spec", "updateStrategy", "type") == "OnDelete"
        if reason and not manual:
            yield Restart(upgrade.release, key.namespace, key.label, reason)
        elif read:
            names = ", ".join(dict.fromkeys(used.label for used, _ in read))
            message = f"{names} changes, but the pods that read it will not restart\n"
            message += (
                "its updateStrategy is OnDelete: delete the pods after the upgrade"
                if manual
                else "set configHash on the release, or restart the pods after the upgrade"
            )
            causes = [c for used, path in read for c in configuration[used].causes(used, [path])]
            yield upgrade.finding("stale-config", "warning", key, message, causes)


def _is_hook(body: Any) -> bool:
    return hook_events(body) is not None


def _changed_reads(
    key: Key, body: Any, configuration: Mapping[Key, Upgrade]
) -> list[tuple[Key, FieldPath]]:
    """The changed keys of ConfigMaps and Secrets that the workload's pods get."""
    spec = workloads.pod_spec(plain(body))
    found = []
    for use in workloads.uses(spec):
        used = Key(use.kind, key.namespace, use.name)
        if used in configuration and use.via != "pull":
            owner = configuration[used]
            wanted = {use.key} if use.key else _mounted_keys(spec, use)
            for path in differences(owner.old[used], owner.new[used]):
                if path[0] in _DATA and (wanted is None or path[-1] in wanted):
                    found.append((used, path))
    return found


def _mounted_keys(spec: Any, use: workloads.Use) -> set[str] | None:
    """The keys that are mounted one by one; None where the pod sees them all."""
    if use.via != "volume":
        return None
    volume = dig(spec, *use.path[:2], "name")
    mounts = [m for _, one in workloads.containers(spec) for m in dig_list(one, "volumeMounts")]
    files = {dig_text(mount, "subPath") for mount in mounts if dig(mount, "name") == volume}
    return None if "" in files or not files else files


def _reason(old: Any, new: Any, reads_changed: bool) -> str:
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
