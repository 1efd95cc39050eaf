"""The common rule ``flux``, and StarlingX's stricter look-up of a chart's version."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.rules import flux as common
from chartquilt.render.installation import Installation


@rule("flux", renders=False)
def flux(app: Installation) -> Iterator[Finding]:
    """The manifests do not build, break Flux's schemas, or name what the bundle lacks."""
    yield from common.flux.check(app)
    at = "spec", "chart", "spec", "version"
    for release in app.releases:
        name, wanted = release.chart_name, release.chart_version
        # StarlingX looks the version up as text, also where Flux would take it as a range.
        if not release.spec.get("chart") or not release.chart or release.chart.version == wanted:
            continue
        if re.fullmatch(r"v?\d+\.\d+\.\d+\S*", wanted):
            yield about_manifest(app, release, at, common.version_not_built(app, release))
        else:
            message = f"StarlingX looks up {name} by its exact version, which {wanted} is not"
            yield about_manifest(app, release, at, message, "warning")
