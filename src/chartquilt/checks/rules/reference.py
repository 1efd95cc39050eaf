"""Selectors that select nothing, and names, keys and ports that are not there."""

from __future__ import annotations

from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import findings_of, unchecked_finding
from chartquilt.checks.registry import rule
from chartquilt.checks.runs import is_applied
from chartquilt.install.model import model_of
from chartquilt.install.references import ReferenceCheck
from chartquilt.install.runtime import Runtime
from chartquilt.install.selections import SelectorCheck
from chartquilt.render.installation import Installation


@rule("reference", profiles_quiet=True)
def reference(app: Installation) -> list[Finding]:
    """An object refers to a pod, object, port or key that is not there."""
    model = model_of(app)
    runtime = Runtime(model)
    checks = SelectorCheck(model, runtime), ReferenceCheck(model, runtime)
    parts = (part for part in model.all_parts() if is_applied(part.release, part.resource))
    findings = list(findings_of(f for part in parts for one in checks for f in one.faults(part)))
    unchecked = (part.label for check in checks for part in check.unchecked)
    return [*findings, *unchecked_finding(model, "object", unchecked)]
