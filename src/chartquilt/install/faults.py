"""Where an install stalls: loops, and hooks that are deleted before their use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chartquilt.install import graph
from chartquilt.install.model import Model, Wait, enabled_first
from chartquilt.install.parts import PRE, Part, ReleaseKey
from chartquilt.install.stages import UNCHANGED, Adjustment, Event, EventEdge, Events, events_of


@dataclass(frozen=True)
class Loop:
    """A deadlock: events that each need the next."""

    edges: tuple[EventEdge, ...]
    """The shortest way round, from the edge of `wait`. Each leads to the source of the next."""
    wait: Wait
    """The pod's wait that goes against Helm's order, at which the loop is reported."""
    held: tuple[EventEdge, ...]
    """The edges of every workload that this same fault holds up."""
    knot: Events
    """The stuck events of its strongly connected component, with the edges that hold them."""

    @property
    def at_waiter(self) -> bool:
        """Whether the loop passes through Helm's wait for ordinary objects."""
        return self.edges[-1].reason == "waiter"

    @property
    def identity(self) -> object:
        """What tells whether this fault is still there after an edit."""
        return self.wait.part.key if self.at_waiter else self.wait


@dataclass(frozen=True)
class Deleted:
    """A hook that Helm deletes while pods may still wait for it."""

    hook: Part
    waits: tuple[Wait, ...]

    @property
    def wait(self) -> Wait:
        return self.waits[0]

    @property
    def identity(self) -> object:
        return self.hook


Fault = Loop | Deleted


def find_faults(model: Model) -> list[Fault]:
    """Return every deadlock, and then one fault for each hook that is deleted too early."""
    loops: list[Fault] = []
    late: dict[Part, list[Wait]] = defaultdict(list)
    for first in dict.fromkeys(model.groups[key][0] for key in model.releases):
        for fault in faults_in(model, model.groups[first]):
            if isinstance(fault, Loop):
                loops.append(fault)
            else:
                late[fault.hook] += fault.waits
    return [*loops, *(Deleted(hook, enabled_first(waits)) for hook, waits in late.items())]


def faults_in(
    model: Model, group: Sequence[ReleaseKey], change: Adjustment = UNCHANGED
) -> list[Fault]:
    """Return the faults of the releases in `group`, given that all others install."""
    events = events_of(model, group, change)
    own: dict[ReleaseKey, list[Event]] = defaultdict(list)
    for event in events:
        own[event.key].append(event)
    # A release's own loops come first: one that spans several may be no more than their result.
    scopes = list(own.values())
    if len(group) > 1:
        scopes.append(list(events))
    cut: set[EventEdge] = set()
    loops = [loop for scope in scopes for loop in _loops(events, scope, cut)]
    return [*loops, *_hooks_deleted_too_early(model, events, change)]


def _loops(events: Events, scope: list[Event], cut: set[EventEdge]) -> Iterator[Loop]:
    """Yield each deadlock among the events in `scope`.

    The edges of a loop are added to `cut`, so that what is merely stuck behind it comes free and is
    not reported as well.
    """
    pending = [scope]
    while pending:
        nodes = pending.pop()
        stuck = graph.stuck(events, nodes, cut)
        links = graph.links_of(stuck)
        loops = graph.looping_components(links)
        if loops == [nodes]:
            ring = graph.shortest_loop(links)
            edges = [
                next(edge for edge in stuck[event] if following in edge.options)
                for event, following in zip(ring, [*ring[1:], ring[0]], strict=True)
            ]
            cut.update(edge for edge in edges if edge.reason == "dependsOn")
            # The rule `flux` reports a loop of dependsOn alone.
            if loop := _as_loop(edges, stuck):
                # Whatever else Helm's wait is stuck on has the same cure.
                held = events[loop.edges[-1].source] if loop.at_waiter else loop.held
                cut.update(edge for edge in held if edge.reason != "order")
                yield loop
        pending += reversed(loops)


def _as_loop(edges: list[EventEdge], knot: Events) -> Loop | None:
    """Return a ring of edges as a deadlock that starts at the wait to blame; None if no pod waits
    in it.
    """
    waits = [(n, edge.reason) for n, edge in enumerate(edges) if isinstance(edge.reason, Wait)]
    if not waits:
        return None
    # The wait to blame follows Helm's own wait or, failing that, a hook that Helm waits for.
    blame: dict[object, int] = {"waiter": 0, "hook": 1}
    first, wait = min(waits, key=lambda found: blame.get(edges[found[0] - 1].reason, 2))
    culprit, before = edges[first], edges[first - 1]
    if before.reason == "waiter":
        held = [edge for edge in knot[before.source] if edge.reason == "waiter"]
    else:
        held = [
            edge
            for others in knot.values()
            for edge in others
            if isinstance(edge.reason, Wait)
            and (edge.source == culprit.source or _is_same_wait(edge, culprit))
        ]
    return Loop((*edges[first:], *edges[:first]), wait, tuple(held), knot)


def _is_same_wait(edge: EventEdge, other: EventEdge) -> bool:
    """Return whether both edges wait for the same thing, from the same phase of a release."""
    same_phase = (edge.source.key, edge.source.phase) == (other.source.key, other.source.phase)
    return same_phase and edge.options == other.options


def _hooks_deleted_too_early(model: Model, events: Events, change: Adjustment) -> Iterator[Deleted]:
    """Yield each ``hook-succeeded`` hook that may be gone before a pod that needs it starts."""
    late: dict[Part, list[Wait]] = defaultdict(list)
    for event, edges in events.items():
        if event.what != "up" or event.part is None:
            continue
        options = {edge.reason: edge.options for edge in edges}
        for wait in model.waits[event.part]:
            if not wait.makers or not all(change.timing(one).deleted for one in wait.makers):
                continue
            if not any(_lasts_until_started(one, event, events) for one in options.get(wait, ())):
                late[wait.makers[0]].append(wait)
    for hook, waits in late.items():
        yield Deleted(hook, tuple(dict.fromkeys(waits)))


def _lasts_until_started(hook: Event, user: Event, events: Events) -> bool:
    """Return whether the phase of `hook`, at whose end Helm deletes it, ends only once `user` is
    up.
    """

    def required(event: Event) -> list[Event]:
        return [edge.options[0] for edge in events.get(event, ()) if len(edge.options) == 1]

    end = Event(hook.key, "apply" if hook.phase in PRE.values() else "done")
    return user in graph.walk([end], required)
