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
    """List every image, and mark those that StarlingX would not find to download."""
    from chartquilt.render.installation import render_app
    from chartquilt.starlingx import image_list as listing
    from chartquilt.workspace import Workspace

    choice("--format", format, ["text", "json"])
    app = render_app(Workspace.open(config, tarball).app(profile))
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
