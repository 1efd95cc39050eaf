"""The tasks that look at an application."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chartquilt.base import progress
from chartquilt.tasks.command import choice, command, emit

if TYPE_CHECKING:
    from chartquilt.checks.findings import Report

TARBALL = "Any StarlingX application tarball. Default: the project as it stands."
SERVER = "Let a real, throw-away API server judge every object."
EXPLORE = "Find values that reach the patched lines which no render runs, and check the result."
SINCE = "A git revision, or the tarball that was last shipped. Judge the upgrade from it too."
PROFILE = "A profile from chartquilt.yaml, whose values are added."


@command(
    "validate",
    {
        "tarball": TARBALL,
        "format": "text (the default), json, junit, sarif or github.",
        "strict": "Fail on warnings too.",
        "server": SERVER,
        "explore": EXPLORE,
        "since": f"{SINCE} Report only what is new.",
    },
)
def validate(
    config: str | None = None,
    tarball: str | None = None,
    format: str = "text",
    strict: bool = False,
    server: bool = False,
    explore: bool = False,
    since: str | None = None,
) -> int:
    """Check for all that would break the upload or the install, under every profile."""
    from chartquilt import api
    from chartquilt.checks import formats
    from chartquilt.checks.formats import text

    choice("--format", format, formats.FORMATS)
    report = api.validate(
        config, tarball=tarball, strict=strict, server=server, explore=explore, since=since
    ).report
    if format == "text":
        emit(as_text(report, progress.in_colour(sys.stdout)))
    else:
        emit(formats.write(report, format))
    if format == "github":
        progress.say(text.summary(report))  # Without findings, the log would be empty.
    return int(report.fails())


def as_text(report: Report, colour: bool, full_list: str | None = None) -> str:
    """Return a report as text. `full_list` is the command that shows every finding."""
    from chartquilt.checks.formats import text

    return text.write(report, colour=colour, full_list=full_list)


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
    from chartquilt import api
    from chartquilt.render.listing import as_yaml

    renders = api.render(config, release=release, profile=profile, tarball=tarball)
    for rendered in renders:
        emit(as_yaml(rendered))
    for problem in renders.problems:
        progress.say(f"error: {problem}")
    return int(bool(renders.problems))
