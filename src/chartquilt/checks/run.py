"""Run every rule under every profile, and gather one report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from chartquilt.base import parallel, progress
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.registry import Rule
from chartquilt.checks.waivers import UNUSED, waive
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation, render_app


def run_checks(
    apps: Sequence[Installation],
    rules: Sequence[Rule],
    project: Project | None = None,
    notes: Iterable[Finding] | None = None,
) -> Report:
    """Check one bundle. `apps` read it under the plain values, then under each profile.

    `notes` are findings from the build, which the bundle no longer shows; None without one.
    """
    plain = apps[0]
    jobs: list[Callable[[], list[Finding]]] = [partial(_rendering, apps, rules)]
    jobs += [partial(_run, rule, plain) for rule in rules if not rule.renders]
    jobs += [partial(_prepare, rule.prepare, plain) for rule in rules if rule.prepare]
    results = parallel.each(lambda job: job(), jobs, "checking", extra=len(jobs))
    disabled = {release.name for release in plain.releases if release.disabled}
    findings = [
        trace_to_source(_softened(finding, disabled), plain.application, plain.provenance)
        for finding in dict.fromkeys([*(notes or ()), *(f for result in results for f in result)])
    ]
    summaries = {rule.id: rule.summary for rule in rules} | dict([UNUSED, *BUILD_RULES.items()])
    not_run = BUILD_RULES if notes is None else ()
    standing, waived = waive(findings, project, summaries, not_run) if project else (findings, [])
    standing = _without_echoes(standing)
    return Report(
        subject=plain.application.name,
        findings=tuple(sorted(standing, key=_order)),
        waived=tuple(sorted(waived, key=lambda one: _order(one.finding))),
        rules=tuple(sorted(summaries.items())),
        releases=tuple(release.name for release in plain.releases),
    )


BUILD_RULES = {"series": "A patch is left out of its series, has no effect, or needed fuzz."}


def _run(rule: Rule, app: Installation) -> list[Finding]:
    with progress.stage(f"rule {rule.id}"):
        return [replace(finding, rule=finding.rule or rule.id) for finding in rule.check(app)]


def _prepare(work: Callable[[Installation], object], app: Installation) -> list[Finding]:
    work(app)
    return []


def _rendering(apps: Sequence[Installation], rules: Sequence[Rule]) -> list[Finding]:
    """A finding is laid to a profile only where the plain values do not show it."""
    plain: list[Finding] = []
    further: list[Finding] = []
    cured: set[tuple[object, ...]] = set()
    quiet = {rule.id for rule in rules if rule.profiles_quiet}
    for unrendered in apps:
        app = render_app(unrendered)
        found = [finding for rule in rules if rule.renders for finding in _run(rule, app)]
        if app.profile is None:
            plain = found
            continue
        known, seen = set(map(_identity, plain)), set(map(_identity, found))
        further += [replace(f, profile=app.profile) for f in found if _identity(f) not in known]
        failed = {rendered.release.name for rendered in app.renders if rendered.error}
        cured |= {_identity(f) for f in plain if f.rule in quiet and f.release not in failed} - seen
    return [finding for finding in plain if _identity(finding) not in cured] + further


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.release, finding.namespace, finding.object, finding.message


def _without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    """Leave out a tool's complaint about a file whose fault another rule names better."""
    causes = {(f.rule, f.file) for f in findings if f.severity == "error" and f.file}

    def echoes(finding: Finding) -> bool:
        if (
            finding.rule in ("flux", "lint", "render")
            and ("conflict-marker", finding.file) in causes
        ):
            return True
        is_advice = (finding.rule, finding.severity) == ("lint", "warning")
        return is_advice and ("object", finding.file) in causes

    return [finding for finding in findings if not echoes(finding)]


def _softened(finding: Finding, disabled: set[str]) -> Finding:
    return replace(finding, severity="warning") if finding.release in disabled else finding


def _order(finding: Finding) -> tuple[object, ...]:
    about = finding.release or "", finding.profile or "", finding.rule
    return finding.severity, *about, finding.file or "", finding.line or 0, finding.message
