"""Real Helm renders each release with its values merged as Flux merges them."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import locator
from chartquilt.checks.findings import Finding
from chartquilt.checks.helmtext import locations_in
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation


@rule("render")
def render(app: Installation) -> Iterator[Finding]:
    """Helm or a post-renderer fails on a release."""
    for rendered in app.renders:
        release = rendered.release
        # Without a key Helm was not run, for a reason that the flux rule gives.
        if rendered.error and rendered.key and release.chart and not rendered.unchecked:
            at = "spec", "postRenderers" if "post-renderer" in rendered.error else "valuesFrom"
            locations = locations_in(rendered.error, release.chart)
            yield Finding(
                f"does not render: {rendered.error}",
                release=release.name,
                namespace=release.target_namespace,
                locations=locations
                or (locator.in_manifests(app.application, release.manifest, at),),
            )
