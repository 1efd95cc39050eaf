"""Which object of a release waits for which, as a drawing."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from chartquilt.install.plan import PlannedRelease
from chartquilt.review.formats.graph import Drawing, lay_out
from chartquilt.review.model import OrderNode, Review


@dataclass(frozen=True)
class WaitPicture:
    release: PlannedRelease
    drawing: Drawing | None
    """None where nothing in the release waits for anything else in it."""
    outside: tuple[str, ...]
    """What its pods wait for that it does not make."""
    stuck: frozenset[str]


def picture(release: PlannedRelease, review: Review) -> WaitPicture:
    """Draw what the objects of a release wait for, and the order in which Helm runs its hooks."""
    steps = [step for stage in release.stages for step in stage.steps]
    labels = {step.id: step.object for step in steps}
    needs: dict[str, dict[str, None]] = {}
    outside = set()
    for link in review.waits:
        if link.source in labels and (link.via.startswith("DEPENDENCY_") or link.in_loop):
            own = [labels[target] for target in link.targets if target in labels]
            needs.setdefault(labels[link.source], {}).update(dict.fromkeys(own))
            if not own:
                outside.add(link.need)
    hooks = [step.object for step in steps if step.weight is not None and step.awaited]
    for first, then in pairwise(dict.fromkeys(hooks)):
        needs.setdefault(then, {})[first] = None
    drawn = {name for then, firsts in needs.items() for first in firsts for name in (first, then)}
    changes = {one.object: one.change for one in review.changes if one.release == release.name}
    nodes = []
    for name in dict.fromkeys(labels.values()):
        if name in drawn:
            firsts = tuple(first for first in needs.get(name, ()) if first != name)
            nodes.append(OrderNode(name, firsts, firsts, changes.get(name), disabled=False))
    stuck = frozenset(step.object for step in steps if step.stuck)
    drawing = lay_out(nodes) if nodes else None
    return WaitPicture(release, drawing, tuple(sorted(outside)), stuck)
