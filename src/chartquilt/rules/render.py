"""Helm or a post-renderer fails on a release.

**Error.** Helm or a post-renderer fails on a release, with its values merged as Flux merges them.
The rules about objects skip that release. Flux cannot install it. `--since` and `diff` also report
a release that fails only [as an upgrade](reviewing.md#the-upgrade).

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
from dataclasses import replace

from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, UpgradeFinding
from chartquilt.checks.helmtext import locations_of_failure
from chartquilt.checks.rule import rule
from chartquilt.install.upgrade import Upgrade
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import dig


def _in_upgrade(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    for one in upgrade.releases:
        if one.failure:
            finding = _failure(upgrade.new, one.failure, "the upgrade does not render")
            if dig(one.failure.release.spec, "upgrade", "preserveValues") is True:
                hint = "\nunder upgrade.preserveValues, Helm does not read the new defaults"
                finding = replace(finding, message=finding.message + hint)
            yield UpgradeFinding(finding, ())


@rule("render", __doc__, blames_line=False, upgrade=_in_upgrade, per_release=True)
def render(app: Installation) -> Iterator[Finding]:
    for rendered in app.renders:
        # Without a key Helm was not run, for a reason that the flux rule gives.
        if rendered.error and rendered.key and rendered.release.chart and not rendered.unchecked:
            yield _failure(app, rendered, "does not render")


def _failure(app: Installation, rendered: Rendered, lead: str) -> Finding:
    release, locations = rendered.release, locations_of_failure(rendered)
    if not locations:
        field = "postRenderers" if rendered.stopped_by == "post-renderer" else "valuesFrom"
        locations = (locator.in_manifests(app.application, release.manifest, ("spec", field)),)
    return Finding(
        f"{lead}: {rendered.error}",
        release=release.name,
        namespace=release.target_namespace,
        locations=locations,
        symptom="runaway" if rendered.stopped_by == "limit" else None,
    )
