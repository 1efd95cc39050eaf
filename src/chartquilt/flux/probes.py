"""Have kustomize say whether a patch's target matches anything, which it does not by itself.

A *probe* is a patch with the same target that only sets an annotation.
"""

from __future__ import annotations

from typing import Any

from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig_map, dig_text

_MARK = "chartquilt/probe"


def mark_of(number: int) -> str:
    """Return the annotation that the probe `number` sets."""
    return f"{_MARK}-{number}-matched"


def probe_for(patch: Any, number: int) -> dict[str, Any]:
    """Return the probe for one entry of ``patches``."""
    metadata = {"name": "any", "annotations": {mark_of(number): "yes"}}
    body = {"apiVersion": "v1", "kind": "Any", "metadata": metadata}
    return {"target": dig_map(patch, "target"), "patch": yamlwrite.dump(body)}


def target_of(patch: Any) -> str:
    """Return a patch's target in words, such as ``kind Deployment, name web``."""
    target = dig_map(patch, "target")
    return ", ".join(f"{key} {dig_text(target, key)}" for key in target)
