"""Find the fields of rendered objects in which an invented value landed and does not fit."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from chartquilt.coverage.scenario import INVENTED, PLACEHOLDER, mentions_invented
from chartquilt.coverage.shapes import Shape
from chartquilt.kube import apis
from chartquilt.kube.resource import Resource
from chartquilt.yaml.data import KeyPath, children, dig, dig_map, scalars_in


@dataclass(frozen=True)
class Misfit:
    """An invented value at `path` in an object, where the schema wants something else."""

    path: KeyPath
    held: Any
    wanted: Shape | None
    """What the value should be; None for a key of no known meaning beside other fields."""
    is_key: bool = False
    """Whether `path` ends in an invented key, and `held` is a map of that one entry."""


@dataclass(frozen=True)
class Kinds:
    """The schemas of the kinds that a cluster serves."""

    kubernetes: str
    custom: Mapping[apis.Api, apis.Object]

    def shape_of(self, resource: Resource) -> Shape:
        """Return the shape of a whole object. That of an unknown kind allows anything."""
        api = resource.api_version, resource.kind
        if api in self.custom:
            return Shape.of(self.custom[api], {})
        name = apis.builtin(self.kubernetes).get(api)
        return Shape.of({"$ref": f"#/$defs/{name}"}, {"$defs": apis.definitions(self.kubernetes)})

    def misfits(self, resource: Resource) -> list[Misfit]:
        """Return each invented value in `resource` that its field cannot hold."""
        if not mentions_invented(resource.body):
            return []
        return list(_misfits(resource.body, self.shape_of(resource), ()))

    def without_misfits(self, resource: Resource) -> Resource:
        """Return `resource` with fitting values in their place.

        The API server checks nothing further in an object that it cannot decode.
        """
        misfits = self.misfits(resource)
        if not misfits:
            return resource
        body = copy.deepcopy(resource.body)
        for one in misfits:
            parent = dig(body, *one.path[:-1])
            if one.is_key or one.wanted is None:
                del parent[one.path[-1]]
            else:
                parent[one.path[-1]] = one.wanted.sample(PLACEHOLDER)
        return replace(resource, body=body)


def _misfits(held: Any, shape: Shape, path: KeyPath) -> Iterator[Misfit]:
    if not shape.schema:
        return
    if not shape.allows_type_of(held) or _is_unreadable(held, shape):
        if path and mentions_invented(held):
            yield Misfit(path, held, shape)
        return
    if isinstance(held, dict) and shape.fields:
        unknown = [key for key in held if INVENTED.search(key)]
        if path and unknown and len(unknown) == len(held):
            yield Misfit(path, held, shape)
            return
        for key in unknown:
            # The items of a list may stand as deep as its key, so a list was meant here.
            before = list(held)[list(held).index(key) - 1]
            is_list = held[before] is None and "array" in shape.at(before).types
            wanted = shape.at(before) if is_list else None
            yield Misfit((*path, key), {key: held[key]}, wanted, is_key=True)
    for key, item in children(held):
        yield from _misfits(item, shape.at(key), (*path, key))


def _is_unreadable(held: Any, shape: Shape) -> bool:
    """Return whether `held` is a text in a field that takes only a quantity or base64."""
    is_special = shape.name == "Quantity" or shape.schema.get("format") == "byte"
    return is_special and isinstance(held, str)


def is_at_wrong_depth(body: apis.Object, shape: Shape, path: KeyPath, values: Any) -> bool:
    """Return whether the invented key at `path` is there only because of its indentation.

    That is so where it follows a field that was left empty for it, or where another entry of the
    same map in `values` has landed deeper.
    """
    scalars = list(scalars_in(body))
    index = next((n for n, (at, _) in enumerate(scalars) if at[: len(path)] == path), 0)
    if index and scalars[index - 1][1] is None:
        emptied = scalars[index - 1][0]
        types = shape.at(*emptied).types
        # A list may stand as deep as its key, and so it is tried as one first.
        if types == ["object"] or (types == ["array"] and len(emptied) != len(path)):
            return True
    entries: set[str] = set()
    for at, _ in scalars_in(values):
        if path[-1] in at:
            entries.update(filter(INVENTED.search, dig_map(values, *at[: at.index(path[-1])])))
    entries.discard(str(path[-1]))
    return any(entries.intersection(at[len(path) :]) for at, _ in scalars[:index])
