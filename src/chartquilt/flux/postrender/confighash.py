"""A digest of the configuration that a pod reads, so that it restarts when that changes."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from chartquilt.base.cache import sha256
from chartquilt.kube import workloads
from chartquilt.yaml.data import dig_map, dig_text

ANNOTATION = "chartquilt/config-hash"

_Index = Mapping[tuple[str, str, str], Any]


@dataclass(frozen=True, order=True)
class WorkloadHash:
    """This is the digest of the configuration that one workload reads."""

    kind: str
    name: str
    namespace: str
    """Empty where the workload lies in its release's namespace."""
    digest: str


@dataclass(frozen=True)
class ConfigHashes:
    """These are the hashes of one release's workloads."""

    workloads: tuple[WorkloadHash, ...] = ()


def config_hashes(
    own: Iterable[dict[str, Any]], everything: Iterable[dict[str, Any]], namespace: str
) -> ConfigHashes:
    """Return the hashes of the workloads among `own`, the objects of one release in `namespace`.

    Their ConfigMaps and Secrets are looked up in `own`, then in `everything`.
    """
    objects = list(own)
    index = index_of([*everything, *objects], namespace)
    found = set()
    for obj in objects:
        name = dig_text(obj, "metadata", "name")
        if name and (digest := config_hash(obj, index, namespace)):
            home = dig_text(obj, "metadata", "namespace")
            found.add(WorkloadHash(obj["kind"], name, "" if home == namespace else home, digest))
    return ConfigHashes(tuple(sorted(found)))


def index_of(objects: Iterable[Any], namespace: str) -> _Index:
    """Return the ConfigMaps and Secrets among `objects`. Of two with one name, the last counts."""
    return {
        (obj["kind"], _namespace(obj, namespace), dig_text(obj, "metadata", "name")): obj
        for obj in objects
        if dig_text(obj, "kind") in ("ConfigMap", "Secret")
    }


def config_hash(obj: Any, index: _Index, namespace: str) -> str | None:
    """Return the digest for one workload; None where it uses nothing known, or is a plain Job.

    `namespace` is the release's, or empty where that is not known.
    """
    if workloads.is_plain_job(obj):
        return None
    used: dict[str, dict[str, str]] = {}
    for use in workloads.uses(workloads.pod_spec(obj)):
        source = _find(index, use, _namespace(obj, namespace))
        # The kubelet reads a pull Secret afresh for each pull.
        if source is not None and use.via != "pull":
            content = _content(source)
            taken = {key: value for key, value in content.items() if use.key in (None, key)}
            used.setdefault(f"{use.kind}/{use.name}", {}).update(taken)
    return sha256(json.dumps(used, sort_keys=True).encode()) if used else None


def _find(index: _Index, use: workloads.Use, namespace: str) -> Any:
    """An empty namespace stands for an unknown one, and matches any where nothing else does."""
    exact = index.get((use.kind, namespace, use.name), index.get((use.kind, "", use.name)))
    if exact is not None or namespace:
        return exact
    for kind, home, name in sorted(index):
        if (kind, name) == (use.kind, use.name):
            return index[kind, home, name]
    return None


def _namespace(obj: Any, default: str) -> str:
    return dig_text(obj, "metadata", "namespace") or default


def _content(source: Any) -> dict[str, str]:
    """Return each key's bytes in base64, whichever field holds them."""
    encoded, plain = (
        ("data", "stringData") if source["kind"] == "Secret" else ("binaryData", "data")
    )
    content = {k: "".join(dig_text(source, encoded, k).split()) for k in dig_map(source, encoded)}
    for key in dig_map(source, plain):
        data = dig_text(source, plain, key).encode(errors="surrogatepass")
        content[key] = base64.b64encode(data).decode()
    return content
