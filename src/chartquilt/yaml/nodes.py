"""Where things stand in a YAML file, to point at a line or to edit and keep the rest as it is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from yaml import events

from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import KeyPath
from chartquilt.yaml.write import quote

_ENDS = (events.MappingEndEvent, events.SequenceEndEvent)


class Node(msgspec.Struct, frozen=True, gc=False):
    """A node is a scalar, map or list with its position in a file.

    `start` and `end` are offsets in the text; lines count from 1 and columns from 0.

    An alias is the very Node of its anchor, and so has the anchor's position.
    """

    kind: Literal["scalar", "map", "list"]
    line: int
    column: int
    start: int
    end: int
    text: str = ""
    style: str = ""
    """A scalar's quote or block sign, ``flow`` for brackets, else empty."""
    pairs: tuple[tuple[Node, Node], ...] = ()
    items: tuple[Node, ...] = ()

    def entry(self, step: str | int) -> tuple[Node, Node] | None:
        """Return the key and value at one step; a list item is its own key.

        The last of a key wins.
        """
        if isinstance(step, int):
            return (self.items[step], self.items[step]) if 0 <= step < len(self.items) else None
        return next((pair for pair in reversed(self.pairs) if pair[0].text == step), None)

    def find(self, *path: str | int) -> Node | None:
        """Return the node at `path` below this one, or None."""
        node = self
        for step in path:
            entry = node.entry(step)
            if entry is None:
                return None
            node = entry[1]
        return node

    def line_of(self, *path: str | int) -> int:
        """Return the line of the key at `path`, or of as much of `path` as exists."""
        node, line = self, self.line
        for step in path:
            entry = node.entry(step)
            if entry is None:
                break
            line, node = entry[0].line, entry[1]
        return line

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
        """Yield this node and every value below it, in the order of the file."""
        yield path, self
        for key, value in self.pairs:
            yield from value.walk((*path, key.text))
        for index, item in enumerate(self.items):
            yield from item.walk((*path, index))


def compose(text: str, file: str, *, was_read: bool = False) -> list[Node]:
    """Return the root of every document that is not empty.

    `was_read`: by `yamlread`, without error.
    """
    if not was_read:
        yamlread.load_all(text, file)  # Refuses what is malformed or beyond the limits.
    roots = []
    with yamlread.parsing(text, file) as parser:
        anchors: dict[str, Node] = {}
        while (event := parser.get_event()) is not None:
            if type(event) is events.DocumentStartEvent:
                roots.append(_node(parser.get_event(), parser, anchors))
    return [root for root in roots if root.kind != "scalar" or root.text or root.style]


def _node(event: Any, parser: Any, anchors: dict[str, Node]) -> Node:
    kind = type(event)
    if kind is events.AliasEvent:
        return anchors[event.anchor]
    mark = event.start_mark
    position = mark.line + 1, mark.column, mark.index
    if kind is events.ScalarEvent:
        node = Node("scalar", *position, event.end_mark.index, event.value, event.style or "")
    else:
        children = []
        while type(child := parser.get_event()) not in _ENDS:
            children.append(_node(child, parser, anchors))
        end, style = child.end_mark.index, "flow" if event.flow_style else ""
        if kind is events.MappingStartEvent:
            pairs = tuple(zip(children[::2], children[1::2], strict=True))
            node = Node("map", *position, end, style=style, pairs=pairs)
        else:
            node = Node("list", *position, end, style=style, items=tuple(children))
    if event.anchor is not None:
        anchors[event.anchor] = node
    return node


def replace_scalars(text: str, edits: Iterable[tuple[Node, str]]) -> str:
    """Give scalars new strings as values. Anchors, quotes, comments and layout stay."""
    for node, value in sorted(dict(edits).items(), key=lambda edit: -edit[0].start):
        old = text[node.start : node.end]
        anchor = re.match(r"(?:[&!]\S*\s+)*", old)
        lead = anchor[0] if anchor else ""
        if node.start == node.end:
            lead = " "  # An empty value sits directly behind its colon.
        tail = old[len(old.rstrip()) :] if node.style in ("|", ">") else ""
        text = text[: node.start] + lead + quote(value, node.style) + tail + text[node.end :]
    return text
