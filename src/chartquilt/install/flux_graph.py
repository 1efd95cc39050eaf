"""Which HelmReleases and Flux Kustomizations wait for which.

A Kustomization has two moments. It is *applied* once each Kustomization in its ``dependsOn`` is
ready, and the one that holds it is applied. It is *ready* as soon as it is applied, unless it has
``wait``, which awaits all that it applies, or else ``healthChecks``, which await just the objects
named. So ``dependsOn`` alone does not put the releases of two Kustomizations in order. This follows
``checkDependencies`` and ``checkHealth`` in kustomize-controller's
internal/controller/kustomization_controller.go.

A HelmRelease starts once its Kustomization is applied and each release in its ``dependsOn`` is
ready. A ``readyExpr`` is taken to ask for readiness.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from chartquilt.base.once import lazy
from chartquilt.install import graph
from chartquilt.install.parts import ReleaseKey, key_of
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.yaml.data import dig, dig_list, dig_text


class _Moment(NamedTuple):
    """A release being ready, or a Kustomization being applied or ready."""

    what: Literal["release", "applied", "ready"]
    key: ReleaseKey


class FluxGraph:
    """The order that Flux keeps among the releases of an application."""

    def __init__(self, app: Installation) -> None:
        self._app = app
        self._needs: dict[_Moment, list[_Moment]] = {}
        self._contents: dict[ReleaseKey, list[_Moment]] = defaultdict(list)
        for release in app.releases:
            needs = [_Moment("release", other) for other in release.depends_on]
            if parent := release.manifest.applied_by:
                needs.append(_Moment("applied", parent))
                self._contents[parent].append(_Moment("release", key_of(release)))
            self._needs.setdefault(_Moment("release", key_of(release)), []).extend(needs)
        for found in app.flux.kustomizations:
            key = _key_of(found)
            needs = [_Moment("ready", other) for other in found.depends_on]
            # The Kustomization that bootstrapping makes applies itself.
            if found.applied_by and found.applied_by != key:
                needs.append(_Moment("applied", found.applied_by))
                self._contents[found.applied_by].append(_Moment("ready", key))
            self._needs.setdefault(_Moment("applied", key), []).extend(needs)
        for found in app.flux.kustomizations:
            key = _key_of(found)
            self._needs[_Moment("ready", key)] = [_Moment("applied", key), *self._awaited(found)]

    def waits_for(self, key: ReleaseKey, other: ReleaseKey) -> bool:
        """Return whether the release `other` is always ready before the release `key` starts."""
        return self._reachability.leads_to(_Moment("release", key), _Moment("release", other))

    def awaited_by_kustomization(self, release: Release) -> list[ReleaseKey]:
        """Return the releases that are ready before the release's Kustomization is applied.

        Those that only these wait for in turn are left out.
        """
        if release.manifest.applied_by is None:
            return []

        def needs(moment: _Moment) -> Sequence[_Moment]:
            return () if moment.what == "release" else self._needs.get(moment, ())

        earlier = graph.walk([_Moment("applied", release.manifest.applied_by)], needs)
        return [one.key for one in earlier if one.what == "release" and one.key != key_of(release)]

    def loops_with(self, more: Iterable[tuple[ReleaseKey, ReleaseKey]]) -> dict[ReleaseKey, int]:
        """Return a number for each release in a loop; those that block each other share one.

        `more` are further pairs of a release and one that it cannot start without.
        """
        needs = {moment: list(others) for moment, others in self._needs.items()}
        for key, other in more:
            needs[_Moment("release", key)].append(_Moment("release", other))
        return {
            moment.key: number
            for number, moments in enumerate(graph.looping_components(needs))
            for moment in moments
            if moment.what == "release"
        }

    @lazy
    def _reachability(self) -> graph.Reachability[_Moment]:
        return graph.Reachability(self._needs)

    def _awaited(self, kustomization: FluxObject) -> Iterator[_Moment]:
        """Yield what the health checks of a Kustomization wait for."""
        key = _key_of(kustomization)
        if dig(kustomization.body, "spec", "wait") is True:
            yield from self._contents[key]
            return
        for check in dig_list(kustomization.body, "spec", "healthChecks"):
            kind, name = dig_text(check, "kind"), dig_text(check, "name")
            named = dig_text(check, "namespace") or key[0], name
            if kind == "HelmRelease":
                yield _Moment("release", named)
            elif kind == "Kustomization":
                yield _Moment("ready", named)
            else:
                yield from self._makers(f"{kind}/{name}", named[0], key)

    def _makers(self, label: str, namespace: str, checker: ReleaseKey) -> list[_Moment]:
        """Return the releases that a health check of an ordinary object is taken to wait for.

        That is the release which renders the object. For one that no render or manifest shows,
        such as an operator makes, it is every release of the Kustomization `checker`.
        """
        for found in self._app.flux.objects:
            if f"{found.kind}/{found.name}" == label and found.namespace in (namespace, ""):
                return []
        for rendered, resource in self._app.resources():
            if resource.label == label and resource.namespace in (namespace, None):
                return [_Moment("release", key_of(rendered.release))]
        return [one for one in self._contents[checker] if one.what == "release"]


def _key_of(found: FluxObject) -> ReleaseKey:
    return found.namespace or "default", found.name
