"""A pod waits for something that no release makes.

**Warning.** A pod needs a Job, Service, Secret, PriorityClass or other object that no release
makes. Upgrade hooks count too. It passes what the application's own pods [make at run
time](install-order.md#what-exists). If a release is not rendered, one warning lists the needs that
went unchecked. Unless something else supplies the object, the pod never starts.

**Error.** The pod names an object that the chart made before it was patched. In `diff`, the upgrade
deletes an object that a running workload needs for its next pod.

A Secret or ConfigMap in a volume that no container mounts holds no pod up, and is no finding.

```text
Deployment/cinder-backup mounts ConfigMap/ceph-etc, which no release makes
```

Cure: correct the name or enable what makes it. If the platform supplies it, list it under
[`external`](checking.md#say-what-the-cluster-has) or `target.objects`. If deploy-time values bring
it, add a [profile](checking.md#profiles) with them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.checks import order_locations
from chartquilt.checks.findings import Finding, UpgradeFinding
from chartquilt.checks.part_findings import about_part, unchecked_finding
from chartquilt.checks.rule import rule
from chartquilt.gotemplate.lexer import text_of
from chartquilt.install import messages
from chartquilt.install.missing import find_missing, similar_name
from chartquilt.install.model import Model, Wait, model_of
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, key_of
from chartquilt.install.providers import Providers
from chartquilt.install.upgrade import ChangedField, Upgrade, object_key
from chartquilt.render.installation import Installation, render_release
from chartquilt.render.release import Release
from chartquilt.rules.shared.chart_changes import (
    ChartChanges,
    built_chart,
    chart_changes,
    unpatched,
)


def _deleted_needs(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    """Yield an error for each deleted object that pods need which the upgrade leaves running.

    ``upgrade-deadlock`` has those of the pods that it starts, and ``claim-removed`` the claims.
    """
    model = upgrade.model
    assert model.old is not None
    reported = {waits[0].sought for waits in find_missing(model)}
    for waits in find_missing(model_of(upgrade.new)):
        need = waits[0].sought
        gone = [one for one in model.old.providers.find(need) if model.deletes(one)]
        lasting = [wait for wait in waits if not wait.part.is_hook and wait.part.kind != "Job"]
        if not gone or not lasting or need in reported or need.kind == "PersistentVolumeClaim":
            continue
        message = (
            f"{messages.waiting(lasting[0])}, which the upgrade deletes, so no new pod can start"
        )
        finding = about_part(lasting[0].part, message, "error", order_locations.of_wait(lasting[0]))
        changes = (ChangedField(one.release.label, object_key(one.resource), ()) for one in gone)
        yield UpgradeFinding(finding, tuple(changes))


@rule("missing-dependency", __doc__, blames_line=False, profiles_quiet=True, upgrade=_deleted_needs)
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
    maker = _unpatched_maker(model, wait)
    if maker:
        lines.append(f"{maker.label} makes it without the patches")
        lines.append(
            f"cure: keep {wait.sought.label}, or take away the need for it too; "
            "if something else makes it now, list it under external"
        )
    else:
        lines.append(
            "cure: if deploy-time values make it, add them as a profile; "
            f"if something else does, list {wait.need.label} under external"
        )
    locations = [] if model.app.brief and not maker else [order_locations.of_wait(wait)]
    finding = about_part(wait.part, "\n".join(lines), "error" if maker else "warning", *locations)
    return replace(finding, lacks=repr(wait.sought))


def _unpatched_maker(model: Model, wait: Wait) -> Release | None:
    """Return the release whose chart makes what is sought when no patch is applied."""
    app, sought = model.app, wait.sought
    # Pods that are sought by their labels often come with deploy-time values, such as host lists.
    if not sought.name or model.providers.find(sought):
        return None
    for key, release in model.releases.items():
        chart = built_chart(app.provenance, release.chart)
        if chart is None or not model.sees(wait.part.key, key):
            continue
        changes = chart_changes(app.provenance, release.chart)
        if _may_remove(changes, sought, release, is_own=key == wait.part.key):
            before = render_release(app, replace(release, chart=unpatched(chart, changes)))
            made = Providers(before.resources, lambda one: (one.body, one.namespace or ""))
            if made.find(sought):
                return release
    return None


def _may_remove(changes: ChartChanges, need: Need, release: Release, *, is_own: bool) -> bool:
    """Return whether the patches may have removed the object, so that a render is worth its time.

    In another release than the pod's, the name must point to that release or to the changed file.
    """
    is_near = is_own or release.name in need.name
    for change in (one for own in changes.values() for one in own):
        before = text_of(change.before or b"")
        # A new condition around an object removes it too.
        removes = change.after is None or change.lines("-") or f"kind: {need.kind}" in before
        if before and removes and (is_near or need.name in before):
            return True
    return False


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
