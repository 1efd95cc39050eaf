"""Node ports and cluster IPs that an upgrade moves from one Service to another.

Helm creates and changes objects, in the order of their templates, before it deletes any.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import UpgradeFinding
from chartquilt.checks.part_findings import PartFault, findings_of
from chartquilt.install.model import Model
from chartquilt.install.upgrade import Upgrade
from chartquilt.rules.collision.exclusive import exclusives


def held_addresses(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    """Yield a finding for each Service that takes an address while an old one still has it."""
    for finding in findings_of(_faults(upgrade.model)):
        yield UpgradeFinding(finding)


def _faults(model: Model) -> Iterator[PartFault]:
    assert model.old is not None
    holders = {
        one.what: old
        for old in model.old.of_kind("Service")
        for one in exclusives(old.body, old.namespace)
        if one.certain and not old.release.disabled and not old.timing.deleted
    }
    updated: set[tuple[str, str]] = set()
    for part in model.of_kind("Service"):
        updated.add((part.namespace, part.label))
        for one in exclusives(part.body, part.namespace):
            old = holders.get(one.what)
            if old is None or (old.namespace, old.label) in updated:
                continue
            is_own = old.key == part.key
            if is_own and part.key in model.uninstalled and model.deletes(old):
                continue  # The uninstall has freed it.
            if is_own:
                held = f"still has {one.what}, so the API server refuses this one"
            else:
                held = f"may still have {one.what} when Helm gets to this one"
            cure = "cure: free it in one upgrade, and take it in the next"
            yield PartFault(part, one.path, f"the old {old.label} {held}\n{cure}", certain=is_own)
