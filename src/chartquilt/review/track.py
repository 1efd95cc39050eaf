"""One release along the route: rendered wherever a cause changes its chart, values or manifest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.review.route import Cause, Waypoint
from chartquilt.review.side import Side
from chartquilt.review.states import Charts, SeriesState, same_chart
from chartquilt.review.view import Frame, Shapes, View

_VALUES, _MANIFEST = Cause("values"), Cause("manifest")


@dataclass(frozen=True)
class Leg:
    """`frame` is the release once `causes` have had their way."""

    causes: tuple[Cause, ...]
    frame: Frame


@dataclass(frozen=True)
class Transition:
    """Between two states that render. It has several causes where those between do not."""

    causes: tuple[Cause, ...]
    before: View
    after: View


@dataclass(frozen=True)
class Track:
    name: str
    old: Side
    new: Side
    route: Sequence[Waypoint]
    profile: str | None
    _views: dict[str, View] = field(default_factory=dict, repr=False)
    _shapes: Shapes = field(default_factory=dict, repr=False)

    @lazy
    def start(self) -> Frame:
        return self.frame(self.old, self.old.charts)

    @lazy
    def end(self) -> Frame:
        return self.frame(self.new, self.new.charts)

    @lazy
    def legs(self) -> list[Leg]:
        """Empty where nothing reaches the release. Helm is not run for this."""
        legs: list[Leg] = []
        for leg in self._legs():
            if leg.frame.key != (legs[-1].frame if legs else self.start).key:
                legs.append(leg)
        return legs

    @lazy
    def steps(self) -> list[Transition]:
        steps: list[Transition] = []
        before, causes = self.view(self.start), list[Cause]()
        for leg in self.legs:
            after = self.view(leg.frame)
            causes += leg.causes
            if not after.error:
                steps += [] if before.error else [Transition(tuple(causes), before, after)]
                before, causes = after, []
        return steps

    def frame(self, side: Side, charts: Charts) -> Frame:
        app, release = side.app(self.profile), side.releases(self.profile).get(self.name)
        if release is None:
            return Frame(app, None, None)
        if slot := side.slot(release):
            return Frame(app, release, charts.get(slot))
        missing = f"the bundle has no chart {release.chart_name} {release.chart_version}"
        return Frame(app, release, release.chart or missing)

    def view_at(self, side: Side, state: SeriesState) -> View | None:
        """The release at another state of one side's series; None where that does not apply."""
        charts = side.states.charts(state) if side.states else None
        return None if charts is None else self.view(self.frame(side, charts))

    def view(self, frame: Frame) -> View:
        if frame.key not in self._views:
            self._views[frame.key] = frame.view(self._shapes, twice=self._varies)
        return self._views[frame.key]

    @lazy
    def _varies(self) -> bool:
        """Whether two runs differ for all the fixed functions. Then each state is run twice."""
        end, shapes = self.end, self._shapes
        return bool(self.legs) and end.view(shapes) != end.view(shapes, twice=True)

    def _legs(self) -> Iterator[Leg]:
        start, end = self.start, self.end
        if start.release is None or end.release is None:
            yield Leg((_MANIFEST,), end)
            return
        slot = self.new.slot(end.release)
        same = slot == self.old.slot(start.release)
        chart, causes = start.chart, list[Cause]()
        for stop in self.route if slot else ():
            causes.append(stop.cause)
            if slot and stop.charts is not None and (same or slot in stop.charts):
                after = stop.charts.get(slot)
                if isinstance(chart, Chart | str | None) and not same_chart(chart, after):
                    yield Leg(_at_work(causes, chart, after), replace(start, chart=after))
                chart, causes = after, []
        upstream = Cause("upstream", slot[0] if slot else None)
        switched = start.release.chart_name != end.release.chart_name and not same
        yield Leg((_MANIFEST if switched else upstream,), replace(start, chart=end.chart))
        release = replace(start.release, values=end.release.values)
        yield Leg((_VALUES,), Frame(start.app, release, end.chart))
        yield Leg((_MANIFEST,), end)


def _at_work(causes: list[Cause], *charts: Chart | str | None) -> tuple[Cause, ...]:
    """Of the causes between two states, those that can have changed this chart."""
    known = [chart for chart in charts if isinstance(chart, Chart)]
    reaching = [cause for cause in causes if any(map(cause.reaches, known))] or causes
    return tuple([cause for cause in reaching if not cause.is_refresh] or reaching)
