"""A release's chart with its subcharts, and the values that their templates get."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.read import LoadedChart, subchart_folder
from chartquilt.render.release import Release
from chartquilt.render.values import parse_layer
from chartquilt.yaml.data import dig_list, dig_map, dig_text, merge


@dataclass(frozen=True)
class ChartUse:
    """A chart or subchart; a subchart with two aliases is used twice."""

    chart: LoadedChart
    folder: str
    """The prefix of its files in the outermost chart."""
    name: str
    """The prefix that Helm gives its templates' names."""
    keys: tuple[str, ...] = ()
    """Where its values lie in the outermost chart's."""
    switches: tuple[tuple[str, ...], ...] = ()
    """The paths of the values that turn it, and each chart above it, on."""


def chart_uses(chart: LoadedChart) -> list[ChartUse]:
    """Return `chart`, then each chart within it."""
    return list(_uses(ChartUse(chart, "", chart.name)))


def _uses(use: ChartUse) -> Iterator[ChartUse]:
    yield use
    names = [subchart.name for subchart in use.chart.subcharts]
    entries = dig_list(use.chart.metadata, "dependencies")
    for subchart in use.chart.subcharts:
        folder = f"{use.folder}charts/{subchart_folder(subchart.name, subchart.version, names)}/"
        for entry in [e for e in entries if dig_text(e, "name") == subchart.name] or [{}]:
            key = dig_text(entry, "alias") or subchart.name
            condition = dig_text(entry, "condition").partition(",")[0].strip()
            tags = [("tags", str(tag)) for tag in dig_list(entry, "tags")[:1]]
            own = [(*use.keys, *condition.split("."))] if condition else tags
            name, keys = f"{use.name}/charts/{key}", (*use.keys, key)
            yield from _uses(ChartUse(subchart, folder, name, keys, (*use.switches, *own)))


def data_of(chart: LoadedChart, name: str) -> dict[str, Any]:
    """Return a YAML or JSON file of `chart`; empty where it is missing or no map."""
    with suppress(ChartquiltError, KeyError):
        return parse_layer(chart.files[name].data, name)
    return {}


def values_with_defaults(release: Release) -> dict[str, Any]:
    """Return the release's values, over the defaults of its chart and subcharts."""
    return merge(chart_defaults(release), release.values.data)


def chart_defaults(release: Release) -> dict[str, Any]:
    """Return the chart's default values, over those of its subcharts."""
    assert release.chart is not None
    own = release.chart.defaults
    if listed := release.source.values_files:
        own = {}
        beside = {one.name: one.data for one in release.beside}
        for name in listed:
            own = merge(own, data_of(release.chart.loaded, name))
            with suppress(ChartquiltError, KeyError):
                own = merge(own, parse_layer(beside[name], name))
    return with_subchart_defaults(release.chart.loaded, own)


def with_subchart_defaults(chart: LoadedChart, values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` over the defaults of each chart within `chart`."""
    for use in chart_uses(chart)[1:]:
        defaults = data_of(use.chart, "values.yaml")
        shared = dig_map(defaults, "global")
        for key in reversed(use.keys):
            defaults = {key: defaults}
        values = merge(defaults | ({"global": shared} if shared else {}), values)
    return values
