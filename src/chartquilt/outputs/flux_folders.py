"""The charts that lie unpacked in a Flux repository, and that source-controller packages."""

from __future__ import annotations

import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace

from msgspec import structs

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble
from chartquilt.charts.dependencies import Download
from chartquilt.charts.packaged import PackagedChart, describe_chart, package
from chartquilt.charts.read import metadata_of
from chartquilt.flux.read.files import Files
from chartquilt.flux.read.source_files import SourceFiles, ignore_files
from chartquilt.project.config import Source
from chartquilt.project.project import Project
from chartquilt.render.chart_source import chart_source
from chartquilt.render.kustomize import FluxTree
from chartquilt.render.repository import BOOTSTRAP
from chartquilt.render.stores import reference_to, stores_of
from chartquilt.sources.arrange import Arranged
from chartquilt.yaml.data import dig


@dataclass(frozen=True)
class ChartFolder:
    """A release's chart that lies in the project: a folder, or an archive."""

    path: str
    files: Tree
    """By their paths in the project. Without any, `why_absent` is a clause that says why."""
    why_absent: str = ""


ChartFolders = dict[tuple[str, str], ChartFolder]
"""By a HelmRelease's namespace and name."""


def read_chart_folders(repository: Files, flux: FluxTree, prefix: str) -> ChartFolders:
    """Return each release's chart that lies in the project, and read its ``valuesFiles``.

    `prefix` is the project's folder within its git repository.
    """
    followed = {found.applied_by for found in flux.objects}
    own = {
        reference_to(dig(found.body, "spec", "sourceRef"), found.namespace)
        for found in flux.kustomizations
        if (found.namespace, found.name) in followed
    }
    stores, ignored, folders = stores_of(flux), ignore_files(repository), {}
    for found in (found for found in flux.objects if found.kind == "HelmRelease"):
        source = chart_source(found, stores)
        if not source.folder or not (source.reference in own or source.reference[2] == BOOTSTRAP):
            continue
        spec = dig(stores[source.reference].body, "spec") if source.is_present else None
        files = SourceFiles(repository, prefix, ignored, spec)
        path = source.in_project(prefix)
        for name in source.values_files:
            files.read(source.in_project(prefix, name))
        if chart := _with_dependencies(files, path):
            folders[found.namespace, found.name] = ChartFolder(path, chart)
        elif not (path.startswith("../") or dig(spec, "include") or dig(spec, "recurseSubmodules")):
            why = files.why_absent(posixpath.join(path, "Chart.yaml")) or "has no Chart.yaml"
            folders[found.namespace, found.name] = ChartFolder(path, chart, why)
    return folders


def _with_dependencies(files: Files, folder: str) -> Tree:
    """Return the chart at `folder`, and those that it names with ``file://``."""
    if archive := files.read(folder):
        return Tree.of({folder: archive})
    found: dict[str, bytes] = {}
    todo = [folder]
    for one in todo:
        if files.read(posixpath.normpath(f"{one}/Chart.yaml")) is None:
            continue
        found |= {path: files.read(path) or b"" for path in files.below(one)}
        with suppress(ChartquiltError):  # Packaging reports it.
            for dependency in metadata_of(Tree.of(found).under(one), "").dependencies:
                scheme, _, path = dependency.repository.partition("://")
                other = posixpath.normpath(posixpath.join(one, path))
                if scheme == "file" and other not in todo:
                    todo.append(other)
    return Tree.of(found)


def package_folder(project: Project, chart: ChartFolder, download: Download) -> PackagedChart:
    """Return the chart as if it were a source that nothing changes.

    This follows ``Build`` in source-controller's internal/helm/chart/builder_local.go.
    """
    folder, files = chart.path, chart.files
    if folder in files:
        return describe_chart(folder, files[folder].data)
    sources = {"repository": Source(path=".", charts=(folder,))}
    alone = replace(project, config=structs.replace(project.config, sources=sources, tokens={}))
    (assembled,) = assemble(alone, {"repository": Arranged(files, {})}, download, as_flux=True)
    return package(assembled)
