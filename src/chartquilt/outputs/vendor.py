"""Patched charts as folders to commit. Unlike an archive, they keep the source's very bytes."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chartquilt.base import cache, disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.text import decode
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.read import BOM, OPENED_MARK, metadata_of
from chartquilt.outputs.folders import OutputFolder, refuse_loss, replace_folders
from chartquilt.project.line_ends import tree_as_committed
from chartquilt.project.project import Project
from chartquilt.tools.git import run_git
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.data import dig_text

_STAMPED = ("name", "version", "appVersion")


@dataclass(frozen=True)
class VendoredChart:
    """A chart's folder, what it should hold, and how it differs from that now."""

    folder: OutputFolder
    differences: Mapping[str, str]
    """By path: ``missing``, ``extra``, ``changed`` or ``mode``."""


def places(
    charts: Sequence[Chart], to: str | None, into: str | None
) -> tuple[Path, dict[Path, Chart]]:
    """Return the folder that holds the charts' folders, and each chart by its own.

    That is the folder of its name below `to`, or for a single chart the folder `into`.
    """
    if not into:
        return Path(to or ""), _folders_below(Path(to or ""), charts)
    if len(charts) != 1:
        names = " | ".join(chart.name for chart in charts)
        raise UsageError("--into takes one chart", next=f"add --chart {names}")
    folder = Path(os.path.abspath(into)) if Path(into).name in ("", "..") else Path(into)
    return folder.parent, {folder: charts[0]}


def _folders_below(to: Path, charts: Sequence[Chart]) -> dict[Path, Chart]:
    folders: dict[Path, Chart] = {}
    for chart in charts:
        if folders.setdefault(to / chart.name, chart) is not chart:
            raise ChartquiltError(
                f"two charts are called {chart.name}, and both would be written to "
                f"{to / chart.name}",
                next="rename one with its source's chartNames, or leave it out with charts",
            )
    return folders


def charts_named(charts: Sequence[Chart], names: Collection[str]) -> list[Chart]:
    """Return the charts with these `names`; all of them if there are no names."""
    known = [chart.name for chart in charts]
    for name in names:
        if name not in known:
            raise UsageError(f"there is no chart {name!r}{did_you_mean(name, known)}")
    return [chart for chart in charts if not names or chart.name in names]


def compare_vendored(
    project: Project,
    charts: Sequence[Chart],
    folders: Mapping[Path, Chart],
    trees: Mapping[str, Tree],
    to: Path,
    also_read: Collection[str],
) -> tuple[list[VendoredChart], list[Path]]:
    """Compare each chart with its folder in `to`, and list what a killed run left there.

    `charts` are all of the project's, and `trees` are their sources, patched. A folder that is
    not safe to replace is an error.
    """
    if to.exists() and not to.is_dir():
        raise UsageError(f"--to names {to}, which is not a folder")
    found = []
    with disk.locked(to) if to.is_dir() else nullcontext():
        for path, chart in folders.items():
            _refuse_place(project, charts, path)
            files = chart_files(chart, trees)
            why_foreign = partial(_why_foreign, path, chart.name)
            folder = OutputFolder(path, files, why_foreign, unsaved=partial(_unsaved, path, files))
            refuse_loss(project, folder, also_read)
            present = disk.read_folder(path) if path.is_dir() else Tree()
            if present and present != files:
                present = tree_as_committed(path, present)
            found.append(VendoredChart(folder, dict(_differences(files, present))))
        return found, disk.leftovers(to)


def write_vendored(
    project: Project, charts: Sequence[VendoredChart], to: Path, also_read: Collection[str]
) -> None:
    """Write the charts that differ. What a killed run left goes even if none does."""
    with disk.changing(to):
        stale = [chart.folder for chart in charts if chart.differences]
    replace_folders(project, stale, also_read)
    for chart in charts:
        digests = [cache.sha256(file.data) for file in (chart.folder.files or Tree()).values()]
        cache.remember(_written_key(chart.folder.path), digests)


def _written_key(folder: Path) -> str:
    return cache.key("vendored", os.fsencode(folder.resolve()))


def _unsaved(folder: Path, wanted: Tree) -> Tree:
    """Return the files of `folder` that would go, and that are neither in git nor last written."""
    if not folder.is_dir():
        return Tree()
    written = set(cache.recall(_written_key(folder), list[str]) or ())
    in_git = _unchanged_in_git(folder)
    unsaved = {}
    for path, file in disk.read_folder(folder).items():
        stays = path in wanted and wanted[path].data == file.data
        if not stays and path not in in_git and cache.sha256(file.data) not in written:
            unsaved[path] = file
    return Tree(unsaved)


def _unchanged_in_git(folder: Path) -> set[str]:
    """Return the files whose content git's index has. The tag H shows that git watches a file."""
    if not shutil.which("git"):
        return set()
    listing = run_git(folder, "ls-files", "-z", "-v", "--cached", "--modified", check=False).stdout
    rows = [row.partition(" ") for row in os.fsdecode(listing).split("\0")]
    watched = {path for tag, _, path in rows if tag == "H"}
    return watched - {path for tag, _, path in rows if tag != "H"}


