"""A HelmRelease as Flux understands it: its names, chart, values and what it waits for."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from chartquilt.application import Application
from chartquilt.base import semver
from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.charts.packaged import PackagedChart
from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.render.values import Layer, Values, merge_values
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text

Action = Literal["install", "upgrade"]

_LONGEST_NAME = 53


@dataclass(frozen=True)
class Release:
    manifest: FluxObject
    chart: PackagedChart | None
    """None where the application has no chart of that name and version."""
    values: Values
    disabled: bool
    """Whether it is installed only once a user turns it on."""
    text: bytes = field(default=b"", repr=False)
    """The file that holds `manifest`."""

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def namespace(self) -> str:
        """The HelmRelease's own; its objects go to `target_namespace`."""
        return self.manifest.namespace or "default"

    @property
    def spec(self) -> dict[str, Any]:
        return dig_map(self.manifest.body, "spec")

    @property
    def chart_name(self) -> str:
        return dig_text(self.spec, "chart", "spec", "chart")

    @property
    def chart_version(self) -> str:
        return dig_text(self.spec, "chart", "spec", "version") or "*"

    @property
    def target_namespace(self) -> str:
        return dig_text(self.spec, "targetNamespace") or self.namespace

    @property
    def storage_namespace(self) -> str:
        return dig_text(self.spec, "storageNamespace") or self.namespace

    @property
    def helm_name(self) -> str:
        """The Helm release's name. Flux cuts a long one to 40 characters and 12 of its hash."""
        target = dig_text(self.spec, "targetNamespace")
        name = dig_text(self.spec, "releaseName") or f"{target}-{self.name}".removeprefix("-")
        if len(name) <= _LONGEST_NAME:
            return name
        return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    @property
    def depends_on(self) -> tuple[tuple[str, str], ...]:
        """The namespace and name of each HelmRelease that must be ready first."""
        return tuple(
            (dig_text(entry, "namespace") or self.namespace, dig_text(entry, "name"))
            for entry in dig_list(self.spec, "dependsOn")
        )

    @property
    def values_from(self) -> set[tuple[str, str, str]]:
        """The kind, namespace and name of each object that holds its values."""
        return {
            (dig_text(entry, "kind"), self.manifest.namespace, dig_text(entry, "name"))
            for entry in dig_list(self.spec, "valuesFrom")
        }

    def waits(self, action: Action = "install") -> bool:
        return dig(self.spec, action, "disableWait") is not True

    def waits_for_jobs(self, action: Action = "install") -> bool:
        return self.waits(action) and dig(self.spec, action, "disableWaitForJobs") is not True

    def runs_hooks(self, action: Action = "install") -> bool:
        return dig(self.spec, action, "disableHooks") is not True


def read_releases(
    application: Application, flux: FluxTree, profile: Mapping[str, Sequence[Layer]]
) -> tuple[Release, ...]:
    stores = {(found.kind, found.namespace, found.name): found for found in flux.objects}
    disabled = application.disabled
    releases = []
    for found in flux.objects:
        if found.kind == "HelmRelease":
            wanted = dig_map(found.body, "spec", "chart", "spec")
            name, version = dig_text(wanted, "chart"), dig_text(wanted, "version") or "*"
            values = merge_values(found, stores, application.manifests, profile.get(found.name, ()))
            chart = _pick(application.charts, name, version)
            is_off = name in disabled or found.name in disabled
            file = application.files.get(found.member)
            releases.append(Release(found, chart, values, is_off, file.data if file else b""))
    return tuple(releases)


def require_releases(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"there is no release {name!r}{did_you_mean(name, known)}")


def _pick(charts: Sequence[PackagedChart], name: str, version: str) -> PackagedChart | None:
    """Flux takes the version that is spelt the same, else the newest that satisfies it."""
    versions = {chart.version: chart for chart in charts if name and chart.name == name}
    return versions.get(semver.best(versions, version) or "")
