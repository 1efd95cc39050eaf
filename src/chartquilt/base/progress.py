"""What a run says on standard error while it works. Bars appear on a terminal only."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TextIO

from chartquilt.base import mask, settings
from chartquilt.base.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


@dataclass
class Recording:
    """What happened during a computation that its cached result must reflect."""

    warnings: list[str] = field(default_factory=list)
    transient: bool = False
    """The result may be another next time, and must not be cached."""


_BAR_SECONDS = 0.3
_REFRESH_SECONDS = 0.1
_guard = threading.Lock()
_display: Progress | None = None
_relay: Callable[[Callable[[], None]], None] | None = None
_recordings: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())


def relay_to(send: Callable[[Callable[[], None]], None]) -> None:
    """In a worker: hand each message to `send`, as a call for the first process to make."""
    global _relay
    _relay = send


def say(message: str) -> None:
    """Write a line, with credentials masked and control characters escaped."""
    if message.startswith("error: "):
        # A further line that began at the margin could pass for a message of its own.
        message = re.sub(r"\n(?!  )", "\n  ", message)
    show(f"{printable(mask.message(message))}\n")


def show(text: str) -> None:
    """Write `text` as it is: its writer has masked and escaped it, and may have added colour."""
    if _relay:
        _relay(partial(show, text))
    elif settings.current().quiet:
        _log(text.rstrip("\n"))
    elif sys.stderr is not None:
        try:
            print(text, end="", file=sys.stderr, flush=True)
        except OSError:  # Nobody reads the log, which is no reason to fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def open_closed_streams() -> None:
    """Point a standard stream that was closed (``>&-``) at /dev/null."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


def _log(text: str) -> None:
    import logging

    logger = logging.getLogger("chartquilt")
    # Without a handler, logging would print a warning by itself.
    if logger.hasHandlers():
        logger.log(logging.WARNING if text.startswith("warning: ") else logging.INFO, "%s", text)


def in_colour(stream: TextIO | None = None) -> bool:
    """Return whether to colour what goes to `stream`, by default standard error."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or _is_terminal(stream or sys.stderr)


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def warn(message: str, *, cached: bool = True) -> None:
    """Print a warning, once in a run. A cached result repeats the warnings that computing it gave.

    Without `cached` it does not: that is for a warning about the machine, not about the input.
    One that begins with ``not checked:`` says what it is, and gets no label.
    """
    if cached and (recordings := _recordings.get()):
        masked = mask.message(message)
        for one in recordings:
            one.warnings.append(masked)
    if _relay:
        _relay(partial(warn, message, cached=cached))
        return
    label = "" if message.startswith("not checked: ") else "warning: "
    say_once(f"{label}{message}".replace("\n", "\n  "))


def say_once(message: str) -> None:
    """Write a line, unless this run has written it already."""
    with _guard:
        printed = settings.run_state().said
        if message in printed:
            return
        printed.add(message)
    say(message)


def mark_transient() -> None:
    """Keep all that is being computed out of the cache: the machine, not the input, decided it."""
    for one in _recordings.get():
        one.transient = True
    if _relay:
        _relay(mark_transient)


@contextmanager
def recording() -> Iterator[Recording]:
    """Record the work inside, that of the threads which it starts included."""
    new = Recording()
    token = _recordings.set((*_recordings.get(), new))
    try:
        yield new
    finally:
        _recordings.reset(token)


def detail(message: str) -> None:
    """Say `message` under ``--verbose``."""
    if not settings.current().verbose:
        return
    if _relay:
        _relay(partial(say, message))
    else:
        say(message)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Add the time spent inside to the stage `name`, for ``--timings``."""
    start = time.perf_counter()
    try:
        yield
    finally:
        _spent(name, time.perf_counter() - start)


def _spent(name: str, seconds: float) -> None:
    if _relay:
        _relay(partial(_spent, name, seconds))
    with _guard:
        spent = settings.current().run.seconds
        spent[name] = spent.get(name, 0.0) + seconds


def take_timings() -> dict[str, float]:
    """Return seconds by stage since the last call."""
    with _guard:
        taken = dict(settings.current().run.seconds)
        settings.current().run.seconds.clear()
    return taken


@contextmanager
def bar(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield the function that moves it on. Bars may nest and share threads."""
    if _relay or settings.current().quiet or not _is_terminal(sys.stderr):
        yield lambda _steps: None
        return
    own = _Bar(label, total)
    ended = threading.Event()
    # The display's own thread would outlast the bar, and no worker is forked beside a thread.
    drawing = threading.Thread(target=own.draw, args=[ended], daemon=True)
    drawing.start()
    try:
        yield own.advance
    finally:
        ended.set()
        drawing.join()
        own.vanish()


@dataclass
class _Bar:
    label: str
    total: int | None
    done: int = 0
    task: TaskID | None = None

    def draw(self, ended: threading.Event) -> None:
        """Show the bar until `ended`. Most work is over before it appears, and would flicker."""
        global _display
        if ended.wait(_BAR_SECONDS):
            return
        with _guard:
            _display = _display or _start_display()
            label = printable(self.label)
            self.task = _display.add_task(label, total=self.total, completed=self.done)
            display = _display
        while not ended.wait(_REFRESH_SECONDS):
            display.refresh()

    def advance(self, steps: int) -> None:
        with _guard:
            self.done += steps
            if _display and self.task is not None:
                _display.advance(self.task, steps)

    def vanish(self) -> None:
        global _display
        with _guard:
            task, self.task = self.task, None
            if _display and task is not None:
                _display.remove_task(task)
                if not _display.tasks:
                    _display.stop()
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
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
