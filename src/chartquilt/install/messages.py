"""The words for a deadlock: a headline, and numbered steps round its loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from chartquilt.install.faults import Deleted, Fault, Loop
from chartquilt.install.model import Wait
from chartquilt.install.parts import Part
from chartquilt.install.stages import Event, EventEdge

_VERBS = {"volume": "mounts", "env": "takes variables from", "account": "runs as", "class": "has"}


@dataclass(frozen=True)
class LoopSegment:
    """A pod's wait, and the edges from `maker`, which would end it, to the next pod's."""

    wait: Wait
    maker: Event
    edges: tuple[EventEdge, ...]


def segments(loop: Loop) -> Iterator[LoopSegment]:
    """Cut the loop into segments, one for each pod's wait."""
    starts = [n for n, edge in enumerate(loop.edges) if isinstance(edge.reason, Wait)]
    for start, end in zip(starts, [*starts[1:], len(loop.edges)], strict=True):
        wait = loop.edges[start].reason
        assert isinstance(wait, Wait)
        maker = loop.edges[(start + 1) % len(loop.edges)].source
        yield LoopSegment(wait, maker, loop.edges[start + 1 : end])


def listed(names: Iterable[str], most: int | None = 4) -> str:
    """Join names as in ``a, b and c``. Where two or more lie beyond `most`, they are counted."""
    items = list(dict.fromkeys(names))
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def waiting(wait: Wait) -> str:
    """Put a wait into words, such as ``Job/a waits for Job/b``."""
    need = wait.need
    where = "" if need.namespace in ("", wait.part.namespace) else f" in namespace {need.namespace}"
    return f"{wait.part.label} {_VERBS.get(wait.dependency.via, 'waits for')} {need.label}{where}"


def headline(fault: Fault) -> str:
    """Return the first line of a fault's message."""
    if isinstance(fault, Deleted):
        return f"{waiting(fault.wait)}, which Helm deletes without waiting for that pod to start"
    return f"{waiting(fault.wait)} in a loop that never ends"


def steps(fault: Fault) -> list[str]:
    """Return the sentences that lead once round a fault, each a cause of the next."""
    if isinstance(fault, Deleted):
        phase = fault.hook.timing.phases[-1]
        return [
            f"{fault.hook.label} is a {phase} hook with the delete policy hook-succeeded",
            f"Helm deletes it as soon as the {phase} hooks of {fault.hook.key[1]} have finished",
            f"a pod of {fault.wait.part.label} that looks for it after that never starts",
        ]
    return [
        step for segment in segments(fault) for step in (_pod_step(segment), *_helm_steps(segment))
    ]


def also_held(fault: Fault) -> list[Part]:
    """Return the other workloads that have the same fault."""
    if isinstance(fault, Deleted):
        parts: Sequence[Part | None] = [wait.part for wait in fault.waits]
    else:
        parts = [(e.options[0] if fault.at_waiter else e.source).part for e in fault.held]
    return [part for part in dict.fromkeys(parts) if part and part is not fault.wait.part]


def _pod_step(segment: LoopSegment) -> str:
    via, maker = segment.wait.dependency.via, segment.maker.part
    step = waiting(segment.wait) + ("" if via in _VERBS else f" ({via})")
    if maker and maker.label != segment.wait.need.label:
        step += f", and so for {maker.label}"
    elif maker and maker.action == "upgrade" and segment.wait.dependency.key:
        step += f", whose key {segment.wait.dependency.key} comes only with the upgrade"
    return step


def _helm_steps(segment: LoopSegment) -> Iterator[str]:
    """Yield the sentences that say why Helm does not get to what the pod waits for."""
    if not segment.edges:
        return
    maker, last = segment.maker, segment.edges[-1]
    held = last.options[0]
    assert maker.part is not None
    assert held.part is not None
    name, blocker = maker.part.label, held.part.label
    if chain := [edge.options[0].key[1] for edge in segment.edges if edge.reason == "dependsOn"]:
        through = f" through {listed(chain[:-1])}" if chain[1:] else ""
        yield f"{name} belongs to {maker.key[1]}, which depends on {chain[-1]}{through}"
        awaited = blocker if last.reason == "waiter" else f"the {held.phase} hook {blocker}"
        yield f"{chain[-1]} is not ready while Helm waits for {awaited}"
    elif last.reason == "waiter":
        yield f"{name} is a {maker.phase} hook, which Helm creates only when its wait is over"
        yield f"Helm's wait is not over until {blocker} is {_goal(held.part)}"
    elif maker.phase == held.phase:
        weights = maker.part.timing.weight, held.part.timing.weight
        why = f"weight {weights[0]} follows {weights[1]}"
        why = why if weights[0] != weights[1] else f"both have weight {weights[0]}, so names decide"
        yield f"Helm creates the hook {name} only after {blocker} has finished: {why}"
    else:
        role = "an ordinary object" if maker.phase == "apply" else f"a {maker.phase} hook"
        yield f"{name} is {role}, which Helm creates only after the {held.phase} hooks"
        yield f"{blocker} is a {held.phase} hook, and Helm waits for it to finish"


def _goal(part: Part) -> str:
    return "complete" if part.resource.kind == "Job" else "ready"
