"""The findings for the loops and deleted hooks that stall an install or an upgrade."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import order_locations
from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import about_part
from chartquilt.install.faults import find_faults
from chartquilt.install.model import Model
from chartquilt.install.plan import explained


def deadlock_findings(model: Model) -> Iterator[Finding]:
    for fault, deadlock in explained(model, find_faults(model)):
        message = "\n".join([deadlock.message, *deadlock.details])
        locations = order_locations.of_fault(model, fault)
        yield about_part(fault.wait.part, message, "error", *locations)
