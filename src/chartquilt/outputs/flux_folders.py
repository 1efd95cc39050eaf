"""The charts that lie unpacked in a Flux repository, and that source-controller packages."""

from __future__ import annotations

import posixpath
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble
from chartquilt.charts.dependencies import Download
from chartquilt.charts.packaged import PackagedChart, package
from chartquilt.charts.read import metadata_of
from chartquilt.flux.read.files import ProjectFiles
from chartquilt.project.config import Source
from chartquilt.project.project import Project
from chartquilt.render.chart_source import chart_source
from chartquilt.render.kustomize import FluxTree
from chartquilt.render.repository import BOOTSTRAP
from chartquilt.render.stores import reference_to, stores_of
from chartquilt.sources.arrange import Arranged
from chartquilt.yaml.data import dig

ChartFolders = dict[tuple[str, str], tuple[str, Tree]]
"""By a HelmRelease's namespace and name: its chart's folder, and the files that make the chart."""


def read_chart_folders(project: Project, flux: FluxTree, prefix: str) -> ChartFolders:
    """Return the folder and files of each release's chart that lies unpacked in the project.

    `prefix` is the project's folder within its git repository.
    """
    followed = {found.applied_by for found in flux.objects}
    own = {
        reference_to(dig(found.body, "spec", "sourceRef"), found.namespace)
        for found in flux.kustomizations
        if (found.namespace, found.name) in followed
    }
    stores, folders = stores_of(flux), {}
    for found in (found for found in flux.objects if found.kind == "HelmRelease"):
        source = chart_source(found, stores)
        if source.folder and (source.reference in own or source.reference[2] == BOOTSTRAP):
            folder = posixpath.relpath(f"/{source.folder.lstrip('/')}", f"/{prefix}")
            if files := _with_dependencies(ProjectFiles(project), folder):
                folders[found.namespace, found.name] = folder, files
    return folders


def _with_dependencies(files: ProjectFiles, folder: str) -> Tree:
    """Return the chart in `folder`, and those that it names with ``file://``."""
    todo = [folder]
    for one in todo:
        if files.read(posixpath.normpath(f"{one}/Chart.yaml")) is None:
            continue
        own = {posixpath.relpath(path, one): files.read(path) or b"" for path in files.below(one)}
        with suppress(ChartquiltError):  # Packaging reports it.
            for dependency in metadata_of(Tree.of(own), "").dependencies:
                scheme, _, path = dependency.repository.partition("://")
                other = posixpath.normpath(posixpath.join(one, path))
                if scheme == "file" and other not in todo:
                    todo.append(other)
    return Tree.of(files.recorded)


def package_folder(project: Project, folder: str, files: Tree, download: Download) -> PackagedChart:
    """Return the chart in `folder` of `files`, as if it were a source that nothing changes."""
    sources = {"repository": Source(path=".", charts=(folder,))}
    alone = replace(project, config=structs.replace(project.config, sources=sources, tokens={}))
    (chart,) = assemble(alone, {"repository": Arranged(files, {})}, download, as_flux=True)
    return package(chart)
