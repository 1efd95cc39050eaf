"""The common limits, and that of the annotation into which StarlingX's apply copies a manifest."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from chartquilt.checks import locator
from chartquilt.checks.about import releases_beside
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.registry import rule
from chartquilt.checks.rules import size as common
from chartquilt.checks.rules.size import in_kib
from chartquilt.render.installation import Installation
from chartquilt.yaml.data import dig_map

_ANNOTATION_BYTES = 256 * 1024


@rule("size")
def size(app: Installation) -> Iterator[Finding]:
    """A Secret, a ConfigMap, an overrides file or Helm's record of a release is too large."""
    yield from _manifests(app)
    yield from (finding for finding in common.size_limits.check(app) if finding.release)


def _manifests(app: Installation) -> Iterator[Finding]:
    for found in app.flux.objects:
        if (size := len(msgspec.json.encode(found.body))) <= _ANNOTATION_BYTES:
            continue
        own = releases_beside(app, found.member)
        layers = [
            layer
            for release in own
            for layer in release.values.layers
            if layer.kind == "file" and layer.file.rpartition("/")[2] in dig_map(found.body, "data")
        ]
        largest = max(layers, key=lambda layer: len(layer.text), default=None)
        yield Finding(
            f"it takes {in_kib(size)}, and StarlingX's kubectl apply copies it into an annotation "
            f"of at most {in_kib(_ANNOTATION_BYTES)}\n"
            "an overrides file may have about 190 KiB; drop what repeats the chart's defaults",
            release=own[0].name if len(own) == 1 else None,
            namespace=found.namespace or None,
            object=f"{found.kind}/{found.name}",
            locations=(
                Location(largest.file)
                if largest
                else locator.in_manifests(app.application, found, ()),
            ),
        )
