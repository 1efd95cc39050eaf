"""In an upgrade, a new pod needs something that the old pod holds or serves.

**Error.** The new pod must be ready before the old one stops, but the old one holds its
`ReadWriteOncePod` claim, or its host port or anti-affinity leaves no node. Or the old pods stop
first, and served a webhook that must admit the new. The rollout never ends.

It is a warning with a `ReadWriteOnce` claim, as the new pod may land on the old one's node, and
where the nodes are full but `target.nodes` is not set.

```text
Deployment/api: the new pod must be ready before the old one stops, but only one pod can use
    PersistentVolumeClaim/data
```

Cure: set `strategy.type: Recreate`, or allow `maxUnavailable: 1`. For a webhook, exempt its own
pods.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base.text import count
from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.claims import claims_of
from chartquilt.install.model import Model
from chartquilt.install.parts import CLAIM, Part
from chartquilt.install.placement import exclusion, may_spread, node_limit
from chartquilt.install.upgrade import Upgrade
from chartquilt.install.waiter import replicas, surges_first
from chartquilt.install.webhooks import blocks_own_pods, closed_webhooks
from chartquilt.rules.shared.upgrade_findings import about_upgraded
from chartquilt.yaml.data import dig

_IN_PLACE = "cure: set strategy.type: Recreate, or allow maxUnavailable: 1"


@upgrade_rule("stuck-rollout", __doc__)
def stuck_rollout(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    return about_upgraded(upgrade, findings_of(_stuck_rollouts(upgrade.model)))


def _stuck_rollouts(model: Model) -> Iterator[PartFault]:
    """Rollouts in which the new pod needs something that the old one holds or gives."""
    for part in model.of_kind("Deployment", "DaemonSet"):
        if (old := _rolled(model, part)) and surges_first(part.body):
            yield from _held_by_old_pod(model, part, old)
    for webhook in closed_webhooks(model):
        server, *others = webhook.servers
        if others or not _rolled(model, server) or not blocks_own_pods(model, webhook):
            continue
        recreates = dig(server.body, "spec", "strategy", "type") == "Recreate"
        alone = server.kind == "StatefulSet" and replicas(server.body) == 1
        if (recreates or alone) and model.before(webhook.configuration):
            message = (
                f"the old pods stop first, and the webhook {webhook.name}, which they serve, "
                "then refuses the new ones\ncure: exempt these pods from the webhook"
            )
            yield PartFault(server, ("spec", "strategy"), message)


def _rolled(model: Model, part: Part) -> Part | None:
    """The old workload, if the upgrade replaces its pods."""
    old = model.before(part)
    manual = dig(part.body, "spec", "updateStrategy", "type") == "OnDelete"
    if old is None or not (old.has_pods and part.has_pods) or part.is_hook or manual:
        return None
    return old if dig(old.body, "spec", "template") != dig(part.body, "spec", "template") else None


def _held_by_old_pod(model: Model, part: Part, old: Part) -> Iterator[PartFault]:
    assert model.old is not None
    first = "the new pod must be ready before the old one stops, but"
    at = exclusion(part, old) or exclusion(old, part)
    if part.kind == "DaemonSet":
        if at:
            message = f"{first} {at.reason} keeps it off the old one's node"
            yield PartFault(part, at.path, f"{message}\ncure: set maxSurge: 0")
        return
    held = {claim.name for claim in claims_of(model.old, old)}
    for claim in (one for one in claims_of(model, part) if one.name in held):
        name = f"{CLAIM}/{claim.name}"
        if claim.has_only("ReadWriteOncePod"):
            yield PartFault(part, claim.path, f"{first} only one pod can use {name}\n{_IN_PLACE}")
            return
        if claim.has_only("ReadWriteOnce") and may_spread(model, part):
            effect = (
                f"and {at.reason} puts it on another" if at else "so on another it never starts"
            )
            message = f"{first} only one node can mount {name}, {effect}\n{_IN_PLACE}"
            yield PartFault(part, claim.path, message, certain=at is not None)
            return
    limit = node_limit(model, part)
    nodes = model.app.target.nodes if limit is None else limit
    # Fewer replicas free a node. More than the default number of nodes show that it is too low.
    full = min(replicas(old.body), replicas(part.body)) >= nodes
    if at and full and (limit is not None or replicas(old.body) == nodes):
        message = f"{first} {at.reason} leaves it no room on {count(nodes, 'node')}\n{_IN_PLACE}"
        if limit is None:
            message += "; if the cluster has more nodes, set target.nodes"
        yield PartFault(part, at.path, message, certain=limit is not None)
