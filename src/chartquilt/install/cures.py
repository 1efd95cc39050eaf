"""Edits that might end a fault. Only those that do so in the model, and add none, are offered."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from chartquilt.install import graph
from chartquilt.install.faults import Deleted, Fault, Loop, faults_in
from chartquilt.install.messages import listed
from chartquilt.install.model import Model, Wait
from chartquilt.install.parts import POST, Part, Phase, Timing
from chartquilt.install.stages import Adjustment, Event
from chartquilt.kube.hooks import DELETE_POLICY

Cure = tuple[str, Adjustment]

_MOST_TRIALS = 3


def cures(model: Model, fault: Fault, known: Collection[object]) -> list[str]:
    """Return the edits that end `fault` and add no other, in words.

    `known` holds the identity of each fault that there is now.
    """

    def works(change: Adjustment) -> bool:
        # Helm deletes an existing object that leaves the release's ordinary templates.
        if any(timing != Timing() and model.existed(p) for p, timing in change.timings.items()):
            return False
        touched = [fault.wait.part.key, *(part.key for part in change.timings)]
        groups = dict.fromkeys(model.groups[key] for key in touched)
        left = [found.identity for group in groups for found in faults_in(model, group, change)]
        return all(identity in known and identity != fault.identity for identity in left)

    if isinstance(fault, Deleted):
        return [text for text, change in _keep_hook(fault) if works(change)]
    ideas = _cures_at_helms_wait(fault) if fault.at_waiter else _cures_at_hook(fault)
    found = []
    for variants in ideas:
        for text, change in variants:
            if works(change):
                found.append(text)
                break
    found += [text for text, change in _drop_depends_on(fault) if works(change)]
    # To drop a pod's need is the last resort, as the pod presumably has it for a reason.
    return found or [text for text, change in _drop_needs(fault) if works(change)]


def _keep_hook(fault: Deleted) -> Iterator[Cure]:
    kept = {fault.hook: replace(fault.hook.timing, deleted=False)}
    yield f"take hook-succeeded out of the {DELETE_POLICY} of {fault.hook.label}", Adjustment(kept)


def _cures_at_helms_wait(loop: Loop) -> Iterator[Iterable[Cure]]:
    """Yield ideas for a loop through Helm's wait, each as variants to try in turn."""
    key, action = loop.wait.part.key, loop.wait.part.action
    awaited = [edge.options[0] for edge in loop.held]
    if all(event.part and event.part.resource.kind == "Job" for event in awaited):
        yield (
            _as_hooks(_weights_after_awaited(loop, awaited, step), POST[action]) for step in (1, 0)
        )
    where = f"in the HelmRelease {key[1]}"
    yield [
        (f"set {action}.disableWaitForJobs: true {where}", Adjustment(no_wait_for_jobs=key)),
        (f"set {action}.disableWait: true {where}", Adjustment(no_wait=key)),
    ]
    hooks = [e.part for e in _with_awaited(loop, awaited) if e.part and e.phase == POST[action]]
    if hooks := list(dict.fromkeys(hooks)):
        yield [_as_ordinary(hooks)]


def _cures_at_hook(loop: Loop) -> Iterator[Iterable[Cure]]:
    """Yield ideas for a hook that waits for a later object, each as variants to try in turn."""
    first = loop.edges[0].source
    if not first.phase or first.phase == "apply" or loop.edges[-1].reason != "hook":
        return
    users = list(dict.fromkeys(edge.source for edge in loop.held))
    parts = [event.part for event in users if event.part]
    needed = [e.part for e in _with_awaited(loop, users) if e.part and e.part not in parts]
    # A Deployment that became a hook would no longer be upgraded or removed with its release.
    lasting = any(part.has_pods and part.resource.kind != "Job" for part in needed)
    if needed and not lasting and all(part.key == first.key for part in needed):
        weight = min(part.timing.weight for part in parts) - 1
        yield [_as_hooks(dict.fromkeys(needed, weight), first.phase)]
    phases: list[Phase] = list(dict.fromkeys([first.phase, POST[loop.wait.part.action]]))
    yield (_as_hooks(_weights_after_awaited(loop, users, 1), phase) for phase in phases)


def _drop_depends_on(loop: Loop) -> Iterator[Cure]:
    """Yield the removal of the first and of the last ``dependsOn`` entry in the loop."""
    chain = [(e.source.key, e.options[0].key) for e in loop.edges if e.reason == "dependsOn"]
    for key, other in dict.fromkeys(chain[:1] + chain[-1:]):
        yield (
            f"take {other[1]} out of the dependsOn of {key[1]}",
            Adjustment(no_depends_on=(key, other)),
        )


def _drop_needs(loop: Loop) -> Iterator[Cure]:
    waits = [edge.reason for edge in loop.edges if isinstance(edge.reason, Wait)]
    for wait in waits[:_MOST_TRIALS]:
        yield f"let {wait.part.label} start without {wait.need.label}", Adjustment(no_waits=[wait])


def _awaited_by(loop: Loop, event: Event) -> list[Event]:
    edges = loop.knot.get(event, ())
    return [edge.options[0] for edge in edges if isinstance(edge.reason, Wait)]


def _with_awaited(loop: Loop, events: list[Event]) -> Iterator[Event]:
    """Yield `events`, and all stuck events that their pods wait for, however indirectly."""
    return graph.walk(events, lambda event: _awaited_by(loop, event))


def _weights_after_awaited(loop: Loop, moved: list[Event], step: int) -> dict[Part, int]:
    """Return, for each of `moved`, a weight `step` above those of the hooks that it waits for."""
    links = {event: _awaited_by(loop, event) for event in _with_awaited(loop, moved)}
    weights: dict[Event, int] = {}
    for event in (event for events in graph.components(links) for event in events):
        below = max((weights[other] for other in links[event] if other in weights), default=None)
        if event in moved:
            weights[event] = 0 if below is None else below + step
        elif event.part and event.part.is_hook and event.key == moved[0].key:
            weights[event] = event.part.timing.weight
        elif below is not None:
            weights[event] = below
    return {event.part: weights[event] for event in moved if event.part}


def _as_hooks(weights: dict[Part, int], phase: Phase) -> Cure:
    """Return the cure that makes objects hooks of `phase`, or gives such hooks new weights."""
    timings = {
        part: replace(part.timing, weight=weight, phases=(phase,))
        for part, weight in weights.items()
    }
    if all(part.timing.phases == (phase,) for part in weights):
        edits = [f"{part.label} the hook weight {weight}" for part, weight in weights.items()]
        return f"give {listed(edits, None)}", Adjustment(timings)
    # An ordinary object that became a hook of upgrades alone would be missing from an install.
    events = ",".join(dict.fromkeys([phase.replace("upgrade", "install"), phase]))
    edits = [f"{part.label} a {events} hook of weight {weight}" for part, weight in weights.items()]
    return f"make {listed(edits, None)}", Adjustment(timings)


def _as_ordinary(hooks: list[Part]) -> Cure:
    names = listed([hook.label for hook in hooks], None)
    return f"take the helm.sh/hook annotation off {names}", Adjustment(
        dict.fromkeys(hooks, Timing())
    )
