"""The manifests do not build, break Flux's schemas, or name what the application lacks.

**Error.** kustomize cannot build the manifests, or an object breaks Flux's schemas or has a bad
name, namespace or label. A HelmRelease names a chart, version, source, values key or dependency
that is not there, or has a name of over 63 characters. `dependsOn` forms a cycle. Or one of Flux's
controllers [refuses a source or a Kustomization](flux.md#what-flux-refuses-or-changes). Flux then
leaves the release out, or applies nothing at all.

These are warnings: a chart that `--ignore` left out, a variable that nothing sets (before Flux
2.9), a release that misses the chart which the project patches, a patch that matches nothing, a key
that Flux ignores, a Kustomization's `dependsOn` or source that is not in the manifests, a
`substituteFrom` that nearly names an object, a file of which kustomize reads only the first
document, an API that `target.flux` does not have yet, and under StarlingX a version range. The
schemas are those of the `flux` on PATH if it has the target's minor version; otherwise the run says
which stood in.

```text
HelmRelease/gnocchi: version 0.1.0 of gnocchi is not in the bundle, which has 0.1.2
```

Cure: correct the manifest. Under StarlingX, `REPLACE_HELM_CHART_VERSION` in place of a version
follows the chart.
"""

from __future__ import annotations

import graphlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

from chartquilt.base.errors import ChartquiltError, did_you_mean
from chartquilt.charts.packaged import read_values
from chartquilt.checks.about import about_flux_object, about_manifest, about_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.flux.read.kustomization import Failure
from chartquilt.render.chart_source import CHART_LAYER, ChartSource
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.rules.flux.kustomizations import kustomization_findings
from chartquilt.rules.flux.schemas import metadata_findings, schema_findings
from chartquilt.rules.flux.sources import source_findings
from chartquilt.tools.download import public
from chartquilt.yaml.data import KeyPath, dig_text

_CHART = "spec", "chart", "spec"
_Name = tuple[str, str]
"""A namespace and a name."""


@rule("flux", __doc__, renders=False)
def flux(app: Installation) -> Iterator[Finding]:
    yield from flux_findings(app)
    if app.platform.needs_exact_chart_version:
        yield from _inexact_versions(app)


def flux_findings(app: Installation) -> Iterator[Finding]:
    """Yield what kustomize and Flux's controllers object to, on any platform."""
    yield from (_failure(app, failure) for failure in app.flux.failures)
    yield from (replace(_failure(app, one), severity="warning") for one in app.flux.warnings)
    yield from schema_findings(app)
    yield from metadata_findings(app)
    for release in app.releases:
        yield from _chart(app, release)
        yield from _values(app, release)
        yield from _names(app, release)
    yield from _dependencies(app)
    yield from _kustomization_dependencies(app)
    yield from kustomization_findings(app)
    yield from source_findings(app)


def _failure(app: Installation, failure: Failure) -> Finding:
    # For a key that stands twice, kustomize names no file, and counts lines in a copy of its own.
    twice = re.search(r'mapping key "(.*?)" already defined', failure.message)
    if twice and (
        location := _repeated_key_location(app, posixpath.dirname(failure.member), twice[1])
    ):
        return Finding(
            f"kustomize build fails: the key {twice[1]} stands twice", locations=(location,)
        )
    line = re.search(r"\bline (\d+).* in File: ", failure.message)
    location = Location(failure.member, int(line[1]) if line else failure.line)
    return Finding(failure.message, locations=(location,))


def _repeated_key_location(app: Installation, folder: str, key: str) -> Location | None:
    for name, file in app.application.files.under(folder).items():
        with suppress(ChartquiltError):
            for document in read_values(file.data):
                lines = [one.line for one in document.duplicates if one.path[-1] == key]
                if lines and dig_text(document.data, "kind"):
                    return Location(posixpath.join(folder, name), lines[0])
    return None


