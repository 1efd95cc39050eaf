"""The images that StarlingX finds to download. It searches values, never rendered objects."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from chartquilt.yaml.data import KeyPath

_TAG_KEYS = ("tag", "imageTag", "imagetag")
_FULL_REFERENCE = re.compile(r"/.+:.+$")


def images_in(values: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each image reference in a shape that StarlingX knows. It does not look into lists."""
    if not isinstance(values, dict):
        return
    for key, value in values.items():
        here = (*path, key)
        if key.lower() == "images" and isinstance(value, dict):
            if "tags" in value:
                here, value = (*here, "tags"), value["tags"]
            for name, image in value.items() if isinstance(value, dict) else ():
                if image and isinstance(image, str):
                    yield (*here, name), image
        elif key.lower() == "image":
            yield from _image(value, values, here)
        else:
            yield from images_in(value, here)


def finds_defaults(release_name: str, chart_name: str, chart_version: str) -> bool:
    """Whether StarlingX finds a chart's own values.yaml, or only the overrides.

    It looks for a folder with the HelmRelease's name, then for the archive's name less a plain
    ``-X.Y.Z``, which a build or prerelease suffix defeats.
    """
    return release_name == chart_name or bool(re.fullmatch(r"\d+\.\d+\.\d+", chart_version))


def _image(value: Any, siblings: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    reference = ""
    if isinstance(value, str):
        tags = [siblings[key] for key in _TAG_KEYS if siblings.get(key)]
        reference = f"{value}:{tags[0]}" if tags and isinstance(tags[0], str) else value
    elif isinstance(value, dict):
        registry, repository, tag = (value.get(key) for key in ("registry", "repository", "tag"))
        if isinstance(repository, str) and isinstance(tag, str):
            reference = f"{registry}/{repository}:{tag}" if registry else f"{repository}:{tag}"
        for key, nested in value.items():
            if key.lower() not in ("registry", "repository", "tag"):
                yield from _nested(nested, (*path, key))
    # StarlingX puts its own registry in front first, so only the tag must be there.
    if re.search(r".:.", reference):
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
