"""The settings of one run. They travel with it: each thread has its own, and hands them on."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import Popen
from typing import Any

from chartquilt.masking.masker import Masker


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(eq=False)
class RunState:
    """What the threads of one run share, and no other run sees."""

    programs: set[Popen[bytes]] = field(default_factory=set)
    stopped: threading.Event = field(default_factory=threading.Event)
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""
    said: set[str] = field(default_factory=set)
    """The warnings and notes that were printed, so that none is printed twice."""
    runaway_charts: dict[str, str] = field(default_factory=dict)
    """By a chart's digest: the limit that Helm broke on it."""
    masker: Masker = field(default_factory=Masker)

    def stop(self) -> None:
        """Kill the run's programs. Its threads get `Interrupted` at their next check."""
        self.stopped.set()
        for program in list(self.programs):
            if program.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(program.pid, signal.SIGKILL)


class Interrupted(BaseException):
    """Ends a worker thread after Ctrl-C. It is no Exception, so nothing takes it for a result."""


@dataclass(frozen=True)
class Settings:
    """These are the flags that every stage of a run obeys."""

    jobs: int = field(default_factory=_cores)
    verbose: bool = False
    shows_programs: bool = True
    """Whether `verbose` also shows each program that is run."""
    offline: bool = False
    locked: bool = False
    mirror: Path | None = None
    quiet: bool = False
    """Messages go to the logger ``chartquilt``, and nothing is printed."""
    run: RunState = field(default_factory=RunState, compare=False, repr=False)


_DEFAULT = Settings()
_current: ContextVar[Settings] = ContextVar("settings")


def current() -> Settings:
    """Return this thread's settings; the defaults outside a run."""
    return _current.get(_DEFAULT)


def run_state() -> RunState:
    """Return what this run remembers.

    Outside a run it is new each time, so nothing is remembered.
    """
    return current().run if _current.get(None) else RunState()


def check_interrupted() -> None:
    """Raise `Interrupted` if the run is ending. A long loop in a worker thread calls this."""
    if current().run.stopped.is_set():
        raise Interrupted


@contextmanager
def override(**changes: Any) -> Iterator[None]:
    """Change the settings for this thread, and for the work that it gives to `parallel`.

    The outermost one begins a run.
    """
    if _current.get(None) is None:
        changes.setdefault("run", RunState())
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)
