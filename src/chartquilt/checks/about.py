"""What rules share: findings about an object or a release, and a cached run over the releases."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from chartquilt.base import cache
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath


def about_object(
    rendered: Rendered,
    resource: Resource,
    path: KeyPath,
    message: str,
    severity: Severity = "error",
    *,
    value: bool = True,
) -> Finding:
    """Return a finding at `path` in a rendered object, located at the line that wrote it.

    With ``value=False`` the key is at fault, and not what it holds.
    """
    return Finding(
        message,
        severity=severity,
        release=rendered.release.name,
        namespace=resource.namespace,
        object=resource.label,
        locations=locator.in_templates(
            rendered.release, rendered.request, resource, path, value=value
        )[:1],
        path=path,
        of_value=value,
    )


def about_release(
    release: Release, location: Location, message: str, severity: Severity = "error"
) -> Finding:
    """Return a finding about a whole release, at a place that the caller has found."""
    return Finding(
        message,
        severity=severity,
        release=release.name,
        namespace=release.namespace,
        locations=(location,),
    )


def about_manifest(
    app: Installation, release: Release, path: KeyPath, message: str, severity: Severity = "error"
) -> Finding:
    """Return a finding at `path` in a HelmRelease."""
    return Finding(
        message,
        severity=severity,
        release=release.name,
        namespace=release.namespace,
        object=f"HelmRelease/{release.name}",
        locations=(locator.in_manifests(app.application, release.manifest, path),),
    )


def about_flux_object(
    app: Installation, found: FluxObject, path: KeyPath, message: str, severity: Severity = "error"
) -> Finding:
    """Return a finding at `path` in any object of the manifests. It names no release."""
    return Finding(
        message,
        severity=severity,
        namespace=found.namespace or None,
        object=f"{found.kind}/{found.name}",
        locations=(locator.in_manifests(app.application, found, path),),
    )


def releases_beside(app: Installation, member: str) -> list[Release]:
    """The releases whose HelmRelease lies in the folder of `member`."""
    folder = member.rpartition("/")[0]
    return [r for r in app.releases if r.manifest.member.rpartition("/")[0] == folder]


def each_release(
    app: Installation, check: Callable[[Rendered], Iterable[Finding]], *inputs: object
) -> list[Finding]:
    """Run `check` on every release that rendered, through the cache.

    It may read the release, its resources and `inputs`, and nothing else of the application.
    """

    def run(rendered: Rendered) -> list[Finding]:
        return list(check(rendered))

    findings: list[Finding] = []
    for rendered in app.renders:
        if not rendered.error:
            about = rendered.key, bool(rendered.request), locator.searched(rendered.release)
            key = cache.key(check.__module__, check.__qualname__, about, inputs)
            findings += cache.memo(key, list[Finding], partial(run, rendered))
    return findings
