"""``helm lint`` on each chart as it will be installed: with its release's values, and whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from chartquilt.checks.findings import Finding
from chartquilt.checks.linting import (
    Complaint,
    LintJob,
    LintSettings,
    lint_finding,
    parts_of,
    run_lint,
)
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.template import request_for

# Lint renders under a name of its own, with no API of the cluster's and no post-renderer. Whether
# the templates run, and the values fit their schema, is for the real render to say.
_OF_RENDERING = re.compile(
    r"\[ERROR\] (templates/: |values\.yaml: (?!unable to parse)|\S+: unable to parse YAML)"
)
# Helm 4's advice on a version such as v1.2.3 and on a chart that only gathers others.
_HARMLESS = re.compile(r"\[WARNING\] (.*is not a valid SemVerV2|templates/: directory does not)")


def _complaints(app: Installation) -> list[tuple[LintJob, Release | None, list[Complaint]]]:
    """Lint each chart for each release. One that no release installs gets its defaults."""
    jobs: list[tuple[LintJob, Release | None]] = []
    for chart in (chart for chart in app.application.all_charts if not chart.error):
        users = [release for release in app.releases if release.chart is chart]
        whole = parts_of(chart)[0]
        jobs += [] if users else [(LintJob(chart, whole), None)]
        for release in (release for release in users if not release.values.hidden):
            request = request_for(release, app.target, (), fixed=False)
            flags = f"--namespace={request.namespace}", f"--kube-version={request.kubernetes}"
            flags_and_sets = *flags, *(f"--set={one}" for one in request.sets)
            files = tuple(name for name in request.values_files if name in chart.files)
            how = LintSettings(flags_and_sets, request.values, files, request.skip_schema)
            jobs.append((LintJob(chart, whole, how), release))
    results = run_lint([job for job, _ in jobs], app.target.helm)
    return [(*pair, found) for pair, found in zip(jobs, results, strict=True)]


@rule("lint")
def lint_as_installed(app: Installation) -> Iterator[Finding]:
    """helm lint objects to a chart."""
    built = app.provenance.charts if app.provenance else ()
    own = {f"charts/{chart.file_name}" for chart in built}
    seen = set()
    for job, release, complaints in _complaints(app):
        for one in complaints:
            if (release and _OF_RENDERING.match(one.message)) or one in seen:
                continue
            if _HARMLESS.match(one.message):
                continue
            seen.add(one)
            finding = lint_finding(job.chart, one, release.name if release else None)
            # Flux does not lint, and another's chart is not the project's to correct.
            yield finding if job.chart.member in own else replace(finding, severity="warning")
