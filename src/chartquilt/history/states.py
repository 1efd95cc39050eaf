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
from chartquilt.patches.apply import Step, apply_patch
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline

ChartFolder = tuple[str, str]
"""A source's name and a chart's folder in it. A patch may rename the chart, but not this."""

Charts = Mapping[ChartFolder, Chart | str]
"""Each chart, or a text that says why it cannot be assembled."""


@dataclass(frozen=True)
class SourceState:
    """One source: a tree, and the patches on top."""

    upstream: Tree
    entries: tuple[Entry, ...]


SeriesState = Mapping[str, SourceState]


class States:
    """The charts that the settings of `build` give, for whatever its sources hold."""

    def __init__(self, build: Pipeline) -> None:
        self.build = build
        self._guard = threading.RLock()
        self._steps = {
            (id(step.before), step.entry): step
            for patched in build.patched.values()
            for step in patched.steps
        }
        self._charts: dict[tuple[int, ...], Charts] = {}
        self._trees: list[Tree] = []
        self._last: Charts = {(chart.source, chart.folder): chart for chart in build.charts}
        self._charts[tuple(id(patched.tree) for patched in build.patched.values())] = self._last

    @lazy
    def whole(self) -> SeriesState:
        """The state with every patch applied."""
        return {
            name: SourceState(patched.upstream, self.build.series[name].entries)
            for name, patched in self.build.patched.items()
        }

    def steps(self, source: str, stack: SourceState) -> list[Step] | None:
        """Each patch of `stack` applied in turn; None where one does not apply."""
        steps: list[Step] = []
        with self._guard:
            for entry in stack.entries:
                tree = steps[-1].after if steps else stack.upstream
                if (id(tree), entry) not in self._steps:
                    try:
                        fuzz = self.build.project.config.sources[source].fuzz
                        self._steps[id(tree), entry] = apply_patch(tree, entry, fuzz)
                    except ChartquiltError:
                        return None
                steps.append(self._steps[id(tree), entry])
        return steps

    def charts(self, state: SeriesState) -> Charts | None:
        """The charts at `state`, or None if it does not apply. A source that it lacks is whole."""
        trees = {}
        for name, own in self.whole.items():
            stack = state.get(name, own)
            steps = self.steps(name, stack)
            if steps is None:
                return None
            trees[name] = steps[-1].after if steps else stack.upstream
        with self._guard:
            key = tuple(map(id, trees.values()))
            if key not in self._charts:
                self._trees += trees.values()  # An id is unique only while its owner lives.
                self._last = self._charts[key] = self._shared(self._assemble(trees))
            return self._charts[key]

    def _shared(self, charts: Charts) -> Charts:
        """`charts`, reusing those of the last state that are the same."""
        return {
            slot: self._last[slot] if same_chart(self._last.get(slot), chart) else chart
            for slot, chart in charts.items()
        }

    def _assemble(self, patched: Mapping[str, Tree]) -> Charts:
        trees, failed = {}, dict[ChartFolder, str]()
        for name, tree in patched.items():
            try:
                trees[name] = self.build.arrangements[name].apply(tree).tree
            except ChartquiltError as error:
                own = (chart for chart in self.build.charts if chart.source == name)
                failed |= {(name, chart.folder): error.message for chart in own}
        slots = [(name, folder) for name in trees for folder in self._folders(name, trees[name])]
        try:
            return {**failed, **self._only(slots, trees)}
        except ChartquiltError:
            return {**failed, **{slot: self._alone(slot, slots, trees) for slot in slots}}

    def _folders(self, source: str, tree: Tree) -> tuple[str, ...]:
        try:
            return chart_folders(self.build.project, source, tree)
        except ChartquiltError:
            final = (chart.folder for chart in self.build.charts if chart.source == source)
            return tuple(f for f in final if posixpath.join(f, "Chart.yaml") in tree)

    def _alone(
        self, slot: ChartFolder, slots: list[ChartFolder], trees: Mapping[str, Tree]
    ) -> Chart | str:
        """One chart with those that it depends on, so that another's fault does not stop it."""
        todo = [chart for chart in self.build.charts if (chart.source, chart.folder) == slot]
        needed = {slot}
        while todo:
            chart = todo.pop()
            needed.add((chart.source, chart.folder))
            todo += chart.subcharts.values()
        try:
            return self._only([one for one in slots if one in needed], trees)[slot]
        except ChartquiltError as error:
            return f"{error.file}: {error.message}" if error.file else error.message

    def _only(
        self, slots: Collection[ChartFolder], trees: Mapping[str, Tree]
    ) -> dict[ChartFolder, Chart]:
        project = self.build.project
        sources = {
            name: structs.replace(source, charts=tuple(f or "." for s, f in slots if s == name))
            for name, source in project.config.sources.items()
        }
        project = replace(project, config=structs.replace(project.config, sources=sources))
        charts = assemble(project, trees, self.build.sources.dependency)
        return {(chart.source, chart.folder): chart for chart in charts}


def same_chart(one: object, other: object) -> bool:
    if isinstance(one, Chart) and isinstance(other, Chart):
        return one is other or one.files == other.files
    return one == other
