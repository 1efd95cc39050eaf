"""The images that StarlingX downloads. It searches values, never rendered objects.

At upload it picks the image keys out of a chart's values.yaml and out of the static overrides, and
merges the two. It puts its own registry before each image, writes the result into the static
overrides, and downloads those that have a tag.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from chartquilt.base import cache
from chartquilt.charts.packaged import PackagedChart
from chartquilt.kube.images import canonical_image, split_image
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.values import Layer
from chartquilt.yaml.data import KeyPath, dig_map, merge

LOCAL_REGISTRY = "registry.local:9001"
TAG_KEYS = ("tag", "imageTag", "imagetag")
IMAGE_PARTS = ("registry", "repository", "tag")
_FULL_REFERENCE = re.compile(r"/.+:.+$")


def downloads(app: Installation) -> Callable[[str], bool]:
    """Return a test of whether StarlingX downloads an image for `app`."""
    found = downloaded(app)
    return lambda image: identity(image) in found


def downloaded(app: Installation) -> set[tuple[str, str | None]]:
    """Return the `identity` of each image that StarlingX downloads for `app`."""
    searched = (searched_values(app, release) for release in app.releases)
    return {identity(image) for values in searched for _, image in images_in(values)}


def searched_values(app: Installation, release: Release) -> dict[str, Any]:
    """Return the image keys that StarlingX sees: never a subchart's, nor those within a
    HelmRelease.
    """
    chart = searched_chart(app, release)
    values = default_image_keys(chart) if chart else {}
    # A profile stands for what the plugin and the user set.
    profiles = (layer for layer in release.values.layers if layer.kind == "profile")
    for layer in filter(None, (static_overrides(release), *profiles)):
        values = merge(values, image_keys(layer.data))
    return values


def default_image_keys(chart: PackagedChart) -> dict[str, Any]:
    """Return the image keys of the chart's values.yaml, through the cache."""
    key = cache.key("image keys", chart.digest)
    return cache.memo(key, dict[str, Any], lambda: image_keys(chart.defaults))


def static_overrides(release: Release) -> Layer | None:
    """Return the layer that comes from the release's static overrides file, if any."""
    layers = (layer for layer in release.values.layers if layer.kind == "file")
    return next((one for one in layers if one.file.endswith("static-overrides.yaml")), None)


def searched_chart(app: Installation, release: Release) -> PackagedChart | None:
    """Return the chart whose values.yaml StarlingX reads for `release`, if it finds one."""
    own = release.chart
    if own is None or own.name == release.name:
        return own
    namesake = next((chart for chart in app.application.charts if chart.name == release.name), None)
    return namesake or (own if finds_defaults(release.name, own.name, own.version) else None)


def finds_defaults(release_name: str, chart_name: str, chart_version: str) -> bool:
    """Return whether StarlingX finds a chart's own values.yaml, or only the overrides.

    It looks for a folder with the HelmRelease's name, then for the archive's name less a plain
    ``-X.Y.Z``, which a build or prerelease suffix defeats.
    """
    return release_name == chart_name or bool(re.fullmatch(r"\d+\.\d+\.\d+", chart_version))


def image_keys(values: dict[str, Any]) -> dict[str, Any]:
    """Return the part of `values` that StarlingX takes for images and their tags."""
    picked: dict[str, Any] = {}
    for key, value in values.items():
        if not isinstance(value, dict):
            if _is_image_or_tag(key, value):
                picked[key] = value
            continue
        match key.lower():
            case "images":
                below = {"tags": value["tags"]} if "tags" in value else value
            case "image":
                below = _keys_of_image(value)
            case name:
                below = {} if name in TAG_KEYS else image_keys(value)
        if below:
            picked[key] = below
    return picked


def images_in(values: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield each image that StarlingX downloads for `values`. It does not look into lists."""
    if not isinstance(values, dict):
        return
    for key, value in values.items():
        here = (*path, key)
        if key.lower() == "images" and isinstance(value, dict):
            if "tags" in value:
                here, value = (*here, "tags"), value["tags"]
            for name, image in dig_map(value).items():
                if image and isinstance(image, str):
                    yield (*here, name), image
        elif key.lower() == "image":
            yield from _image(value, values, here)
        else:
            yield from images_in(value, here)


@lru_cache(maxsize=1024)
def identity(reference: str) -> tuple[str, str | None]:
    """Return what an image shares with its copy in the local registry, which is kept by tag."""
    image = canonical_image(reference.removeprefix(f"{LOCAL_REGISTRY}/"))
    return image.repository, image.tag or image.digest


def _is_blank(value: Any) -> bool:
    return not value or str(value).strip().lower() in ("", "none", "null")


def _is_image_or_tag(key: str, value: Any) -> bool:
    return key.lower() in ("image", *TAG_KEYS) and isinstance(value, str | None)


def _keys_of_image(image: dict[str, Any]) -> dict[str, Any]:
    parts = {key: image[key] for key in IMAGE_PARTS if key in image}
    if "repository" not in parts and not _is_blank(parts.get("registry")):
        del parts["registry"]
    return parts | _nested_keys({k: v for k, v in image.items() if k.lower() not in IMAGE_PARTS})


def _nested_keys(values: dict[str, Any]) -> dict[str, Any]:
    picked: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            if below := _nested_keys(value):
                picked[key] = below
        elif _is_image_or_tag(key, value) or (
            isinstance(value, str) and _FULL_REFERENCE.search(value)
        ):
            picked[key] = value
    return picked


def _image(value: Any, siblings: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    reference = ""
    if isinstance(value, str) and value:
        tags = [siblings[key] for key in TAG_KEYS if siblings.get(key)]
        reference = f"{value}:{tags[0]}" if tags and isinstance(tags[0], str) else value
    elif isinstance(value, dict):
        registry, repository, tag = map(value.get, IMAGE_PARTS)
        if repository and isinstance(repository, str) and isinstance(tag, str):
            reference = f"{'' if _is_blank(registry) else f'{registry}/'}{repository}:{tag}"
        for key, nested in value.items():
            if key.lower() not in IMAGE_PARTS:
                yield from _nested(nested, (*path, key))
    parts = split_image(reference)
    if parts.tag or parts.digest:
        yield path, reference


def _nested(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str) and _FULL_REFERENCE.search(value):
        yield path, value
    elif isinstance(value, dict):
        for key, nested in value.items():
            if key.lower() == "image" and isinstance(nested, str):
                yield from _image(nested, value, (*path, key))
            else:
                yield from _nested(nested, (*path, key))


def has_downloads(app: Installation) -> bool:
    """Return whether StarlingX finds any image to download for `app`."""
    searched = (searched_values(app, release) for release in app.releases)
    return any(any(images_in(values)) for values in searched)
