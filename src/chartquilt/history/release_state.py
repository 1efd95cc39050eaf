"""One release with one chart and one set of values, rendered and shaped for comparison."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from chartquilt.base import cache
from chartquilt.base.once import kept_with, lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, all_files, package_for_helm
from chartquilt.charts.read import LoadedChart
from chartquilt.coverage.scenario import Scenario, render_with
from chartquilt.flux.postrender.confighash import ANNOTATION
from chartquilt.gotemplate import rewrite
from chartquilt.gotemplate.lexer import is_template
from chartquilt.kube.fields import differences
from chartquilt.kube.resource import Resource
from chartquilt.kube.shape import FieldPath, Key, Objects, shape_object, shape_values
from chartquilt.render.installation import Installation, Rendered, cluster_seen_by, render_app
from chartquilt.render.noise import steady_objects
from chartquilt.render.release import Release
from chartquilt.render.values import Values
from chartquilt.yaml.data import dig_list, dig_text, merge, texts_in

VALUES = "Values"
"""The kind of the object that stands for a release's merged overrides."""

Shapes = dict[str, Any]
"""Shaped objects by digest. Most recur from state to state, and are then known by identity."""

_TEMPLATE = re.compile(r"""[\w.-]+/((?:charts/[^/\s]+/)*templates/[^\s:")]+)""")
_NESTED_ACTION = re.compile(rb"""\{\{(?!-?\s*/\*)[^{}]*["`][^{}]*\{\{""")
_REFERENCE = re.compile(
    rb"(?s)(?:secretName|(?:configMap|secret)(?:Ref|KeyRef)?:.{0,200}?\bname):\s*[\"']?([\w.-]+)"
)


@dataclass(frozen=True)
class RenderedState:
    """A release's HelmRelease and values, and the objects that they give or why there are none."""

    manifests: Objects = field(default_factory=dict)
    objects: Objects = field(default_factory=dict)
    error: str | None = None

    @lazy
    def everything(self) -> Objects:
        """The manifests and the objects together."""
        return self.manifests | self.objects

    @property
    def failing_template(self) -> str | None:
        """The path in the chart of the template that Helm's error names first."""
        match = _TEMPLATE.search(self.error or "")
        return match[1] if match else None

    def where(self, wanted: Callable[[Key], bool]) -> RenderedState:
        """Return the same state with only some of its objects."""
        manifests = {key: body for key, body in self.manifests.items() if wanted(key)}
        objects = {key: body for key, body in self.objects.items() if wanted(key)}
        return RenderedState(manifests, objects)


@dataclass(frozen=True)
class ReleaseState:
    """One release with one chart and one set of values, not yet rendered."""

    app: Installation
    release: Release | None
    chart: Chart | PackagedChart | str | None
    """None where it does not exist yet. A text says why it cannot be had."""
    scenario: Scenario | None = None
    """Values, and answers of the cluster, over the release's own."""

    @lazy
    def packaged(self) -> PackagedChart | None:
        """The chart as Helm is given it; None where there is none."""
        if isinstance(self.chart, Chart):
            return kept_with(self.chart, package_for_helm)
        return self.chart if isinstance(self.chart, PackagedChart) else None

    @lazy
    def key(self) -> str:
        """A digest of all that decides the objects, found without rendering the release."""
        if self.release is None:
            return ""
        chart = self.chart
        if isinstance(chart, Chart):
            chart = chart.files.digest
        elif isinstance(chart, PackagedChart):
            chart = chart.digest if chart.error else chart.cached(_files_digest, str)
        values = self.release.values
        problems = [problem.message for problem in values.problems]
        own = chart, self._manifest, values.file, values.sets, values.hidden, problems
        cluster = cluster_seen_by(self.app, replace(self.release, chart=self.packaged))
        return cache.key(own, self.release.beside, self.app.target, cluster, self.scenario)

    @property
    def size(self) -> int:
        """A measure of how long Helm will take."""
        return self.release.size if self.release else 0

    @lazy
    def _manifest(self) -> dict[str, Any]:
        """The HelmRelease, made to ask for this state's chart by name and exact version."""
        assert self.release is not None
        own, chart = self.release.chart, self.chart
        if (
            own is None
            or chart is None
            or isinstance(chart, str)
            or "chart" not in self.release.spec
        ):
            return self.release.manifest.body
        named = {"chart": chart.name}
        if self.release.chart_version == own.version:
            named["version"] = chart.version
        return merge(self.release.manifest.body, {"spec": {"chart": {"spec": named}}})

    def rendered(self, shapes: Shapes, *, twice: bool = False) -> RenderedState:
        """Render the release, and shape its objects for comparison.

        `twice` renders it again, and blanks out what varies although the random and clock functions
        are fixed.
        """
        if self.release is None:
            return RenderedState()
        manifests = self.manifests
        if self.packaged is None:
            return RenderedState(
                manifests, error=self.chart if isinstance(self.chart, str) else None
            )
        rendered = self.render()
        objects = _shaped(rendered.resources, shapes)
        if twice and not self.scenario and not rendered.error and self._may_vary(rendered):
            key = cache.key("second render", rendered.key)
            again = cache.memo(key, tuple[Resource, ...], lambda: self.render(fresh=True).resources)
            objects = steady_objects(objects, _shaped(again, shapes))
        return RenderedState(manifests, objects, rendered.error)

    def refers_to(self, names: Collection[str]) -> bool:
        """Return whether a template or a value names one of these ConfigMaps or Secrets."""
        if self.release is None or self.packaged is None or self.packaged.error:
            return False
        values = texts_in([self.release.values.data, self.packaged.defaults])
        found = {*self.packaged.cached(_references, list[str]), *values}
        return not found.isdisjoint(names)

    def drawn_anew(self) -> set[tuple[Key, FieldPath]]:
        """Return the fields that are others each time, as they come from chance or the clock."""
        assert self.release is not None
        assert self.packaged is not None
        if not (
            self.packaged.cached(_may_vary, bool) or rewrite.may_vary(self.release.values.file)
        ):
            return set()
        fixed, real = (_shaped(self.render(fixed=one).resources, {}) for one in (True, False))
        shared = fixed.keys() & real.keys()
        return {(key, path) for key in shared for path in differences(fixed[key], real[key])}

    def _may_vary(self, rendered: Rendered) -> bool:
        assert self.packaged is not None
        question = _may_vary_through_tpl if rendered.is_fixed else _may_vary
        return self.packaged.cached(question, bool) or rewrite.may_vary(
            rendered.release.values.file
        )

    def render(self, *, fixed: bool = True, fresh: bool = False) -> Rendered:
        """Return Helm's objects. `render_app` explains `fixed` and `fresh`."""
        assert self.release is not None
        release = replace(self.release, chart=self.packaged, unavailable="")
        if self.scenario:
            return render_with(self.app, release, self.scenario, fixed=fixed)
        others = (other for other in self.app.releases if other.name != release.name)
        app = replace(self.app, releases=(release, *others))
        return render_app(app, [release.name], fixed=fixed, fresh=fresh).renders[0]

    @lazy
    def manifests(self) -> Objects:
        """The HelmRelease and its merged values, as objects to compare."""
        if (release := self.release) is None:
            return {}
        renderers = [_without_hashes(r) for r in dig_list(release.spec, "postRenderers")]
        spec = {"values": None, "postRenderers": renderers or None}
        body = shape_object(merge(self._manifest, {"spec": spec}))
        found = {Key("HelmRelease", release.namespace, release.name): body}
        values = kept_with(release.values, _shaped_values)
        return found | {Key(VALUES, release.namespace, release.name): values}


