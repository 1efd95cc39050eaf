"""The install order as a drawing: a row for each wave of releases, the first at the top."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from chartquilt.review.model import Kind, Node

HEIGHT = 32
_ROW, _GAP, _MARGIN, _CHARACTER = 76, 14, 12, 7.3


@dataclass(frozen=True)
class Box:
    node: Node
    x: int
    y: int
    width: int

    @property
    def middle(self) -> int:
        return self.x + self.width // 2


@dataclass(frozen=True)
class Edge:
    first: str
    then: str
    change: Kind | None
    path: str


@dataclass(frozen=True)
class Graph:
    boxes: tuple[Box, ...]
    edges: tuple[Edge, ...]
    width: int
    height: int
    box_height: int = HEIGHT


def lay_out(nodes: Sequence[Node]) -> Graph:
    waves = _waves(nodes)
    spans = [sum(_width(node) + _GAP for node in wave) - _GAP for wave in waves]
    width = max(spans, default=0) + 2 * _MARGIN
    boxes: dict[str, Box] = {}
    for row, (wave, span) in enumerate(zip(waves, spans, strict=True)):
        # Each release goes below the middle of those it needs, which keeps crossings few.
        pulls = {n.name: [boxes[on].middle for on in _needs(n) if on in boxes] for n in wave}
        x = (width - span) // 2
        for node in sorted(wave, key=lambda n: (fmean(pulls[n.name] or [0]), n.name)):
            boxes[node.name] = Box(node, x, _MARGIN + row * _ROW, _width(node))
            x += _width(node) + _GAP
    edges = tuple(_edge(boxes[on], boxes[node.name]) for node in nodes for on in _needs(node))
    height = max(len(waves) - 1, 0) * _ROW + HEIGHT + 2 * _MARGIN
    return Graph(tuple(boxes.values()), edges, width, height)


def _needs(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*node.needs, *node.needed)))


def _waves(nodes: Sequence[Node]) -> list[list[Node]]:
    """Releases in a cycle never become ready; they share the last wave."""
    waves, left = [], list(nodes)
    while left:
        waiting = {node.name for node in left}
        ready = [
            n for n in left if waiting.isdisjoint(n.needed if n.change == "removed" else n.needs)
        ]
        waves.append(ready or left)
        left = [node for node in left if node not in waves[-1]]
    return waves


def _width(node: Node) -> int:
    return round(len(node.name) * _CHARACTER) + 28


def _edge(first: Box, then: Box) -> Edge:
    name, node = first.node.name, then.node
    change: Kind | None = "added" if name not in node.needed else None
    change = "removed" if name not in node.needs else change
    x1, y1, x2, y2 = first.middle, first.y + HEIGHT, then.middle, then.y - 3
    bend = max((y2 - y1) // 2, 24)
    # A line that passes a row swings out, or it would hide behind the boxes of a straight chain.
    swing = min((y2 - y1) // _ROW * 45, 130) if abs(x2 - x1) < 60 and y2 > y1 else 0
    path = f"M{x1} {y1}C{x1 + swing} {y1 + bend} {x2 + swing} {y2 - bend} {x2} {y2}"
    return Edge(name, node.name, change, path)
