"""The tasks around a release: pin the sources, list the images, publish the charts."""

from __future__ import annotations

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count, printable
from chartquilt.tasks.command import command, emit
from chartquilt.tasks.validate import TARBALL, as_text


@command(
    "publish",
    {"to": "oci://HOST/PATH, or a folder to write a Helm repository in.", "tarball": TARBALL},
)
def publish(config: str | None = None, to: str | None = None, tarball: str | None = None) -> None:
    """Push the charts to an OCI registry, or write them to a Helm repository folder.

    The project is built and validated first; a tarball is taken as it is. A version that is
    already there is left alone, and an error if its content differs.
    """
    from chartquilt.outputs import publish as publishing
    from chartquilt.workspace import Workspace

    destination = publishing.destination(to)
    workspace = Workspace.open(config, tarball)
    if workspace.build:
        if (report := workspace.report()).fails():
            progress.show(as_text(report, progress.in_colour()))
            raise ChartquiltError("the application has errors; nothing was published")
        workspace.build.sources.finish()
    outcomes = []
    for chart in publishing.publish(workspace.application, destination, workspace.target.helm):
        emit(f"{'published' if chart.is_new else 'unchanged'} {printable(chart.address)}\n")
        outcomes.append(chart.is_new)
    progress.say(f"{count(len(outcomes), 'chart')}, {sum(outcomes)} new")
