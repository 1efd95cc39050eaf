"""The credentials among the manifests.

They reach a release under any name: by ``targetPath``, by ``substituteFrom`` or by ``lookup``.
"""

from __future__ import annotations

import re

from chartquilt.masking.credentials import is_secret_word, looks_random
from chartquilt.masking.known import Credential, credentials_by_name
from chartquilt.render.kustomize import FluxTree
from chartquilt.render.stores import entries_of
from chartquilt.render.target import Target
from chartquilt.yaml.data import dig_map

_ORDINARY = re.compile(r"[a-z0-9._/:-]+|[A-Za-z_/]+")
"""A word, or the name of an object, a host or a path."""


def manifest_credentials(flux: FluxTree, target: Target) -> list[Credential]:
    """Return the credentials in the Secrets and postBuild variables that a release may be given."""
    found = list(credentials_by_name(target.variables))
    for kustomization in flux.kustomizations:
        found += credentials_by_name(dig_map(kustomization.body, "spec", "postBuild", "substitute"))
    for store in (*flux.objects, *flux.existing):
        if store.kind not in ("Secret", "ConfigMap"):
            continue
        for key, data in entries_of(store).items():
            text = (data or b"").decode(errors="replace").strip()
            found += credentials_by_name({key: text})
            is_unusual = looks_random(text) or not _ORDINARY.fullmatch(text)
            is_one_line = is_secret_word(key, text.replace(" ", ""))
            if store.kind == "Secret" and is_one_line and is_unusual:
                found.append(Credential(key, text))
    return found
