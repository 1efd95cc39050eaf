"""A line that a patch adds reads a value that nothing defines, and that looks misspelt.

**Warning.** A line that a patch adds reads a `.Values` path that nothing defines, and a key beside
it is spelt almost the same. The line need not run. A path is defined by the chart's values, its
schema or a comment in `values.yaml`, by any override or profile, or by an upstream line that reads
or sets it. Helm takes such a value for empty, or fails on it.

```text
warning[undefined-value]: web: nothing defines .Values.nfs.enabeld; did you mean nfs.enabled?
```

Cure: correct the path. If it is a value of its own, give it a default in `values.yaml`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.coverage.lines import PatchedTemplate
from chartquilt.coverage.names import UnknownName, misspelt_values
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.patched_names import under_each_profile, unknown_name_findings


@rule("undefined-value", __doc__, renders=False)
def undefined_value(app: Installation) -> Iterator[Finding]:
    build = app.provenance
    if build is None or not any(source.steps for source in build.patched.values()):
        return
    apps = under_each_profile(app, build.project)
    releases = [release for one in apps for release in one.releases]

    def overrides(chart: PackagedChart) -> list[dict[str, Any]]:
        return [release.values.data for release in releases if release.chart is chart]

    def search(chart: PackagedChart, patched: dict[str, PatchedTemplate]) -> Iterable[UnknownName]:
        return misspelt_values(chart, patched, overrides(chart))

    yield from unknown_name_findings(app, "nothing defines .Values.{}", search, overrides)
