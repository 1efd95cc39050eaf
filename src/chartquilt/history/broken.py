"""Attribution across states that do not render.

One broken template hides a whole release. With that template emptied, the other objects can be
followed patch by patch as usual. For the objects of the template itself, each patch of the broken
run is left out of the state that ends it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from chartquilt.base import parallel, settings
from chartquilt.base.tree import File
from chartquilt.charts.chart import Chart
from chartquilt.gotemplate.outline import passages
from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import ReleaseState, RenderedState
from chartquilt.kube.fields import changed_fields, field_at
from chartquilt.kube.shape import Key

_MOST_TEMPLATES = 8
"""Where more templates than this fail, the fault lies in something that they share."""


@dataclass(frozen=True)
class ComparedStates:
    """The two states of a release that are compared, and the steps from one to the other."""

    first: ReleaseState
    last: ReleaseState
    steps: tuple[RenderedStep, ...] = ()
    note: str = ""
    """What is compared in place of the two sides, where one of them does not render."""


def compared_states(history: ReleaseHistory) -> ComparedStates:
    """From the first state that renders to the new side. Both ends are the same if none can be."""
    good = [i for i, state in enumerate(history.states) if not history.rendered(state).error]
    last = len(history.steps)
    steps = tuple(step for pair in pairwise(good) for step in _steps(history, *pair))
    if len(good) <= last == 1 and (substitute := _substitute(history)):
        return substitute
    return ComparedStates(history.states[good[0] if last in good else last], history.end, steps)


def _substitute(history: ReleaseHistory) -> ComparedStates | None:
    """For one patch whose place in the series does not render, though the finished series does."""
    cause, finished = history.steps[0].patch, history.finished
    if cause is None or finished.key == history.end.key or history.rendered(finished).error:
        return None
    without = history.without([cause], finished)
    if without and not history.rendered(without).error:
        states, note = (
            [without, finished],
            "the finished series is compared, without it and with it",
        )
    elif found := _without_failing(history, history.states):
        states, note = found[0], f"compared without {', '.join(found[1])}"
    else:
        return None
    first, last = states
    return ComparedStates(
        first,
        last,
        (RenderedStep((cause,), history.rendered(first), history.rendered(last)),),
        note,
    )


def _steps(history: ReleaseHistory, start: int, end: int) -> Iterator[RenderedStep]:
    """From one state that renders to the next."""
    states, steps = history.states[start : end + 1], history.steps[start:end]
    before, after = history.rendered(states[0]), history.rendered(states[-1])
    causes = tuple(cause for leg in steps for cause in leg.causes)
    if len(steps) == 1:
        yield RenderedStep(causes, before, after)
        return
    hidden: Collection[Key] = {*before.everything, *after.everything}
    partial, templates = _without_failing(history, states) or ([], [])
    if partial:
        views = [history.rendered(state) for state in partial]
        ends = (before, views[0]), (after, views[-1])
        hidden = {key for a, b in ends for key, _ in changed_fields(a.everything, b.everything)}
        shown = [view.where(lambda key: key not in hidden) for view in views]
        yield from (RenderedStep(leg.causes, shown[i], shown[i + 1]) for i, leg in enumerate(steps))
    before, after = before.where(hidden.__contains__), after.where(hidden.__contains__)
    left_out = _left_out(history, start, end, (before, after), templates)
    yield RenderedStep(causes, before, after, left_out)


def _without_failing(
    history: ReleaseHistory, states: Sequence[ReleaseState]
) -> tuple[list[ReleaseState], list[str]] | None:
    """The states with the templates emptied that fail in any of them, and those templates."""
    templates: list[str] = []
    views: Iterator[RenderedState] = map(history.rendered, states)
    partial = list(states)
    while failed := next((view for view in views if view.error), None):
        template = failed.failing_template
        if template is None or template in templates or len(templates) == _MOST_TEMPLATES:
            return None
        templates.append(template)
        partial = [_emptied(state, templates) for state in states]
        # The ends of a run are the states least likely to fail.
        views = _views(history, [*partial[1:], partial[0]])
    return (
        (partial, templates) if any(history.rendered(state).objects for state in partial) else None
    )


def _views(history: ReleaseHistory, states: Sequence[ReleaseState]) -> Iterator[RenderedState]:
    """In turn, but rendered side by side once the first has shown that it is worth it."""
    yield history.rendered(states[0])
    jobs = settings.current().jobs
    for start in range(1, len(states), 2 * jobs):
        yield from parallel.in_threads(
            history.rendered, states[start : start + 2 * jobs], "rendering"
        )


def _emptied(state: ReleaseState, templates: Sequence[str]) -> ReleaseState:
    if not isinstance(chart := state.chart, Chart):
        return state
    files = chart.files.changed({path: File(b"") for path in templates if path in chart.files})
    return replace(state, chart=replace(chart, files=files))


def _left_out(
    history: ReleaseHistory,
    start: int,
    end: int,
    ends: tuple[RenderedState, RenderedState],
    templates: Sequence[str],
) -> dict[Cause, RenderedState]:
    """The state at `end` without each patch, until every changed field has been seen undone."""
    before, after = (view.everything for view in ends)
    open_fields = list(changed_fields(before, after))
    chart = history.states[end].chart
    files = chart.files if isinstance(chart, Chart) else None
    read = {one.path for name in templates if files for one in passages(files, name)}

    def is_remote(index: int) -> bool:
        edit = history.edit(index)
        return edit is None or read.isdisjoint(edit.paths)

    found = {}
    for index in sorted(range(start + 1, end + 1), key=is_remote):
        cause = history.steps[index - 1].patch
        state = history.without([cause], history.states[end]) if cause and open_fields else None
        if cause and state and not (view := history.rendered(state)).error:
            found[cause] = view
            open_fields = [
                (key, path)
                for key, path in open_fields
                if field_at(view.everything.get(key), path) != field_at(before.get(key), path)
            ]
    return found
