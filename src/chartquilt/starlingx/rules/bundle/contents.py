"""What StarlingX asks of the charts and wheels in the tarball."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from chartquilt.application import PLUGINS, Application
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import LoadedChart
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.starlingx.plugin_contents import plugins_in


def finding_at(
    member: str, message: str, severity: Severity = "error", line: int | None = None
) -> Finding:
    return Finding(message, severity=severity, locations=(Location(member, line),))


def content_findings(application: Application) -> Iterator[Finding]:
    seen: dict[tuple[str, str], str] = {}
    for chart in application.charts:
        if chart.error:
            cause = chart.error.removeprefix("not a chart archive: ")
            yield finding_at(chart.member, f"{chart.member} is not a chart: {cause}")
        elif (first := seen.setdefault((chart.name, chart.version), chart.member)) != chart.member:
            yield finding_at(
                chart.member, f"{first} and {chart.member} are both {chart.name} {chart.version}"
            )
        if chart.error:
            continue
        for path in chart.cached(_files_named_like_charts, list[str]):
            if not (application.plugins and "charts/helm-toolkit" in f"charts/{chart.name}/{path}"):
                yield Finding(
                    "StarlingX lints each folder with a file whose name ends in Chart.yaml, "
                    "and this one is no chart\nrename the file",
                    locations=(Location(chart.member, None, path),),
                )
    for name, plugin in plugins_in(application.plugins).items():
        if plugin is None:
            path = f"{PLUGINS}/{name}"
            yield finding_at(
                path, f"{path} is not a readable wheel; StarlingX only logs that", "warning"
            )


def _files_named_like_charts(chart: LoadedChart) -> list[str]:
    files = all_files(chart)
    named = (path for path in files if path.endswith("Chart.yaml"))
    return [p for p in named if posixpath.join(posixpath.dirname(p), "Chart.yaml") not in files]
