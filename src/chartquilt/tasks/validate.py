"""The tasks that look at a tarball."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chartquilt.base import progress
from chartquilt.tasks.command import choice, command, emit

if TYPE_CHECKING:
    from chartquilt.checks.findings import Report

TARBALL = "Any StarlingX application tarball. Default: the project as it stands."
PROFILE = "A profile from chartquilt.yaml, whose values are added."


@command(
    "validate",
    {
        "tarball": TARBALL,
        "format": "text (the default), json, junit, sarif or github.",
        "strict": "Fail on warnings too.",
    },
)
def validate(
    config: str | None = None,
    tarball: str | None = None,
    format: str = "text",
    strict: bool = False,
) -> int:
    """Check for all that would break the upload or the install, under every profile."""
    from chartquilt.checks import formats
    from chartquilt.workspace import Workspace

    choice("--format", format, formats.FORMATS)
    report = Workspace.open(config, tarball).report(strict=strict)
    if format == "text":
        emit(as_text(report, progress.in_colour(sys.stdout)))
    else:
        emit(formats.write(report, format))
    return int(report.fails())


def as_text(report: Report, colour: bool) -> str:
    from chartquilt.checks.formats import text

    return text.write(report, colour=colour)


@command(
    "render",
    {
        "release": "Print only this release; may be repeated. Default: every enabled one.",
        "profile": PROFILE,
        "tarball": TARBALL,
    },
)
def render(
    config: str | None = None,
    release: Sequence[str] = (),
    profile: str | None = None,
    tarball: str | None = None,
) -> int:
    """Print the objects that Flux would install, hooks included, as YAML."""
    from chartquilt.render.installation import render_app
    from chartquilt.render.listing import as_yaml
    from chartquilt.workspace import Workspace

    app = Workspace.open(config, tarball).app(profile)
    app = render_app(app, release or [one.name for one in app.releases if not one.disabled])
    problems = [failure.message for failure in app.flux.failures]
    for rendered in app.renders:
        emit(as_yaml(rendered))
        name = rendered.release.name
        missing = [p for p in rendered.release.values.problems if p.missing not in app.external]
        if cause := rendered.error or next((problem.message for problem in missing), None):
            problems.append(f"{name}: {cause}")
    for problem in problems:
        progress.say(f"error: {problem}")
    return int(bool(problems))