def _chart(app: Installation, release: Release) -> Iterator[Finding]:
    """Yield what keeps a release from getting its chart, or from getting the patched one."""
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
    if release.is_absent:
        yield about_manifest(app, release, version_at, release.unavailable)
    elif release.is_fetched and name not in app.ignored:
        if built and not any(other.chart in built for other in app.releases):
            versions = ", ".join(chart.version for chart in built)
            message = (
                f"asks for {name} {release.chart_version}, so it does not get the {versions} "
                f"that the project builds{_why_missed(release.source)}"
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
        yield about_manifest(app, release, version_at, _version_not_built(app, release))
    elif _takes_upstream(app, release):
        message = (
            f"takes {name} from its upstream {public(release.source.repository)}, which lacks "
            "the patches; it was checked with them\npoint its source at where you publish"
        )
        yield about_manifest(app, release, release.source.path, message, "warning")


def _why_missed(source: ChartSource) -> str:
    """Return a line on the way in which a registry is asked, where that may surprise."""
    if source.is_tag and source.version == "latest":
        return "\nwithout a ref Flux takes the tag latest, which neither Helm nor publish pushes"
    if source.is_tag:
        return "\nin a registry a whole version is a tag, which its build metadata is a part of"
    if source.tag_filter:
        return f"\nonly tags that match the semverFilter {source.tag_filter} count"
    if source.skips_stamps:
        return (
            f"\na tag with build metadata counts only under layerSelector.mediaType: {CHART_LAYER}"
        )
    return ""


def _takes_upstream(app: Installation, release: Release) -> bool:
    """Return whether the release's source is the unpatched upstream of a chart that we patch."""
    if app.provenance is None or app.application.repository is None:
        return False
    config, address = app.provenance.project.config, release.source.repository.rstrip("/")
    return address != (config.repository or "").rstrip("/") and any(
        (source.helm or "").rstrip("/") == address and source.chart == release.chart_name
        for source in config.sources.values()
        if source.patches
    )


def _version_not_built(app: Installation, release: Release) -> str:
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
    """Yield the faults in a HelmRelease's own name and in that of its Helm release."""
    if len(release.name) > 63:
        message = (
            "Flux puts the name into the label helm.toolkit.fluxcd.io/name of every object, "
            f"where it may have 63 characters, not {len(release.name)}"
        )
        yield about_manifest(app, release, ("metadata", "name"), message)
    storage = attrgetter("cluster", "storage_namespace", "helm_name")
    first = next(other for other in app.releases if storage(other) == storage(release))
    if first is not release and not first.disabled:
        message = f"{first.label} also installs the Helm release {release.helm_name}"
        yield about_manifest(app, release, ("spec", "releaseName"), message)


def _dependencies(app: Installation) -> Iterator[Finding]:
    """Yield each ``dependsOn`` of a HelmRelease that names nothing usable, or closes a cycle."""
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
    graph = {key: [*release.depends_on] for key, release in releases.items()}
    for key, entry, message in _cycles(graph):
        yield about_manifest(app, releases[key], entry, message)


def _kustomization_dependencies(app: Installation) -> Iterator[Finding]:
    """Yield each ``dependsOn`` of a Kustomization that names nothing, or closes a cycle."""
    known = {(found.namespace, found.name): found for found in app.flux.kustomizations}
    for found in known.values():
        for index, (namespace, name) in enumerate(found.depends_on):
            # Bootstrapping makes flux-system. What is not read may hold any other.
            is_supplied = name == "flux-system" or f"Kustomization/{name}" in app.external
            if not ((namespace, name) in known or is_supplied or app.flux.is_partial):
                hint = did_you_mean(name, [other for _, other in known if other != name])
                message = f"dependsOn names {name}, which is no Kustomization in {namespace}{hint}"
                message += f"\nif the cluster has it, list Kustomization/{name} under external"
                yield about_flux_object(
                    app, found, ("spec", "dependsOn", index), message, "warning"
                )
    for key, entry, message in _cycles({key: [*k.depends_on] for key, k in known.items()}):
        yield about_flux_object(app, known[key], entry, message)


def _cycles(graph: dict[_Name, list[_Name]]) -> Iterator[tuple[_Name, KeyPath, str]]:
    """For each cycle of ``dependsOn``: one of its objects, the entry there, and a message."""
    left = dict(graph)
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
        except graphlib.CycleError as error:
            loop = list(reversed(error.args[1]))
        else:
            return
        at = "spec", "dependsOn", graph[loop[0]].index(loop[1])
        yield loop[0], at, f"dependsOn forms a cycle: {' -> '.join(name for _, name in loop)}"
        left[loop[0]] = [key for key in left[loop[0]] if key != loop[1]]


def _inexact_versions(app: Installation) -> Iterator[Finding]:
    """Yield a finding for each release whose version Flux resolves, and the platform does not."""
    at = *_CHART, "version"
    for release in app.releases:
        name, wanted = release.chart_name, release.chart_version
        if not release.spec.get("chart") or not release.chart or release.chart.version == wanted:
            continue
        if re.fullmatch(r"v?\d+\.\d+\.\d+\S*", wanted):
            yield about_manifest(app, release, at, _version_not_built(app, release))
        else:
            platform = app.platform.name
            message = f"{platform} looks up {name} by its exact version, which {wanted} is not"
            yield about_manifest(app, release, at, message, "warning")
