"""The events of an install or upgrade as a graph. The package's docstring has the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from chartquilt.install import graph
from chartquilt.install.model import Model, Wait
from chartquilt.install.parts import POST, PRE, Part, Phase, ReleaseKey, Timing


class Event(NamedTuple):
    """A moment in the course of a release or, with `part`, of one of its objects."""

    key: ReleaseKey
    what: Literal["start", "apply", "waited", "done", "made", "up"]
    part: Part | None = None
    phase: Phase | None = None


EdgeReason = Wait | Literal["order", "dependsOn", "waiter", "hook"]
"""``waiter`` and ``hook``: Helm waits for an ordinary workload, or for a hook, to be up."""
EventEdge = graph.Edge[Event, EdgeReason]
Events = dict[Event, list[EventEdge]]


@dataclass(frozen=True)
class Adjustment:
    """An edit to the application, to try its effect."""

    timings: Mapping[Part, Timing] = field(default_factory=dict)
    no_wait: ReleaseKey | None = None
    no_wait_for_jobs: ReleaseKey | None = None
    no_depends_on: tuple[ReleaseKey, ReleaseKey] | None = None
    no_waits: Collection[Wait] = ()

    def timing(self, part: Part) -> Timing:
        return self.timings.get(part, part.timing)


UNCHANGED = Adjustment()


def events_of(model: Model, keys: Iterable[ReleaseKey], change: Adjustment = UNCHANGED) -> Events:
    """The events of these releases. Their edges may lead to events of others."""
    events: Events = defaultdict(list)
    for key in keys:
        events[Event(key, "start")] = []
        for edge in (*_helm_edges(model, key, change), *_pod_edges(model, key, change)):
            events[edge.source].append(edge)
    return dict(events)


def in_phase(parts: Iterable[Part], phase: Phase, change: Adjustment = UNCHANGED) -> list[Part]:
    """The objects of a phase; hooks come in the order in which they run."""
    found = [part for part in parts if phase in change.timing(part).phases]
    return sorted(found, key=lambda part: part.turn(change.timing(part).weight))


def is_awaited(part: Part, change: Adjustment = UNCHANGED) -> bool:
    """Whether Helm's wait covers `part`, as an ordinary object."""
    if not part.holds_wait or not part.release.waits(part.action) or part.key == change.no_wait:
        return False
    jobs = part.release.waits_for_jobs(part.action) and part.key != change.no_wait_for_jobs
    return jobs or part.resource.kind != "Job"


def options_of(wait: Wait, phase: Phase | None, change: Adjustment) -> tuple[Event, ...]:
    """The events that end `wait`, for a pod that is made in `phase`."""
    return tuple(
        Event(maker.key, "up" if wait.running else "made", maker, made)
        for maker in wait.makers
        for made in change.timing(maker).phases
        if not (
            change.timing(maker).deleted
            and maker.key == wait.part.key
            and made == PRE[maker.action] != phase
        )
    )


def _helm_edges(model: Model, key: ReleaseKey, change: Adjustment) -> Iterator[EventEdge]:
    start, apply = Event(key, "start"), Event(key, "apply")
    waited, done = Event(key, "waited"), Event(key, "done")
    for other in model.depends_on(key):
        if (key, other) != change.no_depends_on:
            yield EventEdge(start, (Event(other, "done"),), "dependsOn")
    # This follows from the rest, but keeps a loop through a whole release short.
    yield EventEdge(done, (start,), "order")
    yield from _hook_edges(model.parts[key], PRE[model.actions[key]], start, apply, change)
    yield EventEdge(waited, (apply,), "order")
    for part in in_phase(model.parts[key], "apply", change):
        yield EventEdge(Event(key, "made", part, "apply"), (apply,), "order")
        if is_awaited(part, change):
            yield EventEdge(waited, (Event(key, "up", part, "apply"),), "waiter")
    yield from _hook_edges(model.parts[key], POST[model.actions[key]], waited, done, change)


def _hook_edges(
    parts: Iterable[Part], phase: Phase, begin: Event, end: Event, change: Adjustment
) -> Iterator[EventEdge]:
    previous = None
    yield EventEdge(end, (begin,), "order")
    for part in in_phase(parts, phase, change):
        made = Event(part.key, "made", part, phase)
        yield EventEdge(made, (begin,), "order")
        if previous:
            yield EventEdge(made, (previous,), "hook")
        if part.holds_hooks:
            previous = made._replace(what="up")
            yield EventEdge(end, (previous,), "hook")


def _pod_edges(model: Model, key: ReleaseKey, change: Adjustment) -> Iterator[EventEdge]:
    for part in model.parts[key]:
        for phase in change.timing(part).phases if part.has_pods else ():
            up = Event(key, "up", part, phase)
            yield EventEdge(up, (up._replace(what="made"),), "order")
            for wait in model.waits[part]:
                if wait not in change.no_waits and (options := options_of(wait, phase, change)):
                    yield EventEdge(up, options, wait)
