"""What Helm deletes in an upgrade.

Helm remembers a release's ordinary objects, and deletes each that the next version no longer has
among them. It does not look whether the object is now a hook, lies in ``crds/``, or belongs to
another release. Only ``helm.sh/resource-policy: keep`` on the object in the cluster stops it.

An object that is simply removed shows in the diff, and gets a finding only if data goes with it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.checks.findings import Severity, UpgradeFinding
from chartquilt.install.applying import is_kept
from chartquilt.install.parts import CLAIM
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade
from chartquilt.kube.hooks import delete_policies, hook_events
from chartquilt.kube.shape import Key, plain
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.yaml.data import dig, dig_text

_CURE = "to keep it, first release it with helm.sh/resource-policy: keep"
_LOSSES = {
    "CustomResourceDefinition": "this CRD, and with it every object of its kind in the cluster",
    "Namespace": "this Namespace, and with it everything that it holds",
    CLAIM: "this claim, and its data may go with it",
}


@dataclass(frozen=True)
class Deletion:
    """An object that the upgrade deletes, and the finding for it."""

    found: UpgradeFinding
    loses_claim: bool
    """Whether a claim goes or is left behind. That is for `claim-removed`, the rest `deleted`."""


def deletions(upgrade: Upgrade) -> Iterator[Deletion]:
    """Yield the deletions that need a finding."""
    gained = {key: one for one in upgrade.releases for key in one.new if key not in one.old}
    for release in upgrade.releases:
        for key in release.old:
            if deletion := _deletion(release, key, gained.get(key)):
                yield deletion


def _deletion(release: ReleaseUpgrade, key: Key, heir: ReleaseUpgrade | None) -> Deletion | None:
    """The finding for one old object, if it needs one. `heir` is a release that gains it."""
    old, new = release.old[key], release.new.get(key)
    if key.kind in (CLAIM, "Namespace") and _is_builtin(old) and _is_made_anew(release, old, new):
        message = f"the upgrade deletes {_LOSSES[key.kind]}: it is a hook, which Helm makes anew"
        message += "\nlet the hook run only at the install, or make it an ordinary object"
        return _report(release, key, "error", message)
    if not release.was_ordinary(key) or is_kept(old) or _is_replaced_by_kept_hook(release, new):
        return None
    if release.is_ordinary(key) and not release.reinstall_cause:
        return None
    loss = _LOSSES.get(key.kind) if _is_builtin(old) else None
    cause = _cause(release, key, heir)
    if key.kind == "StatefulSet" and dig(old, "spec", "volumeClaimTemplates"):
        policy = dig(old, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        if policy == "Delete" or not cause:
            fate = "deleted" if policy == "Delete" else "left behind, used by no pod"
            message = f"the upgrade deletes this StatefulSet{cause}, and its claims are {fate}"
            severity: Severity = "error" if policy == "Delete" else "warning"
            return _report(release, key, severity, message, claims=True)
    if loss:
        message = f"the upgrade deletes {loss}{cause}\n{_CURE}"
        return _report(release, key, "error", message)
    if not cause or release.is_ordinary(key) or _has_run(old, new):
        return None
    again = "post-upgrade" in (hook_events(new) or ())
    message = f"the upgrade deletes this {key.kind}{cause}"
    message += ", and the hook then makes it anew" if again else ""
    return _report(release, key, "warning", f"{message}\n{_CURE}")


def _cause(release: ReleaseUpgrade, key: Key, heir: ReleaseUpgrade | None) -> str:
    """Why the object is deleted though it is still rendered; empty where it is not."""
    if key not in release.new:
        return f": it moves from this release to {heir.release}" if heir else ""
    if release.is_ordinary(key):
        return f": Flux uninstalls the release first, as its {release.reinstall_cause} changes"
    if events := hook_events(release.new[key]):
        return f": it becomes a {','.join(events)} hook, and so leaves the release"
    return ": it moves to crds/, and so leaves the release"


def _upgrade_events(release: ReleaseUpgrade, new: object) -> set[str]:
    """The events at which this upgrade runs the object as a hook."""
    runs = release.after is None or release.after.release.runs_hooks("upgrade")
    return {"pre-upgrade", "post-upgrade"}.intersection(hook_events(new) or ()) if runs else set()


def _is_made_anew(release: ReleaseUpgrade, old: object, new: object) -> bool:
    """Return whether the upgrade deletes a hook to run it again, whatever its resource policy."""
    policies = delete_policies(new) or ["before-hook-creation"]
    lasts = "hook-succeeded" not in delete_policies(old)
    return lasts and "before-hook-creation" in policies and bool(_upgrade_events(release, new))


def _is_replaced_by_kept_hook(release: ReleaseUpgrade, new: object) -> bool:
    """Return whether a pre-upgrade hook adds ``keep`` before Helm looks for the annotation."""
    return "pre-upgrade" in _upgrade_events(release, new) and is_kept(new)


def _has_run(old: object, new: object) -> bool:
    """Return whether a Job or Pod that has finished becomes a hook, by which nothing is lost."""
    policy = dig(plain(old), "spec", "restartPolicy")
    ends = dig_text(old, "kind") == "Job" or policy in ("Never", "OnFailure")
    return ends and hook_events(new) is not None


def _is_builtin(body: object) -> bool:
    return dig_text(body, "apiVersion").rpartition("/")[0] in ("", "apiextensions.k8s.io")


def _report(
    release: ReleaseUpgrade, key: Key, severity: Severity, message: str, *, claims: bool = False
) -> Deletion:
    found = about_change(release, key, message, severity, release.changes(key, [()]))
    return Deletion(found, loses_claim=claims or key.kind == CLAIM)
