"""The objects that Helm prints, each with the template that made it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
from yaml import events

from chartquilt.kube.apis import CLUSTER_KINDS
from chartquilt.kube.hooks import HOOK, hook_events
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, dig_list, dig_text

_SEPARATOR = re.compile(r"\n---[ \t]*\r?(?=\n)")
_SOURCE = re.compile(r"\s*# Source: [^/\n]*/(.*)")


@dataclass(frozen=True)
class Resource:
    """A resource is one object that Helm printed, with the template that made it."""

    body: dict[str, Any] = field(repr=False)
    namespace: str | None
    """Its own or else its release's; None for a kind that has none."""
    template: str
    """The path in the chart, such as ``templates/job.yaml`` or ``charts/db/crds/a.yaml``."""
    duplicates: tuple[KeyPath, ...] = ()
    """The keys that the template wrote twice."""
    post_rendered: tuple[KeyPath, ...] = ()
    """The fields that a post-renderer or the common metadata set or removed."""
    borrowed_anchors: tuple[str, ...] = ()
    """For an item of a List: the YAML anchors that it uses, and that stand outside it."""

    def is_post_rendered(self, path: KeyPath) -> bool:
        """Return whether a post-renderer changed the field at `path`, or one above it."""
        return any(path[: len(top)] == top for top in self.post_rendered)

    @property
    def api_version(self) -> str:
        return dig_text(self.body, "apiVersion")

    @property
    def kind(self) -> str:
        return dig_text(self.body, "kind")

    @property
    def name(self) -> str:
        return dig_text(self.body, "metadata", "name")

    @property
    def label(self) -> str:
        """``Kind/name``."""
        return f"{self.kind}/{self.name}"

    @property
    def hooks(self) -> tuple[str, ...] | None:
        """Its hook events, or None for an ordinary object."""
        return hook_events(self.body)

    @property
    def is_templated(self) -> bool:
        """False for a file under ``crds/``, which Helm installs first and as it is."""
        return not re.match(r"(charts/[^/]+/)*crds/", self.template)


def read_resources(
    output: str, namespace: str, *, hooks_post_rendered: bool, is_plain: bool = False
) -> Iterator[Resource]:
    """Read ``helm template`` output.

    Flux passes every release through kustomize, to label it, so scalars mean what kustomize
    takes them for. Hooks that it leaves out are read by Helm's rules, as is all of a release that
    `is_plain`.
    """
    template = ""
    for part in _SEPARATOR.split(f"\n{output}"):
        text = f"{part}\n"
        if source := _SOURCE.match(text):
            template = source[1].strip()
        encoded = _read_part(text, template, namespace, hooks_post_rendered, is_plain)
        yield from _DECODER.decode(encoded)


_DECODER = msgspec.msgpack.Decoder(list[Resource])


# Most objects stay the same from one state of a series to the next. They are kept encoded, so
# that each caller gets bodies of its own.
@lru_cache(maxsize=2048)
def _read_part(
    text: str, template: str, namespace: str, hooks_post_rendered: bool, is_plain: bool
) -> bytes:
    maybe_hook = not hooks_post_rendered and HOOK in text
    documents = yamlread.load_all(text, template) if is_plain or maybe_hook else []
    if not is_plain and all(hook_events(document.data) is None for document in documents):
        documents = yamlread.load_all(text, template, scalars.kustomize)
    resources = []
    for document in documents:
        duplicates = tuple(duplicate.path for duplicate in document.duplicates)
        borrowed = _borrowed_anchors(text, template) if is_list(document.data) else {}
        for path, body in objects_in(document.data):
            own = tuple(one[len(path) :] for one in duplicates if one[: len(path)] == path)
            anchors = tuple(borrowed.get(path[:2], ()))
            home = namespace_of(body, namespace)
            resources.append(Resource(body, home, template, own, (), anchors))
    return msgspec.msgpack.encode(resources)


def namespace_of(body: dict[str, Any], default: str) -> str | None:
    """Return the object's namespace, else `default`; None for a kind that has none."""
    if dig_text(body, "kind") in CLUSTER_KINDS:
        return None
    return dig_text(body, "metadata", "namespace") or default


def is_list(data: Any) -> bool:
    """Return whether a document is a List, which only holds other objects."""
    return dig_text(data, "kind").endswith("List") and "items" in data


def objects_in(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Yield the object that a document is, or each item of a List,
    with its path in the document.
    """
    if is_list(data):
        for index, item in enumerate(dig_list(data, "items")):
            yield from objects_in(item, (*path, "items", index))
    elif isinstance(data, dict) and data:
        yield path, data


def _borrowed_anchors(text: str, template: str) -> dict[KeyPath, list[str]]:
    """By the path of each item of the List in `text`."""
    borrowed: dict[KeyPath, list[str]] = {}
    if "*" not in text:  # There is no alias.
        return borrowed
    own: set[str] = set()
    depth, index, key, in_items = 0, -1, "", False
    with yamlread.parsing(text, template) as parser:
        while event := parser.get_event():
            if isinstance(event, events.NodeEvent):
                if depth == 1:
                    in_items, key = key == "items", getattr(event, "value", "")
                elif depth == 2 and in_items:
                    index, own = index + 1, set()
                if not isinstance(event, events.AliasEvent):
                    own.add(event.anchor or "")
                elif depth > 1 and in_items and event.anchor not in own:
                    borrowed.setdefault(("items", index), []).append(str(event.anchor))
            if isinstance(event, events.CollectionStartEvent):
                depth += 1
            elif isinstance(event, events.CollectionEndEvent):
                depth -= 1
    return borrowed
