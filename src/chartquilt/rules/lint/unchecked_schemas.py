"""Say which values went unchecked, as their schema lies outside the chart."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base.text import count
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.charts.read import LoadedChart
from chartquilt.charts.values_schema import local_schemas
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.repeats import some_of
from chartquilt.tools.download import public


def unchecked_schemas(chart: PackagedChart, release: str | None) -> Iterator[Finding]:
    """Yield a warning for each values schema of `chart` that Helm did not get whole."""
    for path, gap in chart.cached(_gaps, dict[str, str]).items():
        location = Location(chart.member, None, path)
        message = f"{chart.name}/{path} {gap}"
        yield Finding(message, severity="warning", release=release, locations=(location,))


def _gaps(chart: LoadedChart) -> dict[str, str]:
    gaps = {}
    for path, schema in local_schemas(all_files(chart)).items():
        if schema.text is None:
            gaps[path] = (
                "refers to an address or file outside the chart, "
                "so values were not checked against it"
            )
        elif schema.addresses:
            values = some_of(value or "the top level" for value in schema.values)
            first, *others = schema.addresses
            more = f" and {count(len(others), 'other')}" if others else ""
            gaps[path] = (
                f"refers to {public(first)}{more}, outside the chart, "
                f"so values were not checked against that\n"
                f"this concerns {values}; the rest of the schema applies"
            )
    return gaps
