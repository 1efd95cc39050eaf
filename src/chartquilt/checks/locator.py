"""Find the line behind a part of a rendered object, of a manifest or of the values.

A rendered field's line comes from the source map. Where that has none, only the file is named.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from chartquilt.application import Application
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.charts.packaged import read_values
from chartquilt.checks.findings import Location
from chartquilt.kube.resource import Resource
from chartquilt.render.chart_uses import chart_uses
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.render.sourcemap.origins import Origin
from chartquilt.render.sourcemap.traced import source_map
from chartquilt.render.template import Request
from chartquilt.render.values import Layer, parse_layer
from chartquilt.yaml import nodes as yamlnodes
from chartquilt.yaml.data import KeyPath, dig
from chartquilt.yaml.nodes import Node

_LARGE_FILE = 4000
"""Bytes, from which the cache answers sooner than the parser."""


def searched(release: Release) -> object:
    """All that `in_templates` and `in_values` read of a release, for a cache key."""
    assert release.chart is not None
    layers = [(layer.kind, layer.file, layer.text) for layer in release.values.layers]
    return release.chart.digest, release.chart.member, release.manifest, release.text, layers


def in_templates(
    release: Release,
    request: Request | None,
    resource: Resource,
    path: KeyPath,
    *,
    value: bool = True,
    word: str = "",
) -> tuple[Location, ...]:
    """Return the line that gave the field at `path`; for a key that stands twice, both lines.

    A line that only passes a value on gives way to the place that sets the value. Without `value`,
    the field's key is meant, and with `word`, that part of its value.
    """
    assert release.chart is not None
    if resource.is_post_rendered(path):
        return (in_post_renderers(release, path),)
    traced = source_map(release, request) if request else None
    origins = traced.origins(resource, path, value=value, word=word) if traced else []
    whole_file = Location(release.chart.member, None, template_file(release, resource.template))
    return tuple(of_origin(release, origin) for origin in origins) or (whole_file,)


def in_post_renderers(release: Release, path: KeyPath) -> Location:
    """Return the part of a HelmRelease that set `path` in an object after Helm had rendered it."""
    common = ("commonMetadata", *path[1:3])
    is_common = path[0] == "metadata" and dig(release.spec, *common) is not None
    at = ("spec", *common) if is_common else ("spec", "postRenderers")
    return _in_object(release.text, release.manifest, at)


def of_origin(release: Release, origin: Origin) -> Location:
    """Return the place that sets an origin's value or, if it has none, its innermost line."""
    assert release.chart is not None
    lines = [Location(release.chart.member, one.line, one.file) for one in origin.lines]
    setter = in_values(release, origin.key) if origin.key else None
    first, *callers = [setter, *lines] if setter else lines
    return replace(first, callers=tuple(callers))


def template_file(release: Release, name: str) -> str:
    """Return the path in the chart of the template that Helm calls `name`, perhaps by an alias."""
    assert release.chart is not None
    if not name.startswith("charts/"):
        return name
    for use in reversed(chart_uses(release.chart.loaded)):
        prefix = f"{use.name}/".partition("/")[2]
        if name.startswith(prefix):
            return use.folder + name.removeprefix(prefix)
    return name


def in_values(release: Release, path: KeyPath) -> Location | None:
    """Return where the value at `path` is set: in the last overrides with it, or in a default."""
    paths = [path]
    if "global" in path[1:]:  # A subchart's global values are those of the charts above it.
        paths.insert(0, path[path.index("global") :])
    for wanted in paths:
        given = dig(release.values.data, *wanted)
        for file in _values_files(release):
            if wanted[: len(file.under)] != file.under or not file.has(wanted[len(file.under) :]):
                continue
            own = wanted[len(file.under) :]
            if isinstance(given, dict | list | None) or given == dig(file.data, *own):
                return file.at(own)
            break
        if given is not None:  # No file sets it, so a targetPath does.
            return _in_object(release.text, release.manifest, ("spec", "valuesFrom"))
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


@dataclass(frozen=True)
class _ValuesFile:
    location: Location
    data: dict[str, Any]
    text: bytes
    prefix: KeyPath = ()
    """Where the values lie in the file."""
    under: KeyPath = ()
    """For a subchart's defaults, where they lie in the release's values."""

    def has(self, path: KeyPath) -> bool:
        parent = dig(self.data, *path[:-1])
        if isinstance(parent, list) and path:
            return path[-1] in range(len(parent))
        return isinstance(parent, dict) and bool(path) and path[-1] in parent

    def at(self, path: KeyPath) -> Location:
        roots = roots_of(self.text)
        return replace(self.location, line=roots[0].line_of(*self.prefix, *path) if roots else None)


def _values_files(release: Release) -> Iterator[_ValuesFile]:
    """Yield the files that give a release its values, the one that wins first."""
    yield from map(_layer_file, reversed(release.values.layers))
    if release.chart is None or release.chart.error:
        return
    for use in chart_uses(release.chart.loaded):
        listed = () if use.keys else release.source.values_files
        for name in reversed(listed or ("values.yaml",)):
            if file := use.chart.files.get(name):
                location = Location(release.chart.member, None, use.folder + name)
                yield _ValuesFile(location, _data_in(file.data), file.data, under=use.keys)
            for one in (one for one in release.beside if listed and one.name == name):
                yield _ValuesFile(Location(one.member), _data_in(one.data), one.data)


@lru_cache(maxsize=64)
def _data_in(text: bytes) -> dict[str, Any]:
    try:
        return parse_layer(text, "")
    except ChartquiltError:
        return {}


def _layer_file(layer: Layer) -> _ValuesFile:
    location = Location(layer.file, in_project=layer.kind == "profile")
    text = b"" if layer.kind == "embedded" else layer.text
    return _ValuesFile(location, layer.data, text, ("spec", "values") * (layer.kind == "inline"))
