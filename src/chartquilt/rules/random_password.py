"""Every upgrade draws a new password, while a volume keeps the old one.

**Warning.** A key of a Secret is random, is drawn anew in the upgrade, and reaches a pod that has a
claim. Renaming its Secret draws it anew too. A database stores its password on its first start, so
its clients are locked out once they read the new one. A key counts as a password by its name.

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
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade, object_key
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
            if message := _lockout(release, secret, name):
                changes = release.changes(secret, [path])
                at = _field_of(release, secret), name
                yield about_change(release, secret, message, "warning", changes, at)


def _field_of(release: ReleaseUpgrade, secret: Key) -> str:
    """Return the field in which the template writes the keys of a Secret."""
    written = release.after.resources if release.after else ()
    is_plain = any(object_key(one) == secret and one.body.get("stringData") for one in written)
    return "stringData" if is_plain else "data"


def _lockout(release: ReleaseUpgrade, secret: Key, name: str) -> str:
    """Return the message for a random password, if some volume keeps an earlier one."""
    earlier = [key for key in release.old if key.kind == "Secret"]
    for key, body in release.new.items():
        if key not in release.old or not _stores(plain(body), secret, name):
            continue
        if secret in release.old:
            return (
                f"{name} is drawn anew in every upgrade, while the volume of {key.label} "
                "keeps the first one\nkeep it with lookup, or set it in the values"
            )
        for old in earlier:
            had_it = dig(release.old[old], "data", name) is not None
            if had_it and _stores(plain(release.old[key]), old, name):
                return (
                    f"{name} is drawn anew, while the volume of {key.label} keeps that of "
                    f"{old.label}\nlook up the old Secret too, or set it in the values"
                )
    return ""


def _is_sent_again(release: ReleaseUpgrade, secret: Key) -> bool:
    events = hook_events(release.new.get(secret))
    return events is None or not {"pre-upgrade", "post-upgrade"}.isdisjoint(events)


def _stores(workload: Any, secret: Key, name: str) -> bool:
    """Return whether a workload's pods have a claim, and read the key `name` of `secret`."""
    uses = workloads.uses(workloads.pod_spec(workload))
    has_claim = any(use.kind == "PersistentVolumeClaim" for use in uses)
    own = [use for use in uses if (use.kind, use.name) == (secret.kind, secret.name)]
    is_read = any(use.key in (None, name) for use in own)
    return is_read and (has_claim or bool(dig(workload, "spec", "volumeClaimTemplates")))
