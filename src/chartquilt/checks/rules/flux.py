"""The manifests, as kustomize and Flux's controllers see them."""

from __future__ import annotations

import graphlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from chartquilt.base import cache, progress, tools
from chartquilt.base.download import public
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.charts.packaged import read_values
from chartquilt.checks import locator
from chartquilt.checks.about import about_manifest, about_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.flux.crds import flux_crds
from chartquilt.kube import apis, schemas
from chartquilt.kube.admission.objects import metadata_refusals
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import Failure, FluxObject
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath, dig_text, spell_path

_CHART = "spec", "chart", "spec"
_SERVED = {
    ("helm.toolkit.fluxcd.io/v2beta1", "HelmRelease"): range(7),
    ("helm.toolkit.fluxcd.io/v2beta2", "HelmRelease"): range(2, 8),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease"): range(3, 1000),
    ("kustomize.toolkit.fluxcd.io/v1beta2", "Kustomization"): range(8),
    ("source.toolkit.fluxcd.io/v1", "HelmChart"): range(3, 1000),
    ("source.toolkit.fluxcd.io/v1", "HelmRepository"): range(3, 1000),
    ("source.toolkit.fluxcd.io/v1", "Bucket"): range(4, 1000),
    ("source.toolkit.fluxcd.io/v1", "OCIRepository"): range(6, 1000),
    **{
        ("source.toolkit.fluxcd.io/v1beta2", kind): range(8)
        for kind in ("Bucket", "GitRepository", "HelmChart", "HelmRepository", "OCIRepository")
    },
}
"""The minor releases of Flux 2 that serve an API, for a target whose schemas are not at hand."""


@rule("flux", renders=False)
def flux(app: Installation) -> Iterator[Finding]:
    """The manifests do not build, break Flux's schemas, or name what the bundle lacks."""
    yield from (_failure(app, failure) for failure in app.flux.failures)
    yield from (replace(_failure(app, one), severity="warning") for one in app.flux.warnings)
    yield from _schemas(app)
    yield from _metadata(app)
    for release in app.releases:
        yield from _chart(app, release)
        yield from _values(app, release)
        yield from _names(app, release)
    yield from _dependencies(app)


def _failure(app: Installation, failure: Failure) -> Finding:
    # For a key that stands twice, kustomize names no file, and counts lines in a copy of its own.
    twice = re.search(r'mapping key "(.*?)" already defined', failure.message)
    if twice and (location := _repeated(app, posixpath.dirname(failure.member), twice[1])):
        return Finding(
            f"kustomize build fails: the key {twice[1]} stands twice", locations=(location,)
        )
    line = re.search(r"\bline (\d+).* in File: ", failure.message)
    location = Location(failure.member, int(line[1]) if line else failure.line)
    return Finding(failure.message, locations=(location,))


def _repeated(app: Installation, folder: str, key: str) -> Location | None:
    for name, file in app.application.files.under(folder).items():
        with suppress(ChartquiltError):
            for document in read_values(file.data):
                lines = [one.line for one in document.duplicates if one.path[-1] == key]
                if lines and dig_text(document.data, "kind"):
                    return Location(posixpath.join(folder, name), lines[0])
    return None


def _schemas(app: Installation) -> Iterator[Finding]:
    if not app.flux.objects:
        return
    target, version = app.target, tools.flux(app.target.flux).version

    def check() -> list[list[schemas.Violation]]:
        custom = dict(apis.defined_by([*flux_crds(target.flux), *app.crds]))
        in_place = app.application.repository is not None
        return [_violations(one, custom, target.kubernetes, in_place) for one in app.flux.objects]

    key = cache.key("flux schemas", version, target.kubernetes, app.flux.objects, target.objects)
    results = cache.memo(key, list[list[schemas.Violation]], check)
    minor, at_hand = tools.numbers(target.flux)[1], tools.numbers(version)[1]
    if minor != at_hand:
        progress.warn(
            f"there are no schemas for Flux {target.flux}; using those of {version}. "
            f"For its own, put flux 2.{minor} on PATH"
        )
    new_fields = [("postRenderStrategy",), ("literal",), ("substituteStrategy",)]
    for found, violations in zip(app.flux.objects, results, strict=True):
        api = dig_text(found.body, "apiVersion")
        served = _SERVED.get((api, found.kind)) if minor != at_hand else None
        if served and minor < served.start:
            message = f"Flux {target.flux} does not serve {found.kind} in {api}"
            message += f", which came with 2.{served.start}"
            yield replace(_about(app, found, ("apiVersion",), message), severity="warning")
        for violation in violations:
            is_newer = at_hand < 9 <= minor and violation.path[-1:] in new_fields
            is_older = violation.path == ("apiVersion",) and served and minor in served
            if not (is_newer or is_older or found.is_encrypted):
                yield _about(app, found, violation.path, violation.message)


def _metadata(app: Installation) -> Iterator[Finding]:
    """Names and labels that the API server refuses; a namespace once, not for all that is in it."""
    seen = set()
    for found in app.flux.objects:
        for one in metadata_refusals(found.body, app.target.kubernetes):
            if one.problem not in seen:
                seen.add(one.problem)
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


