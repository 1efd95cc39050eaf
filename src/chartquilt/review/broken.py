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
from chartquilt.review.fields import changed_fields, field_at
from chartquilt.review.route import Cause
from chartquilt.review.shape import Key
from chartquilt.review.track import Track, Transition
from chartquilt.review.view import Frame, View

_MOST_TEMPLATES = 8
"""Where more templates than this fail, the fault lies in something that they share."""


@dataclass(frozen=True)
class Span:
    """The two states of a release that are compared, and the steps from one to the other."""

    first: Frame
    last: Frame
    steps: tuple[Transition, ...] = ()
    note: str = ""
    """What is compared in place of the two sides, where one of them does not render."""


def span_of(track: Track) -> Span:
    """From the first state that renders to the new side. Both ends are the same if none can be."""
    good = [i for i, frame in enumerate(track.frames) if not track.view(frame).error]
    last = len(track.legs)
    steps = tuple(step for pair in pairwise(good) for step in _steps(track, *pair))
    if len(good) <= last == 1 and (substitute := _substitute(track)):
        return substitute
    return Span(track.frames[good[0] if last in good else last], track.end, steps)


def _substitute(track: Track) -> Span | None:
    """For one patch whose place in the series does not render, though the finished series does."""
    cause, finished = track.legs[0].patch, track.finished
    if cause is None or finished.key == track.end.key or track.view(finished).error:
        return None
    without = track.without([cause], finished)
    if without and not track.view(without).error:
        frames, note = (
            [without, finished],
            "the finished series is compared, without it and with it",
        )
    elif found := _without_failing(track, track.frames):
        frames, note = found[0], f"compared without {', '.join(found[1])}"
    else:
        return None
    first, last = frames
    return Span(first, last, (Transition((cause,), track.view(first), track.view(last)),), note)


def _steps(track: Track, start: int, end: int) -> Iterator[Transition]:
    """From one state that renders to the next."""
    frames, legs = track.frames[start : end + 1], track.legs[start:end]
    before, after = track.view(frames[0]), track.view(frames[-1])
    causes = tuple(cause for leg in legs for cause in leg.causes)
    if len(legs) == 1:
        yield Transition(causes, before, after)
        return
    hidden: Collection[Key] = {*before.everything, *after.everything}
    partial, templates = _without_failing(track, frames) or ([], [])
    if partial:
        views = [track.view(frame) for frame in partial]
        ends = (before, views[0]), (after, views[-1])
        hidden = {key for a, b in ends for key, _ in changed_fields(a.everything, b.everything)}
        shown = [view.where(lambda key: key not in hidden) for view in views]
        yield from (Transition(leg.causes, shown[i], shown[i + 1]) for i, leg in enumerate(legs))
    before, after = before.where(hidden.__contains__), after.where(hidden.__contains__)
    left_out = _left_out(track, start, end, (before, after), templates)
    yield Transition(causes, before, after, left_out)


def _without_failing(track: Track, frames: Sequence[Frame]) -> tuple[list[Frame], list[str]] | None:
    """The frames with the templates emptied that fail in any of them, and those templates."""
    templates: list[str] = []
    views: Iterator[View] = map(track.view, frames)
    partial = list(frames)
    while failed := next((view for view in views if view.error), None):
        template = failed.failing_template
        if template is None or template in templates or len(templates) == _MOST_TEMPLATES:
            return None
        templates.append(template)
        partial = [_emptied(frame, templates) for frame in frames]
        # The ends of a run are the states least likely to fail.
        views = _views(track, [*partial[1:], partial[0]])
    return (partial, templates) if any(track.view(frame).objects for frame in partial) else None


def _views(track: Track, frames: Sequence[Frame]) -> Iterator[View]:
    """In turn, but rendered side by side once the first has shown that it is worth it."""
    yield track.view(frames[0])
    jobs = settings.current().jobs
    for start in range(1, len(frames), 2 * jobs):
        yield from parallel.in_threads(track.view, frames[start : start + 2 * jobs], "rendering")


def _emptied(frame: Frame, templates: Sequence[str]) -> Frame:
    if not isinstance(chart := frame.chart, Chart):
        return frame
    files = chart.files.changed({path: File(b"") for path in templates if path in chart.files})
    return replace(frame, chart=replace(chart, files=files))


def _left_out(
    track: Track, start: int, end: int, ends: tuple[View, View], templates: Sequence[str]
) -> dict[Cause, View]:
    """The state at `end` without each patch, until every changed field has been seen undone."""
    before, after = (view.everything for view in ends)
    open_fields = list(changed_fields(before, after))
    chart = track.frames[end].chart
    files = chart.files if isinstance(chart, Chart) else None
    read = {one.path for name in templates if files for one in passages(files, name)}

    def is_remote(index: int) -> bool:
        edit = track.edit(index)
        return edit is None or read.isdisjoint(edit.paths)

    found = {}
    for index in sorted(range(start + 1, end + 1), key=is_remote):
        cause = track.legs[index - 1].patch
        frame = track.without([cause], track.frames[end]) if cause and open_fields else None
        if cause and frame and not (view := track.view(frame)).error:
            found[cause] = view
            open_fields = [
                (key, path)
                for key, path in open_fields
                if field_at(view.everything.get(key), path) != field_at(before.get(key), path)
            ]
    return found
