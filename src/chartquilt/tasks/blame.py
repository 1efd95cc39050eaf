"""The task that says why a field has its value."""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.base import progress
from chartquilt.tasks.command import choice, command, emit
from chartquilt.tasks.validate import PROFILE


@command(
    "blame",
    {
        "release": "Show only this release; may be repeated. Default: all that are enabled.",
        "object": "Show only this object, as Kind/name; may be repeated.",
        "profile": PROFILE,
        "format": "text (the default) or json.",
    },
)
def blame(
    config: str | None = None,
    release: Sequence[str] = (),
    object: Sequence[str] = (),
    profile: str | None = None,
    format: str = "text",
) -> int:
    """Show the rendered objects, each line with the template, value or patch that gave it."""
    from chartquilt import api
    from chartquilt.review.formats.blame import FORMATS

    choice("--format", format, FORMATS)
    result = api.blame(config, release=release, object=object, profile=profile)
    emit(FORMATS[format](result))
    for problem in result.problems:
        progress.say(f"error: {problem}")
    return int(bool(result.problems))
