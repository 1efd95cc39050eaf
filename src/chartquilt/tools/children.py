"""Programs that run in the background, each with its standard error going to a log file."""

from __future__ import annotations

import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from chartquilt.base.errors import ChartquiltError
from chartquilt.tools import process
from chartquilt.tools.process import Child


class Children:
    """Starts programs from any thread, and ends them all.

    If this process is killed first, they get the signal `if_orphaned`.
    """

    def __init__(
        self, folder: Path, env: Mapping[str, str], if_orphaned: signal.Signals = signal.SIGKILL
    ) -> None:
        self._folder = folder
        self._env = env
        self._if_orphaned = if_orphaned
        self._started: list[Child] = []
        self._closed = False
        self._guard = threading.Lock()

    def start(
        self, command: Sequence[str | Path], log: Path, *, stdin: int = subprocess.DEVNULL
    ) -> Child:
        """Start `command`, with its standard error going to `log`."""
        with self._guard, open(log, "wb") as stream:
            if self._closed:
                raise ChartquiltError("stopped")
            child = process.start(
                command, self._folder, self._env, if_orphaned=self._if_orphaned,
                stdin=stdin, stdout=subprocess.DEVNULL, stderr=stream,
            )  # fmt: skip
            self._started.append(child)
        return child

    def end(self, grace: float = 0) -> None:
        """End every program, and start no more. Each has `grace` seconds after SIGTERM."""
        with self._guard:
            self._closed = True
        try:
            if grace:
                for child in self._started:
                    process.send_signal(child, signal.SIGTERM)
                for child in self._started:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(grace)
        finally:
            for child in self._started:
                process.send_signal(child, signal.SIGKILL)
            for child in self._started:
                process.kill(child)


def tail(log: Path, lines: int) -> list[str]:
    """Return the last `lines` lines of a log file."""
    with open(log, "rb") as stream:
        stream.seek(max(0, log.stat().st_size - 65536))
        return stream.read().decode(errors="replace").splitlines()[-lines:]
