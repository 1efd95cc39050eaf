"""Which of two releases, or of two objects of one release, Flux and Helm get to first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from chartquilt.base.once import lazy
from chartquilt.install import graph
from chartquilt.install.model import Model
from chartquilt.install.parts import Part, ReleaseKey, key_of
from chartquilt.yaml.data import dig_list, dig_text


class Precedence:
    """The order of releases. `needs` are further pairs of a release and one that it must follow."""

    def __init__(self, model: Model, needs: Iterable[tuple[ReleaseKey, ReleaseKey]] = ()) -> None:
        self._model = model
        self._needs = list(needs)

    def follows(self, key: ReleaseKey, other: ReleaseKey) -> bool:
        """Whether a chain of ``dependsOn`` makes `key` wait for `other`."""
        bits, reached = self._closure
        return bool(reached.get(key, 0) & bits.get(other, 0))

    def block_each_other(self, key: ReleaseKey, other: ReleaseKey) -> bool:
        """Whether `needs`, with ``dependsOn``, close a loop through both."""
        return self._loops.get(key, -1) == self._loops.get(other)

    @lazy
    def _links(self) -> dict[Hashable, list[Hashable]]:
        """A Flux Kustomization that depends on another holds back all that it applies."""
        links: dict[Hashable, list[Hashable]] = defaultdict(list)
        for release in self._model.app.releases:
            links[key_of(release)] += release.depends_on
        for found in self._model.app.flux.objects:
            key = found.namespace or "default", found.name
            is_kustomization = found.kind == "Kustomization"
            start, done = (("start", key), ("done", key)) if is_kustomization else (key, key)
            if is_kustomization:
                links[done].append(start)
                links[start] += [
                    ("done", (dig_text(one, "namespace") or key[0], dig_text(one, "name")))
                    for one in dig_list(found.body, "spec", "dependsOn")
                ]
            parent = found.applied_by
            if parent and parent != key and (is_kustomization or found.kind == "HelmRelease"):
                links[start].append(("start", parent))
                links["done", parent].append(done)
        return dict(links)

    @lazy
    def _closure(self) -> tuple[dict[Hashable, int], dict[Hashable, int]]:
        return _reach(self._links)

    @lazy
    def _loops(self) -> dict[Hashable, int]:
        links = {key: list(others) for key, others in self._links.items()}
        for key, other in self._needs:
            links[key].append(other)
        return {key: number for number, keys in enumerate(graph.knots(links)) for key in keys}


def _reach(
    links: Mapping[Hashable, Sequence[Hashable]],
) -> tuple[dict[Hashable, int], dict[Hashable, int]]:
    """A bit for each node, and the bits of all that each leads to. Sets would be quadratic."""
    bits = {node: 1 << number for number, node in enumerate(links)}
    reached: dict[Hashable, int] = {}
    for nodes in graph.components(links):
        total = 0
        for other in (other for node in nodes for other in links[node]):
            total |= bits.get(other, 0) | reached.get(other, 0)
        reached |= dict.fromkeys(nodes, total)
    return bits, reached


def comes_before(first: Part, second: Part) -> bool:
    """Whether Helm creates `first` in an earlier phase than `second`, or as an earlier hook."""
    return _moment(first) < _moment(second)


def _moment(part: Part) -> tuple[int, tuple[int, str, int]]:
    phase = part.timing.phases[0]
    if phase == "apply":
        return 1, (0, "", 0)
    return 0 if phase.startswith("pre-") else 2, part.turn(part.timing.weight)
