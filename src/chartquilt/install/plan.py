"""The install order as plain data, for `plan` and the HTML report."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from chartquilt.install import graph, messages
from chartquilt.install.cures import cures
from chartquilt.install.faults import Fault, Loop, find_faults
from chartquilt.install.model import Model, Wait
from chartquilt.install.parts import PHASES, Part, Phase, ReleaseKey, key_of
from chartquilt.install.stages import Event, events_of, in_phase, is_awaited
from chartquilt.render.installation import Installation
from chartquilt.render.release import require_releases

InstallState = Literal["ready", "deadlock", "blocked", "unrendered", "unchecked"]


@dataclass(frozen=True)
class PlannedObject:
    """A hook, a workload, or an ordinary object that a hook or another release waits for."""

    id: str
    object: str
    namespace: str | None
    weight: int | None
    """None for an ordinary object."""
    awaited: bool
    """Whether Helm goes on only once it is up."""
    deleted: bool
    stuck: bool


@dataclass(frozen=True)
class Stage:
    name: Phase
    steps: tuple[PlannedObject, ...]
    """Hooks are in the order in which they run."""
    others: int
    """How many more objects it makes."""


@dataclass(frozen=True)
class PlannedRelease:
    id: str
    name: str
    namespace: str
    wave: int
    """From 1: one more than the greatest among those that it depends on."""
    depends_on: tuple[str, ...]
    disabled: bool
    waits: bool
    waits_for_jobs: bool
    state: InstallState
    """``blocked``: stuck behind another release's fault, or in a cycle of ``dependsOn``.

    ``unchecked``: its chart or values are not at hand.
    """
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Link:
    """`source` waits for any one of `targets`: ids of steps or, for ``dependsOn``, of releases."""

    source: str
    targets: tuple[str, ...]
    """Empty where no release makes `need`."""
    need: str
    via: str
    """``dependsOn``, a ``DEPENDENCY_*`` variable, ``volume``, ``env``, ``account`` or ``class``."""
    in_loop: bool


@dataclass(frozen=True)
class Deadlock:
    release: str
    object: str
    message: str
    steps: tuple[str, ...]
    also: tuple[str, ...]
    """The other objects that have the same fault."""
    cures: tuple[str, ...]
    """Any one of them ends it."""

    @property
    def details(self) -> list[str]:
        """The lines below the message: numbered steps, the other objects, and the cures."""
        lines = [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        if self.also:
            lines.append(f"the same holds up {messages.listed(self.also)}")
        for index, cure in enumerate(self.cures):
            lines.append(f"cure: {cure}" if index == 0 else f"or: {cure}")
        return lines


@dataclass(frozen=True)
class Plan:
    helm: int
    nodes: int
    profile: str | None
    releases: tuple[PlannedRelease, ...]
    """By wave."""
    edges: tuple[Link, ...]
    deadlocks: tuple[Deadlock, ...]
    problems: tuple[str, ...] = ()
    """What could not be rendered, and so is not in the plan."""


def make_plan(app: Installation) -> Plan:
    """Return the plan of a first install of the releases that `app` has rendered."""
    model = Model(app)
    faults = find_faults(model)
    links = list(_links(model, faults))
    events = events_of(model, model.releases)
    stuck = graph.stuck(events, events)
    states = _states(model, faults, stuck)
    linked = {target for link in links for target in link.targets}
    releases = []
    for key, wave in _waves(model).items():
        release = model.releases[key]
        planned = PlannedRelease(
            id="/".join(key),
            name=release.name,
            namespace=release.namespace,
            wave=wave,
            depends_on=tuple(name for _, name in release.depends_on),
            disabled=release.disabled,
            waits=release.waits(),
            waits_for_jobs=release.waits_for_jobs(),
            state=states[key],
            stages=tuple(_stages(model.parts[key], linked, stuck)),
        )
        releases.append(planned)
    releases.sort(key=lambda release: (release.wave, release.name))
    details = tuple(deadlock for _, deadlock in explained(model, faults))
    return Plan(
        app.target.helm, app.target.nodes, app.profile, tuple(releases), tuple(links), details
    )


def explained(model: Model, faults: list[Fault]) -> Iterator[tuple[Fault, Deadlock]]:
    """Yield each fault with its steps and cures in words."""
    known = {fault.identity for fault in faults}
    for fault in faults:
        part = fault.wait.part
        also = tuple(other.label for other in messages.also_held(fault))
        details = tuple(messages.steps(fault)), also, tuple(cures(model, fault, known))
        yield fault, Deadlock(part.release.name, part.label, messages.headline(fault), *details)


def narrowed(plan: Plan, names: Collection[str]) -> Plan:
    """Return the plan of the releases in `names` alone. Their edges may still lead to others."""
    known = [release.name for release in plan.releases]
    require_releases(sorted(set(names) - {release.id for release in plan.releases}), known)
    releases = tuple(one for one in plan.releases if one.name in names or one.id in names)
    names = {release.name for release in releases}
    ids = {release.id for release in releases}
    edges = tuple(edge for edge in plan.edges if release_id(edge.source) in ids)
    deadlocks = tuple(deadlock for deadlock in plan.deadlocks if deadlock.release in names)
    return replace(plan, releases=releases, edges=edges, deadlocks=deadlocks)


def release_id(id: str) -> str:
    """The id of the release that `id` stands for or lies in: ``namespace/name``."""
    return "/".join(id.split("/")[:2])


def _id(part: Part, phase: Phase | None) -> str:
    return "/".join([*part.key, phase or "", part.namespace, part.label])


def _waves(model: Model) -> dict[ReleaseKey, int]:
    links = {key: model.depends_on(key) for key in model.releases}
    waves: dict[ReleaseKey, int] = {}
    for keys in graph.components(links):
        before = [waves.get(other, 0) for key in keys for other in links[key]]
        waves |= dict.fromkeys(keys, 1 + max(before, default=0))
    return waves


def _states(
    model: Model, faults: list[Fault], stuck: Collection[Event]
) -> dict[ReleaseKey, InstallState]:
    states: dict[ReleaseKey, InstallState] = {
        key: "blocked" if Event(key, "done") in stuck else "ready" for key in model.releases
    }
    states.update((key, "unrendered") for key in model.unrendered)
    states.update((key_of(r.release), "unchecked") for r in model.app.renders if r.unchecked)
    states.update((fault.wait.part.key, "deadlock") for fault in faults)
    return states


def _stages(
    parts: tuple[Part, ...], linked: Collection[str], stuck: Collection[Event]
) -> Iterator[Stage]:
    for phase in PHASES:
        made = in_phase(parts, phase)
        steps = tuple(
            PlannedObject(
                _id(part, phase),
                part.label,
                part.resource.namespace,
                part.timing.weight if part.is_hook else None,
                part.holds_hooks if part.is_hook else is_awaited(part),
                part.timing.deleted,
                Event(part.key, "up" if part.has_pods else "made", part, phase) in stuck,
            )
            for part in made
            if part.is_hook or part.has_pods or _id(part, phase) in linked
        )
        if made:
            yield Stage(phase, steps, len(made) - len(steps))


def _links(model: Model, faults: list[Fault]) -> Iterator[Link]:
    edges = [edge for fault in faults if isinstance(fault, Loop) for edge in fault.edges]
    waits = {edge.reason for edge in edges} | {fault.wait for fault in faults}
    chains = {(e.source.key, e.options[0].key) for e in edges if e.reason == "dependsOn"}
    for key in model.releases:
        for other in model.depends_on(key):
            need, in_loop = f"HelmRelease/{other[1]}", (key, other) in chains
            yield Link("/".join(key), ("/".join(other),), need, "dependsOn", in_loop)
    for part, own in model.waits.items():
        # Of a Service's two waits, the one for its pods is shown.
        last = {wait.need: wait for wait in own}
        for wait in own:
            if wait in waits or (
                _is_worth_showing(wait) and (wait.running or last[wait.need] is wait)
            ):
                targets = tuple(_id(m, phase) for m in wait.makers for phase in m.timing.phases)
                about = wait.need.label, wait.dependency.via, wait in waits
                yield from (Link(_id(part, phase), targets, *about) for phase in part.timing.phases)


def _is_worth_showing(wait: Wait) -> bool:
    """Return False for a pod's use of its own release's ordinary objects, made with it."""
    if wait.dependency.is_declared or "pre-install" in wait.part.timing.phases:
        return True
    return not any(maker.key == wait.part.key and not maker.is_hook for maker in wait.makers)
