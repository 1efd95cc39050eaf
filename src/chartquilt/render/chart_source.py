"""Which chart a HelmRelease asks for, through ``chart`` or ``chartRef``, and from where."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.base import semver
from chartquilt.charts.packaged import PackagedChart
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.stores import ObjectReference, Stores, reference_to
from chartquilt.yaml.data import KeyPath, dig_list, dig_map, dig_text

CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


@dataclass(frozen=True)
class ChartSource:
    """This is the chart that a HelmRelease asks for, and where Flux gets it."""

    name: str
    version: str
    """A version or a constraint."""
    reference: ObjectReference
    """The kind, namespace and name of the Flux source that serves the chart."""
    path: KeyPath
    """Where the HelmRelease names that source."""
    is_present: bool = False
    """Whether the manifests, or ``target.objects``, hold that source."""
    repository: str = ""
    """The Helm repository or registry path that holds the chart; empty for any other source."""
    is_tag: bool = False
    """Whether `version` is an OCI tag, which matches nothing but itself."""
    digest: str = ""
    values_files: tuple[str, ...] = ()
    ignores_missing_files: bool = False
    by_revision: bool = False
    """Whether source-controller adds the source's revision to the version."""
    folder: str = ""
    """The chart's path in a git repository or a bucket."""
    tag_filter: str = ""
    """An OCIRepository's ``semverFilter``."""
    skips_stamps: bool = False
    """Whether a tag with build metadata, such as ``1.0.0_my.1``, is taken for no version."""

    def pick(self, charts: Sequence[PackagedChart]) -> PackagedChart | None:
        """Return the one of `charts` that Flux would take, or None."""
        named = {chart.version: chart for chart in charts if self.name and chart.name == self.name}
        return named.get(self.best(list(named)) or "")

    def best(self, versions: Sequence[str]) -> str | None:
        """Return the one of `versions` that is asked for, or None.

        Flux takes the version that is spelt the same, else the newest that satisfies it. For a
        registry this follows ``getChartVersion`` in source-controller's
        internal/helm/repository/oci_chart_repository.go, and ``getTagBySemver`` in its
        internal/controller/ocirepository_controller.go.
        """
        if self.digest and self.version == "latest":
            return semver.best(versions, "*-0")  # Any of them may have that digest.
        if self.is_tag:
            return self.version if self.version in versions else None
        listed = [one for one in versions if not (self.skips_stamps and "+" in one)]
        with suppress(re.error):  # Go reads some patterns that Python does not.
            listed = [one for one in listed if re.search(self.tag_filter, one.replace("+", "_"))]
        return semver.best(listed, self.version)

    def in_project(self, prefix: str, name: str = ".") -> str:
        """Return the path of a file of the chart's folder in a project that lies at `prefix`."""
        return posixpath.relpath(f"/{self.folder.lstrip('/')}/{name}", f"/{prefix}")

    def stamped(self, version: str) -> str:
        """Return a chart's `version` as its templates see it, once Flux has replaced its build
        metadata.

        The artifact's digest is not known before it is pushed, so one of the version stands in.
        """
        parts = []
        if self.reference[0] == "OCIRepository" or self.by_revision:
            parts.append(hashlib.sha256(version.encode()).hexdigest()[:12])
        if self.values_files:
            parts.append("1")  # This is the HelmChart's generation.
        return f"{version.partition('+')[0]}+{'.'.join(parts)}" if parts else version


def chart_source(release: FluxObject, stores: Stores) -> ChartSource:
    """Return what a HelmRelease asks for through ``chart`` or ``chartRef``."""
    spec = dig_map(release.body, "spec")
    if spec.get("chart") or not spec.get("chartRef"):
        path = "spec", "chart", "spec", "sourceRef", "name"
        return _from_template(dig_map(spec, "chart", "spec"), release.namespace, stores, path)
    reference, at = reference_to(spec["chartRef"], release.namespace), ("spec", "chartRef", "name")
    found = stores.get(reference)
    source = ChartSource(reference[2], "*", reference, at, found is not None)
    if found and found.kind == "HelmChart":
        return _from_template(dig_map(found.body, "spec"), found.namespace, stores, at)
    if found is None or found.kind != "OCIRepository":
        return source
    repository, _, name = dig_text(found.body, "spec", "url").rstrip("/").rpartition("/")
    ref = dig_map(found.body, "spec", "ref")
    tag = dig_text(ref, "tag").replace("_", "+") or "latest"
    version, is_tag = dig_text(ref, "semver") or tag, not dig_text(ref, "semver")
    source = replace(source, name=name, version=version, repository=repository)
    return replace(
        source,
        is_tag=is_tag,
        digest=dig_text(ref, "digest"),
        tag_filter=dig_text(ref, "semverFilter"),
        skips_stamps=dig_text(found.body, "spec", "layerSelector", "mediaType") != CHART_LAYER,
    )


def _from_template(
    spec: dict[str, Any], namespace: str, stores: Stores, path: KeyPath
) -> ChartSource:
    reference = reference_to(spec.get("sourceRef"), namespace)
    found, chart = stores.get(reference), dig_text(spec, "chart")
    # In git or a bucket, the chart is a folder, and has the version that it has.
    is_folder = reference[0] in ("GitRepository", "Bucket")
    folder = posixpath.normpath(chart) if is_folder else "."
    files = (str(file).lstrip("/") or "." for file in dig_list(spec, "valuesFiles"))
    version = "*" if is_folder else dig_text(spec, "version") or "*"
    is_registry = found is not None and dig_text(found.body, "spec", "type") == "oci"
    return ChartSource(
        posixpath.basename(folder) if is_folder else chart,
        version,
        reference,
        path,
        is_present=found is not None,
        repository=dig_text(found.body, "spec", "url") if found and not is_folder else "",
        is_tag=is_registry and version.count(".") >= 2 and bool(semver.Version.parse(version)),
        values_files=tuple(posixpath.relpath(f"/{file}", f"/{folder}") for file in files),
        ignores_missing_files=spec.get("ignoreMissingValuesFiles") is True,
        by_revision=is_folder and spec.get("reconcileStrategy") == "Revision",
        folder=folder if is_folder else "",
    )
