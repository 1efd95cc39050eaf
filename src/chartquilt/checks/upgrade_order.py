"""What `diff` finds by running the order model from the old version's objects."""

from __future__ import annotations

from dataclasses import replace

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import deadlock_findings, findings_of
from chartquilt.install import upgrade
from chartquilt.install.kinds import missing_kinds
from chartquilt.render.installation import Installation


def upgrade_findings(old: Installation, new: Installation) -> list[Finding]:
    """The faults in the course of the upgrade, located in `new`.

    Each side needs the renders of the releases that differ. Any other is taken to be unchanged.
    """
    model = upgrade.upgrade_model(old, new)
    upgraded = {
        model.releases[key].name for key in model.releases if model.actions[key] == "upgrade"
    }
    by_rule = {
        "upgrade-deadlock": [
            *deadlock_findings(model),
            *findings_of([*upgrade.lost_needs(model), *upgrade.leftover_hooks(model)]),
        ],
        "stuck-rollout": findings_of(upgrade.stuck_rollouts(model)),
        "missing-kind": findings_of(missing_kinds(model)),
        "stale-crd": findings_of(upgrade.stale_crds(model)),
        "collision": findings_of(upgrade.held_addresses(model)),
    }
    disabled = {release.name for release in new.releases if release.disabled}
    return [
        replace(one, rule=rule, severity="warning" if one.release in disabled else one.severity)
        for rule, findings in by_rule.items()
        for one in findings
        # The faults of a first install are for `validate` to report.
        if one.release in upgraded or rule == "collision"
    ]
