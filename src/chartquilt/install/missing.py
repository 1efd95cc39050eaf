"""What pods wait for and no release makes."""

from __future__ import annotations

import difflib
from collections import defaultdict

from chartquilt.install.model import Model, Wait, enabled_first
from chartquilt.install.needs import Need
from chartquilt.install.runtime import Runtime

# Names within a release share long prefixes, so only a very close one is a likely slip.
_CLOSE = 0.85


def find_missing(model: Model) -> list[tuple[Wait, ...]]:
    """Return the waits that nothing ends, grouped by the object that they are for."""
    found: dict[Need, list[Wait]] = defaultdict(list)
    for waits in model.waits.values():
        for wait in waits:
            if not wait.makers:
                found[wait.sought].append(wait)
    missing = list(found.values())
    # What the old version's pods have made is still there in an upgrade.
    for one in filter(None, (model, model.old)):
        runtime = Runtime(one)
        missing = [_not_made_at_run_time(one, runtime, waits) for waits in missing if waits]
    return [enabled_first(waits) for waits in missing if waits]


def _not_made_at_run_time(model: Model, runtime: Runtime, waits: list[Wait]) -> list[Wait]:
    """Return those of the waits for one object that no pod of the application is likely to end."""
    if any(wait.part.key not in model.releases for wait in waits):
        return waits
    need, users = waits[0].sought, {wait.part for wait in waits}
    named = [part for part in runtime.named_creators(need) if part not in users]
    left = [w for w in waits if not any(model.sees(w.part.key, one.key) for one in named)]
    # A program may have the name built in, so the mere right counts within one release. It does
    # not where the name looks like a slip, or where a pod that has the right needs the object too.
    owners = {wait.part.key for wait in left}
    if len(owners) == 1 and not model.providers.find(need) and not similar_name(model, left[0]):
        able = runtime.creators(left[0].part.key, need.kind, need.namespace)
        if able and not users.intersection(able):
            return []
    return left


def similar_name(model: Model, wait: Wait) -> str | None:
    """Return the name of an object for which the sought name is likely a slip."""
    sought = wait.sought
    own = [part.resource.name for part in model.parts[wait.part.key] if part.kind == sought.kind]
    names = {*own, *model.providers.names_like(sought)} - {sought.name}
    return next(iter(difflib.get_close_matches(sought.name, names, 1, _CLOSE)), None)
