"""Follow some characters of a template's output to the line, and the value, that gave them."""

from __future__ import annotations

import base64
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, Literal

from chartquilt.base.errors import ChartquiltError
from chartquilt.render.sourcemap.replay import Output, Piece, ValueRead
from chartquilt.yaml import nodes as yamlnodes, scalars
from chartquilt.yaml.data import KeyPath, dig, dig_map
from chartquilt.yaml.nodes import Node

Sought = Literal["field", "name", "indentation"]
"""What the characters are. An object's name is known again wherever it stands. The indentation of
a helper's first line is that of the action which includes it."""


@dataclass(frozen=True)
class TemplateLine:
    """A line of a template, by its path in the chart."""

    file: str
    line: int


@dataclass(frozen=True)
class Origin:
    """Where a part of a rendered object came from."""

    lines: tuple[TemplateLine, ...]
    """The line that printed it, in the innermost helper, and then each that included that."""
    key: KeyPath | None = None
    """Its path in the values, if it came from there."""
    is_exact: bool = True
    """False where the line printed a whole block, and it is not known what made this part."""


def content_range(node: Node, text: str, offset: int = 0) -> tuple[int, int]:
    """Return where a scalar's content lies in `text`, without its quotes or block sign.

    `offset` is where the node's document starts in `text`.
    """
    start, end = offset + node.start, offset + node.end
    if node.style in ("|", ">") and node.text.strip():
        return text.find("\n", start, end) + 1, end
    if node.style in ('"', "'") and node.text:
        return start + 1, end - 1
    return start, end


