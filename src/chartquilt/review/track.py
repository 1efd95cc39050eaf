"""One release along the route: rendered wherever a cause changes its chart, values or manifest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base import parallel
from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.review.revert import ChartEdit
from chartquilt.review.route import Cause, Waypoint
from chartquilt.review.side import Side
from chartquilt.review.states import Charts, SeriesState, same_chart
from chartquilt.review.view import Frame, Shapes, View

_VALUES, _MANIFEST = Cause("values"), Cause("manifest")


@dataclass(frozen=True)
class Leg:
    """One step of a release: its causes, and the state after them."""

    causes: tuple[Cause, ...]
    """Several where the patches do not apply to the states between them."""
    frame: Frame

    @property
    def patch(self) -> Cause | None:
        """Its cause, where that is one patch alone."""
        return self.causes[0] if len(self.causes) == 1 and self.causes[0].patch else None


@dataclass(frozen=True)
class Transition:
    """Two views of a release, and the causes of all that differs between them."""

    causes: tuple[Cause, ...]
    before: View
    after: View
    left_out: Mapping[Cause, View] | None = None
    """Across states that do not render: `after` without each patch that could be left out."""


@dataclass(frozen=True)
class Track:
    """The states of one release from the old side to the new, and their views."""

    name: str
    old: Side
    new: Side
    route: Sequence[Waypoint]
    profile: str | None
    _views: dict[str, View] = field(default_factory=dict, repr=False)
    _shapes: Shapes = field(default_factory=dict, repr=False)
    _edits: dict[int, ChartEdit | None] = field(default_factory=dict, repr=False)

    @lazy
    def start(self) -> Frame:
        return self.frame(self.old, self.old.charts)

    @lazy
    def end(self) -> Frame:
        return self.frame(self.new, self.new.charts)

    @lazy
    def legs(self) -> list[Leg]:
        """The steps that change its chart, values or manifest, found without running Helm."""
        legs: list[Leg] = []
        for leg in self._legs():
            if leg.frame.key != (legs[-1].frame if legs else self.start).key:
                legs.append(leg)
        return legs

    @lazy
    def frames(self) -> list[Frame]:
        """Every state. The leg with the index n, counted from 1, leads to the frame n."""
        return [self.start, *(leg.frame for leg in self.legs)]

    @lazy
    def finished(self) -> Frame:
        """The new side with its whole series, where it stops at one patch."""
        states = self.new.states
        if states is None or self.new.is_whole:
            return self.end
        return self.frame(self.new, states.charts(states.whole) or {})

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
        return next((i for i, leg in enumerate(self.legs, 1) if cause in leg.causes), 0)

    def edit(self, index: int) -> ChartEdit | None:
        """What a leg does to the chart's files; None where a side has no chart of a source."""
        if index not in self._edits:
            before, after = (frame.chart for frame in self.frames[index - 1 : index + 1])
            both = isinstance(before, Chart) and isinstance(after, Chart)
            self._edits[index] = ChartEdit(before, after) if both else None  # type: ignore[arg-type]
        return self._edits[index]

    def without(self, causes: Sequence[Cause], frame: Frame) -> Frame | None:
        """A later state with these patches as they were before; None where that cannot be had."""
        chart = frame.chart
        for index in sorted(map(self.index_of, causes), reverse=True):
            edit = self.edit(index) if self.legs[index - 1].patch else None
            chart = edit.undo(chart) if edit and isinstance(chart, Chart) else None
        return replace(frame, chart=chart) if chart else None

    def frame(self, side: Side, charts: Charts) -> Frame:
        """The release as one side has it, with its chart taken from `charts`."""
        release = side.releases(self.profile).get(self.name)
        if release is None:
            return Frame(side.app(self.profile), None, None)
        app = side.app_with(self.profile, charts)
        if self.gap:
            return Frame(app, replace(release, unavailable=self.gap), self.gap)
        if slot := side.slot(release):
            return Frame(app, release, charts.get(slot))
        missing = f"there is no chart {release.chart_name} {release.chart_version}"
        return Frame(app, release, release.chart or release.unavailable or missing)

    def view_at(self, side: Side, state: SeriesState) -> View | None:
        """The release at another state of one side's series; None where that does not apply."""
        charts = side.states.charts(state) if side.states else None
        return None if charts is None else self.view(self.frame(side, charts))

    def view(self, frame: Frame) -> View:
        """The frame's objects, rendered once."""
        if frame.key not in self._views:
            self._views[frame.key] = frame.view(self._shapes, twice=self._varies)
        return self._views[frame.key]

    @lazy
    def _varies(self) -> bool:
        """Whether two renders differ despite the fixed functions; each is then made twice."""
        end, shapes = self.end, self._shapes
        return bool(self.legs) and end.view(shapes) != end.view(shapes, twice=True)

    def _legs(self) -> Iterator[Leg]:
        start, end = self.start, self.end
        if start.release is None or end.release is None:
            yield Leg((_MANIFEST,), end)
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
                    yield Leg(_reaching(causes, before.chart, chart), state)
            causes = []
        upstream = Cause("upstream", slot[0] if slot else None)
        switched = start.release.chart_name != end.release.chart_name and not same
        yield Leg((_MANIFEST if switched else upstream,), replace(state, chart=end.chart))
        release = replace(start.release, values=end.release.values)
        yield Leg((_VALUES,), Frame(state.app, release, end.chart))
        yield Leg((_MANIFEST,), end)


def render_states(tracks: Sequence[Track]) -> None:
    """Render every state of every track, the largest charts first so that no core idles."""
    # A track's first view renders its last state twice, and its other states would wait for that.
    parallel.in_threads(lambda track: track.view(track.end), tracks, "rendering", extra=1)
    states = [(track, frame) for track in tracks for frame in track.frames]
    states.sort(key=lambda state: -state[1].size)
    parallel.in_threads(lambda state: state[0].view(state[1]), states, "rendering", extra=1)


def _reaching(causes: list[Cause], *charts: object) -> tuple[Cause, ...]:
    """Of the causes between two states, those that can have changed this chart."""
    known = [chart for chart in charts if isinstance(chart, Chart)]
    reaching = [cause for cause in causes if any(map(cause.reaches, known))] or causes
    return tuple([cause for cause in reaching if not cause.is_refresh] or reaching)
