"""The findings of a review, totalled. Those of disabled releases are counted apart."""

from __future__ import annotations

from dataclasses import dataclass, replace

from chartquilt.base.text import count
from chartquilt.checks.findings import Finding, Severity
from chartquilt.review.model import Review

_FEW = 3


@dataclass(frozen=True)
class Total:
    """The findings that one rule has about the same patches."""

    disabled: bool
    severity: Severity
    rule: str
    patches: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def number(self) -> str:
        """How many they are: ``3 warnings in disabled releases``."""
        where = " in disabled releases" if self.disabled else ""
        return count(len(self.findings), self.severity) + where

    @property
    def releases(self) -> list[str]:
        return sorted({finding.release for finding in self.findings if finding.release})


def is_dormant(finding: Finding, review: Review) -> bool:
    """Return whether a finding matters only once its release is enabled.

    A chart is uploaded whether or not its release is disabled, so its version always matters.
    """
    if finding.severity == "error" or finding.rule == "version-reuse":
        return False
    return finding.release in review.disabled


def has_many(review: Review) -> bool:
    """Return whether the findings are too many to take in without their totals."""
    return len(review.findings) > _FEW


def totals(review: Review) -> list[Total]:
    """Group the findings: errors, warnings, then those of disabled releases; large groups first.

    The message of a finding in a disabled release gains that condition.
    """
    groups: dict[tuple[bool, Severity, str, tuple[str, ...]], list[Finding]] = {}
    for finding in review.findings:
        disabled = is_dormant(finding, review)
        if disabled:
            message = f"if this disabled release is enabled: {finding.message}"
            finding = replace(finding, message=message)
        key = disabled, finding.severity, finding.rule, finding.patches or ()
        groups.setdefault(key, []).append(finding)
    found = [Total(*key, tuple(findings)) for key, findings in groups.items()]
    return sorted(found, key=lambda total: (total.disabled, total.severity, -len(total.findings)))


def numbers(review: Review) -> dict[str, int]:
    """Count the findings and the restarts."""
    errors = sum(finding.severity == "error" for finding in review.findings)
    dormant = sum(is_dormant(finding, review) for finding in review.findings)
    idle = sum(restart.release in review.disabled for restart in review.restarts)
    return {
        "errors": errors,
        "warnings": len(review.findings) - errors - dormant,
        "restarts": len(review.restarts) - idle,
        "disabled_warnings": dormant,
        "disabled_restarts": idle,
    }


def headline(review: Review) -> str:
    """Return the verdict: ``2 errors, 1 warning; in disabled releases, 3 warnings``."""
    counted = numbers(review)
    parts = [count(counted[f"{n}s"], n) for n in ("error", "warning") if counted[f"{n}s"]]
    text = ", ".join(parts) or "No errors or warnings"
    if not parts and (review.unchecked or any(not one.compared for one in review.unrendered)):
        text += " in what could be compared"
    return text + _apart(counted["disabled_warnings"], "warning")


def restarts(review: Review) -> str:
    """Return how many workloads restart; empty if none would."""
    if not review.restarts:
        return ""
    counted = numbers(review)
    return count(counted["restarts"], "restart") + _apart(counted["disabled_restarts"], "restart")


def _apart(number: int, noun: str) -> str:
    return f"; in disabled releases, {count(number, noun)}" if number else ""
