"""The chart versions that manifests are written with. A version is never guessed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.chart import Chart
from chartquilt.flux.write.manifests import Manifests
from chartquilt.outputs.output import Options


def write_with_versions(
    charts: Sequence[Chart], options: Options, write: Callable[[Mapping[str, str]], Manifests]
) -> Manifests:
    """Call `write` with each chart's version by name.

    A chart with several versions gets a marker, which must not be left in the manifests: a release
    that names its own version replaces it.
    """
    by_name: dict[str, list[Chart]] = {}
    for chart in charts:
        by_name.setdefault(chart.name, []).append(chart)
    versions: dict[str, str] = {}
    several: dict[str, list[Chart]] = {}
    for name, named in by_name.items():
        kept = [chart for chart in named if not options.ignores(chart)] or named[:1]
        if len(kept) == 1:
            versions[name] = kept[0].version
        else:
            marker = f"0.0.0-several.{len(several)}.versions"
            versions[name], several[marker] = marker, kept
    manifests = write(versions)
    for marker, kept in several.items():
        for path, file in manifests.tree.items():
            if marker.encode() in file.data:
                origin, start = manifests.origins[path], file.data.index(marker.encode())
                raise ChartquiltError(
                    f"{path} does not say which version of the chart {kept[0].name} it wants",
                    file=origin.file,
                    line=origin.line or file.data.count(b"\n", 0, start) + 1,
                    details=[f"the source {chart.source} has {chart.version}" for chart in kept],
                    next="leave one out with its source's charts, or give the release "
                    "spec.chart.spec.version",
                )
    return manifests
