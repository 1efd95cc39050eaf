"""An upgrade changes a pod's configuration, and the pod does not restart.

**Warning.** A ConfigMap or Secret that a pod reads changes, and its pod template does not. The pod
goes on with the old settings until something else restarts it.

A pod that a random value or Reloader restarts gets its new configuration. A pod of an otherwise
unchanged release is seen only if a template or value of that release spells out the object's name.

```text
Deployment/web: ConfigMap/web changes, but the pods that read it will not restart
```

Cure: set [`configHash`](flux.md#post-renderers) on the release, or restart the pods. In the
manifests, let a kustomize generator put a hash in the object's name.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.rollouts import rollouts
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.shared.upgrade_findings import about_change


@upgrade_rule("stale-config", __doc__)
def stale_config(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for one in rollouts(upgrade):
        if not one.unseen:
            continue
        names = ", ".join(dict.fromkeys(change.key.label for change in one.unseen))
        if one.is_manual:
            cure = "its updateStrategy is OnDelete: delete the pods after the upgrade"
        elif upgrade.manifests.release in (one.release.release, one.unseen[0].release):
            cure = "let a kustomize generator put a hash in its name, or restart the pods"
        else:
            cure = "set configHash on the release, or restart the pods after the upgrade"
        message = f"{names} changes, but the pods that read it will not restart\n{cure}"
        changes = tuple(c for c in one.unseen if c.release != upgrade.manifests.release)
        yield about_change(one.release, one.key, message, "warning", changes)
