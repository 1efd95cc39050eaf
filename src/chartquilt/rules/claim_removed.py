"""An upgrade deletes a PersistentVolumeClaim, or leaves a StatefulSet's claims behind.

**Error.** A claim goes away, or is a hook that Helm makes anew, and its data may go with it. The
same holds for the claims of a deleted StatefulSet whose retention policy is `Delete`. It is a
warning where a StatefulSet leaves its claims behind.

```text
PersistentVolumeClaim/data: the upgrade deletes this claim, and its data may go with it
```

Cure: first release the claim with the annotation `helm.sh/resource-policy: keep`.
"""

from __future__ import annotations

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.shared.deletions import deletions


@upgrade_rule("claim-removed", __doc__)
def claim_removed(upgrade: Upgrade) -> list[UpgradeFinding]:
    return [one.found for one in deletions(upgrade) if one.loses_claim]
