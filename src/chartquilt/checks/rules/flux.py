"""The manifests, as kustomize and Flux's controllers see them."""

from __future__ import annotations

import graphlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from chartquilt.base.download import public
from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.charts.packaged import read_values
from chartquilt.checks.about import about_manifest, about_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.manifest_schemas import metadata_findings, schema_findings
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import Failure
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig_text

_CHART = "spec", "chart", "spec"


@rule("flux", renders=False)
def flux(app: Installation) -> Iterator[Finding]:
    """The manifests do not build, break Flux's schemas, or name what the bundle lacks."""
    yield from (_failure(app, failure) for failure in app.flux.failures)
    yield from (replace(_failure(app, one), severity="warning") for one in app.flux.warnings)
    yield from schema_findings(app)
    yield from metadata_findings(app)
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
