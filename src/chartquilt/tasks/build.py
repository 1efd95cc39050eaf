"""The tasks that build: the tarball, the patched sources and the manifests."""

from __future__ import annotations

import os
import resource
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.base.text import count
from chartquilt.tasks.command import choice, command, emit

if TYPE_CHECKING:
    from chartquilt.flux.image_records import ImageRecord

_IMAGE_RECORD = "A file or URL that lists images to use, one a line. The last record wins."


@command(
    "build-helm-charts",
    {
        "app": "The application's name, in place of app.name.",
        "app_version": "The application's version, in place of any other.",
        "app_version_file": "A file that sets VERSION and RELEASE. It is read, never run.",
        "label": "Text to append to the version.",
        "image_record": f"{_IMAGE_RECORD} Repeat it, or use commas.",
        "patch_dependency": "A platform patch that the application needs. Repeat, or use commas.",
        "ignore": "A chart, or a pattern of chart archives, to leave out. Repeat, or use commas.",
        "os": "Accepted for build-helm-charts.sh's sake: debian.",
        "package": "Not used: list charts under sources in chartquilt.yaml.",
        "validate": "Check the tarball. On unless turned off.",
        "strict": "Reject the tarball for warnings too.",
        "timings": "Show where the time went.",
    },
    short={
        "app": "a",
        "app_version": "B",
        "app_version_file": "A",
        "label": "l",
        "image_record": "i",
        "patch_dependency": "p",
    },
)
def build_helm_charts(
    config: str | None = None,
    app: Sequence[str] = (),
    app_version: Sequence[str] = (),
    app_version_file: Sequence[str] = (),
    label: Sequence[str] = (),
    image_record: Sequence[str] = (),
    patch_dependency: Sequence[str] = (),
    ignore: Sequence[str] = (),
    os: Sequence[str] = (),
    package: Sequence[str] = (),
    validate: bool = True,
    strict: bool = False,
    timings: bool = False,
) -> int:
    """Patch and package the charts, bundle them with the manifests, and validate the tarball.

    Writes build/<name>-<version>.tgz and prints its path last. A tarball with errors goes to
    build/rejected/ instead.
    """
    start = time.perf_counter()
    choice("--os", _last(os) or "debian", ["debian"])
    if package:
        raise UsageError(
            "--package is not used: charts come from sources, not from Debian packages",
            next="list them under sources.<name>.charts in chartquilt.yaml",
        )
    from chartquilt.base import settings
    from chartquilt.outputs.output import Options
    from chartquilt.pipeline import Pipeline
    from chartquilt.project import version
    from chartquilt.project.project import load_project
    from chartquilt.tasks.validate import as_text
    from chartquilt.workspace import Workspace

    project = load_project(config)
    full = version.app_version(
        project,
        version=_last(app_version),
        version_file=_last(app_version_file),
        label=_last(label),
    )
    options = Options(
        _last(app), full, _records(image_record), _split(patch_dependency), _split(ignore), True
    )
    build = Pipeline(project, options)
    workspace, application = Workspace(build), build.application
    for pattern in options.ignore:
        if not any(map(Options(ignore=(pattern,)).ignores, build.charts)):
            progress.warn(f"--ignore {pattern} matches no chart")
    if settings.current().verbose:
        progress.say("\n".join(f"./{path}" for path in application.files))
    report = workspace.report(strict=strict) if validate else None
    if report:
        progress.show(as_text(report, progress.in_colour()))
    rejected = report is not None and report.fails()
    if not rejected:
        build.sources.finish()
    path = build.output.write(application, rejected=rejected)
    assert path is not None
    if timings:
        _show_timings(time.perf_counter() - start)
    if rejected:
        progress.say(f"error: the tarball is rejected; it is at {shown(path)}")
        return 1
    emit(f"{shown(path)}\n")
    return 0


@command("patch.apply", {"source": "Write only this source. Default: all."})
def patch_apply(config: str | None = None, source: str | None = None) -> None:
    """Write each source with its patches applied to build/patched/<source>/."""
    from chartquilt.base import disk
    from chartquilt.patches.apply import apply_series
    from chartquilt.patches.series import read_series
    from chartquilt.project.project import load_project
    from chartquilt.sources.load import Sources

    project = load_project(config)
    sources = Sources(project)
    for name in [project.patched_source(source)] if source else project.config.sources:
        series = read_series(project, name)
        patched = apply_series(sources.tree(name), series, project.config.sources[name].fuzz)
        for file in series.unlisted:
            progress.warn(f"{file} is not in {series.file}")
        for step in patched.steps:
            for note in step.fuzzed:
                progress.warn(f"{step.entry.file}:{note.line}: {note.message}")
        folder = project.output("patched", name)
        disk.replace_folder(patched.tree, folder)
        progress.say(f"{name}: {count(len(patched.steps), 'patch', 'patches')} applied")
        emit(f"{shown(folder)}\n")
    sources.finish()


@command("manifests", {"image_record": _IMAGE_RECORD}, short={"image_record": "i"})
def manifests(config: str | None = None, image_record: Sequence[str] = ()) -> None:
    """Write the FluxCD manifests to build/fluxcd-manifests/."""
    from chartquilt.base import disk
    from chartquilt.outputs.output import Options
    from chartquilt.pipeline import Pipeline
    from chartquilt.project.project import load_project

    project = load_project(config)
    folder = project.output("fluxcd-manifests")
    build = Pipeline(project, Options(images=_records(image_record)))
    disk.replace_folder(build.manifests.tree, folder)
    build.sources.finish()
    emit(f"{shown(folder)}\n")


def shown(path: Path) -> str:
    """`path` as a script in the current folder can use it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _last(values: Sequence[str]) -> str | None:
    """As in build-helm-charts.sh, the last of a repeated flag counts."""
    return values[-1] if values else None


def _split(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


def _records(given: Iterable[str]) -> ImageRecord:
    from chartquilt.base.download import download, public
    from chartquilt.flux.image_records import parse_records

    def read(name: str) -> tuple[str, bytes]:
        if name.startswith(("http://", "https://")):
            name, data = public(name), download(name)
        elif Path(name).is_file():
            data = Path(name).read_bytes()
        else:
            raise UsageError(f"--image-record names {name}, which is no file or URL")
        if not data.strip():
            raise UsageError("the image record is empty", file=name)
        return name, data

    return parse_records(map(read, _split(given)))


def _show_timings(total: float) -> None:
    spent = sorted(progress.take_timings().items(), key=lambda entry: -entry[1])
    rows = [(name, seconds) for name, seconds in spent if seconds >= 0.005]
    for name, seconds in [*rows, ("total (stages overlap)", total)]:
        progress.say(f"{seconds:7.2f} s  {name}")
    # macOS counts bytes, Linux kibibytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    progress.say(f"{peak / 1e6:7.0f} MB peak memory of this process")
