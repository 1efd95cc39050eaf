"""What ``helm lint`` objects to, each at its line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from chartquilt.bundle.chart import BundledChart
from chartquilt.checks.finding import Finding, Spot
from chartquilt.checks.helmtext import spots_in
from chartquilt.checks.linting import complaints
from chartquilt.checks.rule import rule
from chartquilt.render.app import App


@rule("lint", renders=False)
def lint(app: App) -> Iterator[Finding]:
    """helm lint objects to a chart or subchart."""
    charts = {chart.member: chart for chart in app.bundle.charts}
    for one in complaints(app.bundle, app.target.helm):
        chart = charts[one.member]
        users = [r.name for r in app.releases if r.chart is chart and not r.disabled]
        yield _finding(chart, one.prefix, one.message, users[0] if len(users) == 1 else None)


def _finding(chart: BundledChart, prefix: str, message: str, release: str | None) -> Finding:
    text = re.sub(r"^(\[\w+\]|Error) (: )?", "", message)
    named = re.match(r"(Chart\.yaml|values\.yaml|values\.schema\.json):", text)
    line = re.search(r"yaml: line (\d+)", text) if named else None
    file = prefix + (named[1] if named else "Chart.yaml")
    own = Spot(chart.member, int(line[1]) if line else None, file)
    spots = spots_in(text, chart, prefix) or (own,)
    return Finding(
        f"helm lint {chart.name}/{prefix}".rstrip("/") + f": {text}",
        severity="warning" if message.startswith("[WARNING]") else "error",
        release=release,
        spots=spots,
    )
