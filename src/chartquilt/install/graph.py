"""An AND/OR graph: a node happens once each of its edges has one option that has happened."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

N = TypeVar("N", bound=Hashable)
R = TypeVar("R")

_SEARCH_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Edge(Generic[N, R]):
    source: N
    options: tuple[N, ...]
    reason: R


Graph = Mapping[N, Sequence[Edge[N, R]]]


def stuck(
    graph: Graph[N, R], nodes: Collection[N], cut: Collection[Edge[N, R]] = ()
) -> dict[N, list[Edge[N, R]]]:
    """Return those of `nodes` that never happen, each with the edges that hold it.

    Whatever is not among `nodes` has happened, and edges in `cut` hold nothing.
    """
    holding: dict[N, dict[Edge[N, R], None]] = {node: {} for node in nodes}
    watchers = defaultdict(list)
    for node, edges in holding.items():
        for edge in graph[node]:
            if edge not in cut and all(option in holding for option in edge.options):
                edges[edge] = None
                for option in edge.options:
                    watchers[option].append(edge)
    free = [node for node, edges in holding.items() if not edges]
    for node in free:
        for edge in watchers[node]:
            if edge in (edges := holding[edge.source]):
                del edges[edge]
                if not edges:
                    free.append(edge.source)
    return {node: list(edges) for node, edges in holding.items() if edges}


def links_of(graph: Graph[N, R]) -> dict[N, list[N]]:
    """Return the graph as plain links, from each node to every option of its edges."""
    return {node: [to for edge in edges for to in edge.options] for node, edges in graph.items()}


def walk(starts: Iterable[N], following: Callable[[N], Iterable[N]]) -> Iterator[N]:
    """Yield `starts` and all that follows from them, nearest first."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for node in queue:
        yield node
        for other in following(node):
            if other not in seen:
                seen.add(other)
                queue.append(other)


def components(links: Mapping[N, Sequence[N]]) -> list[list[N]]:
    """The strongly connected components, each after those that it leads to.

    Nodes keep the order of `links`, and a link to a node that is no key is passed over.
    """
    backwards: dict[N, list[N]] = {node: [] for node in links}
    for node, others in links.items():
        for other in others:
            if other in links:
                backwards[other].append(node)
    leader: dict[N, N] = {}
    members: dict[N, list[N]] = {}

    def unclaimed(node: N) -> list[N]:
        return [other for other in links[node] if other in links and other not in leader]

    for root in reversed(_finishing_order(backwards)):
        if root not in leader:
            members[root] = []
            for node in walk([root], unclaimed):
                leader[node] = root
    for node in links:
        members[leader[node]].append(node)
    return list(members.values())


def looping_components(links: Mapping[N, Sequence[N]]) -> list[list[N]]:
    """Return the strongly connected components that hold a loop."""
    return [nodes for nodes in components(links) if nodes[1:] or nodes[0] in links[nodes[0]]]


class Reachability(Generic[N]):
    """Says whether one node leads to another, by any number of links."""

    def __init__(self, links: Mapping[N, Sequence[N]]) -> None:
        # Each node has one bit, as a set of nodes for each node would take quadratic time.
        self._bits = {node: 1 << number for number, node in enumerate(links)}
        self._reached: dict[N, int] = {}
        for nodes in components(links):
            reached = 0
            for node in nodes:
                for other in links[node]:
                    reached |= self._bits.get(other, 0) | self._reached.get(other, 0)
            self._reached.update(dict.fromkeys(nodes, reached))

    def leads_to(self, node: N, other: N) -> bool:
        return bool(self._reached.get(node, 0) & self._bits.get(other, 0))


def shortest_loop(links: Mapping[N, Sequence[N]]) -> list[N]:
    """Return nodes of which each leads to the next, and the last to the first; none if there is no
    loop.

    The full search is quadratic, so in a component of hundreds of nodes it settles for a short
    loop.
    """
    best: list[N] = []
    pending, budget = looping_components(links), _SEARCH_STEPS
    while pending and budget > 0:
        first, *rest = pending.pop()
        budget -= len(rest)
        inside = {node: links[node] for node in rest}
        loop = _loop_through(first, {first: links[first], **inside})
        best = loop if not best or len(loop) < len(best) else best
        pending += looping_components(inside)
    return best


def _loop_through(start: N, links: Mapping[N, Sequence[N]]) -> list[N]:
    """Return the shortest loop through `start`, which must lie on one."""
    before: dict[N, N] = {}
    queue = deque([start])
    while start not in before:
        node = queue.popleft()
        for other in links[node]:
            if other in links and other not in before:
                before[other] = node
                queue.append(other)
    loop = [before[start]]
    while loop[-1] != start:
        loop.append(before[loop[-1]])
    return loop[::-1]


def _finishing_order(links: Mapping[N, Sequence[N]]) -> list[N]:
    """Return the nodes as a depth-first search finishes them.

    It keeps a stack of its own, as a long chain of releases would overflow Python's.
    """
    finished: list[N] = []
    seen: set[N] = set()
    for root in links:
        stack = [] if root in seen else [(root, iter(links[root]))]
        seen.add(root)
        while stack:
            node, others = stack[-1]
            for other in others:
                if other not in seen:
                    seen.add(other)
                    stack.append((other, iter(links[other])))
                    break
            else:
                finished.append(node)
                stack.pop()
    return finished
