"""StarlingX loads the static overrides with ruamel.yaml and writes them again, without quotes."""

from __future__ import annotations

from chartquilt.checks.about import each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.checks.rules.yaml_type import changed_scalars
from chartquilt.render.installation import Installation
from chartquilt.render.values import Layer


@rule("yaml-type")
def yaml_type(app: Installation) -> list[Finding]:
    """A scalar in overrides changes its type or value on the way to Helm."""
    return each_release(app, lambda rendered: changed_scalars(rendered, _rewriter))


def _rewriter(layer: Layer) -> str:
    is_static = layer.kind == "file" and layer.file.endswith("static-overrides.yaml")
    return "StarlingX rewrites static overrides" * is_static
