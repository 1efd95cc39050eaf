"""What ``helm lint`` objects to, each at its line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.helmtext import locations_in
from chartquilt.checks.linting import lint_charts
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation


@rule("lint", renders=False)
def lint(app: Installation) -> Iterator[Finding]:
    """helm lint objects to a chart or subchart."""
    charts = {chart.member: chart for chart in app.application.charts}
    for one in lint_charts(app.application, app.target.helm):
        chart = charts[one.member]
        users = [r.name for r in app.releases if r.chart is chart and not r.disabled]
        yield _finding(chart, one.prefix, one.message, users[0] if len(users) == 1 else None)


def _finding(chart: PackagedChart, prefix: str, message: str, release: str | None) -> Finding:
    text = re.sub(r"^(\[\w+\]|Error) (: )?", "", message)
    named = re.match(r"(Chart\.yaml|values\.yaml|values\.schema\.json):", text)
    line = re.search(r"yaml: line (\d+)", text) if named else None
    file = prefix + (named[1] if named else "Chart.yaml")
    own = Location(chart.member, int(line[1]) if line else None, file)
    locations = locations_in(text, chart, prefix) or (own,)
    return Finding(
        f"helm lint {chart.name}/{prefix}".rstrip("/") + f": {text}",
        severity="warning" if message.startswith("[WARNING]") else "error",
        release=release,
        locations=locations,
    )
