"""An upgrade changes a field that the API server lets no update change.

**Error.** A selector, a plain Job's template, a StatefulSet's claims, a binding's role or another
fixed field changes, or a claim shrinks, so the upgrade will fail. It is a warning for a Job with
`ttlSecondsAfterFinished`, which may be gone by then. In a release,
[`--server`](checking.md#ask-a-real-api-server) finds the less common fields too.

An object of the manifests is judged alike. Under its Kustomization's `force`, or the mark
`kustomize.toolkit.fluxcd.io/force: enabled`, Flux makes it anew, which matters only for
[a claim](#claim-removed).

A Job whose name holds a random value, the time or the release's revision is made anew, so it may
change.

```text
Job/nova-db-sync: spec.template cannot be changed, so the upgrade will fail
```

Cure: make the Job a hook, rename the object, or delete it before the upgrade.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from chartquilt.checks.findings import Severity, UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import ManifestUpgrade, ReleaseUpgrade, Upgrade, object_key
from chartquilt.kube.fields import differences
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import Key, plain, spell, value_at
from chartquilt.rules.shared.fixed_fields import CLAIM_SIZE, changed_fixed_fields
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.rules.shared.upgrade_verdicts import (
    about_refused_update,
    is_about_change,
    upgrade_verdicts,
)
from chartquilt.server.verdict import Objection, ServerVerdict
from chartquilt.yaml.data import KeyPath, dig


@upgrade_rule("immutable-field", __doc__)
def immutable_field(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for release, judged in upgrade_verdicts(upgrade):
        named: dict[Key, list[KeyPath]] = defaultdict(list)
        for key, path, found in immutable_changes(release, upgrade.new.target.kubernetes):
            if key not in judged or not _server_allows(judged[key][1], path):
                named[key].append(path)
                yield found
        # Our own finding stands where the server agrees with it, so the server adds the rest.
        for key, (resource, verdict) in judged.items():
            for one in verdict.objections:
                if is_about_change(one, verdict) and not any(map(one.concerns, named[key])):
                    yield _refused_by_server(release, resource, one)
    for key, _, found in immutable_changes(upgrade.manifests, upgrade.new.target.kubernetes):
        if not upgrade.manifests.fate.is_forced(key):
            yield found


def immutable_changes(
    release: ReleaseUpgrade, kubernetes: str
) -> Iterator[tuple[Key, KeyPath, UpgradeFinding]]:
    """Yield each fixed field that we know to change, with its object and its finding."""
    for key, old, new in release.updated_in_place():
        if old is new:
            continue
        for at in changed_fixed_fields(plain(old), plain(new), kubernetes):
            unless = ""
            if _expires(old):
                unless = " unless the Job has expired"
            elif at[-1] == "storageClassName" and value_at(old, at) is None:
                unless = " unless this is the default class, which the claim was given"
            message = _message(release, key, at, unless)
            severity: Severity = "warning" if unless else "error"
            changes = release.changes(key, differences(value_at(old, at), value_at(new, at), at))
            yield key, at, about_change(release, key, message, severity, changes, at)


def _message(release: ReleaseUpgrade, key: Key, at: KeyPath, unless: str) -> str:
    if at == CLAIM_SIZE:
        was, now = (value_at(side[key], at) for side in (release.old, release.new))
        return (
            f"a claim cannot shrink from {was} to {now}, so the upgrade will fail\n"
            "keep its size, or copy the data to a new claim"
        )
    cure = "undo the change"
    if key.kind == "Job" and not isinstance(release, ManifestUpgrade):
        cure = "make the Job a hook"
    return (
        f"{spell(at)} cannot be changed, so the upgrade will fail{unless}\n"
        f"{cure}, rename the {key.kind}, or delete it before the upgrade"
    )


def _server_allows(verdict: ServerVerdict, path: KeyPath) -> bool:
    # Only the target knows its default StorageClass, and only there is a claim bound.
    is_unknown = path[-1] == "storageClassName" or path == CLAIM_SIZE
    return not is_unknown and verdict.is_update and verdict.clears(path)


def _refused_by_server(
    release: ReleaseUpgrade, resource: Resource, objection: Objection
) -> UpgradeFinding:
    found = about_refused_update(release, resource, objection)
    message = (
        f"the API server refuses the change, so the upgrade will fail: {objection.message}\n"
        f"undo the change, rename the {resource.kind}, or delete it before the upgrade"
    )
    finding = replace(found.finding, message=message)
    if _expires(release.old[object_key(resource)]):
        finding = replace(finding, severity="warning")
    return replace(found, finding=finding)


def _expires(body: Any) -> bool:
    return dig(body, "spec", "ttlSecondsAfterFinished") is not None
