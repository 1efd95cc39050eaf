"""With --explore: lines that no render runs are reached, and their objects are checked.

**Error.** With `--explore` or `checks.explore`, the patched lines that no render runs are
[reached with values](checking.md#check-the-lines-that-never-run) that a user would write. A fault
there would otherwise show only when a user turns the feature on.

The result is judged by `render`, `schema`, `object`, `hook`, `duplicate-key`, `image-name`,
`go-value`, `pod-start`, `reference`, `missing-dependency`, `collision` and `install-deadlock`, and
with `--server` by the API server. Each finding has the id and severity of its rule, and the values
that give it. But for the server's, those are the smallest that do.

These are warnings: a switch that makes Helm fail until a further value is given, which has no
default and no `required`; a value that an added line reads and the chart's schema forbids; an
invented value that is spelt much like a defined one; and a value that goes into a Secret's `data`
without `b64enc`, unless its name suggests that it is encoded.

These are no findings:

- a chart's own `fail` or `required`, or another refusal by its schema;
- a fault that upstream has too, or that another value in place of an invented one might cure;
- a fault that needs two independent settings at once, or that another switch of the patches cures,
  if the values define that switch;
- a missing object that a value names, such as a user's own Secret, or that a profile supplies.

```text
error[schema]: web Pod/web: spec.containers[0].workingDri is an unknown field; did you mean
    'workingDir'?
  with these values:
    nfs:
      enabled: true
```

Cure: correct the patch. To see the fault without exploring, paste the values into a profile.
"""

from __future__ import annotations

from dataclasses import replace

from chartquilt.base import progress
from chartquilt.base.text import count
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.coverage.measure import Measurement
from chartquilt.render.installation import Installation
from chartquilt.render.target import project_targets
from chartquilt.rules.explore.findings import explored_findings
from chartquilt.rules.shared.patched_names import under_each_profile


@rule("explore", __doc__, renders=False, only_if=lambda app: app.explore)
def explore(app: Installation) -> list[Finding]:
    if app.provenance is None:
        progress.warn("nothing is explored, as there is no project to tell which lines are patched")
        return []
    project = app.provenance.project
    # The search is the same for every target, so each but the first finds it in the cache.
    targets = project_targets(project, app.application.metadata)
    profiles = under_each_profile(app, project)
    apps = [replace(one, target=target) for target in targets for one in profiles]
    measured = Measurement(apps, explore=True, only=app.explored_files)
    coverage = measured.coverage()
    if coverage.run < coverage.lines and app.target.kubernetes == targets[0].kubernetes:
        missed = count(coverage.lines - coverage.run, "patched template line")
        progress.warn(f"not checked: {missed}; see chartquilt coverage --explore")
    return explored_findings(measured, app)
