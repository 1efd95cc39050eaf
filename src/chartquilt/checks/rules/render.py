"""Real Helm renders each release with its values merged as Flux merges them."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import locate
from chartquilt.checks.finding import Finding
from chartquilt.checks.helmtext import spots_in
from chartquilt.checks.rule import rule
from chartquilt.render.app import App


@rule("render")
def render(app: App) -> Iterator[Finding]:
    """Helm or a post-renderer fails on a release."""
    for rendered in app.renders:
        release = rendered.release
        # Without a key Helm was not run, for a reason that the flux rule gives.
        if rendered.error and rendered.key and release.chart:
            at = "spec", "postRenderers" if "post-renderer" in rendered.error else "valuesFrom"
            spots = spots_in(rendered.error, release.chart)
            yield Finding(
                f"does not render: {rendered.error}",
                release=release.name,
                namespace=release.target_namespace,
                spots=spots or (locate.in_manifests(app.bundle, release.manifest, at),),
            )
