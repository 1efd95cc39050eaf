"""The reviewer's task."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.tasks.command import choice, command, emit

_SIDE = "a tarball, a git revision of the project, or upstream (no patches)."


@command(
    "diff",
    {
        "old": f"The old side: {_SIDE} Default: upstream.",
        "new": f"The new side: {_SIDE} Default: the working tree.",
        "patch": "Show this patch alone, by its name or number.",
        "source": "The source of --patch, where several have such a patch.",
        "release": "Compare only this release; may be repeated.",
        "profile": "A profile from chartquilt.yaml, whose values are added on both sides.",
        "format": "text (the default), markdown, json or html.",
        "output": "Write the result to this file, not to standard output.",
        "files": "Add the diff of the charts' files.",
        "show_secrets": "Do not mask credentials.",
        "exit_code": "Exit with 1 if the sides differ, or a release cannot be compared.",
        "server": "Let a real, throw-away API server judge every update.",
    },
)
def diff(
    config: str | None = None,
    old: str | None = None,
    new: str | None = None,
    patch: str | None = None,
    source: str | None = None,
    release: Sequence[str] = (),
    profile: str | None = None,
    format: str = "text",
    output: str | None = None,
    files: bool = False,
    show_secrets: bool = False,
    exit_code: bool = False,
    server: bool = False,
) -> int:
    """Show what a change does to the objects that reach the cluster, and which patch did what."""
    from chartquilt import api
    from chartquilt.base import disk
    from chartquilt.review import formats

    choice("--format", format, formats.FORMATS)
    if output is not None and Path(output).is_dir():
        raise UsageError(f"--output names {output or '.'}, which is a folder")
    if output is not None and not Path(output).is_absolute():
        disk.refuse_links(Path(), Path(output))
    result = api.diff(
        config,
        old=old,
        new=new,
        patch=patch,
        source=source,
        release=release,
        profile=profile,
        files=files,
        show_secrets=show_secrets,
        server=server,
        patch_lines=format == "html",
    )
    text = formats.write(result, format, colour=output is None and progress.in_colour(sys.stdout))
    if output is None:
        emit(text)
    else:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        with disk.writing(output):
            Path(output).write_bytes(text.encode(errors="surrogateescape"))
        progress.say(f"wrote {output}")
    return int(exit_code and result.differs)
