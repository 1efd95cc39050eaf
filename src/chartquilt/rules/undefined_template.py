"""A line that a patch adds includes a template that does not exist.

**Warning.** A line that a patch adds has an `include` or `template` of a name that the chart and
its subcharts do not define. The line need not run. In a library chart, the name must be missing
from every chart that holds the library. Helm fails for the first user whose values make the line
run.

```text
warning[undefined-template]: web: no template is called "web.lables", so Helm fails once this line
    runs; did you mean web.labels?
```

Cure: correct the name, or add the `define`.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.coverage.names import undefined_templates
from chartquilt.render.installation import Installation
from chartquilt.rules.shared.patched_names import unknown_name_findings


@rule("undefined-template", __doc__, renders=False)
def undefined_template(app: Installation) -> Iterator[Finding]:
    message = 'no template is called "{}", so Helm fails once this line runs'
    return unknown_name_findings(app, message, undefined_templates, lambda _chart: None)
