"""What the patches did to the templates and the defaults of one packaged chart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from chartquilt.application import Provenance
from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, package_for_helm, read_values
from chartquilt.gotemplate.lexer import is_template
from chartquilt.patches.changes import FileChange, changes_below
from chartquilt.yaml.data import dig_map

ChartChanges = dict[str, list[FileChange]]
"""By a file's path in the chart, its changes in the order of the series."""


def built_chart(provenance: Provenance | None, chart: PackagedChart | None) -> Chart | None:
    """Return the chart that the project assembled into `chart`, if it did."""
    if provenance is None or chart is None or chart.error:
        return None
    return next((c for c in provenance.charts if chart.member == f"charts/{c.file_name}"), None)


def chart_changes(provenance: Provenance | None, chart: PackagedChart | None) -> ChartChanges:
    """Return the changes to the templates and values.yaml of `chart` and of its subcharts."""
    built = built_chart(provenance, chart)
    if provenance is None or built is None:
        return {}
    changes: ChartChanges = {}
    for prefix, part in _parts(built, ""):
        if part.source not in provenance.patched:
            continue
        folder = f"{part.folder}/".removeprefix("/")
        own: ChartChanges = {}
        for change in changes_below(provenance.patched[part.source], folder):
            path = change.file.removeprefix(folder)
            if is_template(path) or path.rpartition("/")[2] == "values.yaml":
                own.setdefault(prefix + path, []).append(change)
        changes |= own
    return changes


def _parts(chart: Chart, prefix: str) -> Iterator[tuple[str, Chart]]:
    yield prefix, chart
    for folder, subchart in chart.subcharts.items():
        if f"charts/{folder}/Chart.yaml" in chart.files:  # Otherwise the key is an alias.
            yield from _parts(subchart, f"{prefix}charts/{folder}/")


def digest_of(changes: ChartChanges) -> str:
    """Return a digest of the patches, which with the finished chart decides all of `changes`."""
    entries = {one.step.entry.file: one.step.entry for each in changes.values() for one in each}
    return cache.key([(one.name, one.file, one.data) for one in entries.values()])


def unpatched(chart: Chart, changes: ChartChanges) -> PackagedChart:
    """Return `chart` with upstream's version of each changed file, to be rendered."""
    files = dict(chart.files)
    for path, (first, *_) in changes.items():
        if first.before is None:
            files.pop(path, None)
        else:
            files[path] = File(first.before)
    return package_for_helm(replace(chart, files=Tree(files)))


def defaults_in(data: bytes | None) -> dict[str, Any]:
    """Return the values of a values.yaml; none where it is missing or unreadable."""
    try:
        return dig_map([document.data for document in read_values(data or b"")], 0)
    except ChartquiltError:
        return {}


def keys_lacking(
    values: dict[str, Any], other: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    """Yield the top of each part of `values` that `other` lacks."""
    for key, value in values.items():
        if key not in other:
            yield (*path, key)
        elif isinstance(value, dict):
            yield from keys_lacking(value, dig_map(other, key), (*path, key))
