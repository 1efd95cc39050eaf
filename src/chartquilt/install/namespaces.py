"""Namespaces that nothing makes, or that are made too late."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from chartquilt.install.model import Model
from chartquilt.install.needs import Need
from chartquilt.install.parts import Part, ReleaseKey
from chartquilt.install.precedence import Precedence, comes_before
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_text

_BUILT_IN = "default", "kube-system", "kube-public", "kube-node-lease", "flux-system"


@dataclass(frozen=True)
class NamespaceGap:
    """A namespace that a release needs, and that is not there by then."""

    release: Release
    parts: tuple[Part, ...]
    """The objects that go there. Empty where the HelmRelease or Helm's record needs it."""
    field: tuple[str, ...]
    """The setting of the HelmRelease that names it; empty where the objects do."""
    message: str
    certain: bool


def missing_namespaces(model: Model) -> Iterator[NamespaceGap]:
    """One gap for each release and namespace."""
    present = _present(model)
    order = Precedence(model)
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
            if not any(other != key and order.follows(key, other) for other in makers):
                yield _gap(model, order, key, name, parts, makers)


def _present(model: Model) -> set[str]:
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
    """Among ordinary objects, Helm creates Namespaces first."""
    return bool(parts) and not any(comes_before(part, namespace) for part in parts)


def _gap(
    model: Model,
    order: Precedence,
    key: ReleaseKey,
    name: str,
    parts: list[Part],
    makers: list[ReleaseKey],
) -> NamespaceGap:
    release = model.releases[key]
    fields = {
        release.target_namespace: ("spec", "targetNamespace"),
        release.storage_namespace: ("spec", "storageNamespace"),
        release.namespace: ("metadata", "namespace"),
    }
    cure = "add the Namespace to the manifests"
    if name == release.target_namespace != release.namespace:
        cure = "set install.createNamespace: true"
    others = [other for other in makers if other != key and not order.follows(other, key)]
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
    return NamespaceGap(release, tuple(parts), fields.get(name, ()), message, certain)
