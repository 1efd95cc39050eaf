"""A release needs a namespace that nothing makes, or that is made too late.

**Warning.** A release needs a namespace that nothing makes, or that comes from a release which it
does not wait for. It is an error if the namespace is made too late: by a release that waits for
this one, or by the release's own template where a pre-install hook or `storageNamespace` needs it
first. The API server refuses an object whose namespace does not exist.

A namespace is there if the manifests, `target.objects` or `external` have it, or
`install.createNamespace` makes it. So are `default`, `flux-system` and those that Kubernetes
brings. StarlingX also makes the namespaces that the manifests lie in, and plain Flux does not.

```text
HelmRelease/web: the namespace shop is made by nothing in the application
```

Cure: set `install.createNamespace`, or add the Namespace to the manifests. If the cluster or a
StarlingX plugin supplies it, list `Namespace/<name>` under
[`external`](checking.md#say-what-the-cluster-has).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.checks import order_locations
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Severity
from chartquilt.checks.part_findings import about_part
from chartquilt.checks.repeats import some_of
from chartquilt.checks.rule import rule
from chartquilt.install.flux_graph import FluxGraph
from chartquilt.install.model import Model, model_of
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, ReleaseKey, comes_before
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_text

_BUILT_IN = "default", "kube-system", "kube-public", "kube-node-lease", "flux-system"


@dataclass(frozen=True)
class _Gap:
    """A namespace that a release needs, and that is not there by then."""

    release: Release
    parts: tuple[Part, ...]
    """The objects that go there. Empty where the HelmRelease or Helm's record needs it."""
    field: tuple[str, ...]
    """The setting of the HelmRelease that names it; empty where the objects do."""
    message: str
    certain: bool


@rule("missing-namespace", __doc__, blames_line=False)
def missing_namespace(app: Installation) -> Iterator[Finding]:
    by_cause: dict[str, list[_Gap]] = {}
    for gap in _missing_namespaces(model_of(app)):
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


def _missing_namespaces(model: Model) -> Iterator[_Gap]:
    """Yield one gap for each release and namespace."""
    present = _present(model)
    order = FluxGraph(model.app)
    created: dict[str, list[ReleaseKey]] = defaultdict(list)
    for key, release in model.releases.items():
        if dig(release.spec, "install", "createNamespace") is True:
            created[release.target_namespace].append(key)
    for key, release in model.releases.items():
        for name, parts in _needed(model, key).items():
            if name in present or f"Namespace/{name}" in model.app.external:
                continue
            # The HelmRelease itself must be stored before its createNamespace has any effect.
            if name != release.namespace and key in created[name]:
                continue
            made = [p for p in model.providers.find(Need("Namespace", "", name)) if p.timing.phases]
            if any(one.key == key and _is_in_time(one, parts) for one in made):
                continue
            makers = [*(one.key for one in made), *created[name]]
            makers = [other for other in makers if model.sees(key, other)]
            if not any(other != key and order.waits_for(key, other) for other in makers):
                yield _gap(model, order, key, name, parts, makers)


def _present(model: Model) -> set[str]:
    """Return the namespaces that exist before any release is installed."""
    names = set(_BUILT_IN)
    names |= {
        dig_text(b, "metadata", "name") for b in model.existing if b.get("kind") == "Namespace"
    }
    names |= {dig_text(body, "metadata", "namespace") for body in model.app.target.objects}
    if model.app.application.makes_namespaces:
        names |= {found.namespace for found in model.app.flux.objects}
        names |= {release.namespace for release in model.app.releases}
    return names


def _needed(model: Model, key: ReleaseKey) -> dict[str, list[Part]]:
    """The objects that go to each namespace; none for those that are needed before any object."""
    release = model.releases[key]
    needed: dict[str, list[Part]] = defaultdict(list)
    for part in model.parts[key]:
        if part.timing.phases and part.namespace and not model.is_cluster_scoped(part.resource):
            needed[part.namespace].append(part)
    return needed | {release.storage_namespace: [], release.namespace: []}


def _is_in_time(namespace: Part, parts: list[Part]) -> bool:
    """Return whether a release makes its Namespace before `parts`, the objects that go there.

    Among ordinary objects, Helm creates Namespaces first.
    """
    return bool(parts) and not any(comes_before(part, namespace) for part in parts)


def _gap(
    model: Model,
    order: FluxGraph,
    key: ReleaseKey,
    name: str,
    parts: list[Part],
    makers: list[ReleaseKey],
) -> _Gap:
    release = model.releases[key]
    fields = {
        release.target_namespace: ("spec", "targetNamespace"),
        release.storage_namespace: ("spec", "storageNamespace"),
        release.namespace: ("metadata", "namespace"),
    }
    cure = "add the Namespace to the manifests"
    if name == release.target_namespace != release.namespace:
        cure = "set install.createNamespace: true"
    others = [other for other in makers if other != key and not order.waits_for(other, key)]
    certain = False
    if others:
        why = f"comes from {others[0][1]}, which {release.name} does not wait for"
        cure = f"add {others[0][1]} to the dependsOn of {release.name}"
    elif makers:
        owner = "this release itself" if key in makers else f"{makers[0][1]}, which waits for it"
        why = f"is needed before it is made, by {owner}"
        # The HelmRelease's own namespace may be part of the cluster's set-up.
        certain = name != release.namespace
    else:
        unrendered = model.unrendered_for(key)
        why = "is made by nothing in the application"
        why += f", unless by {unrendered[1]}, which is not rendered" if unrendered else ""
        cure += f"; if the cluster has it, list Namespace/{name} under external"
    message = f"the namespace {name} {why}\ncure: {cure}"
    return _Gap(release, tuple(parts), fields.get(name, ()), message, certain)
