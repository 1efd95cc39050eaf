"""Every upgrade draws a new password, while a volume keeps the old one.

**Warning.** A key of a Secret is random, is drawn anew in the upgrade, and reaches a pod that has a
claim. A database stores its password on its first start, so its clients are locked out once they
read the new one. A key counts as a password by its name.

```text
Secret/db: DB_PASSWORD is drawn anew in every upgrade, while the volume of StatefulSet/db keeps the
    first one
```

Cure: keep the old value with `lookup`, or set the password in the values.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade
from chartquilt.kube import workloads
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.shape import Key, plain
from chartquilt.rules.shared.upgrade_findings import about_change
from chartquilt.yaml.data import dig

_PASSWORD = re.compile(r"(?i)pass(word|wd|phrase|$)|pwd|cookie|encryption")


@upgrade_rule("random-password", __doc__)
def random_password(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for release in upgrade.releases:
        for secret, path in sorted(release.drawn_anew, key=repr):
            name = str(path[-1])
            if secret.kind != "Secret" or path[0] != "data" or not _PASSWORD.search(name):
                continue
            if not _is_sent_again(release, secret):
                continue
            for key, body in release.new.items():
                if key in release.old and _stores(plain(body), secret, name):
                    message = (
                        f"{name} is drawn anew in every upgrade, while the volume of {key.label} "
                        "keeps the first one\nkeep it with lookup, or set it in the values"
                    )
                    changes = release.changes(secret, [path])
                    yield about_change(release, secret, message, "warning", changes)
                    break


def _is_sent_again(release: ReleaseUpgrade, secret: Key) -> bool:
    events = hook_events(release.new.get(secret))
    is_applied = events is None or not {"pre-upgrade", "post-upgrade"}.isdisjoint(events)
    return secret in release.old and is_applied


def _stores(workload: Any, secret: Key, name: str) -> bool:
    """Return whether a workload's pods have a claim, and read the key `name` of `secret`."""
    uses = workloads.uses(workloads.pod_spec(workload))
    has_claim = any(use.kind == "PersistentVolumeClaim" for use in uses)
    own = [use for use in uses if (use.kind, use.name) == (secret.kind, secret.name)]
    is_read = any(use.key in (None, name) for use in own)
    return is_read and (has_claim or bool(dig(workload, "spec", "volumeClaimTemplates")))
