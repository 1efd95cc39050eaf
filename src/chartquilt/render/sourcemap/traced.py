"""Trace a release, check the trace against its plain render, and answer for its objects' fields."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from chartquilt.base import cache, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import kept_with, lazy
from chartquilt.gotemplate import rewrite
from chartquilt.gotemplate.lexer import is_template
from chartquilt.gotemplate.probes import EVENT, Site
from chartquilt.kube.resource import Resource, objects_in
from chartquilt.render.chart_uses import chart_uses, values_with_defaults
from chartquilt.render.probing import add_probes, probed, run_probes, tag_of
from chartquilt.render.release import Release
from chartquilt.render.sourcemap.origins import Origin, Origins, content_range
from chartquilt.render.sourcemap.replay import Event, Output, decoded, replay
from chartquilt.render.template import Request, files_for, output_key, read_output, template
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, dig, merge
from chartquilt.yaml.nodes import Node

_ADDRESS = "address"
_LOG_ADDRESSES = """\
{{define "chartquilt.addresses"}}{{$path := index . 1}}
{{required (printf "cq:address:%p:%s:;" (index . 0) (toJson $path | b64enc)) ""}}
{{range $key, $one := index . 0}}{{if and $one (or (kindIs "map" $one) (kindIs "slice" $one))}}
{{$_ := include "chartquilt.addresses" (list $one (append $path $key))}}
{{end}}{{end}}{{end}}{{$_ := include "chartquilt.addresses" (list .Values list)}}"""
"""Logs the address of each map and list in the values, by which a read is known anywhere."""

_SEPARATOR = re.compile(r"(?:^|\n)---")
"""Where Helm parts the output of one template (SplitManifests, in pkg/release/v1/util)."""


@dataclass(frozen=True)
class _Trace:
    """The events of one traced render. It is empty where the trace failed."""

    addresses: dict[str, KeyPath] = field(default_factory=dict)
    files: dict[str, list[Event]] = field(default_factory=dict)
    """By the name that Helm gives a template, less the chart's own."""


@dataclass(frozen=True)
class _TracedObject:
    resource: Resource
    root: Node
    offset: int
    """Where the document of `root` starts in the template's output."""


def source_map(release: Release, request: Request) -> SourceMap:
    """Return the source map of `release` as `request` renders it. Helm runs on first use."""
    known = kept_with(release, _new_maps)
    if request not in known:
        known[request] = SourceMap(release, request)
    return known[request]


def _new_maps(_: Release) -> dict[Request, SourceMap]:
    return {}


