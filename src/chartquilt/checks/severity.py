"""What a finding counts as: its rule's severity, unless ``checks.severity`` gives another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Literal

from chartquilt.base.errors import did_you_mean, together
from chartquilt.checks.findings import Finding
from chartquilt.project.project import Project

Choice = Literal["ignore", "warning", "error"]

BUILD_RULES = {"series": "A patch is not applied, has no effect, or may not do what it seems to."}
"""Rules that need the project's build, with their summaries."""
DIFF_RULES = (
    "claim-removed",
    "deleted",
    "immutable-field",
    "stale-config",
    "stale-crd",
    "stuck-rollout",
    "upgrade-deadlock",
    "version-reuse",
)
"""Rules that compare two sides, and so run only in ``diff``."""


def severities(project: Project | None, rules: Collection[str]) -> Mapping[str, Choice]:
    """``checks.severity``, once each id in it is known to be that of a rule."""
    if project is None:
        return {}
    chosen, known = project.config.checks.severity, {*rules, *BUILD_RULES, *DIFF_RULES, "waiver"}
    if unknown := [id for id in chosen if id not in known]:
        raise together(
            [
                project.error(("checks", "severity", id), f"is no rule{did_you_mean(id, known)}")
                for id in unknown
            ]
        )
    return chosen


def adjusted(
    findings: Iterable[Finding], chosen: Mapping[str, Choice], disabled: Collection[str]
) -> list[Finding]:
    """`findings` as the project wants them. One in a `disabled` release is at most a warning."""
    return [
        replace(finding, severity="warning" if finding.release in disabled else severity)
        for finding in findings
        for severity in [chosen.get(finding.rule, finding.severity)]
        if severity != "ignore"
    ]
