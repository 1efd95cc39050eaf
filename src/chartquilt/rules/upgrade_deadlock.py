"""In an upgrade, a pod waits for something that comes too late or not at all.

**Error.** The upgrade would hang: a hook or new pod needs an object or key that comes only after
it, that only an install makes, or that the upgrade deletes. [Install
order](install-order.md#an-upgrade) says what the old version still provides.

The upgrade also fails where a hook without `before-hook-creation` is still there from the install.
Where Helm then only skips the hook, this is a warning.

```text
Job/migrate takes variables from Secret/sealing in a loop that never ends
  1. Job/migrate takes variables from Secret/sealing
  2. Secret/sealing is an ordinary object, which Helm creates only after the pre-upgrade hooks
  3. Job/migrate is a pre-upgrade hook, and Helm waits for it to finish
  cure: make Secret/sealing a pre-install,pre-upgrade hook of weight -1
```

Cure: take one of those that the finding lists.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.applying import applies_server_side
from chartquilt.install.messages import listed, waiting
from chartquilt.install.missing import find_missing
from chartquilt.install.model import Model
from chartquilt.install.parts import CRD, spec_path
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube.hooks import DELETE_POLICY, delete_policies
from chartquilt.kube.workloads import pod_spec
from chartquilt.rules.shared.deadlocks import deadlock_findings
from chartquilt.rules.shared.upgrade_findings import about_upgraded
from chartquilt.yaml.data import dig


@upgrade_rule("upgrade-deadlock", __doc__)
def upgrade_deadlock(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    model = upgrade.model
    faults = [*_lost_needs(model), *_leftover_hooks(model)]
    return about_upgraded(upgrade, [*deadlock_findings(model), *findings_of(faults)])


def _lost_needs(model: Model) -> Iterator[PartFault]:
    """Pods that need an object which one of the versions has, but not when they start."""
    assert model.old is not None
    for wait, *others in find_missing(model):
        part, need = wait.part, wait.sought
        old = [one for one in model.old.providers.find(need) if one.key == part.key]
        new = [one for one in model.providers.find(need) if one.key == part.key and one.is_hook]
        gone = [one for one in model.old.providers.find(need) if model.deletes(one)]
        if part.action != "upgrade" or not need.name or not (gone or new):
            continue
        if gone:
            why = "which the upgrade deletes"
        else:
            events = ",".join(new[0].resource.hooks or ())
            past = "Helm deleted after the install" if old else "the old version did not make"
            why = f"which {past}, and as a {events} hook the upgrade does not make it"
        lines = [f"{waiting(wait)}, {why}"]
        if others:
            lines.append(f"the same holds up {listed(w.part.label for w in others)}")
        if new and not gone:
            lines.append(f"cure: make {need.label} a pre-upgrade hook as well")
        yield PartFault(part, (*spec_path(part), *wait.dependency.path), "\n".join(lines))


def _leftover_hooks(model: Model) -> Iterator[PartFault]:
    """Hooks that Helm creates while the install's own still exists."""
    for part in model.all_parts():
        policies = delete_policies(part.body)
        if not part.is_hook or not part.timing.phases or not policies or part.kind == CRD:
            continue
        old = model.before(part)
        if "before-hook-creation" in policies or not old or not old.timing.phases:
            continue
        if old.timing.deleted or dig(old.body, "spec", "ttlSecondsAfterFinished") is not None:
            continue
        applies = applies_server_side(part.release, model.app.target, "upgrade")
        changed = pod_spec(old.body) != pod_spec(part.body)
        if applies and not part.holds_hooks:
            continue
        fails = not applies or changed
        effect = "the upgrade fails" if fails else "it does not run again"
        message = (
            f"this hook is still there from the install, so {effect}\n"
            "cure: add before-hook-creation to its delete policy"
        )
        yield PartFault(part, ("metadata", "annotations", DELETE_POLICY), message, fails)
