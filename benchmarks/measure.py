"""Run one chartquilt command as a user does, and measure it from outside. It needs Linux."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError

_PROGRAM = Path(sys.executable).with_name("chartquilt")
_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Measure:
    seconds: float
    main_share: float
    """The first process's part of all CPU time, that of workers and of Helm included."""
    megabytes: float
    """The peak of our own processes together, with shared pages counted once; 0 if not watched."""


def measure(arguments: Sequence[str], project: Path, cache: Path, *, memory: bool) -> Measure:
    """Watching the `memory` takes time, so the seconds of such a run are somewhat high."""
    env = os.environ | {"CHARTQUILT_CACHE": str(cache)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    peak = 0
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        command = [str(_PROGRAM), *arguments, *_shared_flags()]
        with subprocess.Popen(command, cwd=project, env=env, stdout=log, stderr=log) as child:
            # An ended process keeps its times until it is reaped.
            ended = os.WEXITED | os.WNOWAIT | (os.WNOHANG if memory else 0)
            while not os.waitid(os.P_PID, child.pid, ended):
                peak = max(peak, sum(_own_kilobytes(child.pid)))
                time.sleep(_SAMPLE_SECONDS)
            seconds = time.perf_counter() - start
            fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
            ticks = [int(field) for field in fields[11:15]]
        log.seek(0)
        said = log.read().decode(errors="replace")
    # A build that is rejected for its findings has done all the work.
    if child.returncode and not re.search(r"\d+ errors?, \d+ warnings?", said):
        raise ChartquiltError(f"{arguments[0]} failed", details=said.splitlines()[-10:])
    return Measure(seconds, sum(ticks[:2]) / sum(ticks), peak * 1024 / 1e6)


def _shared_flags() -> Iterator[str]:
    """Yield the flags of the benchmark that each timed command gets too."""
    given = settings.current()
    yield f"--jobs={given.jobs}"
    if given.offline:
        yield "--offline"
    if given.locked:
        yield "--locked"
    if given.mirror:
        yield f"--mirror={given.mirror.resolve()}"


def _own_kilobytes(pid: int) -> Iterator[int]:
    """For the process and each of its workers."""
    with suppress(OSError):
        if os.path.samefile(f"/proc/{pid}/exe", sys.executable):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            yield from map(int, re.findall(r"(?m)^Pss: +(\d+)", rollup))
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                yield from _own_kilobytes(int(child))
