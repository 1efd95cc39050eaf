"""Charts whose content changes while their version stays."""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.application import Application
from chartquilt.base.archive import read_archive
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding

_CURE = "\ngive the chart a new version"


def reused_versions(old: Application, new: Application) -> Iterator[tuple[PackagedChart, Finding]]:
    """Errors for two tarballs: StarlingX refuses the upload of the second."""
    for chart in _reused(old, new):
        message = f"{_changed(chart)} than before, so StarlingX will refuse the upload{_CURE}"
        yield chart, Finding(message, "version-reuse", file=chart.member)


def unchanged_versions(
    old: Application, new: Application, revision: str
) -> Iterator[tuple[PackagedChart, Finding]]:
    """Warnings against a revision, whose charts may or may not have been published."""
    for chart in _reused(old, new):
        message = f"{_changed(chart)} than in {revision}, and cannot be published over it{_CURE}"
        yield chart, Finding(message, "version-reuse", "warning", file=chart.member)


def _reused(old: Application, new: Application) -> Iterator[PackagedChart]:
    earlier = {(chart.name, chart.version): chart for chart in old.charts if not chart.error}
    for chart in new.charts:
        twin = earlier.get((chart.name, chart.version))
        if twin and twin.digest != chart.digest and _content(twin) != _content(chart):
            yield chart


def _changed(chart: PackagedChart) -> str:
    return f"chart {chart.name} {chart.version} has other content"


def _content(chart: PackagedChart) -> bytes:
    """StarlingX compares the members' contents, joined in the archive's order."""
    archive = read_archive(chart.data, chart.member)
    return b"".join(archive.tree[name].data for name in archive.members if name in archive.tree)
