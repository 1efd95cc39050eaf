"""Check the manifests' own objects against the schemas of Flux, Kubernetes and known CRDs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base import cache, progress
from chartquilt.base.errors import did_you_mean
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding
from chartquilt.flux.crds import flux_crds
from chartquilt.kube import apis, schemas
from chartquilt.kube.admission.objects import metadata_refusals
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.tools import binaries
from chartquilt.yaml.data import KeyPath, dig_text, spell_path

_SERVED = {
    ("helm.toolkit.fluxcd.io/v2beta1", "HelmRelease"): range(7),
    ("helm.toolkit.fluxcd.io/v2beta2", "HelmRelease"): range(2, 8),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease"): range(3, 1000),
    ("kustomize.toolkit.fluxcd.io/v1beta2", "Kustomization"): range(8),
    ("source.toolkit.fluxcd.io/v1", "HelmChart"): range(3, 1000),
    ("source.toolkit.fluxcd.io/v1", "HelmRepository"): range(3, 1000),
    ("source.toolkit.fluxcd.io/v1", "Bucket"): range(4, 1000),
    ("source.toolkit.fluxcd.io/v1", "OCIRepository"): range(6, 1000),
    ("kustomize.toolkit.fluxcd.io/v1beta1", "Kustomization"): range(7),
    **{
        ("source.toolkit.fluxcd.io/v1beta1", kind): range(7)
        for kind in ("Bucket", "GitRepository", "HelmChart", "HelmRepository")
    },
    **{
        ("source.toolkit.fluxcd.io/v1beta2", kind): range(8)
        for kind in ("Bucket", "GitRepository", "HelmChart", "HelmRepository", "OCIRepository")
    },
}
"""The minor releases of Flux 2 that serve an API, for a target whose schemas are not at hand."""

_NEW_IN_2_9 = {
    "Kustomization": ("buildMetadata", "ignore", "postBuild.substituteStrategy"),
    "HelmRelease": ("postRenderStrategy", "upgrade.chartNameChangeStrategy", "valuesFrom.literal"),
    "OCIRepository": ("verify.trustedRootSecretRef",),
}


def schema_findings(app: Installation) -> Iterator[Finding]:
    """Yield each field of a manifest that its schema refuses."""
    if not app.flux.objects:
        return
    target, version = app.target, binaries.flux(app.target.flux).version

    def check() -> list[list[schemas.Violation]]:
        custom = dict(apis.defined_by([*flux_crds(target.flux), *app.crds]))
        in_place = app.application.repository is not None
        return [_violations(one, custom, target.kubernetes, in_place) for one in app.flux.objects]

    key = cache.key("flux schemas", version, target.kubernetes, app.flux.objects, target.objects)
    results = cache.memo(key, list[list[schemas.Violation]], check)
    minor, at_hand = binaries.numbers(target.flux)[1], binaries.numbers(version)[1]
    if minor != at_hand:
        progress.warn(
            f"there are no schemas for Flux {target.flux}; using those of {version}. "
            f"For its own, put flux 2.{minor} on PATH"
        )
    in_repository = app.application.repository is not None and app.provenance
    is_guessed = in_repository and not in_repository.project.config.target.versions
    for found, violations in zip(app.flux.objects, results, strict=True):
        api = dig_text(found.body, "apiVersion")
        served = _SERVED.get((api, found.kind)) if minor != at_hand else None
        if served and minor < served.start:
            message = f"Flux {target.flux} does not serve {found.kind} in {api}"
            message += f", which came with 2.{served.start}"
            yield replace(_about(app, found, ("apiVersion",), message), severity="warning")
        for violation in violations:
            is_newer = at_hand < 9 <= minor and _came_with_2_9(found, violation.path)
            is_older = violation.path == ("apiVersion",) and served and minor in served
            if is_newer or is_older or found.is_encrypted:
                continue
            finding = _about(app, found, violation.path, violation.message)
            if is_guessed and violation.path == ("apiVersion",) and ".fluxcd.io/" not in api:
                cure = f"this holds for Kubernetes {target.kubernetes}; set target.kubernetes"
                finding = replace(finding, severity="warning", message=f"{finding.message}\n{cure}")
            yield finding


def _came_with_2_9(found: FluxObject, path: KeyPath) -> bool:
    field = ".".join(step for step in path[1:] if isinstance(step, str))
    if (found.kind, field) == ("GitRepository", "provider"):
        return dig_text(found.body, *path) == "aws"
    return field in _NEW_IN_2_9.get(found.kind, ())


def metadata_findings(app: Installation) -> Iterator[Finding]:
    """Yield each name and label that the API server refuses; a namespace once for all in it."""
    seen = set()
    for found in app.flux.objects:
        for one in metadata_refusals(found.body, app.target.kubernetes):
            # A finding about one file does not stand for another's.
            is_shared = one.path == ("metadata", "namespace") or found.kind == "Namespace"
            fault = one.problem, None if is_shared else found.member
            if fault not in seen:
                seen.add(fault)
                problem = one.problem.partition("\n")[0]  # What follows is a cure for templates.
                yield _about(app, found, one.path, f"{spell_path(one.path)} {problem}")


def _about(app: Installation, found: FluxObject, path: KeyPath, message: str) -> Finding:
    return Finding(
        message,
        release=found.name if found.kind == "HelmRelease" else None,
        namespace=found.namespace or None,
        object=f"{found.kind}/{found.name}",
        locations=(locator.in_manifests(app.application, found, path),),
    )


def _violations(
    found: FluxObject, custom: dict[apis.Api, apis.Object], kubernetes: str, may_lack_crds: bool
) -> list[schemas.Violation]:
    api = dig_text(found.body, "apiVersion"), found.kind
    if api in custom:
        return schemas.check_custom(found.body, custom[api], kubernetes)
    if definition := apis.builtin(kubernetes).get(api):
        return schemas.check_builtin(found.body, kubernetes, definition)
    known = [*custom, *apis.builtin(kubernetes)]
    served = [version for version, kind in known if kind == found.kind]
    group = api[0].rpartition("/")[0]
    # A CRD that is not at hand may use the same kind in a group of its own.
    is_foreign = "." in group and not any(version.startswith(f"{group}/") for version, _ in known)
    if served and not (is_foreign and may_lack_crds):
        message = f"{found.kind} is not served in {api[0]}; use {served[0]}"
        return [schemas.Violation(("apiVersion",), message, True)]
    if api[0].partition("/")[0] in {version.partition("/")[0] for version, _ in custom}:
        hint = did_you_mean(found.kind, [kind for _, kind in custom])
        return [schemas.Violation(("kind",), f"{api[0]} has no kind {found.kind}{hint}", True)]
    return []
