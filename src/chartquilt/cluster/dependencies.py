"""Which releases Flux makes a release wait for, and the names that tell releases apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from chartquilt.install.flux_graph import FluxGraph
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release


def by_label(releases: Sequence[Release]) -> dict[str, Release]:
    """Return the releases by name, or by ``namespace/name`` where two share one."""
    names = Counter(release.name for release in releases)
    return {r.name if names[r.name] == 1 else f"{r.namespace}/{r.name}": r for r in releases}


def awaited_releases(releases: Sequence[Release], app: Installation | None) -> dict[str, list[str]]:
    """Return, by label, those of `releases` that must be ready before each one starts.

    Without `app` there are no Flux Kustomizations, and only a release's own ``dependsOn`` counts.
    """
    labelled = by_label(releases)
    labels = {(release.namespace, release.name): label for label, release in labelled.items()}
    flux = FluxGraph(app) if app else None
    awaited = {}
    for label, release in labelled.items():
        keys = list(release.depends_on)
        if flux:
            keys += flux.awaited_by_kustomization(release)
        awaited[label] = [labels[key] for key in keys if key in labels]
    return awaited


def awaited_in_vain(release: Release, app: Installation) -> list[str]:
    """Describe each entry of the release's ``dependsOn`` that nothing will install."""
    known = {(one.namespace, one.name): one for one in app.releases}
    missing = []
    for namespace, name in release.depends_on:
        if f"HelmRelease/{name}" in app.external:
            continue
        other = known.get((namespace, name))
        if other is None and not app.flux.skipped:
            missing.append(f"{name} (not in the application's namespace {namespace})")
        elif other is not None and other.disabled:
            missing.append(f"{name} (disabled)")
    return missing
