"""A patch is not applied, has no effect, or may not do what it seems to.

**Warning.** A file below the patch folder looks like a patch and is not applied, a patch touches no
packaged chart, a hunk needed fuzz, or an added line is indented with a no-break space. Or a patch
changes one copy of a library, and a chart ships another. Only a build can see this, so
`validate --tarball` does not report it. The charts may then lack a change that the patch's author
expects, or have it in the wrong place.

```text
0007-magnum-tolerations.patch touches no packaged chart
```

Cure: add the patch to the series, or remove it with `patch.drop`. `patch.edit` and `patch.save`
refresh a patch. Patch a second copy too, or `exclude` it to get the project's own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from chartquilt.application import Provenance
from chartquilt.charts.chart import Chart, SourcePath
from chartquilt.charts.read import metadata_of
from chartquilt.checks.findings import Finding, Place
from chartquilt.checks.rule import rule
from chartquilt.install.messages import listed
from chartquilt.patches.series import Entry
from chartquilt.render.installation import Installation


def _is_built(app: Installation) -> bool:
    return app.provenance is not None and app.provenance.series is not None


@rule("series", __doc__, renders=False, only_if=_is_built)
def series(app: Installation) -> Iterator[Finding]:
    build = app.provenance
    if build is None or build.series is None:
        return
    packaged = {(source, build.arranged[source].origin(path)) for source, path in _reached(build)}
    for source, patched in build.patched.items():
        listing = build.series[source]
        for file in listing.unlisted:
            yield _warning(source, None, Place(file), listing.why_unlisted(file))
        folders = tuple(_in_folder(one.folder, "") for one in build.charts if one.source == source)
        for step in patched.steps:
            entry = step.entry
            changes_chart = any((source, path) in packaged for path in step.touched)
            # A deleted file is in no chart, and yet its deletion reaches the one that had it.
            deleted = [path for path in step.touched if path not in patched.tree]
            if not changes_chart and not any(path.startswith(folders) for path in deleted):
                message = f"{entry.name} touches no packaged chart"
                yield _warning(source, entry.name, Place(entry.file, 1), message)
            for note in step.warnings:
                yield _warning(source, entry.name, Place(entry.file, note.line), note.message)
    yield from _missed_copies(build)


def _missed_copies(build: Provenance) -> Iterator[Finding]:
    """Warn of each patch to a library, or to a chart of the project, that a copy of it lacks."""
    writers: dict[SourcePath, list[Entry]] = defaultdict(list)
    for source, patched in build.patched.items():
        for step in patched.steps:
            for path in step.touched:
                writers[source, path].append(step.entry)

    def patches_to(chart: Chart, path: str) -> list[Entry]:
        own = chart.paths.get(path)
        return writers.get((chart.source, build.arranged[chart.source].origin(own or "")), [])

    copies: dict[str, dict[int, tuple[Chart, list[str]]]] = defaultdict(dict)
    for top in build.charts:
        for place, chart in _with_subcharts(top, top.name):
            users = copies[chart.name].setdefault(id(chart), (chart, []))[1]
            if chart is not top:
                users.append(place)
    missed: dict[tuple[str, Entry, str], dict[str, None]] = defaultdict(dict)
    for namesakes in copies.values():
        for (chart, _), (other, users) in permutations(namesakes.values(), 2):
            if not users or not _is_shared(chart, build):
                continue
            for path in chart.paths:
                if patches_to(other, path) or other.files.get(path) == chart.files[path]:
                    continue
                for entry in patches_to(chart, path):
                    missed[chart.source, entry, chart.name] |= dict.fromkeys(users)
    for (source, entry, name), others in missed.items():
        message = f"{entry.name} changes one copy of {name}, and not {listed(others)}"
        yield _warning(source, entry.name, Place(entry.file, 1), message)


def _with_subcharts(chart: Chart, place: str) -> Iterator[tuple[str, Chart]]:
    """Yield a chart and all within it, each with its folder in the archive."""
    yield place, chart
    for folder, subchart in chart.subcharts.items():
        if f"charts/{folder}/Chart.yaml" in chart.files:  # An alias has no folder.
            yield from _with_subcharts(subchart, f"{place}/charts/{folder}")


def _is_shared(chart: Chart, build: Provenance) -> bool:
    """Return whether a patch to `chart` is meant for all its users, and not for one parent."""
    is_library = metadata_of(chart.files, "").fields.get("type") == "library"
    return is_library or any(chart is top for top in build.charts)


def _in_folder(folder: str, name: str) -> str:
    """Return the path of `name` in a chart's folder, which may be the source's root."""
    return f"{folder}/{name}".removeprefix("./").lstrip("/")


def _reached(build: Provenance) -> Iterator[tuple[str, str]]:
    for chart in build.charts:
        yield from chart.origins
        yield chart.source, _in_folder(chart.folder, ".helmignore")


def _warning(source: str, patch: str | None, edit: Place, message: str) -> Finding:
    patches = (patch,) if patch else ()
    return Finding(message, severity="warning", source=source, patches=patches, edit=edit)
