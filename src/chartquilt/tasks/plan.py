"""The task that shows the install order."""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.base import progress
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.validate import PROFILE, TARBALL


@command(
    "plan",
    {
        "format": "tree (the default), json or mermaid.",
        "release": "Show only this release; may be repeated. Default: all.",
        "profile": PROFILE,
        "tarball": TARBALL,
    },
)
def plan(
    config: str | None = None,
    format: str = "tree",
    release: Sequence[str] = (),
    profile: str | None = None,
    tarball: str | None = None,
) -> int:
    """Show the install order: releases, hooks, and what waits for what."""
    from chartquilt.order.plan import make_plan, narrowed
    from chartquilt.order.views import FORMATS
    from chartquilt.render.installation import render_app
    from chartquilt.workspace import Workspace

    choice("--format", format, FORMATS)
    app = render_app(Workspace.open(config, tarball).app(profile))
    whole = make_plan(app)
    emit(FORMATS[format](narrowed(whole, release) if release else whole))
    problems = [failure.message for failure in app.flux.failures]
    for rendered in app.renders:
        shown = rendered.release.name in release if release else not rendered.release.disabled
        if rendered.error and shown:
            problems.append(f"{rendered.release.name}: {rendered.error}")
    for problem in problems:
        progress.say(f"error: {problem}")
    return int(bool(problems))