class Renderer:
    """Renders states of one release, each only once.

    If two renders of `sample` differ, every state is rendered twice to blank out what varies.
    """

    def __init__(self, sample: ReleaseState | None) -> None:
        self._sample = sample
        self._rendered: dict[str, RenderedState] = {}
        self._shapes: Shapes = {}

    def rendered(self, state: ReleaseState) -> RenderedState:
        """Return the objects of `state`."""
        if state.key not in self._rendered:
            self._rendered[state.key] = state.rendered(self._shapes, twice=self._varies)
        return self._rendered[state.key]

    @lazy
    def _varies(self) -> bool:
        if self._sample is None:
            return False
        once = self._sample.rendered(self._shapes)
        return once != self._sample.rendered(self._shapes, twice=True)


def _shaped_values(values: Values) -> dict[str, Any]:
    """Return the merged values as an object. States that share it need not compare it."""
    return {"values": shape_values(values.data) or None}


def _files_digest(chart: LoadedChart) -> str:
    return chart.files.digest


def _may_vary(chart: LoadedChart) -> bool:
    return any(rewrite.may_vary(file.data) for file in all_files(chart).values())


def _may_vary_through_tpl(chart: LoadedChart) -> bool:
    """Return whether text that may be given to ``tpl`` calls a random or clock function.

    Those are the only calls that cannot be fixed before Helm runs.
    """
    return any(
        (not is_template(path) or _NESTED_ACTION.search(file.data)) and rewrite.may_vary(file.data)
        for path, file in all_files(chart).items()
    )


def _references(chart: LoadedChart) -> list[str]:
    """Return the names of the ConfigMaps and Secrets that the chart's files spell out."""
    found = (_REFERENCE.findall(file.data) for file in all_files(chart).values())
    return sorted({name.decode() for names in found for name in names})


def _without_hashes(value: Any) -> Any:
    """Return post-renderers without their config hashes, as those show on the pods."""
    if isinstance(value, dict):
        return {key: _without_hashes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_hashes(item) for item in value]
    pattern = rf"({re.escape(ANNOTATION)}\W+)[0-9a-f]{{64}}"
    return re.sub(pattern, r"\1...", value) if isinstance(value, str) else value


def _shaped(resources: tuple[Resource, ...], shapes: Shapes) -> Objects:
    """Return the shaped objects. Where several have one name, the second is ``name #2``."""
    objects: Objects = {}
    for resource in resources:
        name = resource.name or dig_text(resource.body, "metadata", "generateName")
        key, nth = Key(resource.kind, resource.namespace, name), 1
        while key in objects:
            nth += 1
            key = key._replace(name=f"{name} #{nth}")
        digest = cache.sha256(msgspec.msgpack.encode(resource.body))
        if digest not in shapes:
            shapes[digest] = shape_object(resource.body)
        objects[key] = shapes[digest]
    return objects
