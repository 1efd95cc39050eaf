"""The task that looks for newer upstreams."""

from __future__ import annotations

from chartquilt.tasks.command import choice, command, emit


@command(
    "outdated",
    {"source": "Ask only for this source. Default: all.", "format": "text (the default) or json."},
)
def outdated(config: str | None = None, source: str | None = None, format: str = "text") -> int:
    """Show each source's newest stable version, and how its patches would fare there."""
    from chartquilt import api
    from chartquilt.series.outdated import FORMATS

    choice("--format", format, FORMATS)
    outlooks = api.outdated(config, source=source)
    emit(FORMATS[format](outlooks))
    return int(any(one.error for one in outlooks))
