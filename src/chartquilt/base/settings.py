"""Switches that hold for a whole run, whichever stage asks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    jobs: int = field(default_factory=_cores)
    verbose: bool = False
    offline: bool = False
    locked: bool = False
    mirror: Path | None = None


_stack = [Settings()]


def current() -> Settings:
    return _stack[-1]


@contextmanager
def override(**changes: Any) -> Iterator[None]:
    """Change settings for the whole process, worker threads included."""
    _stack.append(replace(current(), **changes))
    try:
        yield
    finally:
        _stack.pop()
