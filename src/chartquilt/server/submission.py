"""An object on its way to the API server, and how Helm would send it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from chartquilt.kube.apis import Object
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_map, dig_text


@dataclass(frozen=True)
class Submission:
    body: Object
    namespace: str
    """Ignored for a kind that has none."""
    server_side: bool = True
    old: Submission | None = None
    """The object that this one updates."""
    replaces: bool = False
    """Whether a client-side update replaces the whole object, as under ``upgrade.force``."""


def reinstall_cause(old: Release, new: Release) -> str:
    """The setting whose change makes Flux uninstall a release and install it anew, if any."""
    in_place = dig(new.spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate"
    renamed = old.chart is not None and new.chart is not None and old.chart.name != new.chart.name
    changes = {
        "targetNamespace": old.target_namespace != new.target_namespace,
        "storageNamespace": old.storage_namespace != new.storage_namespace,
        "release name": old.helm_name != new.helm_name,
        "chart's name": renamed and not in_place,
    }
    return next((name for name, changed in changes.items() if changed), "")


def is_kept(body: object) -> bool:
    """Whether Helm leaves the object in the cluster when its release no longer has it."""
    return dig_text(body, "metadata", "annotations", "helm.sh/resource-policy") == "keep"


def client_side_patch(old: Object, new: Object) -> Object:
    """A JSON merge patch with the effect of Helm's client-side update on an untouched object."""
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
