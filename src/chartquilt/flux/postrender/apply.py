"""Apply a HelmRelease's post-renderers and common metadata, as helm-controller does.

This follows ``BuildPostRenderers`` in its internal/postrender/build.go.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from chartquilt.base.tree import Tree
from chartquilt.flux.kustomize import kustomize
from chartquilt.kube.resource import Resource, namespace_of
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_map, merge

_POSITION = "chartquilt/position"
_EMPTY: tuple[object, ...] = (None, {}, [])


def changes_objects(spec: dict[str, Any]) -> bool:
    """Return whether a HelmRelease's `spec` has post-renderers or common metadata."""
    return bool(dig_list(spec, "postRenderers") or dig_map(spec, "commonMetadata"))


def post_render_objects(
    objects: Sequence[dict[str, Any]], spec: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return `objects` after real kustomize has run each post-renderer of the
    HelmRelease `spec`.
    """
    result = list(objects)
    for renderer in dig_list(spec, "postRenderers"):
        given = dig_map(renderer, "kustomize")
        if not given or not result:
            continue
        # Flux takes these keys alone; a `path` would make kustomize read a file or an address.
        patches = [
            {key: value for key, value in dig_map(patch).items() if key in ("patch", "target")}
            for patch in dig_list(given, "patches")
        ]
        settings = {"resources": ["objects.yaml"], "sortOptions": {"order": "fifo"}}
        settings |= {"patches": patches, "images": dig_list(given, "images")}
        files = {
            "kustomization.yaml": yamlwrite.dump(settings),
            "objects.yaml": "---\n".join(map(yamlwrite.dump, result)),
        }
        result = kustomize(Tree.of(files))
    common = {
        key: entries
        for key in ("labels", "annotations")
        if (entries := dig_map(spec, "commonMetadata", key))
    }
    return [merge(body, {"metadata": common}) for body in result] if common else result


def post_render(
    resources: Sequence[Resource], spec: dict[str, Any], namespace: str, *, hooks: bool
) -> tuple[Resource, ...]:
    """Post-render a release's resources; its hooks only with `hooks`. Each keeps its template."""
    passed = {
        index: resource
        for index, resource in enumerate(resources)
        if resource.is_templated and (hooks or resource.hooks is None)
    }
    result = {index: resource for index, resource in enumerate(resources) if index not in passed}
    # A hook may share its name with an ordinary object, which one run of kustomize refuses.
    for are_hooks in (False, True):
        group = {i: r for i, r in passed.items() if (r.hooks is not None) == are_hooks}
        bodies = post_render_objects([resource.body for resource in group.values()], spec)
        for index, body in _pair(group, bodies, spec):
            result[index] = replace(
                group[index],
                body=body,
                namespace=namespace_of(body, namespace),
                post_rendered=tuple(_changed(group[index].body, body, ())),
            )
    return tuple(result[index] for index in sorted(result))


def _changed(old: Any, new: Any, path: KeyPath) -> Iterator[KeyPath]:
    """Yield the paths in `new` that differ. kustomize's own reordering and tidying do not count."""
    if old == new or (old in _EMPTY and new in _EMPTY):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _changed(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        left = [item for item in old if item not in new]
        for index, item in enumerate(new):
            if item not in old:
                before = next((one for one in left if dig(one, "name") == dig(item, "name")), None)
                yield from _changed(before, item, (*path, index))
    else:
        yield path


def _pair(
    group: dict[int, Resource], bodies: list[dict[str, Any]], spec: dict[str, Any]
) -> list[tuple[int, dict[str, Any]]]:
    """kustomize keeps the order; only where a patch deleted objects must the rest be traced."""
    if len(bodies) == len(group):
        return list(zip(group, bodies, strict=True))
    marked = [
        merge(resource.body, {"metadata": {"annotations": {_POSITION: str(index)}}})
        for index, resource in group.items()
    ]
    kept = [dig_map(b, "metadata", "annotations") for b in post_render_objects(marked, spec)]
    fallback = next(iter(group))
    return [(int(a.get(_POSITION, fallback)), body) for a, body in zip(kept, bodies, strict=False)]
