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
    """Return the events of these releases, with edges that may lead to the events of others."""
    events: Events = defaultdict(list)
    for key in keys:
        events[Event(key, "start")] = []
        for edge in (*_helm_edges(model, key, change), *_pod_edges(model, key, change)):
            events[edge.source].append(edge)
    return dict(events)


def in_phase(parts: Iterable[Part], phase: Phase, change: Adjustment = UNCHANGED) -> list[Part]:
    """Return the objects of a phase, with hooks in the order in which they run."""
    found = [part for part in parts if phase in change.timing(part).phases]
    return sorted(found, key=lambda part: part.hook_order(change.timing(part).weight))


def is_awaited(part: Part, change: Adjustment = UNCHANGED) -> bool:
    """Whether Helm's wait covers `part`, as an ordinary object."""
    if not part.holds_wait or not part.release.waits(part.action) or part.key == change.no_wait:
        return False
    jobs = part.release.waits_for_jobs(part.action) and part.key != change.no_wait_for_jobs
    return jobs or part.resource.kind != "Job"


def options_of(wait: Wait, phase: Phase | None, change: Adjustment) -> tuple[Event, ...]:
    """Return the events of which any one ends `wait`, for a pod that is made in `phase`."""
    options = []
    for maker in wait.makers:
        timing = change.timing(maker)
        for made_in in timing.phases:
            # Helm has deleted such a pre hook by the time that its release's later phases begin.
            is_own_pre_hook = maker.key == wait.part.key and made_in == PRE[maker.action]
            if is_own_pre_hook and timing.deleted and made_in != phase:
                continue
            options.append(Event(maker.key, "up" if wait.running else "made", maker, made_in))
    return tuple(options)


def _helm_edges(model: Model, key: ReleaseKey, change: Adjustment) -> Iterator[EventEdge]:
    """Yield the order in which Flux and Helm go through one release."""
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
    """Yield the order of one phase's hooks, which lie between the events `begin` and `end`."""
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
    """Yield what each workload of a release needs before it is up."""
    for part in model.parts[key]:
        if not part.has_pods:
            continue
        for phase in change.timing(part).phases:
            up = Event(key, "up", part, phase)
            yield EventEdge(up, (up._replace(what="made"),), "order")
            for wait in model.waits[part]:
                if wait not in change.no_waits and (options := options_of(wait, phase, change)):
                    yield EventEdge(up, options, wait)
