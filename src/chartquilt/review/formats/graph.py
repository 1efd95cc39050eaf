"""Releases or objects that wait for each other, as a drawing with the first at the top."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from chartquilt.history.causes import ChangeKind
from chartquilt.review.model import OrderNode

HEIGHT = 32
_ROW, _GAP, _LANE, _CHARACTER = 76, 14, 12, 7.3


@dataclass(frozen=True)
class Box:
    node: OrderNode
    x: int
    y: int
    width: int

    @property
    def middle(self) -> int:
        return self.x + self.width // 2


@dataclass(frozen=True)
class Arrow:
    first: str
    then: str
    change: ChangeKind | None
    path: str


@dataclass(frozen=True)
class Drawing:
    boxes: tuple[Box, ...]
    edges: tuple[Arrow, ...]
    width: int
    height: int
    box_height: int = HEIGHT


Ends = tuple[str, str]


def lay_out(nodes: Sequence[OrderNode]) -> Drawing:
    """Place boxes and arrows. An arrow that passes a row gets a lane, and so crosses no box."""
    waves = _waves(nodes)
    row_of = {node.name: row for row, wave in enumerate(waves) for node in wave}
    links = _links(nodes)
    # Both are measured from the drawing's middle.
    middles: dict[str, float] = {}
    lanes: dict[Ends, list[float]] = {link: [] for link in links}
    width = 0
    for row, wave in enumerate(waves):
        tips = {
            link: (lanes[link] or [middles[link[0]]])[-1] for link in links if link[0] in middles
        }
        places: list[tuple[float, int, str | Ends]] = [
            (tip, _LANE, link) for link, tip in tips.items() if row_of[link[1]] > row
        ]
        for node in wave:
            pulls = [tip for link, tip in tips.items() if link[1] == node.name]
            places.append((fmean(pulls or [0]), _width(node) + _GAP, node.name))
        span = sum(size for _, size, _ in places)
        x, width = -span / 2, max(width, span)
        for _, size, owner in sorted(places, key=lambda place: place[0]):
            if isinstance(owner, str):
                middles[owner] = x + size / 2
            else:
                lanes[owner].append(x + size / 2)
            x += size
    boxes = {
        n.name: Box(
            n, round(middles[n.name] + (width - _width(n)) / 2), row_of[n.name] * _ROW, _width(n)
        )
        for n in nodes
    }
    edges = tuple(
        Arrow(
            *link,
            change,
            _path(boxes[link[0]], boxes[link[1]], [round(x + width / 2) for x in lanes[link]]),
        )
        for link, change in links.items()
    )
    return Drawing(tuple(boxes.values()), edges, width, max(len(waves) - 1, 0) * _ROW + HEIGHT)


def _links(nodes: Sequence[OrderNode]) -> dict[Ends, ChangeKind | None]:
    """The arrows to draw. One that follows from others is left out, unless it comes or goes."""
    needs = {node.name: node.needs for node in nodes}
    links: dict[Ends, ChangeKind | None] = {}
    for node in nodes:
        implied: set[str] = set()
        todo = [further for on in node.needs for further in needs[on]]
        while todo:
            if (name := todo.pop()) not in implied:
                implied.add(name)
                todo += needs[name]
        for on in dict.fromkeys((*node.needs, *node.needed)):
            if on not in node.needs or on not in node.needed:
                links[on, node.name] = "added" if on in node.needs else "removed"
            elif on not in implied or node.name in implied:
                links[on, node.name] = None
    return links


def _waves(nodes: Sequence[OrderNode]) -> list[list[OrderNode]]:
    """The nodes by row, each below all that it needs. Those in a cycle share the last row."""
    waves, left = [], list(nodes)
    while left:
        waiting = {node.name for node in left}
        ready = [
            n for n in left if waiting.isdisjoint(n.needed if n.change == "removed" else n.needs)
        ]
        waves.append(ready or left)
        left = [node for node in left if node not in waves[-1]]
    return waves


def _width(node: OrderNode) -> int:
    return round(len(node.name) * _CHARACTER) + 28


def _path(first: Box, then: Box, lanes: list[int]) -> str:
    """Return the SVG path of an arrow, which passes each row between at its x in `lanes`."""
    x, y = first.middle, first.y + HEIGHT
    path, bend = f"M{x} {y}", (_ROW - HEIGHT) // 2
    for lane in lanes:
        path += f"C{x} {y + bend} {lane} {y + bend} {lane} {y + 2 * bend}v{HEIGHT}"
        x, y = lane, y + _ROW
    end = then.y - 3
    return f"{path}C{x} {y + bend} {then.middle} {end - bend} {then.middle} {end}"
