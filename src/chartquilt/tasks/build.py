"""The tasks that build: the tarball, the patched sources and the manifests."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Sequence

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.base.paths import shown
from chartquilt.base.text import count
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.validate import EXPLORE, SERVER, SINCE, as_text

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
        "validate": "Check the application. On unless turned off.",
        "strict": "Reject the build for warnings too.",
        "server": SERVER,
        "explore": EXPLORE,
        "since": f"{SINCE} Its warnings are left out.",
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
    server: bool = False,
    explore: bool = False,
    since: str | None = None,
) -> None:
    """Patch and package the charts, add the manifests, and validate the application.

    Writes build/<name>-<version>.tgz, or what another output gives, and prints its path last.
    A build with errors goes to build/rejected/ instead.
    """
    start = time.perf_counter()
    choice("--os", _last(os) or "debian", ["debian"])
    if package:
        raise UsageError(
            "--package is not used: charts come from sources, not from Debian packages",
            next="list them under sources.<name>.charts in chartquilt.yaml",
        )
    from chartquilt import api

    rejection = None
    try:
        result = api.build(
            config,
            app=_last(app),
            app_version=_last(app_version),
            app_version_file=_last(app_version_file),
            label=_last(label),
            image_record=image_record,
            patch_dependency=patch_dependency,
            ignore=ignore,
            validate=validate,
            strict=strict,
            server=server,
            explore=explore,
            since=since,
            brief=True,
        )
    except api.Rejected as error:
        rejection, result = error, error.result
    if result.report:
        full_list = "chartquilt validate" if since is None else None
        progress.show(as_text(result.report, progress.in_colour(), full_list))
    if timings:
        _show_timings(time.perf_counter() - start)
    if rejection:
        raise rejection
    emit(f"{shown(result.path)}\n")


@command("patch.apply", {"source": "Write only this source. Default: all."})
def patch_apply(config: str | None = None, source: str | None = None) -> None:
    """Write each source with its patches applied to build/patched/<source>/."""
    from chartquilt.charts.opening import load_upstream
    from chartquilt.outputs.folders import listed_folder, replace_folders
    from chartquilt.patches.apply import apply_series
    from chartquilt.patches.series import read_series
    from chartquilt.project.project import load_project
    from chartquilt.sources.load import Sources

    project = load_project(config)
    sources = Sources(project)
    names = [project.patched_source(source)] if source else list(project.config.sources)
    for name in names:
        series = read_series(project, name)
        fuzz = project.config.sources[name].fuzz
        patched = apply_series(load_upstream(sources, series), series, fuzz)
        for file in series.unlisted:
            progress.warn(series.why_unlisted(file))
        for step in patched.steps:
            for note in step.warnings:
                progress.warn(f"{step.entry.file}:{note.line}: {note.message}")
        folder = listed_folder(project, ["patched", name], patched.tree)
        replace_folders(project, [folder])
        progress.say(f"{name}: {count(len(patched.steps), 'patch', 'patches')} applied")
        emit(f"{shown(folder.path)}\n")
    sources.finish()


@command("manifests", {"image_record": _IMAGE_RECORD}, short={"image_record": "i"})
def manifests(config: str | None = None, image_record: Sequence[str] = ()) -> None:
    """Write the FluxCD manifests to build/fluxcd-manifests/."""
    from chartquilt.outputs.folders import listed_folder, replace_folders
    from chartquilt.outputs.output import Options, read_image_records
    from chartquilt.pipeline import Pipeline
    from chartquilt.project.project import load_project

    project = load_project(config)
    names = [name.strip() for one in image_record for name in one.split(",") if name.strip()]
    build = Pipeline(project, Options(images=read_image_records(names)))
    build.output.require_settings()
    if not build.output.writes_manifests:
        raise UsageError(
            f"output: {project.config.output} has no manifests", next="write output: flux"
        )
    if not build.manifests.tree:
        own = project.config.manifests
        why = f"those in {own} are read where they lie" if own else "releases lists none"
        raise UsageError(f"there are no manifests to write, as {why}")
    folder = listed_folder(project, ["fluxcd-manifests"], build.manifests.tree)
    replace_folders(project, [folder], build.output.files_read)
    build.sources.finish()
    emit(f"{shown(folder.path)}\n")


def _last(values: Sequence[str]) -> str | None:
    """As in build-helm-charts.sh, the last of a repeated flag counts."""
    return values[-1] if values else None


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
