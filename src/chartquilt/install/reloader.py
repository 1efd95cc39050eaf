"""Which workloads Stakater's Reloader restarts when a ConfigMap or Secret changes.

This follows ``ShouldReload`` in its pkg/common/common.go, with the default annotations.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from chartquilt.kube.shape import Key, plain
from chartquilt.yaml.data import dig_map, dig_text

_DOMAIN = "reloader.stakater.com"


def reloads(workload: Any, used: Key, body: Any) -> bool:
    """Return whether `workload`, whose pods read the object `used`, asks to restart with it."""
    kind, marks = used.kind.lower(), dig_map(plain(body), "metadata", "annotations")
    asked = _annotations(plain(workload))
    excluded = _listed(dig_text(asked, f"{kind}s.exclude.{_DOMAIN}/reload"))
    if dig_text(marks, f"{_DOMAIN}/ignore") == "true" or used.name in excluded:
        return False
    for pattern in _listed(dig_text(asked, f"{kind}.{_DOMAIN}/reload")):
        with suppress(re.error):
            if re.fullmatch(pattern, used.name):
                return True
    if dig_text(asked, f"{_DOMAIN}/search") == "true" == dig_text(marks, f"{_DOMAIN}/match"):
        return True
    return "true" in (dig_text(asked, f"{_DOMAIN}/auto"), dig_text(asked, f"{kind}.{_DOMAIN}/auto"))


def _annotations(workload: Any) -> dict[str, Any]:
    """Return the workload's annotations or, where none of them is Reloader's, its pods'."""
    own = dig_map(workload, "metadata", "annotations")
    if any(_DOMAIN in str(key) for key in own):
        return own
    return dig_map(workload, "spec", "template", "metadata", "annotations")


def _listed(text: str) -> list[str]:
    return [one.strip() for one in text.split(",") if one.strip()]
