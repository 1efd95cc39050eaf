"""A chart's content changes while its version stays.

**Error.** Of two tarballs, a chart has the same version and other content, so StarlingX refuses the
upload. That holds in a disabled release too. Against a git revision, whose charts may never have
been published, it is a warning.

```text
chart nova 1.0.0 has other content than before, so StarlingX will refuse the upload
```

Cure: give the chart a new version.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.application import Application
from chartquilt.base.archive import read_archive
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Severity, UpgradeFinding
from chartquilt.checks.rule import upgrade_rule
from chartquilt.install.upgrade import Upgrade


@upgrade_rule("version-reuse", __doc__)
def version_reuse(upgrade: Upgrade) -> Iterator[UpgradeFinding]:
    if upgrade.publication is None:
        return
    revision = upgrade.publication.revision
    severity: Severity = "error"
    effect = "than before, so StarlingX will refuse the upload"
    if revision is not None:
        severity, effect = "warning", f"than in {revision}, and cannot be published over it"
    for chart in _reused(upgrade.old.application, upgrade.new.application):
        message = (
            f"chart {chart.name} {chart.version} has other content {effect}\n"
            "give the chart a new version"
        )
        yield UpgradeFinding(Finding(message, severity=severity, file=chart.member), chart=chart)


def _reused(old: Application, new: Application) -> Iterator[PackagedChart]:
    earlier = {(chart.name, chart.version): chart for chart in old.charts if not chart.error}
    for chart in new.charts:
        twin = earlier.get((chart.name, chart.version))
        if twin and twin.digest != chart.digest and _content(twin) != _content(chart):
            yield chart


def _content(chart: PackagedChart) -> bytes:
    """Return what StarlingX compares of a chart: its files' contents, in the archive's order."""
    archive = read_archive(chart.data, chart.member)
    return b"".join(archive.tree[name].data for name in archive.members if name in archive.tree)
