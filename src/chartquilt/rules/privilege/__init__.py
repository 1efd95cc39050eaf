"""A change grants access to the host, a privileged container, a capability or wider RBAC.

**Warning.** A pod gains the host's network, processes, IPC, a path or a port. Or a container
becomes privileged, may now escalate its privileges, or gains a capability, also by dropping fewer.
Or a role, a binding or a pod's new ServiceAccount gives someone a right that they did not have.

What is granted is compared, and not how it is spelt: rules may be split, merged or moved, and a
renamed workload or account is held against the one that it replaces. A role that no changed
release or manifest holds is known only by its name.

```text
DaemonSet/agent: newly gets the host's network and the capability NET_ADMIN in container main
```

Cure: take the grant back, or accept it with a waiver.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.messages import listed
from chartquilt.install.parts import key_of
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade
from chartquilt.kube.fields import differences
from chartquilt.kube.hooks import is_test_hook
from chartquilt.kube.shape import FieldPath, Key, Objects, Pick, plain
from chartquilt.kube.workloads import pod_spec
from chartquilt.rules.privilege.pods import pod_gains
from chartquilt.rules.privilege.rbac import RBAC_KINDS, rbac_gains
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.yaml.data import KeyPath

_GRANTING_FIELDS = {
    *("hostNetwork", "hostPID", "hostIPC", "hostPath", "hostPort", "readOnly"),
    *("privileged", "allowPrivilegeEscalation", "capabilities", "serviceAccountName"),
    *("rules", "subjects", "roleRef", "aggregationRule"),
}


@upgrade_rule("privilege", __doc__)
def privilege(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    old: Objects = {}
    new: Objects = {}
    owners: dict[Key, ReleaseUpgrade] = {}
    earlier = set(map(key_of, upgrade.old.releases))
    for release in (upgrade.manifests, *upgrade.releases):
        if release.after and not release.before and key_of(release.after.release) in earlier:
            continue  # Its old version does not render, so nothing is known to be new.
        is_turned_on = release.before and release.before.release.disabled and not release.disabled
        if not is_turned_on:
            old |= _granting(release.old)
        own = _granting(release.new)
        new |= own
        owners |= dict.fromkeys(own, release)
    gains: dict[Key, list[str]] = defaultdict(list)
    for key, gain in chain(pod_gains(old, new), rbac_gains(old, new)):
        gains[key].append(gain)
    for key, gained in gains.items():
        release = owners[key]
        verb = "grants" if key.kind in RBAC_KINDS else "gets"
        message = f"newly {verb} {listed(gained, most=6)}"
        fields = _granting_changes(release, key)
        changes, path = release.changes(key, fields), _path_of(release, key, fields)
        yield about_change(release, key, message, "warning", changes, path or ("kind",))


def _granting(objects: Objects) -> Objects:
    """Return the workloads, accounts, roles and bindings as plain data, less those of tests."""
    return {
        key: plain(body)
        for key, body in objects.items()
        if (key.kind in (*RBAC_KINDS, "ServiceAccount") or pod_spec(body))
        and not is_test_hook(body)
    }


def _granting_changes(release: ReleaseUpgrade, key: Key) -> list[FieldPath]:
    """Return the changed fields that can grant something; the empty path for a new object."""
    if key not in release.old:
        return [()]
    new = release.new[key]
    changed = list(differences(release.old[key], new))
    granting = [path for path in changed if _GRANTING_FIELDS.intersection(path)]
    # A new container, volume or port is one changed field, which holds the grant.
    added = [path for path in changed if isinstance(path[-1], Pick)]
    return granting or added or changed


def _path_of(release: ReleaseUpgrade, key: Key, fields: list[FieldPath]) -> KeyPath:
    """Return as much of the first of `fields` as the new object has, with indexes for names."""
    path: list[str | int] = []
    value = release.new[key]
    for step in fields[0] if fields else ():
        if not isinstance(value, dict) or step not in value:
            break
        path.append(list(value).index(step) if isinstance(step, Pick) else step)
        value = value[step]
    return tuple(path)
