"""One release from an old state to a new one, with a state after each cause that reaches it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base import parallel
from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.history.causes import Cause, SeriesStep
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_state import ReleaseState, RenderedState, Renderer
from chartquilt.history.revert import ChartEdit
from chartquilt.history.states import Charts, same_chart

_VALUES = Cause("values")
_MANIFEST = Cause("manifest")


@dataclass(frozen=True)
class Step:
    """One step of a release: its causes, and the state after them."""

    causes: tuple[Cause, ...]
    """It has several where the patches do not apply to the states between them."""
    state: ReleaseState

    @property
    def patch(self) -> Cause | None:
        """Its cause, where that is one patch alone."""
        return self.causes[0] if len(self.causes) == 1 and self.causes[0].patch else None


@dataclass(frozen=True)
class RenderedStep:
    """Two rendered states of a release, and the causes of all that differs between them."""

    causes: tuple[Cause, ...]
    before: RenderedState
    after: RenderedState
    left_out: Mapping[Cause, RenderedState] | None = None
    """Across states that do not render: `after` without each patch that could be left out."""


@dataclass(frozen=True)
class ReleaseHistory:
    """The states that one release goes through from `old` to `new`, under one profile.

    Steps are numbered from 1: step n leads from ``states[n - 1]`` to ``states[n]``.
    """

    name: str
    old: ProjectState
    new: ProjectState
    series_steps: Sequence[SeriesStep]
    profile: str | None
    _edits: dict[int, ChartEdit | None] = field(default_factory=dict, repr=False)

    @lazy
    def start(self) -> ReleaseState:
        """The release as `old` has it."""
        return self._state_in(self.old, self.old.charts)

    @lazy
    def end(self) -> ReleaseState:
        """The release as `new` has it."""
        return self._state_in(self.new, self.new.charts)

    @lazy
    def finished(self) -> ReleaseState:
        """The release with all patches. It is `end`, unless `new` stops in mid-series."""
        states = self.new.states
        if states is None or self.new.is_whole:
            return self.end
        return self._state_in(self.new, states.charts(states.whole) or {})

    @lazy
    def steps(self) -> list[Step]:
        """The steps that change its chart, values or manifest, found without rendering it."""
        steps = []
        state = self.start
        for step in self._possible_steps():
            if step.state.key != state.key:
                steps.append(step)
                state = step.state
        return steps

    @lazy
    def states(self) -> list[ReleaseState]:
        """The start, and the state after each step."""
        return [self.start, *(step.state for step in self.steps)]

    @lazy
    def gap(self) -> str:
        """Why the release cannot be compared, if it needs files that a git revision lacks."""
        for project in (self.old, self.new):
            release = project.releases(self.profile).get(self.name)
            if release and (reason := project.workspace.gap_of(release)):
                return reason
        return ""

    @property
    def disabled(self) -> bool:
        """Whether the release is disabled in the last state that has it."""
        release = self.end.release or self.start.release
        return release is not None and release.disabled

    def number_of(self, cause: Cause) -> int:
        """Return the number of the step that has `cause`; 0 if it does not reach this release."""
        for number, step in enumerate(self.steps, 1):
            if cause in step.causes:
                return number
        return 0

    def edit(self, number: int) -> ChartEdit | None:
        """Return what a step does to the chart's files; None unless a source has both charts."""
        if number not in self._edits:
            before, after = self.states[number - 1].chart, self.states[number].chart
            if isinstance(before, Chart) and isinstance(after, Chart):
                self._edits[number] = ChartEdit(before, after)
            else:
                self._edits[number] = None
        return self._edits[number]

    def without(self, causes: Sequence[Cause], state: ReleaseState) -> ReleaseState | None:
        """Return a later `state` with these patches undone; None if one cannot be undone."""
        chart = state.chart
        for number in sorted(map(self.number_of, causes), reverse=True):
            edit = self.edit(number) if self.steps[number - 1].patch else None
            if edit is None or not isinstance(chart, Chart):
                return None
            chart = edit.undo(chart)
        return replace(state, chart=chart) if chart else None

    def rendered(self, state: ReleaseState) -> RenderedState:
        """Return the objects of `state`. Each state is rendered only once."""
        return self._renderer.rendered(state)

    def renders(self, state: ReleaseState) -> bool:
        """Return whether `state` renders without an error."""
        return not self.rendered(state).error

    def rendered_after(
        self, project: ProjectState, source: str, patches: int
    ) -> RenderedState | None:
        """Render the release of `project` with only the first `patches` of one source.

        Return None if that state does not apply or does not render.
        """
        if project.states is None:
            return None
        charts = project.states.charts(project.up_to("", {source: patches}).state)
        if charts is None:
            return None
        rendered = self.rendered(self._state_in(project, charts))
        return None if rendered.error else rendered

    @lazy
    def _renderer(self) -> Renderer:
        # A release without steps is compared with nothing, so what varies in it does no harm.
        return Renderer(self.end if self.steps else None)

    def _state_in(self, project: ProjectState, charts: Charts) -> ReleaseState:
        """Return the release as `project` has it, with its chart taken from `charts`."""
        release = project.releases(self.profile).get(self.name)
        if release is None:
            return ReleaseState(project.app(self.profile), None, None)
        app = project.app_with(self.profile, charts)
        if self.gap:
            return ReleaseState(app, replace(release, unavailable=self.gap), self.gap)
        if folder := project.folder_of(release):
            return ReleaseState(app, release, charts.get(folder))
        missing = f"there is no chart {release.chart_name} {release.chart_version}"
        return ReleaseState(app, release, release.chart or release.unavailable or missing)

    def _possible_steps(self) -> Iterator[Step]:
        """Yield the steps of the series, then to the new chart, the new values and the manifest.

        Some of them may change nothing.
        """
        start, end = self.start, self.end
        if start.release is None or end.release is None:
            yield Step((_MANIFEST,), end)
            return
        folder = self.new.folder_of(end.release)
        same_folder = folder == self.old.folder_of(start.release)
        state = start
        causes: list[Cause] = []
        # Without all its files, a revision's series says nothing about this release.
        series_steps = [] if self.gap else self.series_steps
        for step in series_steps:
            causes.append(step.cause)
            if step.charts is None or (folder and not same_folder and folder not in step.charts):
                continue  # There is no state here, so the cause joins the next step.
            chart = step.charts.get(folder) if folder else start.chart
            # A cause may leave this chart alone, and change the CRDs that another release brings.
            app = self.old.app_with(self.profile, step.charts)
            if app is not state.app or not same_chart(state.chart, chart):
                before, state = state, replace(start, app=app, chart=chart)
                # Where a downloaded chart gives way to a source's, no cause so far is the reason.
                if not (folder and isinstance(before.chart, PackagedChart)):
                    yield Step(_causes_reaching(causes, before.chart, chart), state)
            causes = []
        if start.release.chart_name != end.release.chart_name and not same_folder:
            chart_cause = _MANIFEST
        else:
            chart_cause = Cause("upstream", folder[0] if folder else None)
        yield Step((chart_cause,), replace(state, chart=end.chart))
        with_new_values = replace(start.release, values=end.release.values)
        yield Step((_VALUES,), ReleaseState(state.app, with_new_values, end.chart))
        yield Step((_MANIFEST,), end)


def render_states(histories: Sequence[ReleaseHistory]) -> None:
    """Render every state of every history, the largest charts first so that no core idles."""
    # All states of a history wait until its end has shown whether its renders vary.
    parallel.in_threads(lambda one: one.rendered(one.end), histories, "rendering", extra=1)
    pairs = [(history, state) for history in histories for state in history.states]
    pairs.sort(key=lambda pair: -pair[1].size)
    parallel.in_threads(lambda pair: pair[0].rendered(pair[1]), pairs, "rendering", extra=1)


def _causes_reaching(causes: list[Cause], *charts: object) -> tuple[Cause, ...]:
    """Narrow the causes between two states to those that can have changed these charts."""
    known = [chart for chart in charts if isinstance(chart, Chart)]
    reaching = [cause for cause in causes if any(map(cause.reaches, known))] or causes
    edited = [cause for cause in reaching if not cause.is_refresh]
    return tuple(edited or reaching)
