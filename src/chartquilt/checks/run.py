"""Run every rule on each target under each profile, and gather one report."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from chartquilt.base import mask, settings
from chartquilt.checks.doubts import softened
from chartquilt.checks.echoes import without_echoes
from chartquilt.checks.findings import Finding, Report, UpgradeFinding, Waived
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.repeats import fold_alike
from chartquilt.checks.rule import Outcome, Rule
from chartquilt.checks.schedule import Identity, findings_on_target, identity
from chartquilt.checks.severity import adjusted, severities
from chartquilt.checks.waivers import matches, waive
from chartquilt.install.upgrade import Upgrade
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation


def run_checks(
    apps: Sequence[Installation], rules: Sequence[Rule], project: Project | None = None
) -> Report:
    """Check one application. For each target, `apps` has it plain and then under each profile."""
    first = apps[0]
    chosen = severities(project)
    listed = [one for one in rules if not one.is_upgrade_only and chosen.get(one.id) != "ignore"]
    active = [one for one in listed if one.only_if(first)]

    by_version = {}
    cured: dict[Identity, Waived] = {}
    for version in dict.fromkeys(app.target.kubernetes for app in apps):
        on_target = [app for app in apps if app.target.kubernetes == version]
        by_version[version], by_profiles = findings_on_target(on_target, active)
        cured |= {identity(one.finding): one for one in by_profiles}
    findings = [_traced(one, first) for one in dict.fromkeys(_across_targets(by_version))]

    standing, waived = waive(findings, project.config.waivers if project else ())
    waived += [replace(one, finding=_traced(one.finding, first)) for one in cured.values()]
    if project:
        ids = {one.id for one in rules}
        outcome = Outcome(project, findings, ids, ids - {one.id for one in active})
        standing += _outcome_findings(active, outcome)

    disabled = {release.name for release in first.releases if release.disabled}
    shared = {release.name for release in first.releases if release.shares_name}
    standing = fold_alike(without_echoes(adjusted(standing, chosen, disabled)))
    standing = [_shown(one, shared) for one in standing]
    waived = [
        replace(one, finding=_shown(finding, shared))
        for one in waived
        for finding in adjusted([one.finding], chosen, disabled)
    ]
    return Report(
        subject=first.application.name,
        findings=tuple(sorted(standing, key=_order)),
        waived=tuple(sorted(waived, key=lambda one: _order(one.finding))),
        rules=tuple(sorted((one.id, one.summary) for one in listed)),
        releases=tuple(release.name for release in first.releases),
    )


def run_upgrade_checks(upgrade: Upgrade, rules: Iterable[Rule]) -> list[UpgradeFinding]:
    """Return what `rules` find in an upgrade, each finding with its rule's id."""
    disabled = {release.name for release in upgrade.new.releases if release.disabled}
    results = []
    for rule in rules:
        if rule.check_upgrade is None:
            continue
        for one in rule.check_upgrade(upgrade):
            finding = replace(one.finding, rule=rule.id)
            if finding.release in disabled:
                finding = replace(finding, severity="warning")
            results.append(replace(one, finding=finding))
    return results


def with_upgrade_findings(
    report: Report, findings: Sequence[Finding], rules: Sequence[Rule], project: Project | None
) -> Report:
    """Return `report` with the `findings` of an upgrade, less those that the project waives."""
    waivers = project.config.waivers if project else ()
    # A rule that judges both may find one fault twice, and the upgrade says more about it.
    subjects = {(one.rule, one.profile, one.release, one.object) for one in findings if one.object}
    own = [f for f in report.findings if (f.rule, f.profile, f.release, f.object) not in subjects]
    for index, waiver in enumerate(waivers):
        if project and any(matches(waiver, one) for one in findings):
            line = project.nodes.line_of("waivers", index)
            own = [one for one in own if (one.rule, one.line) != ("waiver", line)]
    standing, waived = waive(findings, waivers)
    chosen = severities(project)
    ran = {(one.id, one.summary) for one in rules if chosen.get(one.id) != "ignore"}
    return replace(
        report,
        findings=tuple(sorted(own + standing, key=_order)),
        waived=(*report.waived, *waived),
        rules=tuple(sorted(ran)),
    )


def _outcome_findings(rules: Iterable[Rule], outcome: Outcome) -> Iterator[Finding]:
    for rule in rules:
        if rule.check_outcome:
            for finding in rule.check_outcome(outcome):
                yield replace(finding, rule=rule.id)


def _traced(finding: Finding, app: Installation) -> Finding:
    """Return the finding with its source, patch and line to edit, as a warning if in doubt."""
    settings.check_interrupted()
    return trace_to_source(softened(finding, app), app.application, app.provenance)


def _shown(finding: Finding, shared: Collection[str]) -> Finding:
    """Return the finding without credentials, and with its namespace if its release's name is
    `shared`.
    """
    is_unclear = finding.release in shared and finding.namespace
    where = f"\nin the namespace {finding.namespace}" if is_unclear else ""
    return replace(finding, message=mask.message(finding.message) + where)


def _across_targets(found: dict[str, list[Finding]]) -> list[Finding]:
    """Merge the findings of each version of Kubernetes. One that not all have says which do."""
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
