"""The order of the install: what waits for what, across all releases."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks import locator, order_locations
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Severity
from chartquilt.checks.part_findings import (
    about_part,
    deadlock_findings,
    findings_of,
    unchecked_finding,
)
from chartquilt.checks.registry import rule
from chartquilt.checks.repeats import some_of
from chartquilt.install import messages
from chartquilt.install.kinds import early_manifests, missing_kinds
from chartquilt.install.missing import find_missing, later_hooks, why_missing
from chartquilt.install.model import Model, Wait, model_of
from chartquilt.install.namespaces import NamespaceGap, missing_namespaces
from chartquilt.install.webhooks import blocking_webhooks
from chartquilt.render.installation import Installation


@rule("install-deadlock")
def install_deadlock(app: Installation) -> Iterator[Finding]:
    """A pod waits for something that comes only after it, or that Helm has deleted."""
    return deadlock_findings(model_of(app))


@rule("missing-dependency", profiles_quiet=True)
def missing_dependency(app: Installation) -> Iterator[Finding]:
    """A pod waits for something that no release makes."""
    model = model_of(app)
    missing = find_missing(model)
    yield from (_missing(model, waits) for waits in missing)
    unchecked = list(model.unchecked)
    if later := later_hooks(model):
        known = {waits[0].sought for waits in missing}
        yield from (_missing(later, w) for w in find_missing(later) if w[0].sought not in known)
        unchecked += later.unchecked
    yield from unchecked_finding(model, "need", (wait.need.label for wait in unchecked))


def _missing(model: Model, waits: tuple[Wait, ...]) -> Finding:
    wait, *others = waits
    lines = [f"{messages.waiting(wait)}, {why_missing(model, wait)}"]
    if others:
        lines.append(f"the same holds up {messages.listed(w.part.label for w in others)}")
    lines.append(
        "cure: if deploy-time values make it, add them as a profile; "
        f"if something else does, list {wait.need.label} under external"
    )
    return about_part(wait.part, "\n".join(lines), "warning", order_locations.of_wait(wait))


@rule("missing-kind")
def missing_kind(app: Installation) -> Iterator[Finding]:
    """A custom resource's CRD is not in the cluster when Helm needs it."""
    model = model_of(app)
    yield from findings_of(missing_kinds(model))
    for found, crd in early_manifests(model):
        message = (
            f"the CRD of {found.kind} comes from {crd.release.name}, whose HelmRelease is applied "
            "together with this object, so a new cluster refuses it\n"
            "cure: move it to a release or Flux Kustomization that comes later"
        )
        yield Finding(
            message,
            severity="warning",
            namespace=found.namespace or None,
            object=f"{found.kind}/{found.name}",
            locations=(locator.in_manifests(app.application, found, ("kind",)),),
        )


@rule("missing-namespace")
def missing_namespace(app: Installation) -> Iterator[Finding]:
    """A release needs a namespace that nothing makes, or that is made too late."""
    by_cause: dict[str, list[NamespaceGap]] = {}
    for gap in missing_namespaces(model_of(app)):
        by_cause.setdefault(gap.message, []).append(gap)
    for gaps in by_cause.values():
        gap, *others = sorted(gaps, key=lambda one: one.release.disabled)
        severity: Severity = "error" if gap.certain else "warning"
        also = f"\nthe same holds for {some_of(g.release.name for g in others)}" if others else ""
        if gap.field:
            yield about_manifest(app, gap.release, gap.field, gap.message + also, severity)
        else:
            location = order_locations.of_path(gap.parts[0], ("metadata", "namespace"))
            yield about_part(gap.parts[0], gap.message + also, severity, location)


@rule("webhook")
def webhook(app: Installation) -> Iterator[Finding]:
    """An admission webhook refuses its own pods, or objects that come before those are ready."""
    return findings_of(blocking_webhooks(model_of(app)))
