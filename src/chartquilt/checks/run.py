"""Run every rule on each target under each profile, and gather one report."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from chartquilt.base import mask, settings
from chartquilt.checks.echoes import without_echoes
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.registry import Rule
from chartquilt.checks.rules.not_checked import softened
from chartquilt.checks.schedule import Identity, findings_on_target, identity
from chartquilt.checks.severity import BUILD_RULES, DIFF_RULES, adjusted, severities
from chartquilt.checks.waivers import UNUSED, waive
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation


def run_checks(
    apps: Sequence[Installation],
    rules: Sequence[Rule],
    project: Project | None = None,
    notes: Iterable[Finding] | None = None,
) -> Report:
    """Check one application. For each target, `apps` has it plain and then under each profile.

    `notes` are findings from the build, which the application no longer shows; None without one.
    """
    first = apps[0]
    chosen = severities(project, [rule.id for rule in rules])
    ignored = {id for id, severity in chosen.items() if severity == "ignore"}
    rules = [rule for rule in rules if rule.id not in ignored]
    versions = dict.fromkeys(app.target.kubernetes for app in apps)
    found = _across_targets(
        {
            version: findings_on_target(
                [app for app in apps if app.target.kubernetes == version], rules
            )
            for version in versions
        }
    )
    disabled = {release.name for release in first.releases if release.disabled}
    findings = [_traced(one, first) for one in dict.fromkeys([*(notes or ()), *found])]
    summaries = {rule.id: rule.summary for rule in rules} | dict([UNUSED, *BUILD_RULES.items()])
    not_run = {*ignored, *DIFF_RULES, *(BUILD_RULES if notes is None else ())}
    not_run |= {id for id, on in (("server", first.server), ("explore", first.explore)) if not on}
    standing, waived = waive(findings, project, summaries, not_run) if project else (findings, [])
    shared = {release.name for release in first.releases if release.shares_name}
    standing = [_shown(f, shared) for f in without_echoes(adjusted(standing, chosen, disabled))]
    waived = [
        replace(one, finding=_shown(finding, shared))
        for one in waived
        for finding in adjusted([one.finding], chosen, disabled)
    ]
    return Report(
        subject=first.application.name,
        findings=tuple(sorted(standing, key=_order)),
        waived=tuple(sorted(waived, key=lambda one: _order(one.finding))),
        rules=tuple(sorted(pair for pair in summaries.items() if pair[0] not in ignored)),
        releases=tuple(release.name for release in first.releases),
    )


def _traced(finding: Finding, app: Installation) -> Finding:
    settings.check_interrupted()
    return trace_to_source(softened(finding, app), app.application, app.provenance)


def _shown(finding: Finding, shared: Collection[str]) -> Finding:
    """Without credentials, and with its namespace where its release has a `shared` name."""
    is_unclear = finding.release in shared and finding.namespace
    where = f"\nin the namespace {finding.namespace}" if is_unclear else ""
    return replace(finding, message=mask.message(finding.message) + where)


def _across_targets(found: dict[str, list[Finding]]) -> list[Finding]:
    """Each finding once. One that does not hold for every version of Kubernetes says so."""
    if len(found) == 1:
        return next(iter(found.values()))
    groups: dict[Identity, dict[str, list[Finding]]] = {}
    for version, findings in found.items():
        for one in findings:
            key = *identity(one)[:-1], one.profile, one.message.replace(version, "")
            groups.setdefault(key, {}).setdefault(version, []).append(one)
    merged = []
    for group in groups.values():
        only = f"\non Kubernetes {', '.join(group)}" if len(group) < len(found) else ""
        merged += [replace(f, message=f.message + only) for f in next(iter(group.values()))]
    return merged


def _order(finding: Finding) -> tuple[object, ...]:
    about = finding.release or "", finding.profile or "", finding.rule
    return finding.severity, *about, finding.file or "", finding.line or 0, finding.message
