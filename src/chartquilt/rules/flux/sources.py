"""What source-controller refuses in a source, or in the way that a release names its chart."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.base import semver
from chartquilt.checks.about import about_flux_object, about_manifest
from chartquilt.checks.findings import Finding
from chartquilt.render.chart_source import CHART_LAYER
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.yaml.data import KeyPath, dig_text

_Fault = tuple[KeyPath, str]
_CHART = "spec", "chart", "spec"


def source_findings(app: Installation) -> Iterator[Finding]:
    """Yield a finding for each source that gives no artifact, or not the chart that is meant."""
    of_charts = {one.source.reference for one in app.releases if one.chart}
    for found in app.flux.objects:
        if not found.api.startswith("source.toolkit.fluxcd.io/") or found.unknown:
            continue
        faults: list[_Fault] = []
        if found.kind == "HelmRepository":
            faults += _of_helm_repository(found)
        elif found.kind == "OCIRepository":
            is_chart = (found.kind, found.namespace, found.name) in of_charts
            faults += _of_oci_repository(found, is_chart)
        for path, message in faults:
            yield about_flux_object(app, found, ("spec", *path), message)
    for release in app.releases:
        if release.spec.get("chart") and not release.manifest.unknown:
            for path, message in _of_chart(release):
                yield about_manifest(app, release, (*_CHART, *path), message)


def _of_helm_repository(found: FluxObject) -> Iterator[_Fault]:
    """This follows ``buildFromHelmRepository`` and the HelmRepository's ``reconcileSource``."""
    is_registry = dig_text(found.body, "spec", "url").startswith("oci://")
    if is_registry and dig_text(found.body, "spec", "type") != "oci":
        yield ("url",), "an oci:// address needs type: oci"
    elif not is_registry and dig_text(found.body, "spec", "type") == "oci":
        yield ("type",), "type: oci needs an oci:// address"


def _of_oci_repository(found: FluxObject, is_chart: bool) -> Iterator[_Fault]:
    """This follows ``parseRepository``, ``getArtifactRef`` and ``selectLayer``."""
    url, layer = (
        dig_text(found.body, "spec", *k) for k in (["url"], ["layerSelector", "mediaType"])
    )
    tag, wanted, digest = (
        dig_text(found.body, "spec", "ref", k) for k in ("tag", "semver", "digest")
    )
    if re.fullmatch(r"oci://[^/]+/.*:.*", url):
        yield ("url",), "the address may hold no tag or digest; put that under ref"
    if wanted and not digest and not semver.is_constraint(wanted):
        yield ("ref", "semver"), f"{wanted} is no version constraint"
    if "+" in tag and not (digest or wanted):
        yield ("ref", "tag"), f"a tag cannot hold a +; Helm pushes it as {tag.replace('+', '_')}"
    if is_chart and layer not in ("", CHART_LAYER):
        message = f"a Helm chart has no layer of this type; its own is {CHART_LAYER}"
        yield ("layerSelector", "mediaType"), message


def _of_chart(release: Release) -> Iterator[_Fault]:
    """This follows the two ``Validate`` in source-controller's internal/helm/chart/builder.go."""
    source = release.source
    if source.folder.startswith("/"):
        yield ("chart",), "Flux takes only a relative path for a chart; start it with ./"
    if source.reference[0] != "HelmRepository" or not source.name:
        return
    if not re.fullmatch(r"[-a-z0-9]++(?:/?\.?[-a-z0-9]++)*+/?\.?", source.name):
        yield (
            ("chart",),
            f"Flux takes only small letters, digits and -/. for a name, not {source.name}",
        )
    if release.is_fetched and not semver.is_constraint(source.version):
        yield ("version",), f"{source.version} is no version or constraint"
