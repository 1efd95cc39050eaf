"""A merge's conflict markers were left in a chart, the manifests or the metadata.

**Error.** A merge left its markers in a file of a chart, in overrides, in a manifest or in the
metadata. A line of `=======` alone counts only in YAML, as it underlines headings elsewhere. Helm
or Flux then cannot read the file, or the markers reach the cluster as text.

```text
a merge left the conflict marker <<<<<<< here; keep one side and delete the markers
```

Cure: finish the merge. For a patch, use `patch.edit` and `patch.save`, which keep its line counts
right.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.application import METADATA
from chartquilt.base import cache
from chartquilt.base.markers import Conflict, conflicts_in
from chartquilt.charts.packaged import all_files
from chartquilt.charts.read import LoadedChart
from chartquilt.checks.about import releases_beside
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation


@rule("conflict-marker", __doc__, renders=False)
def conflict_marker(app: Installation) -> Iterator[Finding]:
    for member, file in app.application.files.items():
        if member == METADATA or app.application.is_manifest(member):
            users = [release.name for release in releases_beside(app, member)]
            for marker, lines in conflicts_in(member, file.data):
                yield _finding(marker, [Location(member, line) for line in lines], users)
    found = [
        (chart, *fault)
        for chart in app.application.charts
        if not chart.error
        for fault in chart.cached(_in_chart, list[tuple[str, str, Conflict]])
    ]
    # A library's file is reported once, however many charts embed it.
    seen = set()
    for chart, path, identity, (marker, lines) in sorted(found, key=lambda one: len(one[1])):
        if (identity, lines[0]) not in seen:
            seen.add((identity, lines[0]))
            users = [release.name for release in app.releases if release.chart is chart]
            yield _finding(marker, [Location(chart.member, line, path) for line in lines], users)


def _finding(marker: str, locations: list[Location], releases: list[str]) -> Finding:
    return Finding(
        f"a merge left the conflict marker {marker} here; keep one side and delete the markers",
        release=releases[0] if len(releases) == 1 else None,
        locations=tuple(locations),
    )


def _in_chart(chart: LoadedChart) -> list[tuple[str, str, Conflict]]:
    return [
        (path, f"{chart.name}/{path}".rpartition("/charts/")[2] + cache.sha256(file.data), conflict)
        for path, file in all_files(chart).items()
        for conflict in conflicts_in(path, file.data)
    ]
