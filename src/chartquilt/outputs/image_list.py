"""Every image of an application, where it is used, and whether the platform downloads it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import printable_json
from chartquilt.charts.declared_images import declared_images
from chartquilt.charts.read import LoadedChart
from chartquilt.kube.image_mentions import mentioned_images
from chartquilt.kube.images import container_images
from chartquilt.render.installation import Installation
from chartquilt.render.values import parse_layer
from chartquilt.starlingx.images import images_in, searched_values
from chartquilt.yaml.data import KeyPath, dig_list, dig_map, dig_text, merge, spell_path

_REFERENCE = re.compile(r"(?!.*://)\w[\w.:/-]*(:\w[\w.-]*|@sha256:[0-9a-f]{64})")


@dataclass(frozen=True)
class ImageUse:
    """This is one place that names an image."""

    release: str | None
    """None for an object that stands among the manifests."""
    object: str | None
    """``Kind/name`` of a rendered object, or else None beside a `value` or an `annotation`."""
    value: str | None = None
    """A path in the release's values."""
    field: str | None = None
    """The path in `object`, where that is not a container's image."""
    annotation: str | None = None
    """The Chart.yaml that declares the image, and the annotation's key."""

    def __str__(self) -> str:
        if self.object:
            place = f"{self.object} {self.field}" if self.field else self.object
        else:
            place = self.annotation or f"value {self.value}"
        return f"{self.release or 'manifests'}, {place}"


@dataclass(frozen=True)
class Image:
    """This is an image, with every place that names it."""

    reference: str
    downloaded: bool | None
    """None under an output whose platform downloads nothing before the install."""
    uses: tuple[ImageUse, ...]


def image_uses(app: Installation) -> dict[str, tuple[ImageUse, ...]]:
    """Return the images of a rendered application, in the order of their references."""
    uses: dict[str, dict[ImageUse, None]] = {}
    for image, use in _uses(app):
        uses.setdefault(image, {})[use] = None
    return {image: tuple(uses[image]) for image in sorted(uses)}


def marked_images(app: Installation, is_downloaded: Callable[[str], bool] | None) -> list[Image]:
    """Return every image, marked by whether the platform downloads it.

    `is_downloaded` is what `Output.downloads` gives.
    """
    return [
        Image(image, is_downloaded(image) if is_downloaded else None, uses)
        for image, uses in image_uses(app).items()
    ]


def as_text(images: Sequence[Image]) -> str:
    """Return a line for each image; a mark is a comment, so that the list stays easy to cut."""
    lines = []
    for image in images:
        line = image.reference
        if image.downloaded is False:
            first, more = image.uses[0], len(image.uses) - 1
            line += f"  # not found by StarlingX: {first}"
            if more:
                line += f" and {more} more"
        lines.append(f"{line}\n")
    return "".join(lines)


def as_json(images: Sequence[Image]) -> str:
    """Return the document that ``images --format json`` prints."""
    rows = [
        {"image": one.reference, "downloaded": one.downloaded, "uses": [*map(_row, one.uses)]}
        for one in images
    ]
    return printable_json(json.dumps({"format": 1, "images": rows}, indent=2)) + "\n"


def _row(use: ImageUse) -> dict[str, str | None]:
    row = {"release": use.release, "object": use.object, "value": use.value}
    if use.field:
        row["field"] = use.field
    if use.annotation:
        row["annotation"] = use.annotation
    return row


def _uses(app: Installation) -> Iterator[tuple[str, ImageUse]]:
    for rendered, resource in app.resources():
        yield from _in_object(resource.body, rendered.release.label, resource.label)
    for found in app.flux.objects:
        if found.kind != "HelmRelease":  # Its values are searched below.
            yield from _in_object(found.body, None, f"{found.kind}/{found.name}")
    for release in app.releases:
        defaults = release.chart.cached(_all_defaults, dict[str, Any]) if release.chart else {}
        values = merge(defaults, release.values.data)
        for path, image in (*images_in(searched_values(app, release)), *_of_values(values)):
            yield image, ImageUse(release.label, None, spell_path(path))
        if release.chart and not release.chart.error:
            for image, place in release.chart.cached(declared_images, list[tuple[str, str]]):
                yield image, ImageUse(release.label, None, annotation=place)


def _in_object(body: Any, release: str | None, label: str) -> Iterator[tuple[str, ImageUse]]:
    for _, image in container_images(body):
        yield image, ImageUse(release, label)
    for path, image in mentioned_images(body):
        yield image, ImageUse(release, label, field=spell_path(path))


def _all_defaults(chart: LoadedChart) -> dict[str, Any]:
    """Return the chart's values over those of its subcharts."""
    subcharts: dict[str, Any] = {}
    for subchart in chart.subcharts:
        declared = dig_list(chart.metadata, "dependencies")
        aliases = [dig_text(d, "alias") for d in declared if dig_text(d, "name") == subchart.name]
        for alias in aliases or [""]:
            subcharts[alias or subchart.name] = _all_defaults(subchart)
    try:
        return merge(subcharts, parse_layer(chart.files["values.yaml"].data, "values.yaml"))
    except (KeyError, ChartquiltError):
        return subcharts


def _maps(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    if isinstance(data, dict):
        yield path, data
        for key, value in data.items():
            yield from _maps(value, (*path, key))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from _maps(value, (*path, index))


def _of_values(values: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """StarlingX's shapes, and also within lists, under keys such as initImage, and short names."""
    shared = dig_map(values, "global")
    registry = dig_text(shared, "imageRegistry") or dig_text(shared, "image", "registry")
    for path, holder in _maps(values):
        if not path or isinstance(path[-1], int):
            yield from images_in(holder, path)
        elif _names_image(path[-1]):
            continue
        for key in filter(_names_image, holder):
            if _REFERENCE.fullmatch(image := _spell(holder, key, registry)):
                yield (*path, key), image


def _names_image(key: str) -> bool:
    return key.lower().endswith("image")


def _spell(holder: dict[str, Any], key: str, registry: str) -> str:
    parts = dig_map(holder, key)
    if not parts:
        text, tag = dig_text(holder, key), dig_text(holder, "tag") or dig_text(holder, "imageTag")
        return text if key != "image" or _REFERENCE.fullmatch(text) else f"{text}:{tag}"
    repository, name = dig_text(parts, "repository"), dig_text(parts, "image")
    host = dig_text(parts, "registry") or ("" if repository else registry)
    whole = f"{host}/{repository or name}:{dig_text(parts, 'tag')}"
    return whole.removeprefix("/") if repository or name else ""
