"""One run of a task, or one call of the Python interface: its settings, and its end."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

from chartquilt.base import cache, mask, settings
from chartquilt.base.errors import ChartquiltError, UsageError, from_system


class RunFlags(TypedDict, total=False):
    """The flags that every task which builds has."""

    jobs: int | None
    offline: bool
    locked: bool
    mirror: str | os.PathLike[str] | None
    verbose: bool


@contextmanager
def running(flags: Mapping[str, Any], *, quiet: bool = True) -> Iterator[None]:
    """Run with `flags`. A task that calls the interface stays one run, and goes on printing."""
    if unknown := flags.keys() - RunFlags.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    changes = _checked(
        {name: one for name, one in flags.items() if one is not None and one is not False}
    )
    is_outermost = settings.current().run is _NO_RUN
    if is_outermost:
        cache.bound()  # A wrong one is refused before any work.
        with suppress(OSError, UsageError):  # There may be no cache, or no home for one.
            cache.make_private()
        changes |= {"quiet": quiet, "run": settings.RunState()}
    try:
        with settings.override(**changes):
            try:
                yield
            except ChartquiltError as error:
                mask.mask_error(error)  # The run knows the credentials.
                raise
    except BrokenPipeError:
        raise
    except (OSError, MemoryError) as error:
        raise from_system(error) from error
    finally:
        if is_outermost:
            cache.trim()


_NO_RUN = settings.current().run


def _checked(changes: dict[str, Any]) -> dict[str, Any]:
    if "jobs" in changes:
        jobs = str(changes["jobs"])
        if not jobs.isdecimal() or int(jobs) < 1:
            raise UsageError(f"--jobs takes a whole number of at least 1, not {jobs!r}")
        changes["jobs"] = int(jobs)
    if "mirror" in changes:
        changes["mirror"] = Path(changes["mirror"]).absolute()
        if not changes["mirror"].is_dir():
            raise UsageError(f"--mirror names {changes['mirror']}, which is not a folder")
    return changes
