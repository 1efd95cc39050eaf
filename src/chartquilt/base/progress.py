"""What a run says on standard error while it works. Bars appear on a terminal only."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from chartquilt.base import settings
from chartquilt.base.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_guard = threading.Lock()
_display: Progress | None = None


def say(message: str) -> None:
    show(f"{printable(message)}\n")


def show(text: str) -> None:
    """Write `text` as it is: its writer has escaped the users' part and may have added colour."""
    if settings.current().quiet:
        _log(text.rstrip("\n"))
    else:
        print(text, end="", file=sys.stderr, flush=True)


def _log(text: str) -> None:
    import logging

    logger = logging.getLogger("chartquilt")
    # Without a handler, logging would print a warning by itself.
    if logger.hasHandlers():
        logger.log(logging.WARNING if text.startswith("warning: ") else logging.INFO, "%s", text)


def in_colour(stream: TextIO | None = None) -> bool:
    """Whether to colour what goes to `stream`, by default standard error."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream or sys.stderr).isatty()


def warn(message: str) -> None:
    say(f"warning: {message}")


def detail(message: str) -> None:
    """Say `message` under ``--verbose``."""
    if settings.current().verbose:
        say(message)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Book the time spent inside to `name`, for ``--timings``."""
    start = time.perf_counter()
    try:
        yield
    finally:
        with _guard:
            spent = settings.current().run.seconds
            spent[name] = spent.get(name, 0.0) + time.perf_counter() - start


def take_timings() -> dict[str, float]:
    """Seconds by stage since the last call."""
    with _guard:
        taken = dict(settings.current().run.seconds)
        settings.current().run.seconds.clear()
    return taken


@contextmanager
def bar(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield the function that moves it on. Bars may nest and share threads."""
    if settings.current().quiet or not sys.stderr.isatty():
        yield lambda _steps: None
        return
    global _display
    with _guard:
        display = _display = _display or _start_display()
        task = display.add_task(printable(label), total=total)
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        with _guard:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None


def _start_display() -> Progress:
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
