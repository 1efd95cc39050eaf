"""Merge values files key by key. Each key keeps its own lines, comments included."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from chartquilt.base import text
from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.model import join_lines
from chartquilt.series.lines import Clash, Lines, Pieces, git_merge, is_clean, refine
from chartquilt.yaml import nodes as yamlnodes, read as yamlread, scalars
from chartquilt.yaml.data import KeyPath, spell_path
from chartquilt.yaml.nodes import Node


@dataclass(frozen=True)
class _Entry:
    """A key: the comments above it, its lines from index `start` of the file, and its value."""

    comments: Lines
    lines: Lines
    start: int
    value: Node

    @property
    def whole(self) -> Lines:
        return self.comments + self.lines

    @property
    def is_map(self) -> bool:
        """Whether the value is a map in block style, written out within `lines`."""
        # An alias has its anchor's lines.
        lines = [key.line - 1 - self.start for key, _ in self.value.pairs]
        return bool(lines) and not self.value.style and 0 <= lines[0] <= lines[-1] < len(self.lines)

    def split(self) -> tuple[Lines, dict[tuple[str, int], _Entry]]:
        """Return the lines before the first child, and the children by key and repetition."""
        children, seen = [], Counter[str]()
        end = len(self.lines)
        pairs = self.value.pairs if self.is_map else []
        for key, value in reversed(pairs):
            at = top = key.line - 1 - self.start
            while top and _is_comment(self.lines[top - 1], key.column):
                top -= 1
            child = _Entry(self.lines[top:at], self.lines[at:end], self.start + at, value)
            children.append(((key.text, seen[key.text]), child))
            seen[key.text] += 1
            end = top
        return self.lines[:end], dict(reversed(children))


def is_values_file(path: str) -> bool:
    """Return whether `path` is plain YAML, and no template."""
    return path.endswith((".yaml", ".yml")) and "templates" not in path.split("/")


def merge_by_key(base: Lines, upstream: Lines, patch: Lines) -> Pieces | None:
    """Return the merge, or None unless each side is one map in block style."""
    roots, tails = [], []
    for whole in (base, upstream, patch):
        end = next((i for i, line in enumerate(whole) if line.rstrip() == "..."), len(whole))
        lines = whole[:end]
        tails.append(whole[end:])
        try:
            nodes = yamlnodes.compose(text.decode(join_lines(lines), ""), "")
        except ChartquiltError:
            return None
        if len(nodes) != 1 or not _Entry([], lines, 0, nodes[0]).is_map:
            return None
        roots.append(_Entry([], lines, 0, nodes[0]))
    return [*_merge(*roots), *(tails[2] if tails[1] == tails[0] else tails[1])]


def _is_comment(line: str, column: int) -> bool:
    return not line.strip() or (line.lstrip().startswith("#") and line.index("#") <= column)


def _meaning(node: Node) -> Any:
    """Return a node's data as Helm reads it, in a form in which ``1`` and ``true`` differ."""
    if node.kind == "map":
        return {key.text: _meaning(value) for key, value in node.pairs}
    if node.kind == "list":
        return [_meaning(item) for item in node.items]
    return repr(node.text if node.style else scalars.helm(node.text))


def _merge(base: _Entry | None, upstream: _Entry | None, patch: _Entry | None) -> Pieces:
    """Merge one key. A side that lacks the key has None."""
    old, theirs, ours = (entry.whole if entry else [] for entry in (base, upstream, patch))
    if ours in (old, theirs):
        return [*theirs]
    if theirs == old:
        return [*ours]
    if not (upstream and patch):
        survivor = upstream or patch
        unchanged = base and survivor and _meaning(base.value) == _meaning(survivor.value)
        return [] if unchanged else [Clash(old, theirs, ours)]
    comments = _merge_comments(base.comments if base else [], upstream.comments, patch.comments)
    was_map = base is None or base.is_map or _meaning(base.value) in ({}, "None")
    if (
        was_map
        and upstream.is_map
        and patch.is_map
        and _child_column(upstream) == _child_column(patch)
    ):
        return [*comments, *_merge_maps(base, upstream, patch)]
    return [*comments, *_merge_values(base, upstream, patch)]


def _child_column(entry: _Entry) -> int:
    return entry.value.pairs[0][0].column


def _merge_comments(base: Lines, upstream: Lines, patch: Lines) -> Lines:
    """Return upstream's comments less those that the patch removes, and then those it adds."""
    if upstream == base:
        return patch
    kept = [line for line in upstream if line in patch or line not in base]
    return kept + [line for line in patch if line not in base and line not in upstream]


def _merge_maps(base: _Entry | None, upstream: _Entry, patch: _Entry) -> Pieces:
    """Merge a map child by child, in upstream's order with the patch's new keys put in."""
    old_head, old = base.split() if base else ([], {})
    (their_head, theirs), (our_head, ours) = upstream.split(), patch.split()
    order, at = list(theirs), 0
    for key in ours:
        if key in theirs:
            at = order.index(key) + 1
            continue
        # The patch's key follows those that upstream added at the same point.
        while at < len(order) and order[at] not in old and order[at] not in ours:
            at += 1
        order.insert(at, key)
        at += 1
    pieces: Pieces = [*(our_head if their_head == old_head else their_head)]
    for key in order:
        pieces += _merge(old.get(key), theirs.get(key), ours.get(key))
    return pieces


def _merge_values(base: _Entry | None, upstream: _Entry, patch: _Entry) -> Pieces:
    """Merge a value that is no map by its lines. A change of meaning beats one of layout."""
    theirs, ours = _meaning(upstream.value), _meaning(patch.value)
    if theirs == ours:
        return [*upstream.lines]
    if base is None:
        return [Clash([], upstream.lines, patch.lines)]
    pieces = refine(git_merge(base.lines, upstream.lines, patch.lines))
    old = _meaning(base.value)
    if is_clean(pieces) or old not in (theirs, ours):
        return pieces
    return [*(patch if theirs == old else upstream).lines]


def new_fault(merged: bytes, *sides: bytes) -> str | None:
    """Return why `merged` is worse YAML than the `sides` that it was made from, if it is."""
    try:
        known = [_duplicates(side) for side in sides]
    except ChartquiltError:
        return None
    try:
        found = _duplicates(merged)
    except ChartquiltError as error:
        return f"line {error.line or 1} is {error.message}"
    new = [path for path, times in found.items() if all(times > side[path] for side in known)]
    return f"it has the duplicate key {spell_path(new[0])}" if new else None


def _duplicates(data: bytes) -> Counter[KeyPath]:
    return Counter(duplicate.path for doc in _documents(data) for duplicate in doc.duplicates)


# One patch's result is the next one's base.
@lru_cache(maxsize=64)
def _documents(data: bytes) -> list[yamlread.Document]:
    return yamlread.load_all(data, "")


def read_versions(texts: Sequence[bytes]) -> list[Any] | None:
    """Return the data of each version of a file, or None if one of them is not YAML.

    Where a version has several documents, or none, each is given as a list of its documents.
    """
    try:
        streams = [[document.data for document in _documents(data)] for data in texts]
    except ChartquiltError:
        return None
    if all(len(stream) == 1 for stream in streams):
        return [stream[0] for stream in streams]
    return streams
