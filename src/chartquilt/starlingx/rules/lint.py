"""``helm lint`` as StarlingX's upload runs it: on every chart and subchart alone, with defaults."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.application import Application
from chartquilt.checks.findings import Finding
from chartquilt.checks.linting import Complaint, LintJob, lint_finding, parts_of, run_lint
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation


def lint_charts(application: Application, helm: int) -> list[Complaint]:
    """Return what Helm objects to."""
    jobs = [
        LintJob(chart, part)
        for chart in application.charts
        if not chart.error
        for part in parts_of(chart)
        if not (application.plugins and "charts/helm-toolkit" in part.prefix)
    ]
    # A library chart is linted once, as a chart of its own where it is one.
    unique = {job.part.digest: job for job in sorted(jobs, key=lambda job: not job.part.prefix)}
    return [one for found in run_lint(list(unique.values()), helm) for one in found]


@rule("lint", renders=False)
def lint(app: Installation) -> Iterator[Finding]:
    """helm lint objects to a chart or subchart."""
    charts = {chart.member: chart for chart in app.application.charts}
    for one in lint_charts(app.application, app.target.helm):
        chart = charts[one.member]
        users = [r.name for r in app.releases if r.chart is chart and not r.disabled]
        yield lint_finding(chart, one, users[0] if len(users) == 1 else None)
