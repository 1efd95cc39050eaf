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
    from chartquilt import api
    from chartquilt.install.views import FORMATS

    choice("--format", format, FORMATS)
    result = api.plan(config, release=release, profile=profile, tarball=tarball)
    emit(FORMATS[format](result))
    for problem in result.problems:
        progress.say(f"error: {problem}")
    return int(bool(result.problems))
