"""Unpack a chart's dependencies into its source, so that patches can reach them.

A patch names a file of a subchart as ``charts/<name>/...``. Where the source has that subchart as
an archive, or not at all, it is *opened* before the series is applied: its files are put into that
folder, with an `OPENED_MARK`. From there on they are upstream's files like any others.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from chartquilt.base import progress, semver
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.charts import read
from chartquilt.charts.dependencies import download_for, is_downloadable
from chartquilt.charts.metadata import Metadata
from chartquilt.patches.apply import sections_of
from chartquilt.patches.files import Draft, candidates
from chartquilt.patches.model import Section
from chartquilt.patches.series import Entry, Series
from chartquilt.sources.load import Sources

_MARK = File(b"chartquilt has unpacked this dependency, so that patches can change it.\n")
DECLARING = "Chart.yaml", "requirements.yaml"
"""The files in which a chart lists its dependencies."""


def load_upstream(sources: Sources, series: Series) -> Tree:
    """Return the files that `series` is applied to: its source, with the subcharts it reaches."""
    return open_subcharts(sources.tree(series.source), series, sources)


def open_subcharts(tree: Tree, series: Series, sources: Sources, also: Iterable[str] = ()) -> Tree:
    """Open each subchart into which a patch, an ``exclude`` or one of the paths `also` leads."""
    source = sources.project.config.sources.get(series.source)
    paths = [*also, *(source.exclude if source else ())]
    for entry in series.entries:
        if b"charts/" in entry.data:
            paths += [path for _, named in _sections(entry) for path in named]
    # A subchart's folder sorts before those of its own subcharts.
    for folder in sorted({folder for path in paths for folder in _subchart_folders(path)}):
        tree = _open(tree, folder, series, sources)
    return tree


def open_all(tree: Tree, series: Series, sources: Sources, charts: Iterable[str]) -> Tree:
    """Open every subchart of the charts in these folders, as far as it can be had."""
    todo = list(charts)
    for chart in todo:
        metadata = metadata_at(_declared(tree, chart, series), chart)
        names = {one.name for one in metadata.dependencies} if metadata else set()
        for name in sorted(names | {one.name for one in subcharts_of(tree, chart)}):
            folder = posixpath.join(chart, "charts", name)
            try:
                tree = _open(tree, folder, series, sources)
            except ChartquiltError as error:
                progress.warn(f"{folder} is not in the work tree: {error.message}")
            if f"{folder}/Chart.yaml" in tree:
                todo.append(folder)
    return tree


def _subchart_folders(path: str) -> Iterator[str]:
    """Yield the folders that may be subcharts: ``web/charts/db`` for ``web/charts/db/a.yaml``."""
    parts = path.split("/")
    for index, part in enumerate(parts[:-2]):
        if part == "charts":
            yield "/".join(parts[: index + 2])


def _open(tree: Tree, folder: str, series: Series, sources: Sources) -> Tree:
    """Return `tree` with the subchart `folder` opened, if its chart packs or downloads one."""
    if f"{folder}/Chart.yaml" in tree:
        return tree
    holder, name = posixpath.split(folder)
    chart = posixpath.dirname(holder)
    declared = _declared(tree, chart, series)
    parent = metadata_at(declared, chart)
    is_held = any(one.name == name for one in _held(declared, holder))
    if parent is None or is_held or f"{folder}/Chart.yaml" in declared:
        return tree
    packed = {path: one for path, one in _archives(declared, chart).items() if one.name == name}
    if added := [path for path in packed if declared[path] != tree.get(path)]:
        raise ChartquiltError(
            f"a patch adds this archive, so no other can change the subchart {name} in it",
            file=added[0],
            next=f"let the patch add the folder {folder} instead",
        )
    by_version = {one.version: declared[path].data for path, one in packed.items()}
    archives = _chosen(parent, name, by_version, sources)
    if len(archives) > 1:
        raise ChartquiltError(
            f"{parent.name} has several versions of {name}, so {folder} could mean either",
            next="patch the dependency as a source of its own",
        )
    if not archives:
        return tree
    files = read.unpack(archives.pop(), f"the dependency {name} of {parent.name}")
    opened = files.changed({read.OPENED_MARK: _MARK}).prefixed(folder)
    return tree.changed(opened, removed=packed)


def _chosen(parent: Metadata, name: str, packed: dict[str, bytes], sources: Sources) -> set[bytes]:
    """Return the archives of the subchart `name` that a build uses. `packed` are by version."""
    asked = [one for one in parent.dependencies if one.name == name]
    if not asked:
        return set(packed.values())
    archives: set[bytes] = set()
    for dependency in asked:
        if packed and not dependency.constraint:
            archives.update(packed.values())
        elif version := semver.best(packed, dependency.constraint):
            archives.add(packed[version])
        elif is_downloadable(dependency.repository):
            archives.add(download_for(parent.name, dependency, sources.dependency))
    return archives


def _declared(tree: Tree, chart: str, series: Series) -> Tree:
    """Return the files that say which subcharts `chart` has, as the series will leave them.

    A patch may raise a constraint, and the version to open is the one that the build then asks for.
    """
    inside = re.escape(posixpath.join(chart, ""))
    decides = re.compile(
        rf"{inside}(Chart\.yaml|requirements\.yaml|charts/[^/]+(\.tgz|/Chart\.yaml))"
    ).fullmatch
    files = Tree({path: file for path, file in tree.items() if decides(path)})
    for entry in series.entries:
        files = _with_sections(files, entry, decides)
    return files


def _with_sections(files: Tree, entry: Entry, is_wanted: Callable[[str], object]) -> Tree:
    """Apply the sections of a patch that are about wanted files, and that fit."""
    for section, paths in _sections(entry):
        if any(map(is_wanted, paths)):
            with suppress(ChartquiltError):
                draft = Draft(files, entry.strip, fuzz=2)
                draft.apply([section])
                files = draft.finish()
    return files


def _sections(entry: Entry) -> list[tuple[Section, list[str]]]:
    """Return a patch's sections with their paths. Applying the patch reports a faulty one."""
    try:
        return [(section, candidates(section, entry.strip)) for section in sections_of(entry)]
    except ChartquiltError:
        return []


def metadata_at(tree: Tree, chart: str) -> Metadata | None:
    """Return the metadata of the chart in the folder `chart`. Packaging reports a faulty one."""
    paths = {name: posixpath.join(chart, name) for name in DECLARING}
    files = Tree({name: tree[path] for name, path in paths.items() if path in tree})
    try:
        return read.metadata_of(files, "")
    except ChartquiltError:
        return None


def subcharts_of(tree: Tree, chart: str) -> list[Metadata]:
    """Return the subcharts that `chart` holds, as folders or as archives."""
    return [*_archives(tree, chart).values(), *_held(tree, posixpath.join(chart, "charts"))]


def _held(tree: Tree, holder: str) -> list[Metadata]:
    """Return the charts whose folders lie in `holder`, whatever those are called."""
    folders = sorted({path.partition("/")[0] for path in tree.under(holder)})
    return [one for folder in folders if (one := metadata_at(tree, f"{holder}/{folder}"))]


def _archives(tree: Tree, chart: str) -> dict[str, Metadata]:
    """Return the metadata of each archive in the folder ``charts`` of `chart`, by its path."""
    folder = posixpath.join(chart, "charts")
    found = {}
    for path, file in tree.items():
        if path.endswith(".tgz") and posixpath.dirname(path) == folder:
            with suppress(ChartquiltError):
                found[path] = read.metadata_of(read.unpack(file.data, path), "")
    return found