class SourceMap:
    """The origins in one render of a release. Only the templates that are asked about are read."""

    def __init__(self, release: Release, request: Request) -> None:
        assert release.chart is not None
        self._release, self._request, self._chart = release, request, release.chart
        self._files = files_for(release.chart, request)
        self._paths = {tag_of(path): path for path in self._files if is_template(path)}
        self._sites = lru_cache(maxsize=None)(self._sites_in)
        self._output = lru_cache(maxsize=None)(self._replay)
        self._objects = lru_cache(maxsize=None)(self._checked_objects)
        self._by_label = lru_cache(maxsize=None)(self._objects_by_label)

    def origins(
        self, resource: Resource, path: KeyPath, *, value: bool = True, word: str = ""
    ) -> list[Origin]:
        """Return the origin of the field at `path`, or of as much of the path as the object has.

        A key that is written twice has two, the last first. There is none where the trace fails.
        Without `value`, the origin of the key is meant. `word` picks a part of a scalar.
        """
        traced, output = self._find(resource), self._output(resource.template)
        if traced is None or output is None:
            return []
        found = []
        path = _as_printed(traced.resource, resource, path)
        for key, node, is_whole in _entries_at(traced.root, path):
            origin = None
            if value and is_whole and not (node.pairs or node.items):
                origin = self._of_value(output, traced.offset, node, word)
            origin = origin or self._origins.of(
                output, traced.offset + key.start, traced.offset + key.end
            )
            if origin:
                found.append(origin)
        return found

    def _of_value(self, output: Output, offset: int, node: Node, word: str) -> Origin | None:
        start, end = content_range(node, output.text, offset)
        whole_word = re.compile(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])")
        if word and (match := whole_word.search(output.text, start, end)):
            return self._origins.of(output, *match.span(), "name")
        return self._origins.of(output, start, end)

    def break_in(self, name: str) -> Origin | None:
        """Return the origin of the line at which the template `name` stops being valid YAML."""
        output = self._output(name)
        if output is None:
            return None
        for offset, text in _documents(output.text):
            try:
                yamlread.load_all(text, name)
            except ChartquiltError as error:
                lines = text.split("\n")
                number = min(error.line or 1, len(lines))
                start = offset + sum(len(line) + 1 for line in lines[: number - 1])
                line = lines[number - 1]
                first = start + len(line) - len(line.lstrip())
                return self._origins.of(output, first, first + 1, "indentation")
        return None

    def is_traced(self, resource: Resource) -> bool:
        """Return whether the traced render gave `resource` as the plain one did."""
        return self._find(resource) is not None

    @lazy
    def _origins(self) -> Origins:
        values = values_with_defaults(self._release)
        # Helm gives each subchart a copy of the global values.
        for use in chart_uses(self._chart.loaded)[1:]:
            shared: Any = {"global": dig(values, *use.keys[:-1], "global") or {}}
            for key in reversed(use.keys):
                shared = {key: shared}
            values = merge(values, shared)
        return Origins(values)

    @lazy
    def _trace(self) -> _Trace:
        key = cache.key("trace", output_key(self._chart, self._request))
        with progress.stage("tracing"):
            return cache.memo(key, _Trace, self._run)

    def _run(self) -> _Trace:
        files = add_probes(self._files, self._paths.values())
        try:
            log = run_probes(self._release, files, self._request, first=_LOG_ADDRESSES)
        except ChartquiltError:
            return _Trace()
        if log.error:
            return _Trace()
        trace, depth = _Trace(), 0
        events: list[Event] = []
        for event in EVENT.findall(log.text):
            tag, number, reads, value = event
            if tag == _ADDRESS:
                trace.addresses.setdefault(number, tuple(json.loads(decoded(reads))))
                continue
            kind = self._site(tag, int(number))[1].kind
            if kind == "enter" and depth == 0:
                name = dig(json.loads(decoded(value) or "null"), "Name") or ""
                events = trace.files[name.partition("/")[2]] = []
            depth += {"enter": 1, "leave": -1}.get(kind, 0)
            events.append(event)
        return trace

    def _sites_in(self, tag: str) -> tuple[Site, ...]:
        path = self._paths[tag]
        return probed(path, self._files[path].data).sites

    def _site(self, tag: str, number: int) -> tuple[str, Site]:
        return self._paths[tag], self._sites(tag)[number]

    def _replay(self, name: str) -> Output | None:
        if name in self._files and not is_template(name):  # Helm takes crds/ as it is.
            return Output.of_file(name, self._files[name].data.decode(errors="replace"))
        events = self._trace.files.get(name)
        return replay(events, self._site, self._trace.addresses) if events else None

    def _checked_objects(self, name: str) -> list[_TracedObject]:
        """Return the objects in the traced output of a template, if the plain render agrees."""
        output = self._output(name)
        try:
            traced = list(self._read(name, output.text)) if output else []
        except ChartquiltError:
            return []
        rendered = template(self._chart, self._request)
        plain = [
            one.body for one in (*rendered.resources, *rendered.dropped) if one.template == name
        ]
        for one in traced:
            twin = _first_agreeing(plain, one.resource.body)
            if twin is None and self._may_vary:
                twin = _first_agreeing(plain, one.resource.body, shape=True)
            if twin is None:
                return []
            del plain[twin]
        return [] if plain else traced

    def _objects_by_label(self, name: str) -> dict[str, list[_TracedObject]]:
        found: dict[str, list[_TracedObject]] = {}
        for one in self._objects(name):
            found.setdefault(one.resource.label, []).append(one)
        return found

    def _read(self, name: str, output: str) -> Iterator[_TracedObject]:
        for offset, text in _documents(output):
            resources = read_output(f"# Source: chart/{name}\n{text}", self._request)
            roots = yamlnodes.compose(text, name)
            data = [one.data for one in yamlread.load_all(text, name, scalars.as_typed)]
            nodes = [
                root.find(*path)
                for root, document in zip(roots, data, strict=False)
                for path, _ in objects_in(document)
            ]
            for resource, node in zip(resources, nodes, strict=False):
                if node:
                    yield _TracedObject(resource, node, offset)

    @lazy
    def _may_vary(self) -> bool:
        """Whether two renders may differ by chance, so that only their shapes can be compared."""
        texts = [self._request.values, *(file.data for file in self._files.values())]
        return any(map(rewrite.may_vary, texts))

    def _find(self, resource: Resource) -> _TracedObject | None:
        """Return the traced twin of `resource`, which a post-renderer may have changed."""
        named = self._by_label(resource.template).get(resource.label, [])
        if len(named) > 1:
            named = [one for one in named if one.resource.namespace == resource.namespace] or named
            named = [one for one in named if one.resource.body == resource.body] or named
        if named:
            return named[0]
        alike = [o for o in self._objects(resource.template) if o.resource.kind == resource.kind]
        alike = [one for one in alike if _agree(one.resource.body, resource.body, shape=True)]
        return alike[0] if len(alike) == 1 and self._may_vary else None


