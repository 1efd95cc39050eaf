"""The order of the install: what waits for what, across all releases."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.finding import Finding, Severity, Spot
from chartquilt.checks.order import spots, words
from chartquilt.checks.order.faults import find_faults
from chartquilt.checks.order.missing import find_missing, why_missing
from chartquilt.checks.order.model import model_of
from chartquilt.checks.order.parts import Part
from chartquilt.checks.order.plan import explained
from chartquilt.checks.rule import rule
from chartquilt.render.app import App


@rule("install-deadlock")
def install_deadlock(app: App) -> Iterator[Finding]:
    """A pod waits for something that comes only after it, or that Helm has deleted."""
    model = model_of(app)
    for fault, deadlock in explained(model, find_faults(model)):
        lines = [deadlock.message, *deadlock.details]
        yield _about(fault.wait.part, lines, "error", spots.of_fault(model, fault))


@rule("missing-dependency", profiles_quiet=True)
def missing_dependency(app: App) -> Iterator[Finding]:
    """A pod waits for something that no release makes."""
    model = model_of(app)
    for wait, *others in find_missing(model):
        lines = [f"{words.waiting(wait)}, {why_missing(model, wait)}"]
        if others:
            lines.append(f"the same holds up {words.listed(w.part.label for w in others)}")
        lines.append(
            "cure: if deploy-time values make it, add them as a profile; "
            f"if something else does, list {wait.need.label} under external"
        )
        yield _about(wait.part, lines, "warning", (spots.of_wait(wait),))


def _about(part: Part, lines: list[str], severity: Severity, at: tuple[Spot, ...]) -> Finding:
    return Finding(
        "\n".join(lines),
        severity=severity,
        release=part.release.name,
        namespace=part.resource.namespace,
        object=part.label,
        spots=at,
    )
