"""How the rules of an upgrade make their findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Severity, UpgradeFinding
from chartquilt.install.upgrade import (
    ChangedField,
    ManifestUpgrade,
    ReleaseUpgrade,
    Upgrade,
    object_key,
)
from chartquilt.kube.shape import Key
from chartquilt.yaml.data import KeyPath


def about_change(
    release: ReleaseUpgrade,
    key: Key,
    message: str,
    severity: Severity,
    changes: tuple[ChangedField, ...],
    path: KeyPath = (),
) -> UpgradeFinding:
    """Return a finding about one object of `release`, to which `changes` lead.

    It is located at the line that gives the field `path`. For an object of the manifests it names
    no release.
    """
    finding = Finding(
        message,
        severity="warning" if release.disabled else severity,
        release=release.release,
        namespace=key.namespace,
        object=key.label,
    )
    if isinstance(release, ManifestUpgrade):
        finding = replace(finding, release=None)
        if found := release.fate.new.get(key):
            at = locator.in_manifests(release.app.application, found, path or ("metadata", "name"))
            finding = replace(finding, locations=(at,))
        else:
            finding = replace(finding, file=release.fate.old[key].member)
    elif path and (after := release.after):
        for resource in (one for one in after.resources if object_key(one) == key):
            lines = locator.in_templates(after.release, after.request, resource, path)
            finding = replace(finding, locations=lines[:1])
    elif release.before and not release.after:
        finding = replace(finding, file=release.before.release.manifest.member)
    return UpgradeFinding(finding, changes)


def about_upgraded(upgrade: Upgrade, findings: Iterable[Finding]) -> Iterator[UpgradeFinding]:
    """Yield those of the order model's `findings` that lie in a release which Helm upgrades.

    The faults of a release that is installed are found by checking the new version alone.
    """
    model = upgrade.model
    upgraded = {one.name for key, one in model.releases.items() if model.actions[key] == "upgrade"}
    for finding in findings:
        if finding.release in upgraded:
            yield UpgradeFinding(finding)
