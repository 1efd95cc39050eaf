"""An upgrade deletes a CRD, a Namespace, or an object that the new version still has.

**Error.** The upgrade deletes a CRD or a Namespace, and all that goes with it. Moving a CRD to
`crds/`, or renaming the release, deletes too.

It is a warning for any other object that Helm deletes though it is still rendered: it becomes a
hook, or moves to another release. Helm deletes whatever leaves a release's ordinary objects.

```text
Namespace/shop: the upgrade deletes this Namespace, and with it everything that it holds
```

Cure: first release the object with the annotation `helm.sh/resource-policy: keep`.
"""

from __future__ import annotations

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.shared.deletions import deletions


@upgrade_rule("deleted", __doc__)
def deleted(upgrade: Upgrade) -> list[UpgradeFinding]:
    return [one.found for one in deletions(upgrade) if not one.loses_claim]
