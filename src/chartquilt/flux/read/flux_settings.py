"""What a Flux Kustomization's spec adds to the kustomization.yaml of its folder."""

from __future__ import annotations

import posixpath
from typing import Any

from chartquilt.base.errors import did_you_mean
from chartquilt.flux.read.files import Files
from chartquilt.tools import binaries
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_KNOWN_KEYS = """apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels
labels commonAnnotations patchesStrategicMerge patchesJson6902 patches images imageTags
replacements replicas vars sortOptions resources components crds bases configMapGenerator
secretGenerator helmGlobals helmCharts helmChartInflationGenerator generatorOptions configurations
generators transformers validators buildMetadata""".split()  # noqa: SIM905


def unknown_keys(own: dict[str, Any]) -> dict[str, str]:
    """Return each key that Flux drops from the kustomization that it builds, with a hint.

    kustomize itself refuses such a key, as it does in every other kustomization.
    """
    known = {key.casefold() for key in _KNOWN_KEYS}
    return {key: did_you_mean(key, _KNOWN_KEYS) for key in own if key.casefold() not in known}


def with_flux_settings(
    own: dict[str, Any], spec: dict[str, Any], files: Files, folder: str, flux: str
) -> dict[str, Any]:
    """Return a folder's kustomization as the version `flux` rewrites it for a Kustomization.

    This follows ``WriteFile`` in fluxcd/pkg's kustomize/kustomize_generator.go.
    """
    edited = {key: value for key, value in own.items() if key not in unknown_keys(own)}
    edited["buildMetadata"] = ["originAnnotations"]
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
        # Before 2.9 the entry takes the other's place, and so loses its tag.
        before = dict(images.get(name, {})) if binaries.numbers(flux) >= (2, 9) else {}
        if image.get("newTag") or image.get("digest"):
            before.pop("newTag", None)
            before.pop("digest", None)
        images[name] = before | image
    if spec.get("images"):
        edited["images"] = list(images.values())
    return edited
