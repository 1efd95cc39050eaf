"""The one subprocess runner: no shell, a time limit, quiet on success."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import limits, progress, settings
from chartquilt.base.errors import ChartquiltError

_STARVED = re.compile(
    rb"\b(write|open|mkdir|close) \S+: "
    rb"(no space left on device|disk quota exceeded|file too large|too many open files)"
    rb"|fatal error: (runtime: )?out of memory"
)
_guard = threading.Lock()


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


def run(
    command: Sequence[str | Path],
    *,
    input: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    timeout: float | None = None,
    check: bool = True,
    nice: int = 0,
) -> Result:
    """Run `command` to its end. `env` lies over ours, and None there removes a variable.

    `nice` lowers its priority; it is for a program that never asks for the terminal.

    A program that a signal or the machine's limits ended is an error even without `check`: its
    output is no answer, and must not be cached as one.
    """
    argv = [str(part) for part in command]
    name = Path(argv[0]).name
    seconds = limits.TOOL_SECONDS if timeout is None else timeout
    merged = {k: v for k, v in {**os.environ, **(env or {})}.items() if v is not None}
    progress.detail(f"$ {shlex.join(argv)}")
    pipe = subprocess.PIPE
    try:
        with _guard:
            if settings.current().run.stopped.is_set():
                raise ChartquiltError(f"{name} was not started: the run is ending")
            # Its own session or group lets us end the program together with all that it started.
            # Linux weighs priorities only within one session.
            child = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=merged,
                start_new_session=not nice, process_group=0 if nice else None,
            )  # fmt: skip
            settings.current().run.programs.add(child)
    except OSError as error:
        raise ChartquiltError(f"cannot run {argv[0]}: {error.strerror}") from None
    with child:
        try:
            if nice:
                with suppress(OSError):
                    os.setpriority(os.PRIO_PGRP, child.pid, os.nice(0) + nice)
            stdout, stderr = child.communicate(input, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise ChartquiltError(
                f"{name} ran longer than the limit of {seconds:g} s and was stopped",
                details=[f"$ {shlex.join(argv)}"],
            ) from None
        finally:
            _end(child)
    result = Result(child.returncode, stdout, stderr.decode(errors="replace"))
    if result.status and (check or result.status < 0 or _STARVED.search(stderr + stdout)):
        output = (result.stderr or result.text).strip().splitlines()[-20:]
        raise ChartquiltError(
            f"{name} failed with status {result.status}", details=[f"$ {shlex.join(argv)}", *output]
        )
    return result


@contextmanager
def stopping() -> Iterator[None]:
    """End the programs that this run is waiting for, and start no other while inside."""
    with _guard:
        settings.current().run.stopped.set()
        children = list(settings.current().run.programs)
    try:
        for child in children:
            _end(child)
        yield
    finally:
        settings.current().run.stopped.clear()


def _end(child: subprocess.Popen[bytes]) -> None:
    with _guard:
        settings.current().run.programs.discard(child)
    if child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
