"""A values file has a second document, which Flux or the target's Helm does not read.

**Warning.** A values file has a second YAML document. Flux reads only the first, whichever Helm it
holds, and Helm 3 does the same with a chart's `values.yaml`. Renders leave it out too.

```text
nova: Flux reads only the first document of a values file, so these values have no effect
```

Cure: remove the `---`, and merge the keys that then stand twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.packaged import read_values, with_subcharts
from chartquilt.charts.read import LoadedChart
from chartquilt.checks.about import about_release
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release

_UNREAD = "reads only the first document of a values file, so these values have no effect"
_UNCHECKED = "Helm 4 reads every document of a values file, but these values are not checked"


@rule("ignored-document", __doc__)
def ignored_document(app: Installation) -> Iterator[Finding]:
    for release in app.releases:
        for reader, location in _second_documents(release, app.target.helm):
            fault = _UNCHECKED if reader == "Helm 4" else f"{reader} {_UNREAD}"
            cure = "remove the --- above them, and merge the keys that then stand twice"
            yield about_release(release, location, f"{fault}\n{cure}", "warning")


def _second_documents(release: Release, helm: int) -> Iterator[tuple[str, Location]]:
    reader = f"Helm {helm}" if release.is_plain else "Flux"
    for layer in release.values.layers:
        if layer.kind != "inline" and (line := _second_line(layer.text)):
            location = Location(layer.file, line, in_project=layer.kind == "profile")
            yield reader, replace(location, line=None) if layer.kind == "embedded" else location
    if chart := release.chart:
        listed = release.source.values_files
        for path in listed:
            if path in chart.files and (line := _second_line(chart.files[path].data)):
                yield "Flux", Location(chart.member, line, path)
        if helm != 3:
            return
        for path, line in chart.cached(_in_defaults, list[tuple[str, int]]):
            if not (listed and path == "values.yaml"):
                yield "Helm 3", Location(chart.member, line, path)


def _in_defaults(chart: LoadedChart) -> list[tuple[str, int]]:
    return [
        (f"{prefix}values.yaml", line)
        for prefix, part in with_subcharts(chart)
        if "values.yaml" in part.files and (line := _second_line(part.files["values.yaml"].data))
    ]


def _second_line(text: bytes) -> int | None:
    """Where the second document that holds anything starts."""
    try:
        documents = read_values(text) if b"---" in text else ()
    except ChartquiltError:
        return None
    return next((document.line for document in documents[1:] if document.data != {}), None)
