"""The post-renderer for plain Helm: rendered documents in, the same with additions out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.flux.postrender import confighash
from chartquilt.kube import workloads
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.resource import is_list, objects_in
from chartquilt.yaml import read as yamlread, scalars, write as yamlwrite
from chartquilt.yaml.edit import data_with, with_value

_FILE = "standard input"
# YAML allows this at the start of a line nowhere but between documents.
_DOCUMENT_START = re.compile(r"(?<=[\r\n])(?=---(?:\s|$))")

_Change = tuple[tuple[str, ...], str]


@dataclass(frozen=True)
class Additions:
    """What every pod gets."""

    node_selector: Mapping[str, str] = field(default_factory=dict)
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    config_hash: bool = False
    skip_jobs: bool = False
    """Leave plain Jobs as they are, because an installed one refuses any change to its pods."""


def post_render(rendered: str | bytes, additions: Additions) -> str:
    """Return `rendered` with `additions`. Documents without pods keep every byte."""
    text = rendered if isinstance(rendered, str) else decode(rendered, _FILE)
    parts = _DOCUMENT_START.split(text)
    documents = list(_parse(parts))
    index = confighash.index_of((obj for data in documents for _, obj in objects_in(data)), "")

    def changes(obj: Any) -> list[_Change]:
        digest = confighash.config_hash(obj, index, "") if additions.config_hash else None
        return list(_changes(obj, additions, digest))

    for number, data in enumerate(documents):
        if not is_list(data):
            for path, value in changes(data):
                parts[number] = _in_place(parts[number], path, value)
        elif any(changes(obj) for _, obj in objects_in(data)):
            items = [_changed(obj, changes(obj)) for _, obj in objects_in(data)]
            parts[number] = "---\n" + yamlwrite.dump({**data, "items": items})
    return "".join(parts)


def _parse(parts: list[str]) -> Iterator[Any]:
    lines = 0
    for part in parts:
        try:
            yield yamlread.load(part, _FILE)
        except ChartquiltError as error:
            error.line = error.line and error.line + lines
            raise
        lines += part.count("\n")


def _changes(obj: Any, additions: Additions, digest: str | None) -> Iterator[_Change]:
    if not workloads.pod_spec(obj):
        return
    if additions.skip_jobs and obj["kind"] in ("Job", "Pod") and not hook_events(obj):
        return
    pod = tuple(map(str, workloads.pod_template_path(obj) or ()))
    for key, value in additions.node_selector.items():
        yield (*pod, "spec", "nodeSelector", key), value
    for key, value in additions.pod_labels.items():
        yield (*pod, "metadata", "labels", key), value
    if digest:
        yield (*pod, "metadata", "annotations", confighash.ANNOTATION), digest


def _in_place(part: str, path: tuple[str, ...], value: str) -> str:
    edited = with_value(part, _FILE, path, value, scalars.helm)
    lost_start = part.startswith("---") and not edited.startswith("---")
    return f"---\n{edited}" if lost_start else edited


def _changed(obj: Any, changes: list[_Change]) -> Any:
    for path, value in changes:
        obj = data_with(obj, path, value)
    return obj
