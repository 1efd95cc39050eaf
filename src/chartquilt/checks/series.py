"""What a build notices about a series. The application does not show it, so no rule can."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from chartquilt.application import Provenance
from chartquilt.checks.findings import Finding, Place
from chartquilt.patches.series import Series


def series_findings(build: Provenance, series: Mapping[str, Series]) -> Iterator[Finding]:
    packaged = {(source, build.arranged[source].origin(path)) for source, path in _reached(build)}
    folders = {(c.source, f"{c.folder}/".removeprefix("./").lstrip("/")) for c in build.charts}
    for name, patched in build.patched.items():
        for file in series[name].unlisted:
            yield _warning(name, None, Place(file), series[name].why_unlisted(file))
        for step in patched.steps:
            entry = step.entry
            # A deleted file is in no chart, and yet its deletion reaches the one that had it.
            deleted = [path for path in step.touched if path not in patched.tree]
            if not any((name, path) in packaged for path in step.touched) and not any(
                source == name and path.startswith(folder)
                for source, folder in folders
                for path in deleted
            ):
                message = f"{entry.name} touches no packaged chart"
                yield _warning(name, entry.name, Place(entry.file, 1), message)
            for note in step.warnings:
                yield _warning(name, entry.name, Place(entry.file, note.line), note.message)


def _reached(build: Provenance) -> Iterator[tuple[str, str]]:
    for chart in build.charts:
        yield from chart.origins
        yield chart.source, f"{chart.folder}/.helmignore".removeprefix("./").lstrip("/")


def _warning(source: str, patch: str | None, edit: Place, message: str) -> Finding:
    patches = (patch,) if patch else ()
    return Finding(message, "series", "warning", source=source, patches=patches, edit=edit)
