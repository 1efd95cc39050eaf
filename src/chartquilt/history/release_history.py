"""One release along the route: rendered wherever a cause changes its chart, values or manifest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base import parallel
from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.history.causes import Cause, SeriesStep
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_state import ReleaseState, RenderedState, Shapes
from chartquilt.history.revert import ChartEdit
from chartquilt.history.states import Charts, SeriesState, same_chart

_VALUES, _MANIFEST = Cause("values"), Cause("manifest")


@dataclass(frozen=True)
class Step:
    """One step of a release: its causes, and the state after them."""

    causes: tuple[Cause, ...]
    """Several where the patches do not apply to the states between them."""
    state: ReleaseState

    @property
    def patch(self) -> Cause | None:
        """Its cause, where that is one patch alone."""
        return self.causes[0] if len(self.causes) == 1 and self.causes[0].patch else None


@dataclass(frozen=True)
class RenderedStep:
    """Two views of a release, and the causes of all that differs between them."""

    causes: tuple[Cause, ...]
    before: RenderedState
    after: RenderedState
    left_out: Mapping[Cause, RenderedState] | None = None
    """Across states that do not render: `after` without each patch that could be left out."""


@dataclass(frozen=True)
class ReleaseHistory:
    """The states of one release from the old side to the new, and their views."""

    name: str
    old: ProjectState
    new: ProjectState
    route: Sequence[SeriesStep]
    profile: str | None
    _views: dict[str, RenderedState] = field(default_factory=dict, repr=False)
    _shapes: Shapes = field(default_factory=dict, repr=False)
    _edits: dict[int, ChartEdit | None] = field(default_factory=dict, repr=False)

    @lazy
    def start(self) -> ReleaseState:
        return self.state_in(self.old, self.old.charts)

    @lazy
    def end(self) -> ReleaseState:
        return self.state_in(self.new, self.new.charts)

    @lazy
    def steps(self) -> list[Step]:
        """The steps that change its chart, values or manifest, found without running Helm."""
        steps: list[Step] = []
        for leg in self._steps():
            if leg.state.key != (steps[-1].state if steps else self.start).key:
                steps.append(leg)
        return steps

    @lazy
    def states(self) -> list[ReleaseState]:
        """Every state. The leg with the index n, counted from 1, leads to the state n."""
        return [self.start, *(leg.state for leg in self.steps)]

    @lazy
    def finished(self) -> ReleaseState:
        """The new side with its whole series, where it stops at one patch."""
        states = self.new.states
        if states is None or self.new.is_whole:
            return self.end
        return self.state_in(self.new, states.charts(states.whole) or {})

    @lazy
    def gap(self) -> str:
        """Why the release cannot be compared, if it needs files that a side's revision lacks."""
        for side in (self.old, self.new):
            release = side.releases(self.profile).get(self.name)
            if release and (reason := side.workspace.gap_of(release)):
                return reason
        return ""

    @property
    def disabled(self) -> bool:
        release = self.end.release or self.start.release
        return release is not None and release.disabled

    def index_of(self, cause: Cause) -> int:
        """The index of the leg that has `cause`; 0 where it does not reach this release."""
        return next((i for i, leg in enumerate(self.steps, 1) if cause in leg.causes), 0)

    def edit(self, index: int) -> ChartEdit | None:
        """What a leg does to the chart's files; None where a side has no chart of a source."""
        if index not in self._edits:
            before, after = (state.chart for state in self.states[index - 1 : index + 1])
            both = isinstance(before, Chart) and isinstance(after, Chart)
            self._edits[index] = ChartEdit(before, after) if both else None  # type: ignore[arg-type]
        return self._edits[index]

    def without(self, causes: Sequence[Cause], state: ReleaseState) -> ReleaseState | None:
        """A later state with these patches as they were before; None where that cannot be had."""
        chart = state.chart
        for index in sorted(map(self.index_of, causes), reverse=True):
            edit = self.edit(index) if self.steps[index - 1].patch else None
            chart = edit.undo(chart) if edit and isinstance(chart, Chart) else None
        return replace(state, chart=chart) if chart else None

    def state_in(self, side: ProjectState, charts: Charts) -> ReleaseState:
        """The release as one side has it, with its chart taken from `charts`."""
        release = side.releases(self.profile).get(self.name)
        if release is None:
            return ReleaseState(side.app(self.profile), None, None)
        app = side.app_with(self.profile, charts)
        if self.gap:
            return ReleaseState(app, replace(release, unavailable=self.gap), self.gap)
        if slot := side.slot(release):
            return ReleaseState(app, release, charts.get(slot))
        missing = f"there is no chart {release.chart_name} {release.chart_version}"
        return ReleaseState(app, release, release.chart or release.unavailable or missing)

    def rendered_at(self, side: ProjectState, state: SeriesState) -> RenderedState | None:
        """The release at another state of one side's series; None where that does not apply."""
        charts = side.states.charts(state) if side.states else None
        return None if charts is None else self.rendered(self.state_in(side, charts))

    def rendered(self, state: ReleaseState) -> RenderedState:
        """The state's objects, rendered once."""
        if state.key not in self._views:
            self._views[state.key] = state.rendered(self._shapes, twice=self._varies)
        return self._views[state.key]

    @lazy
    def _varies(self) -> bool:
        """Whether two renders differ despite the fixed functions; each is then made twice."""
        end, shapes = self.end, self._shapes
        return bool(self.steps) and end.rendered(shapes) != end.rendered(shapes, twice=True)

    def _steps(self) -> Iterator[Step]:
        start, end = self.start, self.end
        if start.release is None or end.release is None:
            yield Step((_MANIFEST,), end)
            return
        slot = self.new.slot(end.release)
        same = slot == self.old.slot(start.release)
        state, causes = start, list[Cause]()
        for stop in () if self.gap else self.route:
            causes.append(stop.cause)
            if stop.charts is None or (slot and not same and slot not in stop.charts):
                continue
            chart = stop.charts.get(slot) if slot else start.chart
            # A cause may leave this chart alone, and change the CRDs that another release brings.
            app = self.old.app_with(self.profile, stop.charts)
            if app is not state.app or not same_chart(state.chart, chart):
                before, state = state, replace(start, app=app, chart=chart)
                if not (slot and isinstance(before.chart, PackagedChart)):
                    yield Step(_reaching(causes, before.chart, chart), state)
            causes = []
        upstream = Cause("upstream", slot[0] if slot else None)
        switched = start.release.chart_name != end.release.chart_name and not same
        yield Step((_MANIFEST if switched else upstream,), replace(state, chart=end.chart))
        release = replace(start.release, values=end.release.values)
        yield Step((_VALUES,), ReleaseState(state.app, release, end.chart))
        yield Step((_MANIFEST,), end)


def render_states(histories: Sequence[ReleaseHistory]) -> None:
    """Render every state of every history, the largest charts first so that no core idles."""
    # A history's first view renders its last state twice, and its other states would wait for that.
    parallel.in_threads(
        lambda history: history.rendered(history.end), histories, "rendering", extra=1
    )
    states = [(history, state) for history in histories for state in history.states]
    states.sort(key=lambda state: -state[1].size)
    parallel.in_threads(lambda state: state[0].rendered(state[1]), states, "rendering", extra=1)


def _reaching(causes: list[Cause], *charts: object) -> tuple[Cause, ...]:
    """Of the causes between two states, those that can have changed this chart."""
    known = [chart for chart in charts if isinstance(chart, Chart)]
    reaching = [cause for cause in causes if any(map(cause.reaches, known))] or causes
    return tuple([cause for cause in reaching if not cause.is_refresh] or reaching)
