"""A release as Helm renders it in an upgrade, which differs from an install in three ways.

1. ``.Release.IsUpgrade`` is true, and the revision is 2.
2. ``lookup`` finds the objects that the old version left, and ``.Capabilities`` has its CRDs.
3. Under Flux's ``upgrade.preserveValues``, the old values and defaults stay, and the new chart's
   defaults are not read. This follows ``reuseValues`` in Helm's pkg/action/upgrade.go.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from chartquilt.base.tree import File
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import LoadedChart
from chartquilt.history.release_state import ReleaseState
from chartquilt.kube.apis import Object
from chartquilt.kube.hooks import delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.render.chart_uses import values_with_defaults
from chartquilt.render.installation import Rendered
from chartquilt.render.lookup import kinds_looked_up
from chartquilt.render.release import Release
from chartquilt.render.template import asks_for_apis
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import dig, merge

_READS_STATE = re.compile(rb"\b(IsUpgrade|IsInstall|Revision)\b")
_CRD = "CustomResourceDefinition"
_STORED_AS_SENT = "Secret", "ConfigMap", _CRD
"""To an object of another kind, the cluster adds fields that no render shows."""


@dataclass(frozen=True)
class Upgrader:
    """Turns the states of a release into what they are as an upgrade from `installed`."""

    installed: ReleaseState
    cluster: Callable[[], list[Object]]
    """Gives the objects of the old version's enabled releases."""

    def upgraded(self, state: ReleaseState) -> ReleaseState:
        """Return `state` as an upgrade; `state` itself where its chart cannot tell one."""
        release, chart = state.release, state.packaged
        if release is None or chart is None or chart.error:
            return state
        if dig(release.spec, "upgrade", "preserveValues") is True:
            state = self._with_old_values(state)
        looks_up = bool(chart.cached(kinds_looked_up, list[str]))
        is_read = chart.cached(_reads_state, bool)
        if looks_up or is_read or _READS_STATE.search(release.values.file):
            state = replace(state, app=replace(state.app, is_upgrade=True))
        own = list(objects_left_by([self.installed.render()]))
        if not looks_up:
            crds = [one for one in own if one["kind"] == _CRD]
            return _beside(state, crds) if chart.cached(asks_for_apis, bool) and crds else state
        objects = [*own, *(one for one in self.cluster() if one not in own)]
        seeing_all = _beside(state, objects)
        if not seeing_all.render().error:
            return seeing_all
        # It may want such a field, as a Service's address. A failure counts only where it is sure.
        return _beside(state, [one for one in objects if one["kind"] in _STORED_AS_SENT])

    def _with_old_values(self, state: ReleaseState) -> ReleaseState:
        assert self.installed.release is not None
        assert state.release is not None
        assert state.packaged is not None
        old = replace(self.installed.release, chart=self.installed.packaged)
        defaults = yamlwrite.dump(values_with_defaults(old))
        files = all_files(state.packaged.loaded).changed({"values.yaml": File(defaults.encode())})
        chart = Chart(state.packaged.name, state.packaged.version, "", "", files)
        values = state.release.values
        values = replace(values, data=merge(old.values.data, values.data))
        return replace(state, chart=chart, release=replace(state.release, values=values))


def objects_left_by(renders: Iterable[Rendered]) -> Iterator[Object]:
    """Yield the objects that are in the cluster once these releases are installed."""
    for rendered in renders:
        for resource in rendered.resources:
            if _outlives_install(resource):
                yield _as_helm_creates(resource, rendered.release)


def _outlives_install(resource: Resource) -> bool:
    if resource.hooks is None:
        return True
    has_run = not {"pre-install", "post-install"}.isdisjoint(resource.hooks)
    return has_run and "hook-succeeded" not in delete_policies(resource.body)


def _as_helm_creates(resource: Resource, release: Release) -> Object:
    """Return an object with its namespace, and with the marks by which Helm knows its own."""
    metadata: Object = {"namespace": resource.namespace} if resource.namespace else {}
    if resource.hooks is None and resource.is_templated:
        metadata["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
        metadata["annotations"] = {
            "meta.helm.sh/release-name": release.helm_name,
            "meta.helm.sh/release-namespace": release.target_namespace,
        }
    return merge({"kind": ""} | resource.body, {"metadata": metadata})


def _beside(state: ReleaseState, objects: list[Object]) -> ReleaseState:
    target = replace(state.app.target, objects=(*objects, *state.app.target.objects))
    return replace(state, app=replace(state.app, target=target))


def _reads_state(chart: LoadedChart) -> bool:
    return any(_READS_STATE.search(file.data) for file in all_files(chart).values())
