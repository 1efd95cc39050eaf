"""What an edit does to a release once the conditions around its lines hold."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from chartquilt.coverage.explore import Explorer
from chartquilt.coverage.scenario import Scenario
from chartquilt.coverage.solution import scenario_of
from chartquilt.history.blame import blame_on
from chartquilt.history.causes import Cause
from chartquilt.history.release_history import ReleaseHistory
from chartquilt.history.release_state import VALUES, ReleaseState
from chartquilt.history.unrun import Probing
from chartquilt.masking.masker import Masker
from chartquilt.review.changes import changes_between
from chartquilt.review.mask import mask_value
from chartquilt.review.model import Preview
from chartquilt.yaml.data import merge

_SCENARIOS = 2
"""How many sets of values are shown for one edit in one release."""


def previews(
    cause: Cause,
    history: ReleaseHistory,
    states: tuple[ReleaseState, ReleaseState],
    probing: Probing,
    masker: Masker,
) -> Iterator[Preview]:
    """Yield what an edit changes under values that make its lines run, failures first.

    `states` are the release without the edit and with it, and `probing` has the edit's lines.
    """

    def under(scenario: Scenario) -> Preview | None:
        old, new = (history.rendered(replace(state, scenario=scenario)) for state in states)
        values = mask_value(masker, VALUES, ("values",), scenario.values)
        shown = Preview(history.name, replace(scenario, values=values).describe(), values, ())
        if new.error:
            return None if old.error else replace(shown, error=masker.text(new.error))
        if old.error:
            return replace(shown, repairs=True)
        blame = blame_on((cause,))
        changes = changes_between(history.name, old.objects, new.objects, blame, masker)[0]
        return replace(shown, changes=tuple(changes))

    found = [one for scenario in _first_guesses(probing) if (one := under(scenario))]
    if any(one.error for one in found):
        # Exploring takes more renders, but tells a fault of the edit from one of invented values.
        found = [one for one in found if not one.error]
        found += filter(None, map(under, _explored(probing)))
    yield from sorted(found, key=lambda one: (not one.error, not one.changes))[:_SCENARIOS]


def _first_guesses(probing: Probing) -> Sequence[Scenario]:
    """Return the simplest values that reach each arm, merged into as few sets as can be."""
    if not probing.obstacles:
        return []
    ways = (next(probing.planner.solutions(arm), None) for arm in probing.unrun)
    groups = probing.planner.merged(way for way in ways if way and not way.is_refused)
    return [scenario_of(world) for world, _ in groups[:_SCENARIOS]] or _switched_on(probing)


def _switched_on(probing: Probing) -> list[Scenario]:
    """Return values that make each condition true which is a lone value.

    This serves where the way to the lines cannot be followed.
    """
    values: dict[str, Any] = {}
    for obstacle in probing.obstacles:
        if re.fullmatch(r"(\$\w*)?\.Values(\.\w+)+", obstacle.condition) and obstacle.reads:
            nested: Any = True
            for key in reversed(obstacle.reads[0]):
                nested = {key: nested}
            values = merge(values, nested)
    return [Scenario(values)] if values else []


def _explored(probing: Probing) -> Sequence[Scenario]:
    """Return the values that exploring finds for the lines, those that break a render first."""
    explorer = Explorer(probing.state.app, probing.release, probing.planner, probing.lines)
    result = explorer.explore(probing.unrun)
    broken = [one.scenario for one in result.breakages if one.severity == "error"]
    return [*broken, *(batch.scenario for batch in result.batches)][:_SCENARIOS]