def _as_printed(printed: Resource, final: Resource, path: KeyPath) -> KeyPath:
    """Return where Helm printed the field at `path`, as a post-renderer may move a list's items."""
    result: KeyPath = ()
    for depth, step in enumerate(path):
        old, new = dig(printed.body, *result), dig(final.body, *path[:depth])
        is_item = isinstance(old, list) and isinstance(new, list) and step in range(len(new))
        result += (_index_before(old, new, int(step)) if is_item else step,)
    return result


def _index_before(old: list[Any], new: list[Any], index: int) -> int:
    """Return the index in `old` of an item of `new`: an equal item's, or else its namesake's."""
    item = new[index]
    if old[index : index + 1] == [item]:
        return index
    if item in old:
        return old.index(item)
    name = dig(item, "name")
    namesakes = [at for at, one in enumerate(old) if one not in new and dig(one, "name") == name]
    return namesakes[0] if namesakes and index not in namesakes else index


def _documents(output: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each document, as Helm parts and trims them."""
    start = 0
    for end, following in [*(m.span() for m in _SEPARATOR.finditer(output)), (len(output), 0)]:
        text = output[start:end].lstrip()
        if text:
            yield end - len(text), text.rstrip() + "\n"
        start = following


def _entries_at(root: Node, path: KeyPath) -> list[tuple[Node, Node, bool]]:
    """Return each key and value at `path`, the last first, and whether all of `path` exists."""
    key, node = (root.entry("kind") or (root,))[0], root
    for depth, step in enumerate(path, 1):
        entry = node.entry(step)
        if entry is None:
            return [(_first_scalar(key), node, False)]
        if depth == len(path) and isinstance(step, str):
            return [(one, held, True) for one, held in reversed(node.pairs) if one.text == step]
        key, node = entry
    return [(_first_scalar(key), node, bool(path))]


def _first_scalar(node: Node) -> Node:
    """Return what stands for a list item that has no key of its own: its first key or item."""
    while node.pairs or node.items:
        node = node.pairs[0][0] if node.pairs else node.items[0]
    return node


def _first_agreeing(bodies: list[Any], body: Any, *, shape: bool = False) -> int | None:
    return next((at for at, one in enumerate(bodies) if _agree(one, body, shape=shape)), None)


def _agree(one: Any, other: Any, *, shape: bool = False) -> bool:
    """Return whether two objects are the same; with `shape`, whatever their scalars are."""
    if isinstance(one, dict) and isinstance(other, dict):
        same = (_agree(one[key], other[key], shape=shape) for key in one)
        return one.keys() == other.keys() and all(same)
    if isinstance(one, list) and isinstance(other, list):
        same = (_agree(*pair, shape=shape) for pair in zip(one, other, strict=False))
        return len(one) == len(other) and all(same)
    if isinstance(one, dict | list) or isinstance(other, dict | list):
        return False
    if isinstance(one, str) and isinstance(other, str):
        # The versions of Helm differ in the blank lines that they keep at a document's end.
        return shape or one.rstrip() == other.rstrip()
    return shape or bool(one == other)
