"""A project's charts at any state of its series, also at states that no build could package."""

from __future__ import annotations

import posixpath
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.assemble import assemble, chart_folders
from chartquilt.charts.chart import Chart
from chartquilt.charts.opening import open_subcharts
from chartquilt.charts.read import opened_marks
from chartquilt.patches.apply import Step, apply_patch
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline
from chartquilt.sources.arrange import Arranged

ChartFolder = tuple[str, str]
"""A source's name and a chart's folder in it. A patch may rename the chart, but not this."""

Charts = Mapping[ChartFolder, Chart | str]
"""Each chart, or a text that says why it cannot be assembled."""


@dataclass(frozen=True)
class SourceState:
    """One source at one point of its series: upstream's files, and the patches on top."""

    upstream: Tree
    entries: tuple[Entry, ...]


SeriesState = Mapping[str, SourceState]
"""The state of each source, by its name."""


class States:
    """The charts that the settings of `build` give at any state of its sources.

    Each state is assembled once. Threads may share one instance.
    """

    def __init__(self, build: Pipeline) -> None:
        self.build = build
        self._guard = threading.RLock()
        # Trees are known by their ids here, as a digest would have to read every file.
        self._applied: dict[tuple[int, Entry], Step] = {}
        for patched in build.patched.values():
            for step in patched.steps:
                self._applied[id(step.before), step.entry] = step
        self._trees: list[Tree] = []
        """Keeps the trees alive whose ids are keys, since a dead object's id is used again."""
        self._latest: Charts = {(chart.source, chart.folder): chart for chart in build.charts}
        finished = tuple(id(patched.tree) for patched in build.patched.values())
        self._charts: dict[tuple[int, ...], Charts] = {finished: self._latest}

    @lazy
    def whole(self) -> SeriesState:
        """The state with every patch applied."""
        return {
            name: SourceState(patched.upstream, self.build.series[name].entries)
            for name, patched in self.build.patched.items()
        }

    def opened_like(self, source: str, state: SourceState, other: SourceState) -> SourceState:
        """Return `state` with the subcharts opened that the patches of `other` reach.

        Otherwise the first patch to a subchart would look like a new upstream.
        """
        if state.upstream is other.upstream:
            return state
        marks = [path for path in opened_marks(other.upstream) if path not in state.upstream]
        if not marks:
            return state
        series, sources = self.build.series[source], self.build.sources
        return replace(state, upstream=open_subcharts(state.upstream, series, sources, marks))

    def apply(self, source: str, state: SourceState) -> list[Step] | None:
        """Apply each patch of `state` in turn. Return None if one does not apply."""
        steps: list[Step] = []
        tree = state.upstream
        with self._guard:
            for entry in state.entries:
                key = id(tree), entry
                if key not in self._applied:
                    fuzz = self.build.project.config.sources[source].fuzz
                    try:
                        self._applied[key] = apply_patch(tree, entry, fuzz)
                    except ChartquiltError:
                        return None
                steps.append(self._applied[key])
                tree = steps[-1].after
        return steps

    def charts(self, state: SeriesState) -> Charts | None:
        """Return the charts at `state`, or None if one of its patches does not apply.

        A source that `state` does not name has all its patches.
        """
        trees = {}
        for name, whole in self.whole.items():
            source_state = state.get(name, whole)
            steps = self.apply(name, source_state)
            if steps is None:
                return None
            trees[name] = steps[-1].after if steps else source_state.upstream
        key = tuple(id(tree) for tree in trees.values())
        with self._guard:
            if key not in self._charts:
                self._trees += trees.values()
                self._latest = self._reusing_latest(self._assemble(trees))
                self._charts[key] = self._latest
            return self._charts[key]

    def _reusing_latest(self, charts: Charts) -> Charts:
        """Put in the latest state's charts where they are the same, so each is packaged once."""
        result = dict(charts)
        for folder, chart in charts.items():
            if same_chart(self._latest.get(folder), chart):
                result[folder] = self._latest[folder]
        return result

    def _assemble(self, patched: Mapping[str, Tree]) -> Charts:
        """Return the charts of the patched sources, with a reason for each that cannot be had."""
        trees = {}
        charts: dict[ChartFolder, Chart | str] = {}
        for name, tree in patched.items():
            try:
                trees[name] = self.build.arrangements[name].apply(tree)
            except ChartquiltError as error:
                for chart in self.build.charts:
                    if chart.source == name:
                        charts[name, chart.folder] = error.message
        folders = [
            (name, path) for name in trees for path in self._chart_paths(name, trees[name].tree)
        ]
        try:
            charts.update(self._assemble_together(folders, trees))
        except ChartquiltError:
            for folder in folders:
                charts[folder] = self._assemble_alone(folder, folders, trees)
        return charts

    def _chart_paths(self, source: str, tree: Tree) -> tuple[str, ...]:
        """Return the folders of a source's charts, less those that only a later patch adds."""
        try:
            return chart_folders(self.build.project, source, tree)
        except ChartquiltError:
            final = (chart.folder for chart in self.build.charts if chart.source == source)
            return tuple(path for path in final if posixpath.join(path, "Chart.yaml") in tree)

    def _assemble_alone(
        self, folder: ChartFolder, folders: list[ChartFolder], trees: Mapping[str, Arranged]
    ) -> Chart | str:
        """Assemble one chart with its dependencies, so that another's fault does not stop it."""
        todo = [chart for chart in self.build.charts if (chart.source, chart.folder) == folder]
        needed = {folder}
        while todo:
            chart = todo.pop()
            needed.add((chart.source, chart.folder))
            todo += chart.subcharts.values()
        try:
            return self._assemble_together([one for one in folders if one in needed], trees)[folder]
        except ChartquiltError as error:
            return f"{error.file}: {error.message}" if error.file else error.message

    def _assemble_together(
        self, folders: Collection[ChartFolder], trees: Mapping[str, Arranged]
    ) -> dict[ChartFolder, Chart]:
        """Assemble as a build would if its configuration named just these charts."""
        project = self.build.project
        sources = {}
        for name, source in project.config.sources.items():
            paths = tuple(path or "." for owner, path in folders if owner == name)
            sources[name] = structs.replace(source, charts=paths)
        project = replace(project, config=structs.replace(project.config, sources=sources))
        charts = assemble(project, trees, self.build.sources.dependency)
        return {(chart.source, chart.folder): chart for chart in charts}


def same_chart(one: object, other: object) -> bool:
    """Return whether two charts have the same files, or the same reason to be missing."""
    if isinstance(one, Chart) and isinstance(other, Chart):
        return one is other or one.files == other.files
    return one == other
