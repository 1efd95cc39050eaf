"""An object on its way to the API server, and how Helm would send it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from chartquilt.kube.apis import Object
from chartquilt.yaml.data import dig_map, dig_text


@dataclass(frozen=True)
class Submission:
    """An object with the namespace and the method by which it is sent."""

    body: Object
    namespace: str
    """Ignored for a kind that has none."""
    server_side: bool = True
    old: Submission | None = None
    """The object that this one updates."""
    replaces: bool = False
    """Whether a client-side update replaces the whole object, as under ``upgrade.force``."""


def client_side_patch(old: Object, new: Object) -> Object:
    """Return a JSON merge patch with the effect of Helm's client-side update on an untouched
    object.
    """
    patch = _with_removals(old, new)
    strategy = dig_map(patch, "spec", "strategy")
    # A Deployment's strategy keeps only the keys that a patch names, so the defaults go.
    if dig_text(new, "kind") == "Deployment" and strategy.get("type") == "Recreate":
        patch["spec"] = patch["spec"] | {"strategy": {"rollingUpdate": None} | strategy}
    return patch


def _with_removals(old: Object, new: Object) -> Object:
    patch: dict[str, Any] = dict.fromkeys(old)
    for key, value in new.items():
        both = isinstance(value, dict) and isinstance(old.get(key), dict)
        if value is None and key in old and old[key] is None:
            del patch[key]
        else:
            patch[key] = _with_removals(old[key], value) if both else value
    return patch
