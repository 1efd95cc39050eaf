"""What a build supplies itself, and so is no change that a fork has made."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress

from chartquilt.base import semver
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.charts.assemble import charts_in
from chartquilt.charts.dependencies import is_downloadable
from chartquilt.charts.opening import (
    metadata_at,
    subcharts_of,
)
from chartquilt.outputs.vendor import chart_files
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import Project
from chartquilt.series.merge import FileMerge, merge_file
from chartquilt.series.repository import differing, with_files
from chartquilt.sources.load import Sources
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_list, dig_text


def pin_as_the_copy_has(copy: Tree, sources: Sources) -> None:
    """Pin each dependency at the version that the copy holds or locks, and not at the newest."""
    for chart in charts_in(copy):
        parent = metadata_at(copy, chart)
        versions = _locked_versions(copy, chart)
        versions |= {one.name: one.version for one in subcharts_of(copy, chart)}
        for one in parent.dependencies if parent else ():
            version = versions.get(one.name, "")
            if is_downloadable(one.repository) and semver.satisfies(version, one.constraint):
                with suppress(ChartquiltError):  # A step that needs the chart says so.
                    sources.prefer(one.name, one.constraint, one.repository, version)


def _locked_versions(tree: Tree, chart: str) -> dict[str, str]:
    path = posixpath.join(chart, "Chart.lock")
    with suppress(ChartquiltError, KeyError):
        locked = dig_list(yamlread.load(tree[path].data, path, scalars.as_typed), "dependencies")
        return {dig_text(one, "name"): dig_text(one, "version") for one in locked}
    return {}


def lacking_subcharts(copy: Tree) -> Iterator[str]:
    """Yield the folder of each dependency that a chart of the copy lists and does not hold."""
    for chart in charts_in(copy):
        parent, held = metadata_at(copy, chart), {one.name for one in subcharts_of(copy, chart)}
        for name in sorted({one.name for one in parent.dependencies} - held) if parent else ():
            yield posixpath.join(chart, "charts", name)


def vendored_charts(project: Project, source: str, sources: Sources) -> dict[str, Tree]:
    """Return what ``vendor`` writes for each chart of the source, by the chart's folder there."""
    build = Pipeline(project, sources=sources)
    try:
        charts = [chart for chart in build.charts if chart.source == source]
    except ChartquiltError:
        own = project.config.sources[source]
        changing = own.version, own.app_version, own.chart_names, own.copy, own.append, own.rename
        if any(changing) or project.config.tokens:
            raise
        return {}
    trees = {name: arranged.tree for name, arranged in build.arranged.items()}
    origin = build.arranged[source].origin
    return {
        posixpath.dirname(origin(chart.paths["Chart.yaml"])): chart_files(chart, trees)
        for chart in charts
    }


def without_settings(copy: Tree, tree: Tree, vendored: Mapping[str, Tree], place: str) -> Tree:
    """Take out of `copy` what a build does after patching, or it would be done twice.

    That is a stamp, a token, a copied file or a downloaded subchart: all by which `vendored`
    differs from the patched source `tree`.
    """
    files: dict[str, File | None] = {}
    for folder, written in vendored.items():
        if place not in ("", folder):
            continue
        built, own = (
            one.prefixed(folder) if folder else one for one in (written, tree.under(folder))
        )
        for path in differing(built, own):
            if not _is_in_changed_subchart(path, folder, built, copy):
                merged = merge_file(
                    FileMerge(path, built.get(path), own.get(path), copy.get(path), None), ""
                )
                if merged.conflict and path in own and path in built:
                    raise ChartquiltError(
                        "the copy has other text where the source's settings change this file",
                        file=path,
                        next="bring the source's version, tokens or append in line with the copy",
                    )
                files[path] = copy.get(path) if merged.conflict else merged.result
    return with_files(copy, files)


def _is_in_changed_subchart(path: str, chart: str, built: Tree, copy: Tree) -> bool:
    """Return whether `path` lies in a subchart's folder in which the copy and a build differ."""
    holder = posixpath.join(chart, "charts", "")
    name, is_folder, _ = path.removeprefix(holder).partition("/")
    return (
        path.startswith(holder)
        and bool(is_folder)
        and built.under(holder + name) != copy.under(holder + name)
    )
