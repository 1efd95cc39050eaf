"""Run every rule on each target under each profile, and gather one report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from chartquilt.base import parallel, progress
from chartquilt.checks.echoes import without_echoes
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.registry import Rule
from chartquilt.checks.severity import BUILD_RULES, DIFF_RULES, adjusted, severities
from chartquilt.checks.waivers import UNUSED, waive
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation, render_app

_Identity = tuple[object, ...]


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
        {v: _on_target([a for a in apps if a.target.kubernetes == v], rules) for v in versions}
    )
    disabled = {release.name for release in first.releases if release.disabled}
    findings = [
        trace_to_source(finding, first.application, first.provenance)
        for finding in dict.fromkeys([*(notes or ()), *found])
    ]
    summaries = {rule.id: rule.summary for rule in rules} | dict([UNUSED, *BUILD_RULES.items()])
    not_run = {*ignored, *DIFF_RULES, *(BUILD_RULES if notes is None else ())}
    not_run |= {id for id, on in (("server", first.server), ("explore", first.explore)) if not on}
    standing, waived = waive(findings, project, summaries, not_run) if project else (findings, [])
    standing = without_echoes(adjusted(standing, chosen, disabled))
    waived = [
        replace(one, finding=finding)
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


def _on_target(apps: Sequence[Installation], rules: Sequence[Rule]) -> list[Finding]:
    """What needs no render is done while Helm works."""
    jobs: list[Callable[[], list[Finding]]] = [partial(_rendering, apps, rules)]
    jobs += [partial(run_rule, rule, apps[0]) for rule in rules if not rule.renders]
    jobs += [partial(_prepare, rule.prepare, apps[0]) for rule in rules if rule.prepare]
    results = parallel.each(lambda job: job(), jobs, "checking", extra=len(jobs))
    return [finding for result in results for finding in result]


def _across_targets(found: dict[str, list[Finding]]) -> list[Finding]:
    """Each finding once. One that does not hold for every version of Kubernetes says so."""
    if len(found) == 1:
        return next(iter(found.values()))
    groups: dict[_Identity, dict[str, list[Finding]]] = {}
    for version, findings in found.items():
        for one in findings:
            key = *_identity(one)[:-1], one.profile, one.message.replace(version, "")
            groups.setdefault(key, {}).setdefault(version, []).append(one)
    merged = []
    for group in groups.values():
        only = f"\non Kubernetes {', '.join(group)}" if len(group) < len(found) else ""
        merged += [replace(f, message=f.message + only) for f in next(iter(group.values()))]
    return merged


def run_rule(rule: Rule, app: Installation) -> list[Finding]:
    with progress.stage(f"rule {rule.id}"):
        return [replace(finding, rule=finding.rule or rule.id) for finding in rule.check(app)]


def _prepare(work: Callable[[Installation], object], app: Installation) -> list[Finding]:
    work(app)
    return []


def _rendering(apps: Sequence[Installation], rules: Sequence[Rule]) -> list[Finding]:
    """A finding is laid to a profile only where the plain values do not show it."""
    plain: list[Finding] = []
    further: list[Finding] = []
    cured: set[_Identity] = set()
    failed: set[str] = set()
    quiet = {rule.id for rule in rules if rule.profiles_quiet}
    for index, unrendered in enumerate(apps):
        app = render_app(unrendered)
        found = [finding for rule in rules if rule.renders for finding in run_rule(rule, app)]
        failing = {rendered.release.name for rendered in app.renders if rendered.error}
        if index == 0:
            plain, failed = found, failing
            continue
        known, seen = set(map(_identity, plain)), set(map(_identity, found))
        further += [replace(f, profile=app.profile) for f in found if _identity(f) not in known]
        # A release that stops rendering silences these rules for the others too, and cures nothing.
        if failing <= failed:
            cured |= {
                _identity(f) for f in plain if f.rule in quiet and f.release not in failing
            } - seen
    return [finding for finding in plain if _identity(finding) not in cured] + further


def _identity(finding: Finding) -> _Identity:
    return finding.rule, finding.release, finding.namespace, finding.object, finding.message


def _order(finding: Finding) -> tuple[object, ...]:
    about = finding.release or "", finding.profile or "", finding.rule
    return finding.severity, *about, finding.file or "", finding.line or 0, finding.message
