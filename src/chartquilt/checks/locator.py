"""Find the line that produced a part of a rendered object.

Helm keeps no such map, so the line is recognised by its key, the keys above it, its value and
the names of the list items around it. Where no line fits, the nearest enclosing key is taken.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from chartquilt.application import Application
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.charts.packaged import PackagedChart, all_files, read_values
from chartquilt.checks.findings import Location
from chartquilt.gotemplate.outline import KeyLine, Passage, could_give, entries, literal, passages
from chartquilt.kube.resource import Resource
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.render.values import Layer
from chartquilt.yaml import nodes as yamlnodes, scalars
from chartquilt.yaml.data import KeyPath, dig, dig_text
from chartquilt.yaml.nodes import Node

_MANY_LINES = 50
_LARGE_FILE = 4000
"""Bytes, from which the cache answers sooner than the parser."""
_VALUES = re.compile(r"\.Values((?:\.\w+)+)")


def searched(release: Release) -> object:
    """All that `in_templates` and `in_values` read of a release, for a cache key."""
    assert release.chart is not None
    layers = [(layer.kind, layer.file, layer.text) for layer in release.values.layers]
    return release.chart.digest, release.chart.member, release.manifest, release.text, layers


def in_templates(
    release: Release, resource: Resource, path: KeyPath, *, value: bool = True
) -> tuple[Location, ...]:
    """The lines that may have written `path`, likeliest first; there is always one.

    With `value`, a line that only passes a value on gives way to the place that sets it.
    """
    assert release.chart is not None
    if resource.is_post_rendered(path):
        common = ("commonMetadata", *path[1:3])
        is_common = path[0] == "metadata" and dig(release.spec, *common) is not None
        at = ("spec", *common) if is_common else ("spec", "postRenderers")
        return (_in_object(release.text, release.manifest, at),)
    member = release.chart.member
    texts = _passages(release.chart, resource.template)
    for depth in range(len(path), -1, -1):
        part = path[:depth] or ("kind",)
        whole = depth == len(path)
        ranked = sorted(_candidates(texts, resource, part, value), key=lambda found: -found[0])
        if ranked:
            locations = [Location(member, entry.line, file) for _, file, entry in ranked]
            setter = _setter(release, ranked[0][2], dig(resource.body, *part))
            return (setter,) if setter and value and whole else tuple(locations)
        if depth and (copied := _copied_from(release, resource, part, texts)):
            return (copied,)
    return (Location(member, None, resource.template),)


def in_values(release: Release, path: KeyPath) -> Location | None:
    """Where the value at `path` is set: in the last overrides that have it, else in the chart."""
    for file in _values_files(release):
        if isinstance(parent := dig(file.data, *path[:-1]), dict | list) and _has(parent, path[-1]):
            return file.at(path)
    return None


def in_layer(layer: Layer, path: KeyPath) -> Location:
    """The line of `path` in one set of overrides."""
    return _layer_file(layer).at(path)


def in_manifests(application: Application, found: FluxObject, path: KeyPath) -> Location:
    """The line of `path` in a Flux object, or of as much of it as its file spells out."""
    found = replace(found, member=found.written_in(application.files, path))
    file = application.files.get(found.member)
    return _in_object(file.data if file else b"", found, path)


def _in_object(text: bytes, found: FluxObject, path: KeyPath) -> Location:
    alike = [root for root in roots_of(text) if _text_at(root, "kind") == found.kind]
    named = [root for root in alike if _text_at(root, "metadata", "name") == found.name]
    return Location(found.member, (named or alike)[0].line_of(*path) if alike else None)


def in_member(application: Application, member: str, path: KeyPath = ()) -> Location:
    """The line of `path` in the first document of a YAML member."""
    file = application.files.get(member)
    roots = roots_of(file.data) if file else []
    return Location(member, roots[0].line_of(*path) if roots else None)


@lru_cache(maxsize=64)
def roots_of(data: bytes) -> list[Node]:
    """The documents of a YAML file; none where it is malformed."""

    def compose() -> list[Node]:
        try:
            read_values(data)
            return yamlnodes.compose(decode(data, ""), "", was_read=True)
        except ChartquiltError:
            return []

    if len(data) < _LARGE_FILE:
        return compose()
    return cache.memo(cache.key("nodes", data), list[Node], compose)


def _text_at(root: Node, *path: str) -> str | None:
    node = root.find(*path)
    return node.text if node else None


def _has(parent: dict[str, Any] | list[Any], step: str | int) -> bool:
    return step in (parent if isinstance(parent, dict) else range(len(parent)))


@lru_cache(maxsize=64)
def _passages(chart: PackagedChart, template: str) -> list[Passage]:
    return list(passages(all_files(chart.loaded), template))


class _KeyIndex:
    """A passage's lines by key and by object, so that many findings in it take linear time."""

    def __init__(self, passage: Passage) -> None:
        self._lines: dict[tuple[str | None, str | None], list[KeyLine]] = defaultdict(list)
        for entry in entries(passage):
            key, name = entry.keys[-1], entry.document.get(("metadata", "name"), "{{")
            spelt = [None if "{{" in text else literal(text) for text in (key, name)]
            self._lines[spelt[0], spelt[1]].append(entry)
            self._lines[spelt[0], ""].append(entry)

    def plausible(self, key: str, name: str) -> list[KeyLine]:
        """The lines that may spell `key`; of very many, only those in an object called `name`."""
        groups = [self._lines.get((one, ""), []) for one in (key, None)]
        if sum(map(len, groups)) > _MANY_LINES:
            own = [self._lines.get((k, n), []) for k in (key, None) for n in (name, None)]
            groups = own if any(own) else groups
        return sorted((entry for group in groups for entry in group), key=lambda entry: entry.line)


