"""A release's nodeSelector, podLabels and configHash as a Flux post-renderer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from chartquilt.flux.postrender.confighash import ANNOTATION, ConfigHashes
from chartquilt.kube.workloads import POD_KINDS
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig_text
from chartquilt.yaml.edit import data_with

# A JSON patch cannot add to a map that may be missing, so the additions are merge patches. But
# while it merges, kustomize also folds each list that its schema knows: of two ports with one
# number, one is lost. So the pod is moved under a key that has no schema, and back afterwards.
_ASIDE = "chartquiltAside"


def post_renderer(
    node_selector: Mapping[str, str], pod_labels: Mapping[str, str], hashes: ConfigHashes
) -> dict[str, Any] | None:
    """Return an entry for ``spec.postRenderers``; None where there is nothing to add."""
    merges: list[tuple[list[str], dict[str, str], dict[str, Any]]] = []
    pod: dict[str, Any] = {"metadata": {"labels": dict(pod_labels)}} if pod_labels else {}
    if node_selector:
        pod["spec"] = {"nodeSelector": dict(node_selector)}
    if pod:
        for path in dict.fromkeys(kind.path for kind in POD_KINDS.values()):
            merges.append(([name for name in POD_KINDS if POD_KINDS[name].path == path], {}, pod))
    for one in hashes.workloads:
        only = {"name": _pattern(one.name)}
        if one.namespace:
            only["namespace"] = _pattern(one.namespace)
        merges.append(([one.kind], only, {"metadata": {"annotations": {ANNOTATION: one.digest}}}))
    if not merges:
        return None
    touched = [name for name in POD_KINDS if any(name in kinds for kinds, _, _ in merges)]
    patches = [
        *_moves(touched, back=False),
        *(_merge(*merge) for merge in merges),
        *_moves(touched, back=True),
    ]
    return {"kustomize": {"patches": patches}}


def is_generated(renderer: Any) -> bool:
    """Return whether `post_renderer` made this entry, whose targets are all kinds of workload."""
    return _ASIDE in dig_text(renderer, "kustomize", "patches", 0, "patch")


def _pattern(name: str) -> str:
    return re.escape(name).replace("\\-", "-").replace("\\ ", " ")


def _target(kinds: list[str]) -> dict[str, str]:
    """Each field is a regular expression. An empty group would match a custom resource too."""
    groups = dict.fromkeys(POD_KINDS[kind].group or "()" for kind in kinds)
    return {"group": "|".join(groups), "kind": "|".join(kinds)}


def _top(kind: str) -> str | int:
    """Return the top-level key under which a kind's containers lie."""
    return (*POD_KINDS[kind].path, "spec")[0]


def _moves(kinds: list[str], *, back: bool) -> Iterator[dict[str, Any]]:
    for top in dict.fromkeys(map(_top, kinds)):
        origin, goal = (_ASIDE, top) if back else (top, _ASIDE)
        yield {
            "target": _target([kind for kind in kinds if _top(kind) == top]),
            "patch": yamlwrite.dump([{"op": "move", "from": f"/{origin}", "path": f"/{goal}"}]),
        }


def _merge(kinds: list[str], only: Mapping[str, str], pod: dict[str, Any]) -> dict[str, Any]:
    path = tuple(map(str, POD_KINDS[kinds[0]].path))
    body = data_with({}, path, pod) if path else pod
    # With a target, kustomize wants a patch to have a kind and a name, and ignores both.
    patch = {"kind": kinds[0], "metadata": {"name": "any", **body.get("metadata", {})}}
    if (top := str(_top(kinds[0]))) in body:
        patch[_ASIDE] = body[top]
    return {"target": {**_target(kinds), **only}, "patch": yamlwrite.dump(patch)}
