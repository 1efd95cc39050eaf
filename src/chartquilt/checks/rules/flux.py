"""The manifests, as kustomize and Flux's controllers see them."""

from __future__ import annotations

import graphlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from chartquilt.base import cache, tools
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
from chartquilt.yaml.data import KeyPath, dig_map, dig_text, spell_path

_CHART = "spec", "chart", "spec"


@rule("flux", renders=False)
def flux(app: Installation) -> Iterator[Finding]:
    """The manifests do not build, break Flux's schemas, or name what the bundle lacks."""
    yield from (_failure(app, failure) for failure in app.flux.failures)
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
    return Finding(
        failure.message, locations=(Location(failure.member, int(line[1]) if line else None),)
    )


def _repeated(app: Installation, folder: str, key: str) -> Location | None:
    for name, file in app.application.files.under(folder).items():
        with suppress(ChartquiltError):
            for document in read_values(file.data):
                lines = [one.line for one in document.duplicates if one.path[-1] == key]
                if lines and dig_text(document.data, "kind"):
                    return Location(f"{folder}/{name}", lines[0])
    return None


def _schemas(app: Installation) -> Iterator[Finding]:
    if not app.flux.objects:
        return
    target, version = app.target, tools.flux(app.target.flux).version

    def check() -> list[list[schemas.Violation]]:
        custom = dict(apis.defined_by([*flux_crds(target.flux), *app.crds]))
        return [_violations(found, custom, target.kubernetes) for found in app.flux.objects]

    key = cache.key("flux schemas", version, target.kubernetes, app.flux)
    results = cache.memo(key, list[list[schemas.Violation]], check)
    # The schemas are those of the flux at hand, which may be older than the target's.
    newer = tools.numbers(version) < (2, 9) <= tools.numbers(target.flux)
    for found, violations in zip(app.flux.objects, results, strict=True):
        for violation in violations:
            if not (newer and violation.path[-1:] in [("postRenderStrategy",), ("literal",)]):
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
    found: FluxObject, custom: dict[apis.Api, apis.Object], kubernetes: str
) -> list[schemas.Violation]:
    api = dig_text(found.body, "apiVersion"), found.kind
    if api in custom:
        return schemas.check_custom(found.body, custom[api], kubernetes)
    if definition := apis.builtin(kubernetes).get(api):
        return schemas.check_builtin(found.body, kubernetes, definition)
    served = [
        version for version, kind in [*custom, *apis.builtin(kubernetes)] if kind == found.kind
    ]
    if served:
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
    if not name:
        return
    versions = [chart.version for chart in app.application.charts if chart.name == name]
    if not versions:
        hint = did_you_mean(name, [chart.name for chart in app.application.charts])
        message = f"the bundle has no chart {name}{hint}"
        if name in app.ignored:
            message = f"--ignore leaves this release without its chart {name}"
        at = *_CHART, "chart"
        yield about_manifest(
            app, release, at, message, "warning" if name in app.ignored else "error"
        )
    elif release.chart is None:
        yield about_manifest(app, release, (*_CHART, "version"), version_not_built(app, release))
    source = dig_map(release.manifest.body, *_CHART, "sourceRef")
    kind, repository = dig_text(source, "kind"), dig_text(source, "name")
    sought = kind, dig_text(source, "namespace") or release.manifest.namespace, repository
    present = {(found.kind, found.namespace, found.name) for found in app.flux.objects}
    supplied = f"{kind}/{repository}" in app.external
    if kind and repository and not app.flux.failures and sought not in present and not supplied:
        message = f"sourceRef names {kind}/{repository}, which is not in namespace {sought[1]}"
        yield about_manifest(app, release, (*_CHART, "sourceRef", "name"), message)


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
            elif not (other or app.flux.failures or f"HelmRelease/{name}" in app.external):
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
