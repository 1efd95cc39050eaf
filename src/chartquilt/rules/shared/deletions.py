"""What Helm and Flux delete in an upgrade.

Helm remembers a release's ordinary objects, and deletes each that the next version no longer has
among them. It does not look whether the object is now a hook, lies in ``crds/``, or belongs to
another release. An uninstall deletes them all. Only ``helm.sh/resource-policy: keep`` on the object
in the cluster stops it. `chartquilt.install.manifests` says which objects of the manifests go.

An object that is simply removed shows in the diff, and gets a finding only if data goes with it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from chartquilt.base.once import kept_with
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Location, Severity, UpgradeFinding
from chartquilt.install.applying import is_kept
from chartquilt.install.manifests import NO_PRUNE, Removal
from chartquilt.install.messages import listed
from chartquilt.install.parts import CLAIM, key_of
from chartquilt.install.upgrade import ReleaseUpgrade, Uninstall, Upgrade
from chartquilt.kube.hooks import delete_policies, hook_events
from chartquilt.kube.shape import Key, plain, spell
from chartquilt.kube.workloads import pod_spec
from chartquilt.render.release import Action
from chartquilt.rules.shared.fixed_fields import changed_fixed_fields
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.yaml.data import dig, dig_text

_CURE = "to keep it, first release it with helm.sh/resource-policy: keep"
_FLUX_CURE = f"to keep it, first release it with {NO_PRUNE}"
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


def deletions(upgrade: Upgrade) -> list[Deletion]:
    """Return the deletions that need a finding."""
    return kept_with(upgrade, _find_deletions)


def _find_deletions(upgrade: Upgrade) -> list[Deletion]:
    heirs: dict[Key, str] = {}
    for one in upgrade.releases:
        heirs |= {key: one.release for key in one.new if key not in one.old}
    manifests = upgrade.manifests
    heirs |= {key: "the manifests" for key in manifests.new if key not in manifests.old}
    found: list[Deletion | None] = []
    for uninstall in upgrade.uninstalls:
        found += _uninstalled(upgrade, uninstall, heirs)
    uninstalled = {key_of(one.release) for one in upgrade.uninstalls}
    for release in upgrade.releases:
        if release.before:
            # Where a release has no successor and is not uninstalled, its objects stay.
            old, new = release.before.release, release.after and release.after.release
            if key_of(old) in uninstalled or not new or key_of(new) != key_of(old):
                continue
        found += [_upgraded(release, key, heirs.get(key)) for key in release.old]
    found += _pruned(upgrade, heirs)
    found += _forced(upgrade)
    return [one for one in found if one]


def _upgraded(release: ReleaseUpgrade, key: Key, heir: str | None) -> Deletion | None:
    """Return the finding for one old object, if it needs one. `heir` is what gains it."""
    old, new = release.old[key], release.new.get(key)
    events = _events(release, new, "upgrade")
    if remade := _remade_hook(release, key, events):
        return remade
    # A pre-upgrade hook adds `keep` before Helm looks for the annotation.
    is_spared = is_kept(old) or ("pre-upgrade" in events and is_kept(new))
    if not release.was_ordinary(key) or release.is_ordinary(key) or is_spared:
        return None
    removal = Removal(_cause(release, key, heir))
    if loss := _loss(release, key, removal, _CURE, returns=bool(removal.cause)):
        return loss
    if not removal.cause or _has_run(old, new):
        return None
    again = "post-upgrade" in (hook_events(new) or ())
    message = f"the upgrade deletes this {key.kind}{_why(removal)}"
    message += ", and the hook then makes it anew" if again else ""
    return _report(release, key, "warning", f"{message}\n{_CURE}")


def _uninstalled(
    upgrade: Upgrade, uninstall: Uninstall, heirs: dict[Key, str]
) -> Iterator[Deletion | None]:
    """Yield the findings for a release that is uninstalled, and for what is lost with it."""
    release = uninstall.objects
    gone = [key for key, old in release.old.items() if release.was_ordinary(key)]
    gone = [key for key in gone if not is_kept(release.old[key])]
    # A HelmRelease that is renamed leaves the same objects to another.
    is_renamed = bool(gone) and all(key in heirs for key in gone)
    if uninstall.successor or is_renamed or release.before is None:
        yield _about_uninstall(upgrade, uninstall, gone, returns=is_renamed)
    cause = f"its release is uninstalled, as {uninstall.removal.cause}"
    removal = replace(uninstall.removal, cause=cause)
    for key in gone:
        returns = key in heirs or (uninstall.successor is not None and key in release.new)
        if loss := _loss(release, key, removal, _CURE, returns=returns):
            yield loss
        elif key in heirs and not is_renamed:
            message = f"the upgrade deletes this {key.kind}: {_cause(release, key, heirs[key])}"
            yield _report(release, key, "warning", f"{message}\n{_CURE}")
    if uninstall.successor:
        for key in (one for one in release.old if one not in gone):
            yield _remade_hook(release, key, _events(release, release.new.get(key), "install"))


def _about_uninstall(
    upgrade: Upgrade, uninstall: Uninstall, gone: list[Key], *, returns: bool
) -> Deletion:
    release, successor = uninstall.objects, uninstall.successor
    anew = " and installs it anew" if successor or returns else ""
    lines = [f"the upgrade uninstalls this release{anew}{_why(uninstall.removal)}"]
    if release.before is None:
        lines.append("its old version was not rendered, so what that deletes was not checked")
    elif gone:
        in_order = sorted(gone, key=lambda key: not pod_spec(release.old[key]))
        lines.append(f"that deletes {listed(key.label for key in in_order)}")
    finding = Finding(
        "\n".join(lines),
        severity="warning",
        release=release.release,
        namespace=uninstall.release.namespace,
        object=f"HelmRelease/{uninstall.release.name}",
    )
    if successor and successor.chart and release.reinstall_cause == "chart's name":
        chart = successor.chart
        roots = locator.roots_of(chart.files["Chart.yaml"].data)
        at = Location(chart.member, roots[0].line_of("name") if roots else None, "Chart.yaml")
        finding = replace(finding, locations=(at,))
    elif successor:
        at = locator.in_manifests(upgrade.new.application, successor.manifest, ("spec",))
        finding = replace(finding, locations=(at,))
    return Deletion(UpgradeFinding(finding, ()), loses_claim=False)


def _pruned(upgrade: Upgrade, heirs: dict[Key, str]) -> Iterator[Deletion | None]:
    """Yield the findings for the objects that leave the manifests, or their Kustomization."""
    manifests = upgrade.manifests
    cure = _FLUX_CURE
    if upgrade.new.application.installer != "flux":
        cure = "to keep it, list it in the new version's manifests"
    for key, old in manifests.old.items():
        removal = manifests.fate.removal(key)
        if removal is None:
            continue
        if key in heirs:
            removal = replace(removal, cause=f"{removal.cause}, as it moves to {heirs[key]}")
        returns = key in heirs or key in manifests.new
        if loss := _loss(manifests, key, removal, cure, returns=returns):
            yield loss
        elif returns and (pod_spec(old) or key.kind == "Service"):
            # Any other object is soon back as it was.
            message = f"the upgrade deletes this {key.kind}{_why(removal)}\n{cure}"
            yield _report(manifests, key, "warning", message)


def _forced(upgrade: Upgrade) -> Iterator[Deletion | None]:
    """Yield the findings for the objects that Flux makes anew, as they cannot be updated."""
    manifests = upgrade.manifests
    for key, old, new in manifests.updated_in_place():
        if old is new or not manifests.fate.is_forced(key):
            continue
        for at in changed_fixed_fields(plain(old), plain(new), upgrade.new.target.kubernetes)[:1]:
            is_default = at[-1] == "storageClassName" and dig(old, *at) is None
            unless = "this is the default class, which the claim was given" if is_default else ""
            removal = Removal(f"Flux makes it anew by force, as {spell(at)} changes", unless)
            yield _loss(manifests, key, removal, "to keep it, undo the change", returns=True)


def _loss(
    release: ReleaseUpgrade, key: Key, removal: Removal, cure: str, *, returns: bool
) -> Deletion | None:
    """Return the finding for a deleted object, if data goes with it. It `returns` if remade."""
    old = release.old[key]
    severity: Severity = "warning" if removal.unless else "error"
    if key.kind == "StatefulSet" and dig(old, "spec", "volumeClaimTemplates"):
        policy = dig(old, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        if policy == "Delete" or not returns:
            fate = "deleted" if policy == "Delete" else "left behind, used by no pod"
            message = f"the upgrade deletes this StatefulSet, and its claims are {fate}"
            severity = severity if policy == "Delete" else "warning"
            return _report(release, key, severity, message + _why(removal), claims=True)
    if key.kind in _LOSSES and _is_builtin(old):
        message = f"the upgrade deletes {_LOSSES[key.kind]}{_why(removal)}\n{cure}"
        return _report(release, key, severity, message)
    return None


def _why(removal: Removal) -> str:
    cause = f": {removal.cause}" if removal.cause else ""
    return f"{cause}, unless {removal.unless}" if removal.unless else cause


def _cause(release: ReleaseUpgrade, key: Key, heir: str | None) -> str:
    """Return why the object is deleted though it is still rendered; empty where it is not."""
    if key not in release.new:
        return f"it moves from this release to {heir}" if heir else ""
    if events := hook_events(release.new[key]):
        return f"it becomes a {','.join(events)} hook, and so leaves the release"
    return "it moves to crds/, and so leaves the release"


def _events(release: ReleaseUpgrade, new: object, action: Action) -> set[str]:
    """Return the events of `action` at which Helm runs the object as a hook."""
    if release.after and not release.after.release.runs_hooks(action):
        return set()
    return {f"pre-{action}", f"post-{action}"}.intersection(hook_events(new) or ())


def _remade_hook(release: ReleaseUpgrade, key: Key, events: set[str]) -> Deletion | None:
    """Return the finding for a claim or Namespace that Helm deletes to run it as a hook again.

    Its resource policy does not stop that.
    """
    old = release.old[key]
    if key.kind not in (CLAIM, "Namespace") or not _is_builtin(old) or not events:
        return None
    policies = delete_policies(release.new[key]) or ["before-hook-creation"]
    if "hook-succeeded" in delete_policies(old) or "before-hook-creation" not in policies:
        return None
    message = f"the upgrade deletes {_LOSSES[key.kind]}: it is a hook, which Helm makes anew"
    cure = "make it an ordinary object"
    if not events & {"pre-install", "post-install"}:
        cure = f"let the hook run only at the install, or {cure}"
    return _report(release, key, "error", f"{message}\n{cure}")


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
    # An object that both versions have as it was has no change to name.
    is_same = release.old[key] is release.new.get(key)
    changes = () if is_same else release.changes(key, [()])
    found = about_change(release, key, message, severity, changes)
    return Deletion(found, loses_claim=claims or key.kind == CLAIM)