class Origins:
    """Finds origins in the outputs of a release whose templates saw `values`."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def of(self, output: Output, start: int, end: int, sought: Sought = "field") -> Origin | None:
        """Return the origin of the characters from `start` to `end`; None if they are blank."""
        shares = output.pieces_in(start, end)
        if not shares:
            return None
        if len(shares) == 1:
            return self._in_piece(*shares[0], sought)
        # Several pieces are put together here. A lone value among a line's text is still its key.
        piece, first, last = shares[0]
        here = Origin((_line_of(piece, first, last),))
        printed = [share for share in shares if share[0].inputs]
        if len(printed) == 1 and "\n" not in output.text[start:end].strip():
            inner = self._in_piece(*printed[0], sought)
            return inner if inner.key else here
        return here

    def _in_piece(self, piece: Piece, start: int, end: int, sought: Sought) -> Origin:
        here = (_line_of(piece, start, end),)
        if piece.inputs is None or (sought == "indentation" and not piece.text[:start].strip()):
            return Origin(here)
        for output in reversed(piece.inputs.outputs):
            same = _same_characters(piece.text, start, end, output.text)
            if same and (inner := self.of(output, *same, sought)):
                return replace(inner, lines=inner.lines + here)
        for read in piece.inputs.values:
            key = self._confirmed(read, piece, start)
            if key is None and sought == "name":  # A list of names may have been joined.
                key = self._item_with(read.path, piece.text[start:end])
            if key:
                return Origin(here, key)
        inner = self._before_parsing(piece, start)
        if inner is None and sought == "name":
            inner = self._last_parsed(piece, piece.text[start:end])
        if inner:
            return replace(inner, lines=inner.lines + here)
        is_whole = not (piece.text[:start] + piece.text[end:]).strip(" \t\r\n\"'")
        return Origin(here, is_exact=is_whole or "\n" not in piece.text.strip())

    def _confirmed(self, read: ValueRead, piece: Piece, offset: int) -> KeyPath | None:
        """Return the key that `read` leads to, if the values there hold what was printed."""
        if read.is_key:
            return read.path if _is_printed(read.path[-1], piece.text) else None
        held = dig(self._values, *read.path)
        if read.is_item:
            return self._item_with(read.path, piece.text)
        if not isinstance(held, dict | list):
            return read.path if _is_printed(held, piece.text) else None
        # A map or list was printed as YAML or JSON.
        if (found := _node_at(piece.text, offset)) is None:
            return None
        path, node, is_key = found
        # The template may have put it under a key of its own.
        for below in (path, path[1:]) if path[1:] else (path,):
            if _holds(held, below, node, is_key):
                return (*read.path, *below)
        return None

    def _item_with(self, path: KeyPath, text: str) -> KeyPath | None:
        """Return the path of the one item at `path` that is printed as `text`."""
        keys = [key for key, item in _entries(dig(self._values, *path)) if _is_printed(item, text)]
        return (*path, keys[0]) if len(keys) == 1 else None

    def _before_parsing(self, piece: Piece, offset: int) -> Origin | None:
        """Find a field that went through ``fromYaml`` and ``toYaml``, by its path and value."""
        found = _node_at(piece.text, offset) if piece.parsed else None
        if found is None or not found[0]:
            return None
        path, node, is_key = found
        for output in reversed(piece.parsed):
            for earlier in _nodes_like(_root_of(output.text), _root_of(piece.text), path, is_key):
                if _says_the_same(earlier, node):
                    return self.of(output, *content_range(earlier, output.text))
        return None

    def _last_parsed(self, piece: Piece, name: str) -> Origin | None:
        """Find `name` in the last text that was turned into data with it, if it is there once."""
        for output in reversed(piece.parsed):
            root = _root_of(output.text)
            if found := [node for _, node in root.walk() if node.text == name] if root else []:
                return None if found[1:] else self.of(output, *content_range(found[0], output.text))
        return None


def _holds(data: Any, path: KeyPath, node: Node, is_key: bool) -> bool:
    """Return whether `data` has at `path` the key, or the value, that was printed as `node`."""
    if is_key:
        return path[-1] in dig_map(data, *path[:-1])
    if node.kind == "scalar":
        return _is_printed(dig(data, *path), node.text)
    return isinstance(dig(data, *path), dict | list)


def _nodes_like(
    parsed: Node | None, printed: Node | None, path: KeyPath, is_key: bool
) -> Iterator[Node]:
    """Yield the nodes of a `parsed` text that may have become the one at `path` in `printed`.

    The text was printed as a whole, perhaps under a key and with changes; or a part of it was
    printed just as it stood.
    """
    if parsed is None or printed is None:
        return
    parts = (part for _, part in parsed.walk() if _says_the_same(part, printed))
    for root, below in chain([(parsed, path), (parsed, path[1:])], zip(parts, repeat(path))):
        parent = root.find(*below[:-1]) if below else None
        if entry := parent and parent.entry(below[-1]):
            yield entry[0] if is_key else entry[1]


def _line_of(piece: Piece, start: int, end: int) -> TemplateLine:
    if piece.inputs:
        return TemplateLine(piece.file, piece.line)
    first = end - len(piece.text[start:end].lstrip())
    return TemplateLine(piece.file, piece.line + bisect_left(_line_ends(piece.text), first))


@lru_cache(maxsize=256)
def _line_ends(text: str) -> list[int]:
    return [match.start() for match in re.finditer("\n", text)]


def _same_characters(printed: str, start: int, end: int, source: str) -> tuple[int, int] | None:
    """Return the range of `source` that became this range of `printed`, if `printed` holds it.

    Only characters that are not blank count, so ``indent`` and ``trim`` make no difference.
    """
    whole, part = _squeezed(printed), _squeezed(source)
    if not part or part not in whole:
        return None
    first, last = (bisect_left(_offsets(printed), offset) for offset in (start, end))
    at = whole.find(part, max(last - len(part), 0), first + len(part))
    if at < 0:
        return None
    offsets = _offsets(source)
    return offsets[first - at], offsets[last - at - 1] + 1


@lru_cache(maxsize=256)
def _squeezed(text: str) -> str:
    return "".join(text.split())


@lru_cache(maxsize=256)
def _offsets(text: str) -> list[int]:
    """Return the offset of each character that is not blank."""
    return [match.start() for match in re.finditer(r"\S", text)]


def _entries(held: Any) -> list[tuple[str | int, Any]]:
    if isinstance(held, dict):
        return list(held.items())
    return list(enumerate(held)) if isinstance(held, list) else []


def _is_printed(value: Any, text: str) -> bool:
    """Return whether `text` is the scalar `value`, be it quoted, indented or in base64."""
    if value is None or isinstance(value, dict | list):
        return False
    spelt = value if isinstance(value, str) else scalars.spell(value)
    if _squeezed(spelt) == _squeezed(text):
        return True
    quoted = _root_of(text) if text.lstrip()[:1] in ("'", '"') else None
    text = quoted.text if quoted and quoted.kind == "scalar" else text.strip()
    if text in (spelt, base64.b64encode(spelt.encode(errors="replace")).decode()):
        return True
    # Go prints a million as 1e+06.
    return type(value) in (int, float) and "e+" in text and scalars.helm(text) == value


def _says_the_same(one: Node, other: Node) -> bool:
    """Return whether two nodes hold the same data, the second as ``toYaml`` spells it."""
    if one.kind != other.kind or len(one.pairs + one.items) != len(other.pairs + other.items):
        return False
    if one.kind == "scalar":
        return one.text == other.text or scalars.helm(one.text) == scalars.helm(other.text)
    twins = [(held, other.find(key.text)) for key, held in one.pairs]
    return all(twin and _says_the_same(held, twin) for held, twin in twins) and all(
        map(_says_the_same, one.items, other.items)
    )


@lru_cache(maxsize=256)
def _root_of(text: str) -> Node | None:
    """Return `text` as one YAML document, or None if it is none."""
    try:
        roots = yamlnodes.compose(text, "")
    except ChartquiltError:
        return None
    return roots[0] if len(roots) == 1 else None


def _node_at(text: str, offset: int) -> tuple[KeyPath, Node, bool] | None:
    """Return the path and innermost node at `offset` of a YAML text, and whether it is a key."""
    node = _root_of(text)
    if node is None:
        return None
    path: KeyPath = ()
    while True:
        inner = (one for one in _children(node) if one[1].start <= offset < one[1].end)
        step, child, is_key = next(inner, ("", None, False))
        if child is None:
            return path, node, False
        path, node = (*path, step), child
        if is_key:
            return path, node, True


def _children(node: Node) -> Iterator[tuple[str | int, Node, bool]]:
    for key, value in node.pairs:
        yield key.text, key, True
        yield key.text, value, False
    for index, item in enumerate(node.items):
        yield index, item, False
