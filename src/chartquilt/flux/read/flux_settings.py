"""What a Flux Kustomization's spec adds to the kustomization.yaml of its folder."""

from __future__ import annotations

import posixpath
from typing import Any

from chartquilt.flux.read.files import Files
from chartquilt.yaml.data import dig_list, dig_map, dig_text


def with_flux_settings(
    own: dict[str, Any], spec: dict[str, Any], files: Files, folder: str
) -> dict[str, Any]:
    """Return a folder's kustomization as kustomize-controller rewrites it for a Kustomization's
    `spec`.
    """
    edited = {**own, "buildMetadata": ["originAnnotations"]}
    names = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
    edited |= {ours: dig_text(spec, theirs) for theirs, ours in names.items() if spec.get(theirs)}
    components = [
        one
        for one in map(str, dig_list(spec, "components"))
        if spec.get("ignoreMissingComponents") is not True
        or files.is_folder(posixpath.normpath(f"{folder}/{one}"))
    ]
    patches = [
        {key: value for key, value in dig_map(one).items() if key in ("patch", "target")}
        for one in dig_list(spec, "patches")
    ]
    for key, added in (("components", components), ("patches", patches)):
        if added:
            edited[key] = [*dig_list(own, key), *added]
    images = {dig_text(image, "name"): dig_map(image) for image in dig_list(own, "images")}
    for image in map(dig_map, dig_list(spec, "images")):
        name = dig_text(image, "name")
        before = dict(images.get(name, {}))
        if image.get("newTag") or image.get("digest"):
            before.pop("newTag", None)
            before.pop("digest", None)
        images[name] = before | image
    if spec.get("images"):
        edited["images"] = list(images.values())
    return edited
