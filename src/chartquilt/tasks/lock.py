"""The task that pins sources and dependencies."""

from __future__ import annotations

from chartquilt.base import progress
from chartquilt.base.text import count, printable
from chartquilt.tasks.command import command, emit


@command("lock", {"source": "Move only the pin of this source, or of this downloaded chart."})
def lock(config: str | None = None, source: str | None = None) -> None:
    """Pin each source and downloaded dependency in chartquilt.lock, as it is today."""
    from chartquilt.project.lock import FILE_NAME, describe
    from chartquilt.project.project import load_project
    from chartquilt.series.lock import relock

    result = relock(load_project(config), source)
    for line in sorted(map(describe, result.before - result.after)):
        progress.say(f"no longer pinned: {line}")
    emit("".join(f"{printable(line)}\n" for line in sorted(map(describe, result.after))))
    new = len(result.after - result.before)
    progress.say(f"{FILE_NAME}: {count(len(result.after), 'pin')}, {new} new")
