"""``output: charts``: the chart archives alone.

The checks need releases. Those of the project serve; without any, each chart gets one with its
default values. Their manifests are never written, and ask only for what plain Helm does.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from chartquilt.application import Application
from chartquilt.base import progress
from chartquilt.base.tokens import replace_tokens
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, with_subcharts
from chartquilt.charts.read import metadata_of
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import Rule
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.postrender.patches import post_renderer
from chartquilt.flux.write.manifests import ManifestOrigin, Manifests
from chartquilt.outputs.any_namespace import in_any_namespace
from chartquilt.outputs.folders import OutputFolder, archives_folder, replace_folders
from chartquilt.outputs.output import Options, Output
from chartquilt.project.config import ReleaseSettings
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation
from chartquilt.sources.load import Sources
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import merge

_REPOSITORY = {
    "apiVersion": "source.toolkit.fluxcd.io/v1",
    "kind": "HelmRepository",
    "metadata": {"name": "charts", "namespace": "default"},
    "spec": {"interval": "1h", "url": "https://charts.invalid"},
}
# Anyone may run `helm test`, and `helm upgrade` leaves crds/ alone.
_AS_HELM = {"test": {"enable": True}, "upgrade": {"crds": "Skip"}}
# Plain Helm does not wait unless it is asked to.
_NO_WAIT = {"install": {"disableWait": True}, "upgrade": {"disableWait": True}}

_ACROSS_RELEASES = "collision", "missing-kind", "missing-namespace", "pod-start", "webhook"
"""The rules that would hold one chart against another, with which it need never be installed."""


class ChartsOutput(Output):
    """This output writes the chart archives alone."""

    writes_manifests = False

    def __init__(self, project: Project, options: Options, sources: Sources) -> None:
        super().__init__(project, options, sources)
        config = project.config
        if config.manifests:
            raise project.error(
                ("manifests",), "is not read under output: charts", next="write output: flux"
            )
        warn_of_unused_settings(project, options)
        self.label = self.name or "charts"
        self.values = {
            name: project.read(release.values, ("releases", name, "values"))
            for name, release in config.releases.items()
            if release.values
        }

    @property
    def inputs(self) -> object:
        return self.values

    def manifests(self, charts: Sequence[Chart], hashes: Mapping[str, ConfigHashes]) -> Manifests:
        project, config = self.project, self.project.config
        files: dict[str, str | bytes] = {"repository.yaml": yamlwrite.dump(_REPOSITORY)}
        origins = {}
        awaited = {other for one in config.releases.values() for other in one.depends_on}
        for name, release, chart in self._releases(charts):
            keys = ("releases", name) if config.releases or not chart else ("sources", chart.source)
            setting = ManifestOrigin(project.file.name, project.nodes.line_of(*keys))
            usual = _AS_HELM if name in awaited else merge(_AS_HELM, _NO_WAIT)
            with_usual = msgspec.structs.replace(release, spec=merge(usual, release.spec))
            body = _helm_release(name, config.namespace, with_usual, chart, hashes.get(name))
            folder: dict[str, Any] = {
                "resources": ["helmrelease.yaml"],
                "namespace": config.namespace,
            }
            if release.values:
                label = project.label(project.root / release.values)
                files[f"{name}/values.yaml"] = replace_tokens(
                    self.values[name], config.tokens, label
                )
                origins[f"{name}/values.yaml"] = ManifestOrigin(label)
                folder["secretGenerator"] = [{"name": f"{name}-values", "files": ["values.yaml"]}]
                folder["generatorOptions"] = {"disableNameSuffixHash": True}
            for file, data in (("kustomization.yaml", folder), ("helmrelease.yaml", body)):
                files[f"{name}/{file}"], origins[f"{name}/{file}"] = yamlwrite.dump(data), setting
        listed = dict.fromkeys(path.partition("/")[0] for path in files)
        files["kustomization.yaml"] = yamlwrite.dump({"resources": list(listed)})
        return Manifests(Tree.of(files), origins)

    def _releases(self, charts: Sequence[Chart]) -> list[tuple[str, ReleaseSettings, Chart | None]]:
        found: list[tuple[str, ReleaseSettings, Chart | None]] = []
        for name, release in self.project.config.releases.items():
            named = [chart for chart in charts if chart.name == (release.chart or name)]
            if len(named) > 1 and not release.spec.get("chart"):
                raise self.project.error(
                    ("releases", name),
                    f"could mean {' or '.join(chart.file_name for chart in named)}",
                    next="choose one with spec: {chart: {spec: {version: VERSION}}}",
                )
            found.append((name, release, named[0] if named else None))
        if found:
            return found
        for chart in charts:
            is_library = metadata_of(chart.files, "").fields.get("type") == "library"
            if not is_library and not self.options.ignores(chart):
                name = _release_name(chart, [name for name, _, _ in found])
                found.append((name, ReleaseSettings(), chart))
        return found

    def application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        return Application(self.label, tuple(charts), manifests.tree, installer="user")

    def write(self, application: Application, *, rejected: bool) -> Path:
        folders = chart_folders(self.project, application.charts, rejected=rejected)
        replace_folders(self.project, folders)
        return folders[0].path

    def adapt(self, rule: Rule) -> Rule:
        config = self.project.config
        if rule.id == "post-render":
            return _without_plain_releases(rule)
        if not (config.app.namespace or config.app.name):
            rule = in_any_namespace(rule)
        # Charts without releases may meet each other's needs, but need not meet in a cluster.
        if rule.id in _ACROSS_RELEASES and not config.releases:
            return _one_by_one(rule)
        return with_unused_charts(rule)


def _one_by_one(rule: Rule) -> Rule:
    def check(app: Installation) -> Iterable[Finding]:
        for rendered in app.renders:
            yield from rule.check(replace(app, releases=(rendered.release,), renders=(rendered,)))

    return replace(rule, check=check)


def _without_plain_releases(rule: Rule) -> Rule:
    def check(app: Installation) -> Iterable[Finding]:
        renders = tuple(one for one in app.renders if not one.release.is_plain)
        return rule.check(replace(app, renders=renders))

    return replace(rule, check=check)


def warn_of_unused_settings(project: Project, options: Options) -> None:
    """Name what only a StarlingX tarball has a place for."""
    given = {
        "app.metadata": project.config.app.metadata,
        "app.plugins": project.config.app.plugins,
        "--patch-dependency": options.patch_dependencies,
    }
    for name in (name for name, value in given.items() if value):
        progress.warn(f"{name} has no effect under output: {project.config.output}")


def with_unused_charts(rule: Rule) -> Rule:
    """Let ``not-checked`` also name each built chart that no release installs."""

    def check(app: Installation) -> Iterable[Finding]:
        if app.flux.failures:  # Some releases are then unknown.
            return rule.check(app)
        used = {release.chart_name for release in app.releases}
        for chart in (r.chart for r in app.releases if r.chart and not r.is_fetched):
            if not chart.error:
                used.update(part.name for _, part in with_subcharts(chart.loaded))
        for chart in app.application.charts:
            if chart.name in used or chart.error:
                continue
            if metadata_of(chart.files, "").fields.get("type") != "library":
                progress.warn(f"no release uses the chart {chart.name}, so it is not rendered")
        return rule.check(app)

    return replace(rule, check=check) if rule.id == "not-checked" else rule


def chart_folders(
    project: Project, charts: Sequence[PackagedChart], *, rejected: bool
) -> list[OutputFolder]:
    """Return the folder for these archives and then, for a sound build, the one that must go."""
    files = Tree.of({chart.member.removeprefix("charts/"): chart.data for chart in charts})
    names = [chart.name for chart in charts]
    if rejected:
        return [archives_folder(project, ["rejected", "charts"], files, names)]
    return [
        archives_folder(project, ["charts"], files, names),
        archives_folder(project, ["rejected", "charts"], None, names),
    ]


def _release_name(chart: Chart, taken: Sequence[str]) -> str:
    stem = "-".join(re.findall(r"[a-z0-9]+", chart.name.lower()))[:48].strip("-") or "chart"
    names = [stem, *(f"{stem}-{number + 2}" for number in range(len(taken)))]
    return next(name for name in names if name not in taken)


def _helm_release(
    name: str,
    namespace: str,
    release: ReleaseSettings,
    chart: Chart | None,
    hashes: ConfigHashes | None,
) -> dict[str, Any]:
    wanted = (
        {"chart": chart.name, "version": chart.version}
        if chart
        else {"chart": release.chart or name}
    )
    source = {"kind": "HelmRepository", "name": "charts", "namespace": "default"}
    spec: dict[str, Any] = {
        "interval": "1h",
        "releaseName": name,
        "chart": {"spec": {**wanted, "sourceRef": source}},
        "install": {"createNamespace": True},
        "dependsOn": [{"name": other} for other in release.depends_on],
        "valuesFrom": [{"kind": "Secret", "name": f"{name}-values"}] if release.values else [],
    }
    spec = merge(spec, release.spec)
    ours = post_renderer(release.node_selector, release.pod_labels, hashes or ConfigHashes())
    if ours and isinstance(given := spec.get("postRenderers") or [], list):
        spec["postRenderers"] = [*given, ours]
    return {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {key: value for key, value in spec.items() if value not in (None, [])},
    }


OUTPUT = ChartsOutput
