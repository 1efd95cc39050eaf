"""The limits on Secrets and ConfigMaps, which also bound overrides and Helm's release record."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from chartquilt.base.limits import MIB
from chartquilt.charts.read import in_subchart
from chartquilt.checks import locator
from chartquilt.checks.about import about_object, about_release, each_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import dig_map

# The estimate comes within a few percent of Helm's record, less the rendered NOTES.txt, which
# `helm template` does not print. Comments do not count: Flux's post-rendering drops them.
_NEAR = 0.9


@rule("size")
def size_limits(app: Installation) -> Iterator[Finding]:
    """A Secret, a ConfigMap, an overrides file or Helm's record of a release is too large."""
    yield from each_release(app, _release)
    for found in app.flux.objects:
        sizes = _data_sizes(found.body) if found.kind in ("Secret", "ConfigMap") else {}
        if (total := sum(sizes.values())) > MIB and not dig_map(found.body, "sops"):
            yield Finding(
                f"its data takes {in_kib(total)}, over the limit of {in_kib(MIB)}",
                namespace=found.namespace or None,
                object=f"{found.kind}/{found.name}",
                locations=(locator.in_manifests(app.application, found, ()),),
            )


def in_kib(size: float) -> str:
    return f"{-(-int(size) // 1024)} KiB"


def _release(rendered: Rendered) -> Iterator[Finding]:
    too_large = False
    for resource in rendered.resources:
        sizes = _data_sizes(resource.body) if resource.kind in ("Secret", "ConfigMap") else {}
        if (total := sum(sizes.values())) > MIB:
            too_large, largest = True, max(sizes, key=sizes.__getitem__)
            message = (
                f"its data takes {in_kib(total)}, over the limit of {in_kib(MIB)}; "
                f"{largest[1]} has {in_kib(sizes[largest])}"
            )
            yield about_object(rendered, resource, largest, message, value=False)
    if not too_large:
        yield from _record(rendered)


def _data_sizes(body: dict[str, Any]) -> dict[tuple[str, str], int]:
    coded = "data" if body["kind"] == "Secret" else "binaryData"
    return {
        (field, key): len("".join(value.split()).rstrip("=")) * 3 // 4
        if field == coded
        else len(value.encode())
        for field in ("data", "stringData", "binaryData")
        for key, value in dig_map(body, field).items()
        if isinstance(value, str)
    }


def _record(rendered: Rendered) -> Iterator[Finding]:
    """Helm keeps the chart without its subcharts, the values and the objects, as gzipped JSON."""
    release, chart = rendered.release, rendered.release.chart
    assert chart is not None
    objects = [resource for resource in rendered.resources if resource.is_templated]
    rest = msgspec.json.encode([release.values.data, [resource.body for resource in objects]])
    # In base64 a chart packs less well than in its archive, but hardly three times as badly.
    at_most = len(zlib.compress(rest, 1) if len(rest) > MIB // 4 else rest) + 3 * len(chart.data)
    if _stored(at_most) < _NEAR * MIB:
        return
    files = {path: file.data for path, file in chart.files.items() if not in_subchart(path)}
    files.pop("values.yaml", None)
    size = _stored(len(zlib.compress(msgspec.json.encode([files, chart.defaults]) + rest, 6)))
    if size >= _NEAR * MIB:
        weights = {path: len(zlib.compress(data, 1)) for path, data in files.items()}
        largest = max(weights, key=weights.__getitem__)
        message = (
            f"Helm's record of the release takes about {in_kib(size)}, "
            f"{'over' if size > MIB else 'near'} the limit of {in_kib(MIB)} for its Secret\n"
            f"it holds the chart's files, of which {largest} weighs most, and all objects; "
            "list what the chart does not need in .helmignore, or split the release"
        )
        location = Location(chart.member, None, largest)
        yield about_release(release, location, message, "error" if size > MIB else "warning")


def _stored(size: int) -> int:
    return size * 4 // 3
