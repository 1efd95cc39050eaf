"""Helm's hook annotations, as Helm reads them."""

from __future__ import annotations

from typing import Any

from chartquilt.yaml.data import dig, dig_map, dig_text

HOOK = "helm.sh/hook"
WEIGHT = f"{HOOK}-weight"
DELETE_POLICY = f"{HOOK}-delete-policy"


def hook_events(obj: Any) -> tuple[str, ...] | None:
    """Return the events as Helm reads them, unknown and empty ones included; None for no hook."""
    annotations = dig_map(obj, "metadata", "annotations")
    if HOOK not in annotations:
        return None
    return tuple(event.strip().lower() for event in dig_text(annotations, HOOK).split(","))


def is_test_hook(obj: Any) -> bool:
    """Return whether only ``helm test`` creates it."""
    events = hook_events(obj)
    return events is not None and all(event in ("test", "test-success") for event in events)


def delete_policies(obj: Any) -> list[str]:
    """Return a hook's policies as Helm reads them, unknown and empty ones included."""
    given = dig(obj, "metadata", "annotations", DELETE_POLICY)
    return [one.strip().lower() for one in given.split(",")] if isinstance(given, str) else []


HOOK_EVENTS = frozenset(
    [
        f"{when}-{what}"
        for when in ("pre", "post")
        for what in ("install", "upgrade", "rollback", "delete")
    ]
    + ["test", "test-success"]
)
