"""A patch includes a template that does not exist, or removes one that is still included.

**Warning.** A line that a patch adds has an `include` or `template` of a name that the chart and
its subcharts do not define. Or a patch removes or renames a `define` or a template's file, and any
line still includes it. The line need not run. In a library chart, a name that a patch uses must be
missing from every chart that holds the library. Helm fails for the first user whose values make the
line run.

```text
warning[undefined-template]: web: no template is called "web.lables", so Helm fails once this line
    runs; did you mean web.labels?
```

Cure: correct the name, or add or keep the `define`.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.coverage.lines import PatchedTemplate
from chartquilt.coverage.names import UnknownName, undefined_templates
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.chart_changes import ChartChanges
from chartquilt.rules.shared.patched_names import unknown_name_findings
from chartquilt.rules.shared.removed_names import removed_files, removed_helpers


@rule("undefined-template", __doc__, renders=False)
def undefined_template(app: Installation) -> Iterator[Finding]:
    return unknown_name_findings(app, _search, lambda _chart: None)


def _search(
    chart: PackagedChart, patched: dict[str, PatchedTemplate], changes: ChartChanges
) -> Iterator[UnknownName]:
    yield from undefined_templates(chart, patched)
    yield from removed_helpers(chart, changes)
    yield from removed_files(chart, changes)
