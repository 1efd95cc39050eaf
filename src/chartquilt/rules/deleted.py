"""An upgrade deletes a CRD, a Namespace, or something that the new version still has.

**Error.** The upgrade deletes a CRD or a Namespace, and all that goes with it. Helm deletes what
leaves a release's ordinary objects, also for `crds/`, and all of them at an uninstall. A
Kustomization [prunes](install-order.md#what-is-deleted) what it no longer has. Where that depends
on which Kustomization comes first, it is a warning.

It is a warning for a release that is uninstalled and installed anew, and for any other object that
is deleted though the new version has it: it becomes a hook, or moves to another release. Of those
that move between Kustomizations, workloads and Services are named.

```text
Namespace/shop: the upgrade deletes this Namespace, and with it everything that it holds
```

Cure: first release the object with the annotation `helm.sh/resource-policy: keep` or, in the
manifests, `kustomize.toolkit.fluxcd.io/prune: disabled`.
"""

from __future__ import annotations

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.shared.deletions import deletions


@upgrade_rule("deleted", __doc__)
def deleted(upgrade: Upgrade) -> list[UpgradeFinding]:
    return [one.found for one in deletions(upgrade) if not one.loses_claim]
