"""What pods wait for and no release makes."""

from __future__ import annotations

from collections import defaultdict

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.order.model import Model, Wait
from chartquilt.checks.order.needs import Need
from chartquilt.checks.order.parts import Part


def find_missing(model: Model) -> list[list[Wait]]:
    """The waits for each thing that is missing; those of enabled releases come first."""
    found: dict[Need, list[Wait]] = defaultdict(list)
    for waits in model.waits.values():
        for wait in waits:
            if not wait.makers:
                found[wait.sought].append(wait)
    return [sorted(waits, key=lambda w: w.part.release.disabled) for waits in found.values()]


def why_missing(model: Model, wait: Wait) -> str:
    """The end of a sentence that has just named the need."""
    sought = wait.sought
    near = next(iter(model.supply.find(sought)), None)
    if sought != wait.need:
        return "which selects no pod that stays up" + (f": {_unfit(near)}" if near else "")
    if near:
        return f"which the install does not make: {_unfit(near)}"
    names = model.supply.names(sought.kind, sought.namespace) if sought.name else []
    return f"which no release makes{did_you_mean(sought.name, names)}"


def _unfit(part: Part) -> str:
    if part.release.disabled and part.timing.phases:
        return f"{part.label} belongs to {part.release.name}, which is disabled"
    if not part.is_hook:
        return f"{part.label} has no replicas"
    if not part.release.runs_hooks():
        return f"{part.label} is a hook, and {part.release.name} sets install.disableHooks"
    return f"{part.label} is a {','.join(part.resource.hooks or ())} hook"
