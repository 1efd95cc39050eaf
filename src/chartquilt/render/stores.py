"""The Secrets and ConfigMaps from which Flux takes values and variables."""

from __future__ import annotations

import base64
from collections.abc import Mapping

from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.render.target import Target
from chartquilt.yaml.data import dig_map, dig_text

ObjectReference = tuple[str, str, str]
"""A kind, a namespace and a name."""
Stores = Mapping[ObjectReference, FluxObject]

_ENCRYPTED = b"ENC[AES256_GCM,"
# Objects from which a controller makes a Secret, with the field that may give its name.
_SECRET_MAKERS = {
    "ExternalSecret": ("spec", "target", "name"),
    "SealedSecret": ("spec", "template", "metadata", "name"),
    "Certificate": ("spec", "secretName"),
    "VaultStaticSecret": ("spec", "destination", "name"),
    "OnePasswordItem": ("metadata", "name"),
}


def reference_to(given: object, namespace: str) -> ObjectReference:
    """Return a ``sourceRef`` or ``chartRef`` of an object in `namespace`."""
    return (
        dig_text(given, "kind"),
        dig_text(given, "namespace") or namespace,
        dig_text(given, "name"),
    )


def existing_objects(target: Target) -> tuple[FluxObject, ...]:
    """Return the objects of ``target.objects``, which come from no member."""
    return tuple(FluxObject(body, "") for body in target.objects)


def stores_of(flux: FluxTree) -> Stores:
    """Return the objects that the cluster will have, by kind, namespace and name.

    The manifests replace what the cluster has, unless SOPS hides them.
    """
    hidden = [found for found in flux.objects if found.is_encrypted]
    plain = [found for found in flux.objects if not found.is_encrypted]
    return {(o.kind, o.namespace, o.name): o for o in (*hidden, *flux.existing, *plain)}


def find_store(stores: Stores, kind: str, namespace: str, name: str) -> FluxObject | None:
    """Return the object with this kind, namespace and name, or None.

    An object of ``target.objects`` that has no namespace is in every one.
    """
    found, anywhere = stores.get((kind, namespace, name)), stores.get((kind, "", name))
    is_existing = anywhere is not None and not anywhere.member
    return anywhere if is_existing and (found is None or found.is_encrypted) else found


def entries_of(store: FluxObject) -> dict[str, bytes | None]:
    """Return the content under each key; None where it is encrypted, or is not the base64 it should
    be.
    """
    entries = {key: _decoded(store, key) for key in _written(store)}
    return {key: None if _ENCRYPTED in (data or b"") else data for key, data in entries.items()}


def is_encrypted(store: FluxObject, key: str) -> bool:
    """Return whether the content under `key` is encrypted.

    SOPS encrypts either a Secret's fields, or the file from which kustomize generates it.
    """
    return _ENCRYPTED in (_decoded(store, key) or b"")


def _written(store: FluxObject) -> dict[str, object]:
    return dig_map(store.body, "data") | dig_map(store.body, "stringData")


def _decoded(store: FluxObject, key: str) -> bytes | None:
    data = dig_text(_written(store), key).encode(errors="replace")
    is_plain = store.kind != "Secret" or key in dig_map(store.body, "stringData")
    try:
        return data if is_plain or _ENCRYPTED in data else base64.b64decode(data)
    except ValueError:
        return None


def secrets_made(flux: FluxTree) -> set[tuple[str, str]]:
    """Return the namespace and name of each Secret that a controller makes from one of the
    manifests.
    """
    return {
        (found.namespace, dig_text(found.body, *_SECRET_MAKERS[found.kind]) or found.name)
        for found in flux.objects
        if found.kind in _SECRET_MAKERS
    }
