"""A patch is not applied, has no effect, or may not do what it seems to.

**Warning.** A file below the patch folder looks like a patch and is not applied, a patch touches no
packaged chart, a hunk needed fuzz, or an added line is indented with a no-break space. Only a build
can see this, so `validate --tarball` does not report it. The charts may then lack a change that the
patch's author expects, or have it in the wrong place.

```text
0007-magnum-tolerations.patch touches no packaged chart
```

Cure: add the patch to the series, or remove it with `patch.drop`. `patch.edit` and `patch.save`
refresh a patch.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.application import Provenance
from chartquilt.checks.findings import Finding, Place
from chartquilt.checks.rule import rule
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
