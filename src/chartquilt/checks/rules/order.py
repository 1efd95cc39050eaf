"""The order of the install: what waits for what, across all releases."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import order_locations
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.registry import rule
from chartquilt.order import messages
from chartquilt.order.faults import find_faults
from chartquilt.order.missing import find_missing, why_missing
from chartquilt.order.model import model_of
from chartquilt.order.parts import Part
from chartquilt.order.plan import explained
from chartquilt.render.installation import Installation


@rule("install-deadlock")
def install_deadlock(app: Installation) -> Iterator[Finding]:
    """A pod waits for something that comes only after it, or that Helm has deleted."""
    model = model_of(app)
    for fault, deadlock in explained(model, find_faults(model)):
        lines = [deadlock.message, *deadlock.details]
        yield _about(fault.wait.part, lines, "error", order_locations.of_fault(model, fault))


@rule("missing-dependency", profiles_quiet=True)
def missing_dependency(app: Installation) -> Iterator[Finding]:
    """A pod waits for something that no release makes."""
    model = model_of(app)
    for wait, *others in find_missing(model):
        lines = [f"{messages.waiting(wait)}, {why_missing(model, wait)}"]
        if others:
            lines.append(f"the same holds up {messages.listed(w.part.label for w in others)}")
        lines.append(
            "cure: if deploy-time values make it, add them as a profile; "
            f"if something else does, list {wait.need.label} under external"
        )
        yield _about(wait.part, lines, "warning", (order_locations.of_wait(wait),))


def _about(part: Part, lines: list[str], severity: Severity, at: tuple[Location, ...]) -> Finding:
    return Finding(
        "\n".join(lines),
        severity=severity,
        release=part.release.name,
        namespace=part.resource.namespace,
        object=part.label,
        locations=at,
    )
