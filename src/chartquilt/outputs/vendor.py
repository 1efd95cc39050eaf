"""Patched charts as folders to commit. Unlike an archive, they keep the source's very bytes."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.text import decode
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.read import BOM, metadata_of
from chartquilt.patches.series import Series
from chartquilt.project.line_ends import tree_as_committed
from chartquilt.project.project import Project
from chartquilt.yaml import nodes as yamlnodes, write as yamlwrite

_STAMPED = ("name", "version", "appVersion")


@dataclass(frozen=True)
class VendoredChart:
    """A chart's folder, what it should hold, and how it differs from that now."""

    folder: Path
    files: Tree
    differences: Mapping[str, str]
    """By path: ``missing``, ``extra``, ``changed`` or ``mode``."""

    def write(self) -> None:
        if self.differences:
            disk.replace_folder(self.files, self.folder)


def compare_vendored(
    project: Project,
    charts: Sequence[Chart],
    trees: Mapping[str, Tree],
    series: Mapping[str, Series],
    to: Path,
) -> list[VendoredChart]:
    """Compare each chart with its folder below `to`. `trees` are the sources, patched.

    A folder that is not safe to replace is an error, before any is written.
    """
    if to.exists() and not to.is_dir():
        raise UsageError(f"--to names {to}, which is not a folder")
    inputs = [*_inputs(project), *(e.path for s in series.values() for e in s.entries)]
    found: dict[str, VendoredChart] = {}
    for chart in charts:
        folder = to / chart.name
        if chart.name in found:
            raise ChartquiltError(
                f"two charts are called {chart.name}, and both would be written to {folder}",
                next="rename one with its source's chartNames, or leave it out with charts",
            )
        _refuse_unsafe(project, charts, folder, inputs)
        files = chart_files(chart, trees)
        present = disk.read_folder(folder) if folder.is_dir() else Tree()
        if present and present != files:
            present = tree_as_committed(folder, present)
        found[chart.name] = VendoredChart(folder, files, dict(_differences(files, present)))
    return list(found.values())


def chart_files(chart: Chart, trees: Mapping[str, Tree]) -> Tree:
    """The chart's folder in its source, with stamps, tokens and its dependencies under charts/.

    Files that ``.helmignore`` lists stay. A link that leaves the folder becomes a copy.
    """
    if not chart.paths:  # It was downloaded.
        return chart.files
    tree = trees[chart.source]
    own = tree.under(tree.resolve(chart.folder))
    files = {path: file for path, file in own.items() if not _leaves(own, path)}
    for path, real in chart.paths.items():
        if path not in files and not any(str(up) in files for up in Path(path).parents):
            files[path] = tree[real]
    files["Chart.yaml"] = _stamped(tree[chart.paths["Chart.yaml"]], chart)
    if "values.yaml" in chart.paths:
        values, packaged = tree[chart.paths["values.yaml"]], chart.files["values.yaml"].data
        if values.data.removeprefix(BOM) != packaged:
            files["values.yaml"] = File(packaged, values.mode)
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


def _leaves(tree: Tree, path: str) -> bool:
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


def _inputs(project: Project) -> Iterator[Path]:
    """The project's files and folders that a build reads, but for its patches."""
    config = project.config
    named: list[str | None] = [config.manifests, *(r.values for r in config.releases.values())]
    for source in config.sources.values():
        named += source.path, source.archive, *source.copy.values(), *source.append.values()
    yield project.file
    yield from (project.root / name for name in named if name)


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _refuse_unsafe(
    project: Project, charts: Sequence[Chart], folder: Path, inputs: Sequence[Path]
) -> None:
    def refusal(problem: str, next: str = "give --to another folder") -> ChartquiltError:
        return ChartquiltError(f"{problem}; nothing was written", file=str(folder), next=next)

    # Links in an absolute --to are the user's own choice.
    trusted = folder.parent if folder.is_absolute() else Path()
    disk.refuse_links(trusted, folder.relative_to(trusted))
    real = folder.resolve()
    for path in inputs:
        if path.resolve().is_relative_to(real):
            raise refusal(f"the chart would replace {project.label(path)}, which the build reads")
    for chart in () if real.is_relative_to(project.root / "build") else charts:
        source = project.config.sources[chart.source]
        # Without `charts`, every chart that lies in a source is taken for one of its own.
        read = Path(source.path or "", chart.folder if source.charts else "")
        if source.path and _overlap(real, (project.root / read).resolve()):
            raise refusal(f"source {chart.source} would read the vendored chart as upstream")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / "Chart.yaml").is_file()):
        raise refusal("this is no chart's folder, as it lacks a Chart.yaml", "move it away")
    if any(".git" in (*folders, *files) for _, folders, files in os.walk(folder)):
        raise refusal("the folder holds a git repository", "move it away")
