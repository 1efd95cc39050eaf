"""A patch reads a value under a wrong path or from a wrong scope, or removes one that is read.

**Warning.** Helm takes such a value for empty, or fails on it. The line need not run.

- A line that a patch adds reads a `.Values` path that nothing defines, and the chart has a key that
  is spelt almost the same, or has that setting one level up or down. A path is defined by the
  chart's values, its schema or a comment in `values.yaml`, by any override or profile, or by an
  upstream line that reads or sets it. Any other optional value without a default is no finding.
- A read asks its scope for what that lacks, and a patch wrote the read or passed the scope:
  `.Values` inside a `range` or `with`, `include "x" .` there where the helper needs the root, or a
  `dict` or `tuple` without what the helper reads.
- A patch renames a default, and a line still reads the old key. Or it removes one, and a line reads
  it without a test or a fallback.

```text
warning[undefined-value]: web: nothing defines .Values.nfs.enabeld; did you mean nfs.enabled?
```

Cure: correct the path, or pass `$` for the root. If it is a value of its own, give it a default in
`values.yaml`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.coverage.lines import PatchedTemplate
from chartquilt.coverage.names import DefinedValues, UnknownName, misspelt_values, wrongly_scoped
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.chart_changes import ChartChanges
from chartquilt.rules.shared.patched_names import under_each_profile, unknown_name_findings
from chartquilt.rules.shared.removed_names import removed_defaults


@rule("undefined-value", __doc__, renders=False)
def undefined_value(app: Installation) -> Iterator[Finding]:
    build = app.provenance
    if build is None or not any(source.steps for source in build.patched.values()):
        return
    apps = under_each_profile(app, build.project)
    releases = [release for one in apps for release in one.releases]

    def overrides(chart: PackagedChart) -> list[dict[str, Any]]:
        return [release.values.data for release in releases if release.chart is chart]

    steps = (step for source in build.patched.values() for step in source.steps)
    ranks = {step.entry.file: rank for rank, step in enumerate(steps)}

    def search(
        chart: PackagedChart, patched: dict[str, PatchedTemplate], changes: ChartChanges
    ) -> Iterator[UnknownName]:
        defined = DefinedValues(chart, overrides(chart))
        yield from misspelt_values(chart, patched, defined)
        yield from wrongly_scoped(chart, patched, ranks)
        yield from removed_defaults(chart, changes, defined)

    yield from unknown_name_findings(app, search, lambda chart: (overrides(chart), ranks))