_index = lru_cache(maxsize=256)(_KeyIndex)


def _candidates(
    texts: list[Passage], resource: Resource, path: KeyPath, value: bool
) -> Iterator[tuple[int, str, KeyLine]]:
    if isinstance(path[-1], int):
        # A list item is known by its first key, or by its name.
        item = dig(resource.body, *path)
        if not isinstance(item, dict) or not item:
            return
        path = (*path, "name" if "name" in item else next(iter(item)))
    keys = [step for step in path if isinstance(step, str)]
    items = [dig(resource.body, *path[: n + 1]) for n, s in enumerate(path) if isinstance(s, int)]
    for index, passage in enumerate(texts):
        for entry in _index(passage).plausible(keys[-1], resource.name):
            if len(entry.keys) <= len(keys) and could_give(entry.keys[-1], keys[-1]):
                score = _score(entry, keys, items, resource, dig(resource.body, *path), value)
                if score is not None:
                    yield score + (index == 0), passage.path, entry


def _score(
    entry: KeyLine, keys: list[str], items: list[Any], resource: Resource, held: Any, value: bool
) -> int | None:
    """How well `entry` fits; None where something spelt out contradicts it."""
    pairs = list(zip(reversed(entry.keys), reversed(keys), strict=False))
    named = sum("{{" not in written for written, _ in pairs)
    if not named:
        return None
    document = entry.document if ("apiVersion",) in entry.document else {}
    if kind := document.get(("kind",)):
        pairs.append((kind, resource.kind))
    for written, item in zip(reversed(entry.items), reversed(items), strict=False):
        if written.get("name") and dig_text(item, "name"):
            pairs.append((written["name"], dig_text(item, "name")))
    if not all(could_give(written, text) for written, text in pairs):
        return None
    score = 2 * sum("{{" not in written for written, _ in pairs)
    # A helper may rename the object afterwards, so another name only counts against the line.
    if name := document.get(("metadata", "name")):
        score += 2 * ("{{" not in name) if could_give(name, resource.name) else -3
    if held is None or isinstance(held, dict | list) or entry.value[:1] in ("", "|", ">"):
        return score
    if "{{" in entry.value:
        return score if could_give(entry.value, scalars.spell(held)) or not value else None
    written_value = literal(entry.value)
    if held in (written_value, scalars.helm(written_value)):
        return score + 3
    return None if value else score


def _setter(release: Release, entry: KeyLine, held: Any) -> Location | None:
    """Where the value is set that `entry` takes unchanged from ``.Values``."""
    for match in _VALUES.finditer(entry.value):
        path = tuple(match[1].split(".")[1:])
        given = next((f.data for f in _values_files(release) if dig(f.data, *path) is not None), {})
        if dig_text(given, *path) and dig_text(given, *path) == dig_text([held], 0):
            return in_values(release, path)
    return None


def _copied_from(
    release: Release, resource: Resource, path: KeyPath, texts: list[Passage]
) -> Location | None:
    """The place in the values that ``toYaml`` or ``range`` copied `path` from."""
    held = dig(resource.body, *path)
    read = {m[1] + "." for passage in texts for m in _VALUES.finditer(passage.text)}
    best: tuple[tuple[int, int], KeyPath] | None = None
    for file in _values_files(release):
        for found in _paths_to(file.data, path[-1], held):
            dotted = "".join(f".{step}" for step in found) + "."
            reach = max((name.count(".") for name in read if dotted.startswith(name)), default=0)
            ends = zip(reversed(found), reversed(path), strict=False)
            shared = next((n for n, (a, b) in enumerate(ends) if a != b), len(found))
            if (reach or shared > 1) and (best is None or (reach, shared) > best[0]):
                best = (reach, shared), found
    return in_values(release, best[1]) if best else None


def _paths_to(data: Any, step: str | int, held: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    children: Any = enumerate(data) if isinstance(data, list) else ()
    for key, child in data.items() if isinstance(data, dict) else children:
        fits = key == step or (isinstance(key, int) and isinstance(step, int))
        if fits and (child == held or dig_text([child], 0) == held):
            yield (*path, key)
        yield from _paths_to(child, step, held, (*path, key))


@dataclass(frozen=True)
class _ValuesFile:
    location: Location
    data: dict[str, Any]
    text: bytes
    prefix: KeyPath = ()

    def at(self, path: KeyPath) -> Location:
        roots = roots_of(self.text)
        return replace(self.location, line=roots[0].line_of(*self.prefix, *path) if roots else None)


def _values_files(release: Release) -> Iterator[_ValuesFile]:
    yield from map(_layer_file, reversed(release.values.layers))
    if release.chart and (file := release.chart.files.get("values.yaml")):
        location = Location(release.chart.member, None, "values.yaml")
        yield _ValuesFile(location, release.chart.defaults, file.data)


def _layer_file(layer: Layer) -> _ValuesFile:
    location = Location(layer.file, in_project=layer.kind == "profile")
    text = b"" if layer.kind == "embedded" else layer.text
    return _ValuesFile(location, layer.data, text, ("spec", "values") * (layer.kind == "inline"))
