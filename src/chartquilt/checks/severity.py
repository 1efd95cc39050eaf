"""What a finding counts as: its rule's severity, unless ``checks.severity`` gives another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Literal

from chartquilt.base.errors import did_you_mean, together
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import Rule
from chartquilt.project.project import Project

Choice = Literal["ignore", "warning", "error"]


def severities(project: Project | None) -> Mapping[str, Choice]:
    """Return the project's ``checks.severity``."""
    return project.config.checks.severity if project else {}


def require_known_rules(project: Project | None, rules: Iterable[Rule]) -> None:
    """Raise a usage error if ``checks.severity`` has an id that none of `rules` has."""
    if project is None:
        return
    known = {rule.id for rule in rules}
    errors = [
        project.error(("checks", "severity", id), f"is no rule{did_you_mean(id, known)}")
        for id in severities(project)
        if id not in known
    ]
    if errors:
        raise together(errors)


def adjusted(
    findings: Iterable[Finding], chosen: Mapping[str, Choice], disabled: Collection[str]
) -> list[Finding]:
    """Return `findings` with the `chosen` severities, less those of ignored rules.

    A finding in a `disabled` release is at most a warning.
    """
    result = []
    for finding in findings:
        severity = chosen.get(finding.rule, finding.severity)
        if severity == "ignore":
            continue
        if finding.release in disabled:
            severity = "warning"
        result.append(replace(finding, severity=severity))
    return result
