"""A Secret, a ConfigMap, an overrides file or Helm's record of a release is too large.

**Error.** Something passes a limit. The API server refuses it, and the install fails.

- The data of a Secret or ConfigMap. The limit is 1 MiB.
- An object of the manifests, which StarlingX's `kubectl apply` copies into an annotation. The limit
  is 256 KiB: about 190 KiB of overrides.
- Helm's record of a release: the chart without its subcharts, the values and all objects, gzipped
  and in base64. The limit is 1 MiB. The size is an estimate that leaves out what `NOTES.txt`
  prints, so a warning starts at 90%.

```text
Secret/nova-etc: its data takes 1201 KiB, over the limit of 1024 KiB; policy.yaml has 1100 KiB
```

Cure: split the object, drop overrides that repeat the defaults, or list files that the chart does
not need in `.helmignore`.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from chartquilt.base.limits import MIB
from chartquilt.charts.read import in_subchart
from chartquilt.checks.about import (
    about_flux_object,
    about_object,
    about_release,
    each_release,
    releases_beside,
)
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.kustomize import FluxObject
from chartquilt.yaml.data import dig_map

# The estimate comes within a few percent of Helm's record, less the rendered NOTES.txt, which
# `helm template` does not print. Comments do not count: Flux's post-rendering drops them.
_NEAR = 0.9


_ANNOTATION_BYTES = 256 * 1024


@rule("size", __doc__)
def size(app: Installation) -> Iterator[Finding]:
    yield from each_release(app, _release)
    for found in app.flux.objects:
        # The limit of an annotation is the lower one, so where it applies it decides alone.
        if app.platform.applies_with_kubectl:
            yield from _too_large_for_kubectl(app, found)
        else:
            yield from _too_much_data(app, found)


def _too_much_data(app: Installation, found: FluxObject) -> Iterator[Finding]:
    if found.kind not in ("Secret", "ConfigMap") or dig_map(found.body, "sops"):
        return
    total = sum(_data_sizes(found.body).values())
    if total > MIB:
        message = f"its data takes {_in_kib(total)}, over the limit of {_in_kib(MIB)}"
        yield about_flux_object(app, found, (), message)


def _too_large_for_kubectl(app: Installation, found: FluxObject) -> Iterator[Finding]:
    """Yield an error for an object that kubectl cannot copy into its last-applied annotation."""
    total = len(msgspec.json.encode(found.body))
    if total <= _ANNOTATION_BYTES:
        return
    message = (
        f"it takes {_in_kib(total)}, and {app.platform.name}'s kubectl apply copies it into an "
        f"annotation of at most {_in_kib(_ANNOTATION_BYTES)}\n"
        "an overrides file may have about 190 KiB; drop what repeats the chart's defaults"
    )
    finding = about_flux_object(app, found, (), message)
    releases = releases_beside(app, found.member)
    if len(releases) == 1:
        finding = replace(finding, release=releases[0].name)
    overrides = [
        layer
        for release in releases
        for layer in release.values.layers
        if layer.kind == "file" and layer.file.rpartition("/")[2] in dig_map(found.body, "data")
    ]
    if overrides:
        largest = max(overrides, key=lambda layer: len(layer.text))
        finding = replace(finding, locations=(Location(largest.file),))
    yield finding


def _in_kib(size: float) -> str:
    return f"{math.ceil(size / 1024)} KiB"


def _release(rendered: Rendered) -> Iterator[Finding]:
    too_large = False
    for resource in rendered.resources:
        sizes = _data_sizes(resource.body) if resource.kind in ("Secret", "ConfigMap") else {}
        if (total := sum(sizes.values())) > MIB:
            too_large, largest = True, max(sizes, key=sizes.__getitem__)
            message = (
                f"its data takes {_in_kib(total)}, over the limit of {_in_kib(MIB)}; "
                f"{largest[1]} has {_in_kib(sizes[largest])}"
            )
            yield about_object(rendered, resource, largest, message, value=False)
    if not too_large:
        yield from _record(rendered)


def _data_sizes(body: dict[str, Any]) -> dict[tuple[str, str], int]:
    """Return the decoded size of each entry of a Secret or ConfigMap, by its field and key."""
    in_base64 = "data" if body["kind"] == "Secret" else "binaryData"
    sizes: dict[tuple[str, str], int] = {}
    for field in ("data", "stringData", "binaryData"):
        for key, value in dig_map(body, field).items():
            if not isinstance(value, str):
                continue
            if field == in_base64:
                sizes[field, key] = len("".join(value.split()).rstrip("=")) * 3 // 4
            else:
                sizes[field, key] = len(value.encode())
    return sizes


def _record(rendered: Rendered) -> Iterator[Finding]:
    """Check the size of Helm's record of a release.

    That holds the chart without its subcharts, the values and the objects, as gzipped JSON in
    base64.
    """
    release, chart = rendered.release, rendered.release.chart
    assert chart is not None
    objects = [resource for resource in rendered.resources if resource.is_templated]
    rest = msgspec.json.encode([release.values.data, [resource.body for resource in objects]])
    # In base64 a chart packs less well than in its archive, but hardly three times as badly.
    at_most = len(zlib.compress(rest, 1) if len(rest) > MIB // 4 else rest) + 3 * len(chart.data)
    if _size_in_base64(at_most) < _NEAR * MIB:
        return
    files = {path: file.data for path, file in chart.files.items() if not in_subchart(path)}
    files.pop("values.yaml", None)
    size = _size_in_base64(
        len(zlib.compress(msgspec.json.encode([files, chart.defaults]) + rest, 6))
    )
    if size >= _NEAR * MIB:
        weights = {path: len(zlib.compress(data, 1)) for path, data in files.items()}
        largest = max(weights, key=weights.__getitem__)
        message = (
            f"Helm's record of the release takes about {_in_kib(size)}, "
            f"{'over' if size > MIB else 'near'} the limit of {_in_kib(MIB)} for its Secret\n"
            f"it holds the chart's files, of which {largest} weighs most, and all objects; "
            "list what the chart does not need in .helmignore, or split the release"
        )
        location = Location(chart.member, None, largest)
        yield about_release(release, location, message, "error" if size > MIB else "warning")


def _size_in_base64(size: int) -> int:
    return size * 4 // 3