def chart_files(chart: Chart, trees: Mapping[str, Tree]) -> Tree:
    """Return the chart's folder in its source, with stamps, tokens and its dependencies under
    charts/.

    Files that ``.helmignore`` lists stay. A link that leaves the folder becomes a copy.
    """
    if not chart.paths:  # It was downloaded.
        return chart.files
    tree = trees[chart.source]
    own = tree.under(tree.resolve(chart.folder))
    files = {path: file for path, file in own.items() if not _is_link_out_of(own, path)}
    files.pop(OPENED_MARK, None)
    for path, real in chart.paths.items():
        if path not in files and not any(str(up) in files for up in Path(path).parents):
            files[path] = tree[real]
    files["Chart.yaml"] = _stamped(tree[chart.paths["Chart.yaml"]], chart)
    if "values.yaml" in chart.paths:
        values, packaged = tree[chart.paths["values.yaml"]], chart.files["values.yaml"].data
        if values.data.removeprefix(BOM) != packaged:
            files["values.yaml"] = File(packaged, values.mode)
    for path in chart.replaced:
        files = {p: f for p, f in files.items() if not _overlap(Path(p), Path(path))}
    for path, part in _subcharts(chart, trees):
        # What lay in its place is dropped, and so is a link on the way there.
        files = {p: f for p, f in files.items() if not _overlap(Path(p), Path(path))}
        files |= {path: part} if isinstance(part, File) else dict(part.prefixed(path))
    return Tree(files)


def _subcharts(chart: Chart, trees: Mapping[str, Tree]) -> Iterator[tuple[str, Tree | File]]:
    inner = posixpath.join(chart.folder, "charts/")
    for name, subchart in chart.subcharts.items():
        if f"charts/{name}/Chart.yaml" not in chart.files:  # An alias.
            continue
        lies_within = subchart.source == chart.source and subchart.folder.startswith(inner)
        path = f"charts/{subchart.folder.removeprefix(inner) if lies_within else name}"
        tree = trees[subchart.source]
        archive = tree.get(tree.resolve(subchart.folder)) if lies_within else None
        yield path, archive or chart_files(subchart, trees)


def _is_link_out_of(tree: Tree, path: str) -> bool:
    try:
        return tree[path].mode == LINK and not tree.resolve(path)
    except ChartquiltError:
        return True


def _stamped(original: File, chart: Chart) -> File:
    """Chart.yaml with the packaged chart's name and versions, and its own comments and layout."""
    packaged = chart.files["Chart.yaml"]
    wanted = metadata_of(Tree({"Chart.yaml": packaged}), "").fields
    present = metadata_of(Tree({"Chart.yaml": original}), "").fields
    changed = {key: wanted[key] for key in _STAMPED if wanted.get(key) != present.get(key)}
    if not changed:
        return original
    text = decode(original.data, "Chart.yaml")
    root = yamlnodes.compose(text, "Chart.yaml")[0]
    found = {key: root.find(key) for key in changed}
    text = yamlnodes.replace_scalars(text, [(n, changed[k]) for k, n in found.items() if n])
    for key in (key for key, node in found.items() if node is None):
        text = text.rstrip("\n") + f"\n{key}: {yamlwrite.quote(changed[key])}\n"
    edited = File(text.encode(), original.mode)
    # An alias, or a file in flow style, may not take such an edit.
    try:
        is_right = metadata_of(Tree({"Chart.yaml": edited}), "").fields == present | changed
    except ChartquiltError:
        is_right = False
    return edited if is_right else packaged


def _differences(wanted: Tree, present: Tree) -> Iterator[tuple[str, str]]:
    for path in sorted({*wanted, *present}):
        if path not in present or path not in wanted:
            yield path, "extra" if path in present else "missing"
        elif wanted[path] != present[path]:
            yield path, "mode" if wanted[path].data == present[path].data else "changed"


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _refuse_place(project: Project, charts: Sequence[Chart], folder: Path) -> None:
    """Refuse a folder that a link leads to, or in which a source would find the chart."""
    # Links in an absolute --to are the user's own choice.
    trusted = folder.parent if folder.is_absolute() else Path()
    disk.refuse_links(trusted, folder.relative_to(trusted))
    real = folder.resolve()
    if real.is_relative_to(project.root / "build") or project.root.is_relative_to(real):
        return
    for chart in charts:
        source = project.config.sources[chart.source]
        # Without `charts`, every chart that lies in a source is taken for one of its own.
        read = Path(source.path or "", chart.folder if source.charts else "")
        if source.path and _overlap(real, (project.root / read).resolve()):
            raise ChartquiltError(
                f"source {chart.source} would read the vendored chart as upstream; "
                "nothing was written",
                file=str(folder),
                next="give --to another folder",
            )


def _why_foreign(folder: Path, chart: str, present: set[str]) -> str | None:
    """Return why `folder` is no earlier copy of the chart with the name `chart`, if it is not."""
    if "Chart.yaml" not in present:
        return "this is no chart's folder, as it lacks a Chart.yaml"
    file = folder / "Chart.yaml"
    name = dig_text(yamlread.load(disk.read_file(file), str(file), scalars.as_typed), "name")
    if name != chart:
        return f"the folder holds the chart {name or 'without a name'}, and not {chart}"
    return None
