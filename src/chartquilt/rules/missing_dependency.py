"""A pod waits for something that no release makes.

**Warning.** A pod needs a Job, Service, Secret, PriorityClass or other object that no release
makes. Upgrade hooks count too. It passes what the application's own pods [make at run
time](install-order.md#what-exists). If a release is not rendered, one warning lists the needs that
went unchecked. Unless something else supplies the object, the pod never starts.

```text
Deployment/cinder-backup mounts ConfigMap/ceph-etc, which no release makes
```

Cure: correct the name or enable what makes it. If the platform supplies it, list it under
[`external`](#external-objects) or `target.objects`. If deploy-time values bring it, add a
[profile](#profiles) with them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.checks import order_locations
from chartquilt.checks.findings import Finding
from chartquilt.checks.part_findings import about_part, unchecked_finding
from chartquilt.checks.rule import rule
from chartquilt.install import messages
from chartquilt.install.missing import find_missing, similar_name
from chartquilt.install.model import Model, Wait, model_of
from chartquilt.install.parts import Part, key_of
from chartquilt.render.installation import Installation


@rule("missing-dependency", __doc__, blames_line=False, profiles_quiet=True)
def missing_dependency(app: Installation) -> Iterator[Finding]:
    model = model_of(app)
    missing = find_missing(model)
    yield from (_missing(model, waits) for waits in missing)
    unchecked = list(model.unchecked)
    if later := _later_hooks(model):
        known = {waits[0].sought for waits in missing}
        yield from (_missing(later, w) for w in find_missing(later) if w[0].sought not in known)
        unchecked += later.unchecked
    yield from unchecked_finding(model, "need", (wait.need.label for wait in unchecked))


def _missing(model: Model, waits: tuple[Wait, ...]) -> Finding:
    wait, *others = waits
    lines = [f"{messages.waiting(wait)}, {_why_missing(model, wait)}"]
    if others:
        lines.append(f"the same holds up {messages.listed(w.part.label for w in others)}")
    lines.append(
        "cure: if deploy-time values make it, add them as a profile; "
        f"if something else does, list {wait.need.label} under external"
    )
    locations = [] if model.app.brief else [order_locations.of_wait(wait)]
    return about_part(wait.part, "\n".join(lines), "warning", *locations)


def _later_hooks(model: Model) -> Model | None:
    """Return the model of an upgrade to the same version, if that runs pods which an install does
    not.
    """
    upgrades = {"pre-upgrade", "post-upgrade"}
    hooks = (p for p in model.all_parts() if p.has_pods and not p.timing.phases)
    keys = {part.key for part in hooks if upgrades.intersection(part.resource.hooks or ())}
    renders = tuple(one for one in model.app.renders if one.error or key_of(one.release) in keys)
    return (
        Model(replace(model.app, renders=renders), model, upgraded=model.releases) if keys else None
    )


def _why_missing(model: Model, wait: Wait) -> str:
    """Why nothing meets the need, as a clause that starts with "which"."""
    sought = wait.sought
    near = next(iter(model.providers.find(sought)), None)
    if sought != wait.need:
        return "which selects no pod that stays up" + (
            f": {_why_not_met_by(near, wait)}" if near else ""
        )
    if near:
        return f"which the {wait.part.action} does not make: {_why_not_met_by(near, wait)}"
    close = similar_name(model, wait)
    return "which no release makes" + (f"; did you mean {close!r}?" if close else "")


def _why_not_met_by(part: Part, wait: Wait) -> str:
    """Why `part`, which has the name or labels that are sought, does not end the wait."""
    if part.is_hook and not part.release.runs_hooks(part.action):
        return f"{part.label} is a hook, and {part.release.name} sets {part.action}.disableHooks"
    if part.is_hook and (not part.timing.phases or part.kind == "Pod"):
        return f"{part.label} is a {','.join(part.resource.hooks or ())} hook"
    if wait.running and not part.has_pods:
        return f"{part.label} has no replicas"
    return f"{part.label} belongs to {part.release.name}, which is disabled"
