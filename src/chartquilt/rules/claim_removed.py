"""An upgrade deletes a PersistentVolumeClaim, or leaves a StatefulSet's claims behind.

**Error.** A claim leaves its release, goes with a release that is uninstalled, or is
[pruned](install-order.md#what-is-deleted). Or it is made anew: by Helm as a hook, or by Flux under
`force`. Its data may go with it. The same holds for the claims of a deleted StatefulSet whose
retention policy is `Delete`. It is a warning where a StatefulSet leaves its claims behind, and
where the deletion depends on which Kustomization comes first.

```text
PersistentVolumeClaim/data: the upgrade deletes this claim, and its data may go with it
```

Cure: first release the claim with the annotation `helm.sh/resource-policy: keep` or, in the
manifests, `kustomize.toolkit.fluxcd.io/prune: disabled`.
"""

from __future__ import annotations

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.shared.deletions import deletions


@upgrade_rule("claim-removed", __doc__)
def claim_removed(upgrade: Upgrade) -> list[UpgradeFinding]:
    return [one.found for one in deletions(upgrade) if one.loses_claim]
