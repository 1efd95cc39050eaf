"""``output: flux``: chart archives, with the manifests that `releases` generates for plain Flux.

A folder that `manifests` names is a cluster of a Flux repository. It is read where it lies and
checked, with the charts that it takes from elsewhere, but nothing of it is written.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from chartquilt.application import MANIFESTS, Application
from chartquilt.base import progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.rule import Rule
from chartquilt.flux.postrender.confighash import ConfigHashes
from chartquilt.flux.read.files import ProjectFiles
from chartquilt.flux.read.repository import FetchedChart, FluxRepository
from chartquilt.flux.write import generated
from chartquilt.flux.write.inputs import read_inputs
from chartquilt.flux.write.manifest_set import ManifestSet
from chartquilt.flux.write.manifests import REPOSITORY, Manifests
from chartquilt.outputs.chart_versions import write_with_versions
from chartquilt.outputs.charts import chart_folders, warn_of_unused_settings, with_unused_charts
from chartquilt.outputs.flux_charts import fetch_charts
from chartquilt.outputs.flux_folders import ChartFolders, read_chart_folders
from chartquilt.outputs.folders import listed_folder, replace_folders
from chartquilt.outputs.output import Options, Output
from chartquilt.project.lock import Pin, other_clusters
from chartquilt.project.objects import object_files
from chartquilt.project.project import Project
from chartquilt.render.repository import follow_kustomizations
from chartquilt.render.target import project_targets
from chartquilt.sources.load import Sources
from chartquilt.tools import binaries

_TEMPLATES = Path(__file__).with_name("flux_templates")
_UNSET = "https://repository.invalid"
"""Stands for ``repository`` in manifests that are checked, and not written."""


class FluxOutput(Output):
    """This output writes the chart archives, and manifests for plain Flux."""

    def __init__(self, project: Project, options: Options, sources: Sources) -> None:
        super().__init__(project, options, sources)
        config = project.config
        self.label = self.name or config.manifests or "releases"
        self.manifest_inputs = read_inputs(project, handwritten=False)
        self._cluster = _cluster_folder(project)
        self._missed: tuple[str, ...] = ()
        self._folders: ChartFolders = {}
        warn_of_unused_settings(project, options)
        self._address = address = (config.repository or _UNSET).rstrip("/")
        if config.releases and not address.startswith(("oci://", "https://", "http://")):
            raise project.error(
                ("repository",),
                "must be an address from which Flux can fetch charts",
                next="write oci://HOST/PATH or https://HOST/PATH",
            )
        if config.releases and "@" in address.split("/")[2]:
            raise project.error(
                ("repository",),
                "holds a login, which would be written into the manifests",
                next="leave it out, and give the source a secretRef in a template of your own",
            )

    @property
    def inputs(self) -> object:
        # A key that holds what could not be fetched is never looked up, so each run tries again.
        read = self.repository, [*self._folders.values()], object_files(self.project)
        return self.manifest_inputs, read, self._missed

    @lazy
    def repository(self) -> FluxRepository | None:
        """The files that Flux reads for the cluster that ``manifests`` names, if any."""
        if self._cluster is None:
            return None
        files, prefix = ProjectFiles(self.project), _folder_in_git(self.project)
        with progress.stage("kustomize"):
            target = project_targets(self.project, {})[0]
            flux = follow_kustomizations(files, self._cluster, prefix, target)
        self._folders = read_chart_folders(files, flux, prefix)
        return FluxRepository(Tree(files.recorded), self._cluster, prefix)

    def manifests(self, charts: Sequence[Chart], hashes: Mapping[str, ConfigHashes]) -> Manifests:
        if not self.project.config.releases:
            return Manifests(Tree(), {})
        return write_with_versions(charts, self.options, partial(self._generate, hashes))

    def _generate(
        self, hashes: Mapping[str, ConfigHashes], versions: Mapping[str, str]
    ) -> Manifests:
        config = self.project.config
        draft = ManifestSet(
            self.project, self.manifest_inputs, _TEMPLATES,
            app_name=self.name, app_version=self.version, charts=versions,
        )  # fmt: skip
        is_oci = self._address.startswith("oci://")
        draft.variables["repository"] = {
            "name": self.name or "charts",
            "namespace": config.namespace,
            "url": self._address,
            "oci": is_oci,
            "oci_version": "v1" if binaries.numbers(config.target.flux) >= (2, 6) else "v1beta2",
        }
        draft.add_template(generated.ROOT, generated.ROOT_TEMPLATE, draft.setting("releases"))
        for path, template in generated.BASE.items():
            if path != REPOSITORY:
                draft.add_template(path, template, draft.setting("app"))
            elif not is_oci:
                draft.add_template(path, template, draft.setting("repository"))
        for name, release in config.releases.items():
            draft.add_release(name, hashes.get(name, ConfigHashes()), "values.yaml")
            if is_oci:
                variables = generated.release_variables(draft.variables, name, release)
                text = draft.templates.render("ocirepository.yaml.j2", variables)
                origin = draft.setting("releases", name)
                draft.add(f"{name}/ocirepository.yaml", text.encode(), origin)
        return draft.finish(self.options.images)

    def application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        own = self._application(charts, manifests)
        if own.manifests and self._address == _UNSET:
            progress.warn("repository is not set, and a build needs it to write the manifests")
        return replace(own, fetched=self._fetch(own, charts))

    @classmethod
    def fetch(cls, project: Project, sources: Sources, charts: Sequence[Chart]) -> list[str]:
        output = cls(project, Options(), sources)
        fetched = output._fetch(output._application((), output.manifests(charts, {})), charts)
        for other in other_clusters(project):
            sources.pins.keep(cls._pins_of(other))
        return [f"{one.release} is not pinned: {one.reason}" for one in fetched if one.reason]

    @classmethod
    def _pins_of(cls, project: Project) -> set[Pin]:
        """Return the pins that a project's sources and releases need;
        all where that is not known.
        """
        sources = Sources(project)
        try:
            with settings.override(offline=True):
                output = cls(project, Options(), sources)
                output._fetch(output._application((), Manifests(Tree(), {})), ())
        except ChartquiltError:
            return set(sources.pins.locked)
        own = {pin for pin in sources.pins.locked if pin.source in project.config.sources}
        return own | sources.pins.used

    def require_settings(self) -> None:
        if self.project.config.releases and not self.project.config.repository:
            sample = "write repository: oci://HOST/PATH, where the charts will be published"
            raise self.project.error(("repository",), "is required with releases", next=sample)

    def adapt(self, rule: Rule) -> Rule:
        return with_unused_charts(rule)

    def write(self, application: Application, *, rejected: bool) -> Path:
        self.require_settings()
        project = self.project
        folders = chart_folders(project, application.charts, rejected=rejected)
        files = application.manifests or None
        aside = listed_folder(project, ["rejected", MANIFESTS], files)
        if rejected:
            folders.append(aside)
        else:
            folders += [listed_folder(project, [MANIFESTS], files), replace(aside, files=None)]
        replace_folders(project, folders, self.files_read)
        return folders[0].path.parent

    @property
    def files_read(self) -> Collection[str]:
        return self.repository.files if self.repository else ()

    def _application(self, charts: Sequence[PackagedChart], manifests: Manifests) -> Application:
        is_published = bool(manifests.tree) and self._address.startswith("oci://")
        return Application(
            self.label,
            tuple(charts),
            manifests.tree,
            makes_namespaces=False,
            repository=self.repository,
            installer="flux",
            manifests_version=self.version if is_published else "",
        )

    def _fetch(
        self, application: Application, built: Sequence[Chart | PackagedChart]
    ) -> tuple[FetchedChart, ...]:
        fetched = fetch_charts(
            self.project, self.sources, application, built, self._address, self._folders
        )
        self._missed = tuple(one.reason for one in fetched if one.reason)
        return fetched


def _cluster_folder(project: Project) -> str | None:
    name = project.config.manifests
    if name is None:
        return None
    path = project.path(name, ("manifests",))
    if not path.is_dir():
        raise project.error(("manifests",), f"names {name}, which is not a folder")
    if not path.is_relative_to(project.root):
        raise project.error(
            ("manifests",),
            f"names {name}, which lies outside the project",
            next=f"move {project.file.name} to the root of the Flux repository",
        )
    return path.relative_to(project.root).as_posix()


def _folder_in_git(project: Project) -> str:
    """Return where the project lies within its git repository; empty at its root,
    or without one.
    """
    root = project.at[0] if project.at else project.root
    top = next((one for one in (root, *root.parents) if os.path.lexists(one / ".git")), root)
    return "" if top == root else root.relative_to(top).as_posix()


OUTPUT = FluxOutput
