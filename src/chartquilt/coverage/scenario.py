"""A scenario: values over a release's own, and what its cluster is taken to answer."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import all_files, package
from chartquilt.gotemplate import rewrite
from chartquilt.render.installation import Installation, Rendered, render_app, request_in
from chartquilt.render.release import Release
from chartquilt.render.template import Request, asks_for_apis
from chartquilt.render.values import Layer
from chartquilt.yaml import write as yamlwrite
from chartquilt.yaml.data import KeyPath, dig_map, leaves, merge, spell_path

PLACEHOLDER = "explored"
"""The text, and the key, that stands wherever one had to be invented."""
INVENTED = re.compile(rf"(?i){PLACEHOLDER}(?:\d+[b-f]*)?")
"""The placeholder, also with the number and letters that tell one from another."""
LAYER = "(explored values)"

_MOST_SHRINKS = 12


@dataclass(frozen=True)
class Scenario:
    """What to change so that a template takes another path."""

    values: dict[str, Any] = field(default_factory=dict, hash=False)
    apis: tuple[str, ...] = ()
    """Further entries of ``.Capabilities.APIVersions``."""
    lookups: dict[str, Any] = field(default_factory=dict, hash=False)
    """What ``lookup`` finds, by kind."""
    upgrade: bool = False

    @property
    def circumstances(self) -> list[str]:
        """What it needs besides values, in words."""
        words = [f"the cluster serves {api}" for api in self.apis]
        words += [f"lookup finds a {kind}" for kind in self.lookups]
        if self.upgrade:
            words.append("the release is upgraded")
        return words

    def describe(self) -> str:
        """Return one line, such as ``nfs.enabled: true, the cluster serves example.com/v1``."""
        pairs = [f"{spell_path(path)}: {json.dumps(value)}" for path, value in leaves(self.values)]
        return ", ".join(pairs + self.circumstances)


def mentions_invented(data: Any) -> bool:
    """Return whether a key or a text anywhere in `data` holds the placeholder."""
    return PLACEHOLDER in json.dumps(data, default=str).lower()


def shrink(scenario: Scenario, still: Callable[[Scenario], bool]) -> Scenario:
    """Return `scenario` with as few values as keep `still` true of it."""
    paths = [path for path, _ in leaves(scenario.values)]
    for path in paths[::-1][:_MOST_SHRINKS]:
        smaller = replace(scenario, values=without(scenario.values, path))
        if smaller != Scenario() and still(smaller):
            scenario = smaller
    return scenario


def without(data: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """Return `data` without the value at `path`, and without each map that this leaves empty."""
    key = str(path[0])
    if path[1:] and (inner := without(dig_map(data, key), path[1:])):
        return data | {key: inner}
    return {other: value for other, value in data.items() if other != key}


def request_of(app: Installation, release: Release) -> Request:
    """Return what Helm is told when `app` renders `release`, which must have a chart."""
    assert release.chart is not None
    return request_in(app, release, app.crds if release.chart.cached(asks_for_apis, bool) else None)


def with_files(release: Release, files: Tree) -> Release:
    """Return `release` with a changed copy of its chart, under the same member name."""
    assert release.chart is not None
    copy = Chart(release.chart.name, release.chart.version, "", "", files)
    return replace(release, chart=package(copy, release.chart.member))


def with_values(release: Release, values: dict[str, Any]) -> Release:
    """Return `release` with `values` over all its own."""
    if not values:
        return release
    layer = Layer("profile", LAYER, values, yamlwrite.dump(values).encode())
    own = release.values
    merged = replace(own, data=merge(own.data, values), layers=(*own.layers, layer))
    return replace(release, values=merged)


def render_with(
    app: Installation, release: Release, scenario: Scenario, *, fixed: bool = False
) -> Rendered:
    """Render one release of `app` under `scenario`."""
    if release.chart is not None and not release.chart.error:
        # Alone, the release no longer sees the CRDs that the others bring.
        served = (*request_of(app, release).apis, *scenario.apis)
        app = replace(app, target=replace(app.target, apis=served))
        if scenario.lookups:
            files = rewrite.find_by_kind(all_files(release.chart.loaded), scenario.lookups)
            release = with_files(release, files)
    alone = replace(
        app, releases=(with_values(release, scenario.values),), is_upgrade=scenario.upgrade
    )
    return render_app(alone, fixed=fixed).renders[0]
