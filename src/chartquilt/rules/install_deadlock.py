"""A pod waits for something that comes only after it, or that Helm has deleted.

**Error.** The install would hang: a pod waits for something that comes only after it, or that Helm
has deleted by then. The check spans all releases and follows `target.helm` and `target.nodes`. It
sees what pods declare: their ServiceAccount, Secrets, ConfigMaps and claims, and
kubernetes-entrypoint's `DEPENDENCY_*` variables.

```text
Deployment/barbican-api waits for Job/barbican-db-sync in a loop that never ends
  1. Deployment/barbican-api waits for Job/barbican-db-sync (DEPENDENCY_JOBS)
  2. Job/barbican-db-sync is a post-install hook, which Helm creates only when its wait is over
  3. Helm's wait is not over until Deployment/barbican-api is ready
  cure: set install.disableWait: true in the HelmRelease barbican
```

Cure: take one of those that the finding lists. `chartquilt plan` shows the whole order.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.install.model import model_of
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.deadlocks import deadlock_findings


@rule("install-deadlock", __doc__, blames_line=False)
def install_deadlock(app: Installation) -> Iterator[Finding]:
    return deadlock_findings(model_of(app))
