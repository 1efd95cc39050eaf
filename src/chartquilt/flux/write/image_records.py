"""Image records: lists of freshly built images, which replace the references of the same name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import decode
from chartquilt.kube.images import split_image
from chartquilt.yaml import nodes as yamlnodes
from chartquilt.yaml.nodes import Node

_REFERENCE = re.compile(
    r"([\w.-]+(:\d+)?/|\[[\da-fA-F:]+\](:\d+)?/)?[\w.-]+(/[\w.-]+)*(:[\w.+-]+)?(@\w+:[\da-fA-F]+)?",
    re.ASCII,
)
_TAG_KEYS = ("tag", "imageTag")
_ALIAS = re.compile(r"\s*:\s*(\*[^\s,\]}]+)")


@dataclass(frozen=True)
class ImageRecord:
    """An image record lists the images that replace those of the same name."""

    references: tuple[str, ...] = ()
    """One for each image name, in the order of the names."""


def parse_records(files: Iterable[tuple[str, bytes]]) -> ImageRecord:
    """Read files of one reference a line. Of two references with one name, the last counts."""
    found = {_name(one): one for file, data in files for one in _references(file, data)}
    return ImageRecord(tuple(found[name] for name in sorted(found)))


def rewrite_images(text: str, file: str, record: ImageRecord) -> str:
    """Return the YAML `text` with the recorded images in place of those of the same name."""
    images = {name: one for one in record.references if (name := _name(one)) in text}
    if not images:
        return text
    edits: list[tuple[Node, str]] = []
    for root in yamlnodes.compose(text, file):
        maps = list(_maps(root, "", ""))
        wanted = dict(one for place in maps for one in _replacements(*place, images))
        edits += _edits(text, [pair for node, _, _ in maps for pair in node.pairs], wanted)
    return yamlnodes.replace_scalars(text, edits)


def _references(file: str, data: bytes) -> list[str]:
    lines = [line.partition("#")[0].strip() for line in decode(data, file).splitlines()]
    for number, line in enumerate(lines, 1):
        if line and not _REFERENCE.fullmatch(line):
            raise ChartquiltError(
                f"{line[:80]!r} is not an image reference",
                file=file,
                line=number,
                next="list one image a line, as in registry.example/path/name:tag",
            )
    if not any(lines):
        progress.warn(f"{file}: the image record lists no image")
    return [line for line in lines if line]


def _name(reference: str) -> str:
    return split_image(reference).name


def _maps(node: Node, parent: str, grandparent: str) -> Iterator[tuple[Node, str, str]]:
    """Yield each map with the two keys above it. StarlingX looks for no image inside a list."""
    if node.kind == "map":
        yield node, parent, grandparent
        for key, value in node.pairs:
            yield from _maps(value, key.text, parent)


def _replacements(
    node: Node, parent: str, grandparent: str, images: Mapping[str, str]
) -> Iterator[tuple[Node, str]]:
    """Yield the keys of one map that get a new value, each with that value."""
    entries = {key.text: (key, value.text) for key, value in node.pairs if value.kind == "scalar"}
    if (grandparent, parent) == ("images", "tags"):
        yield from ((k, images[_name(old)]) for k, old in entries.values() if _name(old) in images)
        return
    image_key, tag_key = ("repository", "tag") if parent == "image" else ("image", "imageTag")
    if image_key not in entries or _name(entries[image_key][1]) not in images:
        return
    key, old = entries[image_key]
    new = images[_name(old)]
    if tag_key in entries:
        # The chart joins the two with a colon, which may also be the one within a digest.
        version = new.removeprefix(split_image(new).repository).partition(":")[2]
        if version:
            yield entries[tag_key][0], version
        if split_image(old).repository == old:
            new = new.removesuffix(f":{version}")
    # A chart puts its registry before the repository, which would then have two.
    if parent == "image" and "registry" in entries and entries["registry"][1] and "/" in new:
        registry, _, new = new.partition("/")
        yield entries["registry"][0], registry
    yield key, new


def _edits(
    text: str, pairs: list[tuple[Node, Node]], wanted: Mapping[Node, str]
) -> Iterator[tuple[Node, str]]:
    """Yield the scalars to replace. A tag that two images share by an anchor is parted."""
    written = {value: wanted[k] for k, value in pairs if k in wanted and value.start > k.start}
    yield from ((value, new) for value, new in written.items() if new != value.text)
    for key, value in pairs:
        new = wanted.get(key, value.text if key.text in _TAG_KEYS else None)
        alias = _ALIAS.match(text, key.end) if value.kind == "scalar" else None
        if alias and new is not None and new != written.get(value, value.text):
            yield replace(value, start=alias.start(1), end=alias.end(1), style=""), new
