"""What Helm deletes in an upgrade.

Helm remembers a release's ordinary objects, and deletes each that the next version no longer has
among them. It does not look whether the object is now a hook, lies in ``crds/``, or belongs to
another release. Only ``helm.sh/resource-policy: keep`` on the object in the cluster stops it.

An object that is simply removed shows in the diff, and gets a finding only if data goes with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from chartquilt.checks.findings import Finding, Severity
from chartquilt.kube.hooks import delete_policies, hook_events
from chartquilt.kube.shape import Key, plain
from chartquilt.review.upgrade import Upgrade
from chartquilt.server.submission import is_kept
from chartquilt.yaml.data import dig, dig_text

_CURE = "to keep it, first release it with helm.sh/resource-policy: keep"
_CLAIM = "PersistentVolumeClaim"
_LOSSES = {
    "CustomResourceDefinition": "this CRD, and with it every object of its kind in the cluster",
    "Namespace": "this Namespace, and with it everything that it holds",
    _CLAIM: "this claim, and its data may go with it",
}


def deletions(upgrades: Sequence[Upgrade]) -> Iterator[Finding]:
    gained = {key: one for one in upgrades for key in one.new if key not in one.old}
    for upgrade in upgrades:
        for key in upgrade.old:
            if finding := _deletion(upgrade, key, gained.get(key)):
                yield finding


def _deletion(upgrade: Upgrade, key: Key, heir: Upgrade | None) -> Finding | None:
    """The finding for one old object, if it needs one. `heir` is a release that gains it."""
    old, new = upgrade.old[key], upgrade.new.get(key)
    if key.kind in (_CLAIM, "Namespace") and _is_builtin(old) and _is_made_anew(upgrade, old, new):
        message = f"the upgrade deletes {_LOSSES[key.kind]}: it is a hook, which Helm makes anew"
        message += "\nlet the hook run only at the install, or make it an ordinary object"
        return _finding(upgrade, key, _rule(key), "error", message)
    if not upgrade.was_ordinary(key) or is_kept(old) or _is_replaced_by_kept_hook(upgrade, new):
        return None
    if upgrade.is_ordinary(key) and not upgrade.reinstalls:
        return None
    loss = _LOSSES.get(key.kind) if _is_builtin(old) else None
    cause = _cause(upgrade, key, heir)
    if key.kind == "StatefulSet" and dig(old, "spec", "volumeClaimTemplates"):
        policy = dig(old, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        if policy == "Delete" or not cause:
            fate = "deleted" if policy == "Delete" else "left behind, used by no pod"
            message = f"the upgrade deletes this StatefulSet{cause}, and its claims are {fate}"
            severity: Severity = "error" if policy == "Delete" else "warning"
            return _finding(upgrade, key, "claim-removed", severity, message)
    if loss:
        message = f"the upgrade deletes {loss}{cause}\n{_CURE}"
        return _finding(upgrade, key, _rule(key), "error", message)
    if not cause or upgrade.is_ordinary(key) or _has_run(old, new):
        return None
    again = "post-upgrade" in (hook_events(new) or ())
    message = f"the upgrade deletes this {key.kind}{cause}"
    message += ", and the hook then makes it anew" if again else ""
    return _finding(upgrade, key, "deleted", "warning", f"{message}\n{_CURE}")


def _cause(upgrade: Upgrade, key: Key, heir: Upgrade | None) -> str:
    """Why the object is deleted though it is still rendered; empty where it is not."""
    if key not in upgrade.new:
        return f": it moves from this release to {heir.release}" if heir else ""
    if upgrade.is_ordinary(key):
        return f": Flux uninstalls the release first, as its {upgrade.reinstalls} changes"
    if events := hook_events(upgrade.new[key]):
        return f": it becomes a {','.join(events)} hook, and so leaves the release"
    return ": it moves to crds/, and so leaves the release"


def _rule(key: Key) -> str:
    return "claim-removed" if key.kind == _CLAIM else "deleted"


def _upgrade_events(upgrade: Upgrade, new: object) -> set[str]:
    """The events at which this upgrade runs the object as a hook."""
    runs = upgrade.after is None or upgrade.after.release.runs_hooks("upgrade")
    return {"pre-upgrade", "post-upgrade"}.intersection(hook_events(new) or ()) if runs else set()


def _is_made_anew(upgrade: Upgrade, old: object, new: object) -> bool:
    """Helm deletes what stands in a hook's way, whatever its resource policy."""
    policies = delete_policies(new) or ["before-hook-creation"]
    lasts = "hook-succeeded" not in delete_policies(old)
    return lasts and "before-hook-creation" in policies and bool(_upgrade_events(upgrade, new))


def _is_replaced_by_kept_hook(upgrade: Upgrade, new: object) -> bool:
    """A pre-upgrade hook is in the cluster by the time that Helm looks for the annotation."""
    return "pre-upgrade" in _upgrade_events(upgrade, new) and is_kept(new)


def _has_run(old: object, new: object) -> bool:
    """Nothing is lost with a finished Job or Pod, and making it a hook is the usual cure."""
    policy = dig(plain(old), "spec", "restartPolicy")
    ends = dig_text(old, "kind") == "Job" or policy in ("Never", "OnFailure")
    return ends and hook_events(new) is not None


def _is_builtin(body: object) -> bool:
    return dig_text(body, "apiVersion").rpartition("/")[0] in ("", "apiextensions.k8s.io")


def _finding(upgrade: Upgrade, key: Key, rule: str, severity: Severity, message: str) -> Finding:
    return upgrade.finding(rule, severity, key, message, upgrade.causes(key, [()]))
