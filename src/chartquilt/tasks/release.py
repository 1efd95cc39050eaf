"""The tasks around a release: pin the sources, list the images, publish the charts."""

from __future__ import annotations

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count, printable
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.validate import PROFILE, TARBALL, as_text


@command("lock")
def lock(config: str | None = None) -> None:
    """Pin each source and downloaded dependency in chartquilt.lock, as it is today."""
    from chartquilt.project.lock import FILE_NAME, describe
    from chartquilt.project.project import load_project
    from chartquilt.workflow.lock import relock

    result = relock(load_project(config))
    for line in sorted(map(describe, result.before - result.after)):
        progress.say(f"no longer pinned: {line}")
    emit("".join(f"{printable(line)}\n" for line in sorted(map(describe, result.after))))
    new = len(result.after - result.before)
    progress.say(f"{FILE_NAME}: {count(len(result.after), 'pin')}, {new} new")


@command(
    "images", {"tarball": TARBALL, "profile": PROFILE, "format": "text (the default) or json."}
)
def images(
    config: str | None = None,
    tarball: str | None = None,
    profile: str | None = None,
    format: str = "text",
) -> int:
    """List every image, and mark those that StarlingX would not find to download."""
    from chartquilt.render.app import render_app
    from chartquilt.subject import Subject
    from chartquilt.workflow import images as listing

    choice("--format", format, ["text", "json"])
    app = render_app(Subject.open(config, tarball).app(profile))
    found = listing.list_images(app)
    emit(printable(listing.as_text(found)) if format == "text" else listing.as_json(found))
    missed = sum(not image.downloaded for image in found)
    progress.say(f"{count(len(found), 'image')}; StarlingX would not find {missed}")
    problems = [failure.message for failure in app.flux.failures]
    for rendered in app.renders:
        if rendered.error:
            problem = f"{rendered.release.name} does not render: {rendered.error}"
            if rendered.release.disabled:
                progress.warn(f"the list may lack images, as {problem}")
            else:
                problems.append(problem)
    for problem in problems:
        progress.say(f"error: the list may lack images, as {problem}")
    return int(bool(problems))


@command(
    "publish",
    {"to": "oci://HOST/PATH, or a folder to write a Helm repository in.", "tarball": TARBALL},
)
def publish(config: str | None = None, to: str | None = None, tarball: str | None = None) -> None:
    """Push the charts to an OCI registry, or write them to a Helm repository folder.

    The project is built and validated first; a tarball is taken as it is. A version that is
    already there is left alone, and an error if its content differs.
    """
    from chartquilt.subject import Subject
    from chartquilt.workflow import publish as publishing

    destination = publishing.destination(to)
    subject = Subject.open(config, tarball)
    if subject.build:
        if (report := subject.report()).fails():
            progress.show(as_text(report, progress.in_colour()))
            raise ChartquiltError("the application has errors; nothing was published")
        subject.build.sources.finish()
    outcomes = []
    for chart in publishing.publish(subject.bundle, destination, subject.target.helm):
        emit(f"{'published' if chart.is_new else 'unchanged'} {printable(chart.address)}\n")
        outcomes.append(chart.is_new)
    progress.say(f"{count(len(outcomes), 'chart')}, {sum(outcomes)} new")
