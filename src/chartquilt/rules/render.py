"""Helm or a post-renderer fails on a release.

**Error.** Helm or a post-renderer fails on a release, with its values merged as Flux merges them.
The rules about objects skip that release. Flux cannot install it.

```text
does not render: YAML parse error on ironic/templates/deployment-api.yaml: error converting YAML to
    JSON: yaml: line 59: mapping values are not allowed in this context
  the output breaks at: tolerations:
```

Cure: mend the template or the override. If a required value comes only at deploy time, give the
static overrides a placeholder.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import locator
from chartquilt.checks.findings import Finding
from chartquilt.checks.helmtext import locations_of_failure
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation


@rule("render", __doc__, blames_line=False)
def render(app: Installation) -> Iterator[Finding]:
    for rendered in app.renders:
        release = rendered.release
        # Without a key Helm was not run, for a reason that the flux rule gives.
        if not rendered.error or not rendered.key or not release.chart or rendered.unchecked:
            continue
        locations = locations_of_failure(rendered)
        if not locations:
            field = "postRenderers" if rendered.stopped_by == "post-renderer" else "valuesFrom"
            locations = (locator.in_manifests(app.application, release.manifest, ("spec", field)),)
        yield Finding(
            f"does not render: {rendered.error}",
            release=release.name,
            namespace=release.target_namespace,
            locations=locations,
            symptom="runaway" if rendered.stopped_by == "limit" else None,
        )
