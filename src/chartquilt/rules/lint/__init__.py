"""helm lint objects to a chart or subchart.

**Error or warning**, as Helm rates it. For StarlingX, `helm lint` runs as on upload: on each chart
and subchart, with its default values. Elsewhere it runs on each chart with its release's values,
leaves to `render` whether the templates work, and only warns of a chart that the project does not
build. StarlingX refuses the upload for an error. A deprecated API counts only if a render uses it.

A `values.schema.json` that refers to an address or a file is a warning, which names the values that
this concerns. The reference is never followed, and the rest of the schema applies.

```text
helm lint nova: Chart.yaml: invalid icon URL 'logo.png'
```

Cure: patch the chart. For StarlingX, overrides do not help.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.template import asks_for_apis, request_for
from chartquilt.rules.lint.helm import (
    Complaint,
    LintJob,
    LintSettings,
    lint_finding,
    lintable_parts,
    run_lint,
)
from chartquilt.rules.lint.unchecked_schemas import unchecked_schemas
from chartquilt.yaml.data import dig

# Lint renders under a name of its own, with no API of the cluster's and no post-renderer. Whether
# the templates run, and the values fit their schema, is for the real render to say.
_OF_RENDERING = re.compile(
    r"\[ERROR\] (templates/: |values\.yaml: (?!unable to parse)|\S+: unable to parse YAML)"
)
# Helm 4's advice on a version such as v1.2.3 and on a chart that only gathers others.
_HARMLESS = re.compile(r"\[WARNING\] (.*is not a valid SemVerV2|templates/: directory does not)")


@rule("lint", __doc__)
def lint(app: Installation) -> Iterator[Finding]:
    if not app.platform.lints_on_upload:
        yield from _as_installed(app)
    elif app.profile is None:  # An upload lints with default values, whatever the profile.
        yield from _as_uploaded(app)
    for chart in app.application.all_charts:
        users = [release for release in app.releases if release.chart is chart]
        skip = [dig(one.spec, "install", "disableSchemaValidation") is True for one in users]
        if not chart.error and not (users and all(skip)):
            yield from unchecked_schemas(chart, users[0].name if len(users) == 1 else None)


def _as_uploaded(app: Installation) -> Iterator[Finding]:
    """Lint every chart and subchart alone, with its default values."""
    jobs = []
    for chart in app.application.charts:
        if chart.error:
            continue
        for part in lintable_parts(chart):
            if not any(text in part.prefix for text in app.platform.unlinted_subcharts):
                jobs.append(LintJob(chart, part))
    # A library chart is linted once, as a chart of its own where it is one.
    jobs.sort(key=lambda job: not job.part.prefix)
    jobs = list({job.part.digest: job for job in jobs}.values())
    for job, complaints in zip(jobs, run_lint(jobs, app.target.helm), strict=True):
        releases = [one for one in app.releases if one.chart is job.chart]
        users = [one.name for one in releases if not one.disabled]
        for complaint in complaints:
            if not _is_of_unused_api(complaint, app, job.chart, releases):
                yield lint_finding(job.chart, complaint, users[0] if len(users) == 1 else None)


def _as_installed(app: Installation) -> Iterator[Finding]:
    """Lint each chart whole, with the values of each release that installs it."""
    built = app.provenance.charts if app.provenance else ()
    own = {f"charts/{chart.file_name}" for chart in built}
    jobs = list(_jobs_by_release(app))
    results = run_lint([job for job, _ in jobs], app.target.helm)
    seen = set()
    for (job, release), complaints in zip(jobs, results, strict=True):
        for one in complaints:
            if one in seen or _HARMLESS.match(one.message):
                continue
            if release and _OF_RENDERING.match(one.message):
                continue
            if _is_of_unused_api(one, app, job.chart, [release] if release else []):
                continue
            seen.add(one)
            finding = lint_finding(job.chart, one, release.name if release else None)
            # Flux does not lint, and another's chart is not the project's to correct.
            yield finding if job.chart.member in own else replace(finding, severity="warning")


def _is_of_unused_api(
    complaint: Complaint, app: Installation, chart: PackagedChart, releases: Sequence[Release]
) -> bool:
    """Return whether lint calls an API deprecated that none of the chart's `releases` uses.

    Lint cannot be told the cluster's APIs, so a template that asks for them takes its oldest.
    """
    if complaint.deprecated_api is None:
        return False
    if not releases:
        return chart.cached(asks_for_apis, bool)
    labels = {release.label for release in releases}
    used = (one for rendered, one in app.resources() if rendered.release.label in labels)
    return all((one.api_version, one.kind) != complaint.deprecated_api for one in used)


def _jobs_by_release(app: Installation) -> Iterator[tuple[LintJob, Release | None]]:
    """Yield a job for each release, and one with default values for a chart that has none."""
    for chart in app.application.all_charts:
        if chart.error:
            continue
        users = [release for release in app.releases if release.chart is chart]
        whole = lintable_parts(chart)[0]
        if not users:
            yield LintJob(chart, whole), None
        for release in users:
            if release.values.hidden:
                continue
            request = request_for(release, app.target, (), fixed=False)
            flags = [f"--namespace={request.namespace}", f"--kube-version={request.kubernetes}"]
            flags += [f"--set={one}" for one in request.sets]
            files = tuple(name for name in request.values_files if name in chart.files)
            how = LintSettings(tuple(flags), request.values, files, request.skip_schema)
            yield LintJob(chart, whole, how), release
