"""Gather the findings of exploring from all releases, and from the API server."""

from __future__ import annotations

from dataclasses import replace

from chartquilt.base import parallel
from chartquilt.checks.findings import Finding
from chartquilt.coverage.measure import Measurement
from chartquilt.render.installation import Installation, render_app
from chartquilt.rules.explore.judge import Judge
from chartquilt.rules.explore.on_server import server_findings


def explored_findings(measured: Measurement, app: Installation) -> list[Finding]:
    """Return the faults in what exploring rendered, on the target of `app`."""
    by_profile = {one.profile: replace(one, target=app.target) for one in reversed(measured.apps)}
    findings: list[Finding] = []
    for profile, under in by_profile.items():
        subjects = [s for s in measured.subjects if s.explorations and s.app.profile == profile]
        if not subjects:
            continue
        rendered = render_app(replace(under, server=app.server))
        others = [one for name, one in by_profile.items() if name not in (None, profile)]
        judges = [Judge(subject, rendered, others) for subject in subjects]
        outcomes = parallel.in_processes(
            lambda judge: judge.outcome(for_server=app.server), judges, "checking"
        )
        findings += [finding for outcome in outcomes for finding in outcome.findings]
        if app.server:
            findings += server_findings(rendered, list(zip(judges, outcomes, strict=True)))
    return findings
