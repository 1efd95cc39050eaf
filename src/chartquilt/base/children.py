"""Programs that run in the background, with what they say going to a file."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError

Child = subprocess.Popen[bytes]


class Children:
    """Starts programs from any thread, and ends them all."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = env
        self._started: list[Child] = []
        self._closed = False
        self._guard = threading.Lock()

    def start(
        self, command: Sequence[str | Path], log: Path, *, stdin: int = subprocess.DEVNULL
    ) -> Child:
        argv = [str(part) for part in command]
        progress.detail(f"$ {shlex.join(argv)}")
        with self._guard, open(log, "wb") as stream:
            if self._closed:
                raise ChartquiltError("stopped")
            try:
                # In a session of its own, it does not get the terminal's Ctrl-C before we do.
                child = subprocess.Popen(
                    argv, stdin=stdin, stdout=subprocess.DEVNULL, stderr=stream,
                    cwd=self._folder, env=self._env, start_new_session=True,
                )  # fmt: skip
            except OSError as error:
                raise ChartquiltError(f"cannot run {argv[0]}: {error.strerror}") from None
            self._started.append(child)
        return child

    def end(self, grace: float = 0) -> None:
        """End them, and start no more. Each has `grace` seconds to put things in order."""
        with self._guard:
            self._closed = True
        try:
            if grace:
                self._signal(signal.SIGTERM)
                for child in self._started:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(grace)
        finally:
            self._signal(signal.SIGKILL)
            for child in self._started:
                child.wait()

    def _signal(self, number: int) -> None:
        for child in self._started:
            if child.poll() is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, number)


def tail(log: Path, lines: int) -> list[str]:
    with open(log, "rb") as stream:
        stream.seek(max(0, log.stat().st_size - 65536))
        return stream.read().decode(errors="replace").splitlines()[-lines:]
