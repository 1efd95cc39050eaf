"""The task that lists an application's images."""

from __future__ import annotations

from chartquilt.base import progress
from chartquilt.base.text import count, printable
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.validate import PROFILE, TARBALL


@command(
    "images", {"tarball": TARBALL, "profile": PROFILE, "format": "text (the default) or json."}
)
def images(
    config: str | None = None,
    tarball: str | None = None,
    profile: str | None = None,
    format: str = "text",
) -> int:
    """List every image. For StarlingX, mark those that it would not find to download."""
    from chartquilt.outputs import image_list as listing
    from chartquilt.render.installation import render_app
    from chartquilt.workspace import Workspace

    choice("--format", format, ["text", "json"])
    workspace = Workspace.open(config, tarball)
    app = render_app(workspace.app(profile))
    is_downloaded = workspace.output.downloads(app)
    found = listing.marked_images(app, is_downloaded)
    emit(printable(listing.as_text(found)) if format == "text" else listing.as_json(found))
    missed = f"; StarlingX would not find {sum(not image.downloaded for image in found)}"
    progress.say(count(len(found), "image") + (missed if is_downloaded else ""))
    problems = [failure.message for failure in app.flux.failures]
    for skipped in app.flux.skipped:
        progress.warn(f"the list may lack images, as {skipped.message}")
    for rendered in app.renders:
        if rendered.unchecked:
            progress.warn(f"{rendered.release.label} is not checked: {rendered.error}")
        elif rendered.error:
            problem = f"{rendered.release.label} does not render: {rendered.error}"
            if rendered.release.disabled:
                progress.warn(f"the list may lack images, as {problem}")
            else:
                problems.append(problem)
    for problem in problems:
        progress.say(f"error: the list may lack images, as {problem}")
    return int(bool(problems))
