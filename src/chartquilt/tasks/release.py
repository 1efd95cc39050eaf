"""The tasks that hand a build on: publish it, vendor its charts, list what it is made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chartquilt.base import progress, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.text import count, one_line
from chartquilt.tasks.command import command, emit
from chartquilt.tasks.validate import PROFILE, TARBALL

if TYPE_CHECKING:
    from chartquilt.outputs.sbom import ChartHistory
    from chartquilt.workspace import Workspace

_TO = "oci://HOST/PATH, or a folder to write a Helm repository in. Default: the repository setting."


@command("publish", {"to": _TO, "tarball": TARBALL})
def publish(config: str | None = None, to: str | None = None, tarball: str | None = None) -> None:
    """Push the charts to an OCI registry, or write them to a Helm repository folder.

    Under output: flux, generated manifests are pushed too, as a Flux OCI artifact. The project is
    built and validated first; a tarball is taken as it is. A version that is already there is
    left alone, and an error if its content differs.
    """
    from chartquilt.checks.formats import text
    from chartquilt.outputs import publish as publishing
    from chartquilt.workspace import Workspace

    named = publishing.destination(to) if to else None
    workspace = Workspace.open(config, tarball)
    destination = named or publishing.default_destination(workspace.project)
    if workspace.build:
        if (report := workspace.report()).fails():
            colour = progress.in_colour()
            progress.show(text.write(report, colour=colour, full_list="chartquilt validate"))
            raise ChartquiltError("the application has errors; nothing was published")
        workspace.build.sources.finish()
    output = workspace.build.output if workspace.build else None
    done = []
    for one in publishing.publish(
        workspace.application, destination, workspace.target.helm, output
    ):
        line = f"{'published' if one.is_new else 'unchanged'} {one.address}"
        if one.pinned and publishing.has_two_columns(output):
            progress.say(f"digest: {one.pinned}")
        elif one.pinned:
            line += f" {one.pinned}"
        emit(f"{one_line(line)}\n")
        done.append(one)
    charts = [one for one in done if one.is_chart]
    manifests = ", and the manifests" if len(done) > len(charts) else ""
    progress.say(f"{count(len(charts), 'chart')}, {sum(c.is_new for c in charts)} new{manifests}")


@command(
    "vendor",
    {
        "to": "The folder in which each chart gets a folder of its name.",
        "into": "The folder that is to be the one chart, whatever its name.",
        "chart": "Write only this chart; may be repeated.",
        "check": "Write nothing; list the files that differ, and fail if there are any.",
    },
)
def vendor(
    config: str | None = None,
    to: str | None = None,
    into: str | None = None,
    chart: Sequence[str] = (),
    check: bool = False,
) -> int:
    """Write each patched chart unpacked, for a repository that commits its charts.

    A chart's folder is replaced whole. Nothing else in --to is touched.
    """
    import shlex

    from chartquilt.outputs import vendor
    from chartquilt.pipeline import Pipeline
    from chartquilt.project.project import load_project

    if bool(to) == bool(into):
        raise UsageError(
            "--to and --into do not go together" if to else "where to?",
            next="add --to DIR, the folder that holds the charts, or --into DIR for one chart",
        )
    build = Pipeline(load_project(config))
    chosen = vendor.charts_named(build.charts, chart)
    holder, folders = vendor.places(chosen, to, into)
    trees = {name: arranged.tree for name, arranged in build.arranged.items()}
    also_read = build.output.files_read
    charts, leftovers = vendor.compare_vendored(
        build.project, build.charts, folders, trees, holder, also_read
    )
    for series in build.series.values():
        for file in series.unlisted:
            progress.warn(series.why_unlisted(file))
    stale = [one for one in charts if one.differences]
    if not check:
        build.sources.finish()
        vendor.write_vendored(build.project, charts, holder, also_read)
        for one in charts:
            verdict = "written" if one.differences else "unchanged"
            emit(f"{verdict} {one_line(str(one.folder.path))}\n")
        progress.say(f"{count(len(charts), 'chart')}, {len(stale)} written")
        return 0
    for one in stale:
        for path, how in one.differences.items():
            emit(f"{how} {one_line(str(one.folder.path / path))}\n")
    for leftover in leftovers:
        emit(f"extra {one_line(str(leftover))}\n")
    if stale or leftovers:
        outdated = f"{len(stale)} of {count(len(charts), 'chart')} out of date"
        flags = ["--to", to] if to else ["--into", into or ""]
        flags += [f"--chart={name}" for name in chart]
        raise ChartquiltError(
            outdated if stale else "an interrupted run has left files behind",
            next=f"put any edit into a patch, then: chartquilt vendor {shlex.join(flags)}",
        )
    progress.say(f"{count(len(charts), 'chart')}, all up to date")
    return 0


@command("sbom", {"tarball": TARBALL, "profile": PROFILE})
def sbom(config: str | None = None, tarball: str | None = None, profile: str | None = None) -> int:
    """Print a CycloneDX bill of materials: charts with upstream and patches, images, wheels."""
    from chartquilt.outputs.sbom import gaps, write_sbom
    from chartquilt.render.installation import render_app
    from chartquilt.workspace import Workspace

    workspace = Workspace.open(config, tarball)
    app = render_app(workspace.app(profile))
    if workspace.build:
        name, version = workspace.build.output.name, workspace.build.output.version
    else:
        metadata = app.application.metadata
        name, version = (str(metadata.get(key) or "") for key in ("app_name", "app_version"))
    emit(write_sbom(app, name or app.application.name, version, _history(workspace)))
    problems = list(gaps(app))
    for problem, is_fault in problems:
        severity = "error" if is_fault else "warning"
        progress.say(f"{severity}: the SBOM is incomplete, as {problem}".replace("\n", "\n  "))
    return int(any(is_fault for _, is_fault in problems))


def _history(workspace: Workspace) -> ChartHistory | None:
    """For a tarball, that of the project beside it, if that builds offline."""
    from chartquilt.outputs.sbom import ChartHistory
    from chartquilt.pipeline import Pipeline

    if workspace.build:
        return ChartHistory(workspace.build.provenance, workspace.build.sources)
    if workspace.project is None:
        return None
    try:
        with settings.override(offline=True):
            build = Pipeline(workspace.project)
            return ChartHistory(build.provenance, build.sources)
    except ChartquiltError as error:
        progress.warn(f"charts have no pedigree, as the project does not build: {error.message}")
        return None