def _chart(app: Installation, release: Release) -> Iterator[Finding]:
    name = release.chart_name
    if bool(release.spec.get("chart")) == bool(release.spec.get("chartRef")):
        yield about_manifest(app, release, ("spec",), "exactly one of chart and chartRef is needed")
    kind, namespace, source = release.source.reference
    is_supplied = f"{kind}/{source}" in app.external or app.flux.is_partial
    # Bootstrapping makes this source.
    is_supplied |= app.application.repository is not None and source == "flux-system"
    if kind and source and not release.source.is_present and not is_supplied:
        field = release.source.path[-2]
        message = f"{field} names {kind}/{source}, which is not in namespace {namespace}"
        yield about_manifest(app, release, release.source.path, message)
    if not name or (release.spec.get("chartRef") and not release.source.is_present):
        return
    by_template = bool(release.spec.get("chart"))
    version_at = (*_CHART, "version") if by_template else release.source.path
    built = [chart for chart in app.application.charts if chart.name == name]
    if release.is_fetched and name not in app.ignored:
        if built and not any(other.chart in built for other in app.releases):
            versions = ", ".join(chart.version for chart in built)
            message = (
                f"asks for {name} {release.chart_version}, so it does not get the {versions} "
                "that the project builds"
            )
            yield about_manifest(app, release, version_at, message, "warning")
    elif not built:
        hint = did_you_mean(name, [chart.name for chart in app.application.charts])
        message = f"the bundle has no chart {name}{hint}"
        if name in app.ignored:
            message = f"--ignore leaves this release without its chart {name}"
        at = (*_CHART, "chart") if by_template else release.source.path
        yield about_manifest(
            app, release, at, message, "warning" if name in app.ignored else "error"
        )
    elif release.chart is None:
        yield about_manifest(app, release, version_at, version_not_built(app, release))
    elif _takes_upstream(app, release):
        message = (
            f"takes {name} from its upstream {public(release.source.repository)}, which lacks "
            "the patches; it was checked with them\npoint its source at where you publish"
        )
        yield about_manifest(app, release, release.source.path, message, "warning")


def _takes_upstream(app: Installation, release: Release) -> bool:
    if app.provenance is None or app.application.repository is None:
        return False
    config, address = app.provenance.project.config, release.source.repository.rstrip("/")
    return address != (config.repository or "").rstrip("/") and any(
        (source.helm or "").rstrip("/") == address and source.chart == release.chart_name
        for source in config.sources.values()
        if source.patches
    )


def version_not_built(app: Installation, release: Release) -> str:
    name, wanted = release.chart_name, release.chart_version
    versions = ", ".join(chart.version for chart in app.application.charts if chart.name == name)
    return f"version {wanted} of {name} is not in the bundle, which has {versions}"


def _values(app: Installation, release: Release) -> Iterator[Finding]:
    for problem in release.values.problems:
        if problem.member:
            yield about_release(release, Location(problem.member, problem.line), problem.message)
        elif problem.missing not in app.external:
            yield about_manifest(app, release, problem.path, problem.message)


def _names(app: Installation, release: Release) -> Iterator[Finding]:
    if len(release.name) > 63:
        message = (
            "Flux puts the name into the label helm.toolkit.fluxcd.io/name of every object, "
            f"where it may have 63 characters, not {len(release.name)}"
        )
        yield about_manifest(app, release, ("metadata", "name"), message)
    storage = release.storage_namespace, release.helm_name
    first = next(r for r in app.releases if (r.storage_namespace, r.helm_name) == storage)
    if first is not release and not first.disabled:
        message = f"{first.name} also installs the Helm release {release.helm_name}"
        yield about_manifest(app, release, ("spec", "releaseName"), message)


def _dependencies(app: Installation) -> Iterator[Finding]:
    releases = {(release.namespace, release.name): release for release in app.releases}
    for release in app.releases:
        for index, (namespace, name) in enumerate(release.depends_on):
            at = "spec", "dependsOn", index
            other = releases.get((namespace, name))
            if other and other.disabled and not release.disabled:
                message = f"dependsOn names {name}, which is disabled, so it would wait for ever"
                yield about_manifest(app, release, at, message)
            elif not (other or app.flux.is_partial or f"HelmRelease/{name}" in app.external):
                hint = did_you_mean(name, [known for _, known in releases if known != name])
                message = f"dependsOn names {name}, which is no release in {namespace}{hint}"
                yield about_manifest(app, release, at, message)
    graph = {key: [d for d in r.depends_on if d in releases] for key, r in releases.items()}
    while loop := _cycle(graph):
        release = releases[loop[0]]
        at = "spec", "dependsOn", release.depends_on.index(loop[1])
        steps = " -> ".join(name for _, name in loop)
        yield about_manifest(app, release, at, f"dependsOn forms a cycle: {steps}")
        graph[loop[0]] = [key for key in graph[loop[0]] if key != loop[1]]


def _cycle(graph: dict[tuple[str, str], list[tuple[str, str]]]) -> list[tuple[str, str]]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []
