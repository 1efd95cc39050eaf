"""The result of ``chartquilt coverage``: the lines that run, and what exploring finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import Rule
from chartquilt.checks.run import run_checks
from chartquilt.coverage.measure import Measurement
from chartquilt.coverage.model import Coverage
from chartquilt.render.installation import Installation
from chartquilt.rules.explore.findings import explored_findings
from chartquilt.rules.undefined_template import undefined_template


@dataclass(frozen=True)
class CoverageReport:
    """The coverage, and with exploring the findings that only that shows."""

    coverage: Coverage
    findings: tuple[Finding, ...] = ()


def coverage_report(apps: Sequence[Installation], *, explore: bool = False) -> CoverageReport:
    """Measure one application. For each target, `apps` has it plain and under each profile."""
    measured = Measurement(apps, explore=explore)
    if not explore or not measured.provenance:
        return CoverageReport(measured.coverage())
    # The rule `explore` would measure again, so this one judges the measurement at hand.
    judge = Rule("explore", "", lambda app: explored_findings(measured, app), renders=False)
    plain = [app for app in apps if app.profile is None]
    report = run_checks(plain, [judge, undefined_template], measured.provenance.project)
    return CoverageReport(measured.coverage(), report.findings)
