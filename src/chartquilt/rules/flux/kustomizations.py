"""What keeps kustomize-controller from applying a Kustomization that builds.

This follows ``getSource``, ``build`` and ``apply`` in its
internal/controller/kustomization_controller.go.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.about import about_flux_object
from chartquilt.checks.findings import Finding
from chartquilt.kube import apis
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.repository import BOOTSTRAP
from chartquilt.render.stores import (
    Stores,
    entries_of,
    find_store,
    reference_to,
    secrets_made,
    stores_of,
)
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, dig_text

_POST_BUILD = "spec", "postBuild"


def kustomization_findings(app: Installation) -> Iterator[Finding]:
    """Yield the faults in each Kustomization's source and variables, and in what it applies."""
    known = {(found.namespace, found.name): found for found in app.flux.kustomizations}
    stores = stores_of(app.flux)
    for found in known.values():
        yield from _source(app, found, stores)
        yield from _variable_sources(app, found, stores)
        yield from _variable_names(app, found, stores)
    namespaced = _namespaced_kinds(app)
    for found in app.flux.objects:
        if found.applied_by is None:
            continue
        by = f"Kustomization/{found.applied_by[1]}"
        is_flux_kind = ".toolkit.fluxcd.io/" in found.api
        if not found.namespace and (is_flux_kind or (found.api, found.kind) in namespaced):
            message = f"has no namespace, so {by} cannot apply it"
            message += "\nset metadata.namespace, or that Kustomization's targetNamespace"
            yield about_flux_object(app, found, ("metadata",), message)
        applier = known.get(found.applied_by)
        if applier and _needs_decryption(found) and not dig(applier.body, "spec", "decryption"):
            message = f"is encrypted, and {by} has no decryption, so it applies nothing"
            yield about_flux_object(app, found, ("sops",), message)


def _namespaced_kinds(app: Installation) -> set[apis.Api]:
    """Return the kinds that are known to need a namespace."""
    built_in = {
        api for api in apis.builtin(app.target.kubernetes) if api[1] not in apis.CLUSTER_KINDS
    }
    crds = [crd for crd in app.crds if dig_text(crd, "spec", "scope") == "Namespaced"]
    return built_in | {api for api, _ in apis.defined_by(crds)}


def _needs_decryption(found: FluxObject) -> bool:
    mark = dig_text(found.body, "metadata", "annotations", "kustomize.toolkit.fluxcd.io/decrypt")
    return found.is_encrypted and mark.lower() != "disabled"


def _source(app: Installation, found: FluxObject, stores: Stores) -> Iterator[Finding]:
    """A source is often made by hand, so only one that is nearly there is an error."""
    kind, namespace, name = wanted = reference_to(
        dig(found.body, "spec", "sourceRef"), found.namespace
    )
    is_supplied = f"{kind}/{name}" in app.external or kind == "ExternalArtifact"
    is_supplied |= wanted == ("GitRepository", BOOTSTRAP, BOOTSTRAP)
    if wanted in stores or is_supplied or not (kind and namespace and name) or found.unknown:
        return
    sources = [one for one, held in stores.items() if held.api.startswith("source.toolkit.")]
    alike = [one for one in sources if one[2] == name and one[0] != "HelmRepository"]
    hint = did_you_mean(name, [one[2] for one in sources if one[:2] == wanted[:2]])
    if alike:
        hint = f"; there is a {alike[0][0]} of that name in {alike[0][1]}"
    if name == BOOTSTRAP and namespace == BOOTSTRAP and not hint:
        return  # Flux's operator makes it, of any kind.
    if hint or not app.flux.is_partial:
        message = f"sourceRef names {kind}/{name}, which is not in namespace {namespace}{hint}"
        message += f"\nif the cluster has it, list {kind}/{name} under external"
        is_sure = bool(hint) and not app.flux.is_partial
        at = "spec", "sourceRef", "name"
        yield about_flux_object(app, found, at, message, "error" if is_sure else "warning")


def _variable_sources(app: Installation, found: FluxObject, stores: Stores) -> Iterator[Finding]:
    """Such an object is often made by hand, so only a near miss is worth a word."""
    at = *_POST_BUILD, "substituteFrom"
    for index, one in enumerate(dig_list(found.body, *at)):
        kind, name = dig_text(one, "kind"), dig_text(one, "name")
        if find_store(stores, kind, found.namespace, name):
            continue
        if (found.namespace, name) in secrets_made(app.flux):
            continue
        hint = did_you_mean(name, [other for its_kind, _, other in stores if its_kind == kind])
        homes = [
            home for its_kind, home, its_name in stores if (its_kind, its_name) == (kind, name)
        ]
        if homes:
            hint = f", but in {homes[0]}"
        if hint and dig(one, "optional") is not True and f"{kind}/{name}" not in app.external:
            message = f"substituteFrom names {kind}/{name}, which is not in {found.namespace}"
            yield about_flux_object(app, found, (*at, index), message + hint, "warning")


def _variable_names(app: Installation, found: FluxObject, stores: Stores) -> Iterator[Finding]:
    """This follows ``varSubstitution`` in fluxcd/pkg's kustomize/kustomize_varsub.go."""
    names: dict[str, KeyPath] = {}
    for index, one in enumerate(dig_list(found.body, *_POST_BUILD, "substituteFrom")):
        store = find_store(stores, dig_text(one, "kind"), found.namespace, dig_text(one, "name"))
        # Flux reads no binaryData.
        keys = set(entries_of(store)) - set(dig_map(store.body, "binaryData")) if store else ()
        names |= dict.fromkeys(sorted(keys), ("substituteFrom", index))
    names |= {key: ("substitute", key) for key in dig_map(found.body, *_POST_BUILD, "substitute")}
    for name, at in names.items():
        if not re.fullmatch(r"[_A-Za-z][_A-Za-z0-9]*", name):
            message = f"{name!r} cannot be the name of a variable, so Flux applies nothing"
            message += "\na name has letters, digits and _, and starts with no digit"
            yield about_flux_object(app, found, (*_POST_BUILD, *at), message)
