"""The rendered steps of a release, also across states that do not render.

One broken template hides a whole release. With that template emptied, the other objects can be
followed patch by patch as usual. For the objects of the template itself, each patch in between is
left out of the next state that renders.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from chartquilt.base import parallel, settings
from chartquilt.base.tree import File, Tree
from chartquilt.charts.chart import Chart
from chartquilt.gotemplate.lexer import defined_in, is_template, names_after, text_of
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
    """What is compared in place of the history's two ends, where one of them does not render."""


@dataclass(frozen=True)
class _Emptied:
    """Some states that all render once `templates` are emptied, with those emptied."""

    states: list[ReleaseState]
    templates: list[str]


def compared_states(history: ReleaseHistory) -> ComparedStates:
    """Return the first state that renders and the history's end, with the steps between.

    If the end does not render there is nothing to compare, and both states are the last one.
    """
    good = [index for index, state in enumerate(history.states) if history.renders(state)]
    steps: list[RenderedStep] = []
    for start, end in pairwise(good):
        steps += _steps_between(history, start, end)
    last = len(history.steps)
    if last == 1 and not steps and (substitute := _substitute_for_one_patch(history)):
        return substitute
    first = good[0] if last in good else last
    return ComparedStates(history.states[first], history.end, tuple(steps))


def _substitute_for_one_patch(history: ReleaseHistory) -> ComparedStates | None:
    """Return other states that show a single patch, whose own place does not render."""
    cause, finished = history.steps[0].patch, history.finished
    if cause is None or finished.key == history.end.key or not history.renders(finished):
        return None
    without = history.without([cause], finished)
    if without and history.renders(without):
        first, last = without, finished
        note = "the finished series is compared, without it and with it"
    elif emptied := _empty_failing_templates(history, history.states):
        first, last = emptied.states
        note = f"compared without {', '.join(emptied.templates)}"
    else:
        return None
    step = RenderedStep((cause,), history.rendered(first), history.rendered(last))
    return ComparedStates(first, last, (step,), note)


def _steps_between(history: ReleaseHistory, start: int, end: int) -> Iterator[RenderedStep]:
    """Yield the steps from the state `start` to the next one that renders, which is `end`."""
    states, steps = history.states[start : end + 1], history.steps[start:end]
    before, after = history.rendered(states[0]), history.rendered(states[-1])
    causes = tuple(cause for step in steps for cause in step.causes)
    if len(steps) == 1:
        yield RenderedStep(causes, before, after)
        return
    emptied = _empty_failing_templates(history, states)
    if emptied:
        partial = [history.rendered(state) for state in emptied.states]
        # The objects that the emptied templates make, or have a part in.
        hidden = _changed_objects(before, partial[0]) | _changed_objects(after, partial[-1])
        shown = [one.where(lambda key: key not in hidden) for one in partial]
        for step, (old, new) in zip(steps, pairwise(shown), strict=True):
            yield RenderedStep(step.causes, old, new)
    else:
        hidden = {*before.everything, *after.everything}
    before = before.where(lambda key: key in hidden)
    after = after.where(lambda key: key in hidden)
    templates = emptied.templates if emptied else []
    left_out = _leave_out_each(history, start, end, before, after, templates)
    yield RenderedStep(causes, before, after, left_out)


def _changed_objects(one: RenderedState, other: RenderedState) -> set[Key]:
    return {key for key, _ in changed_fields(one.everything, other.everything)}


def _empty_failing_templates(
    history: ReleaseHistory, states: Sequence[ReleaseState]
) -> _Emptied | None:
    """Empty one failing template after another until all `states` render; None if they never do."""
    templates: list[str] = []
    emptied = list(states)
    results: Iterator[RenderedState] = map(history.rendered, states)
    while failed := next((result for result in results if result.error), None):
        template = failed.failing_template
        if template is None or template in templates or len(templates) == _MOST_TEMPLATES:
            return None
        templates.append(template)
        emptied = [_with_empty_files(state, templates) for state in states]
        # The first state is the least likely to fail, so it is tried last.
        results = _render_in_batches(history, [*emptied[1:], emptied[0]])
    if not any(history.rendered(state).objects for state in emptied):
        return None
    return _Emptied(emptied, templates)


def _render_in_batches(
    history: ReleaseHistory, states: Sequence[ReleaseState]
) -> Iterator[RenderedState]:
    """Render the first state alone and then a few at a time, as the caller stops at a failure."""
    yield history.rendered(states[0])
    size = 2 * settings.current().jobs
    for start in range(1, len(states), size):
        yield from parallel.in_threads(history.rendered, states[start : start + size], "rendering")


def _with_empty_files(state: ReleaseState, paths: Sequence[str]) -> ReleaseState:
    chart = state.chart
    if not isinstance(chart, Chart):
        return state
    files = chart.files.changed({path: File(b"") for path in paths if path in chart.files})
    return replace(state, chart=replace(chart, files=files))


def _leave_out_each(
    history: ReleaseHistory,
    start: int,
    end: int,
    before: RenderedState,
    after: RenderedState,
    templates: Sequence[str],
) -> dict[Cause, RenderedState]:
    """Render the state `end` without each patch since `start`, where that can be done.

    It stops once every field that differs between `before` and `after` has been seen undone.
    Patches to the failing `templates`, and to what those include, are tried first.
    """
    last = history.states[end]
    files = last.chart.files if isinstance(last.chart, Chart) else Tree()
    included = _with_included(files, templates)

    def is_unrelated(number: int) -> bool:
        edit = history.edit(number)
        return edit is None or included.isdisjoint(edit.paths)

    unexplained = list(changed_fields(before.everything, after.everything))
    found = {}
    for number in sorted(range(start + 1, end + 1), key=is_unrelated):
        cause = history.steps[number - 1].patch
        if cause is None or not unexplained:
            continue
        state = history.without([cause], last)
        if state is None or not history.renders(state):
            continue
        without = found[cause] = history.rendered(state)
        unexplained = [
            (key, path)
            for key, path in unexplained
            if field_at(without.everything.get(key), path)
            != field_at(before.everything.get(key), path)
        ]
    return found


def _with_included(files: Tree, templates: Sequence[str]) -> set[str]:
    """Return `templates`, and the files that define what they include by name, at any depth."""
    homes = {name: p for p in filter(is_template, files) for name in defined_in(files[p].data)}
    reached = [path for path in templates if path in files]
    for path in reached:
        for _, name in names_after(text_of(files[path].data), "include", "template"):
            if name in homes and homes[name] not in reached:
                reached.append(homes[name])
    return set(reached)
