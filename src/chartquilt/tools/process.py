"""Start and end other programs: without a shell, within limits, and never outliving us."""

from __future__ import annotations

import functools
import os
import re
import select
import selectors
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chartquilt.base import limits, progress, settings, watchdog
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import shorten

Child = subprocess.Popen[bytes]

_DISK_FULL = re.compile(
    rb"\b(write|open|mkdir|close) \S+: "
    rb"(no space left on device|disk quota exceeded|file too large|too many open files)"
)
_GO_CRASH = re.compile(
    rb"(?m)^(fatal error: (runtime: )?(out of memory|cannot allocate memory)"
    rb"|runtime: out of memory|(?P<stack>fatal error: stack overflow))"
)
_CHECK_SECONDS = 0.1
_CHATTY, _GATHER_SECONDS = 20, 0.002
# Nothing can listen on port 0, and without a PATH no git or ssh is found.
_NO_NETWORK: dict[str, str | None] = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), "http://127.0.0.1:0"),
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy", "NO_PROXY", "no_proxy")),
    "PATH": os.devnull,
}

SHORT_LIVED = {
    # By default, a run of under a second spends a third of its time on garbage.
    "GOGC": "800",
    "GOMEMLIMIT": "1GiB",
    "GOMAXPROCS": "1",
    "GODEBUG": "asyncpreemptoff=1",
    # Helm and flux hold kubectl, which at each start unpacks its help texts in the user's
    # language. Neither prints one, and the French ones are the fewest: 2 ms in place of 25.
    "LC_ALL": "",
    "LC_MESSAGES": "",
    "LANG": "fr_FR.UTF-8",
}
"""The environment in which a short run of Helm, kustomize or flux takes least time."""


@dataclass(frozen=True)
class Result:
    """The exit status and the output of a program that has ended."""

    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        """The standard output, decoded."""
        return self.stdout.decode(errors="replace")


class LimitError(ChartquiltError):
    """A program was stopped because it took too much time or memory, or printed too much."""


def run(
    command: Sequence[str | Path],
    *,
    input: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    timeout: float | None = None,
    check: bool = True,
    nice: int = 0,
    bounded: bool = False,
    network: bool = True,
) -> Result:
    """Run `command` to its end. `env` is added to our environment; None removes a variable.

    `timeout` is time on the clock. Without it, the limits for a tool's CPU time and hang apply.
    `nice` lowers its priority. `bounded` limits its memory and output too, for a program that
    works on a stranger's input. Without `network` it gets no PATH, a proxy that leads nowhere
    and, where Linux allows it, an empty network namespace.

    A program that a signal, a limit or a full disk ended is an error even without `check`: its
    output is no answer, and nothing that depends on it is cached.
    """
    argv = [str(part) for part in command]
    name, shown = Path(argv[0]).name, f"$ {shlex.join(argv)}"
    changes = {**(env or {}), **({} if network else _NO_NETWORK)}
    merged = {k: v for k, v in {**os.environ, **changes}.items() if v is not None}
    wrapper = () if network else _without_network()
    state, pipe = settings.current().run, subprocess.PIPE
    settings.check_interrupted()
    child = start([*wrapper, *argv], cwd, merged, nice=nice, stdin=pipe, stdout=pipe, stderr=pipe)
    with child:
        try:
            state.programs.add(child)
            settings.check_interrupted()
            stdout, stderr = _communicate(child, name, input, timeout, bounded)
        finally:
            state.programs.discard(child)
            kill(child)
    settings.check_interrupted()
    result = Result(child.returncode, stdout, stderr.decode(errors="replace"))
    if not result.status:
        return result
    if crash := _GO_CRASH.search(stderr):
        raise _over_limit(f"{name} ran out of {'stack ' if crash['stack'] else ''}memory")
    full = _DISK_FULL.search(stderr + stdout)
    if full or result.status < 0:
        progress.mark_transient()
    elif not check:
        return result
    output = (result.stderr or result.text).strip().splitlines()[-20:]
    advice = None
    if full and os.fsencode(tempfile.gettempdir()) in full[0] and b"too " not in full[2]:
        advice = f"free some space in {tempfile.gettempdir()}, or set TMPDIR to another folder"
    raise ChartquiltError(
        f"{name} failed with status {result.status}",
        details=map(shorten, [shown, *output]),
        next=advice,
    )


def start(
    command: Sequence[str | Path],
    cwd: Path | None,
    env: Mapping[str, str],
    *,
    nice: int = 0,
    if_orphaned: signal.Signals = signal.SIGKILL,
    **streams: Any,
) -> Child:
    """Start a program in a process group of its own; `kill` must follow, however it ends.

    The group gets the signal `if_orphaned` if this process dies first.
    """
    argv = [str(part) for part in command]
    if settings.current().shows_programs:
        progress.detail(f"$ {shlex.join(argv)}")
    try:
        # Linux weighs priorities only within one session, so a nice program stays in ours.
        child = subprocess.Popen(
            argv, cwd=cwd, env=env, **streams,
            start_new_session=not nice, process_group=0 if nice else None,
        )  # fmt: skip
    except OSError as error:
        progress.mark_transient()
        raise ChartquiltError(f"cannot run {argv[0]}: {error.strerror}") from None
    watchdog.watch(child.pid, if_orphaned)
    if nice:
        with suppress(OSError):
            os.setpriority(os.PRIO_PGRP, child.pid, os.nice(0) + nice)
    return child


def send_signal(child: Child, number: signal.Signals) -> None:
    """Signal a program and all that it started, unless it is known to have ended."""
    if child.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)


def kill(child: Child) -> None:
    """End a program and all that it started, and wait until it is gone."""
    send_signal(child, signal.SIGKILL)
    watchdog.forget(child.pid)
    child.wait()


def _communicate(
    child: Child, name: str, input: bytes, timeout: float | None, bounded: bool
) -> tuple[bytes, bytes]:
    """Like ``Popen.communicate``, which cannot stop at a size."""
    assert child.stdin and child.stdout and child.stderr  # noqa: PT018
    chunks: dict[object, list[bytes]] = {child.stdout: [], child.stderr: []}
    unsent, printed, began = memoryview(input), 0, time.monotonic()
    seconds = limits.TOOL_WALL_SECONDS if timeout is None else timeout
    too_long = f"{name} ran longer than the limit of {seconds:g} s and was stopped"
    next_check = began + _CHECK_SECONDS
    with selectors.PollSelector() as selector:
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ)
        selector.register(child.stderr, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select(_CHECK_SECONDS):
                if key.fileobj is child.stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[: select.PIPE_BUF]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, 65536):
                    chunks[key.fileobj].append(chunk)
                    printed += len(chunk)
                    # To wake for each line of a long log would cost more than writing it does.
                    if len(chunk) < select.PIPE_BUF and len(chunks[key.fileobj]) > _CHATTY:
                        time.sleep(_GATHER_SECONDS)
                else:
                    selector.unregister(key.fileobj)
            if bounded and printed > limits.TOOL_OUTPUT_BYTES:
                size = limits.in_mib(limits.TOOL_OUTPUT_BYTES)
                raise _over_limit(f"{name} printed more than the limit of {size} and was stopped")
            if (now := time.monotonic()) < next_check:
                continue
            next_check = now + _CHECK_SECONDS
            if now - began > seconds:
                raise _over_limit(too_long)
            if timeout is None and _cpu_seconds_of(child) > limits.TOOL_SECONDS:
                most = f"{limits.TOOL_SECONDS:g} s of CPU time"
                raise _over_limit(f"{name} ran longer than the limit of {most} and was stopped")
            if bounded and _memory_of(child) > limits.TOOL_MEMORY_BYTES:
                size = limits.in_mib(limits.TOOL_MEMORY_BYTES)
                raise _over_limit(f"{name} took more memory than the limit of {size}")
    try:
        child.wait(max(began + seconds - time.monotonic(), _CHECK_SECONDS))
    except subprocess.TimeoutExpired:
        raise _over_limit(too_long) from None
    return b"".join(chunks[child.stdout]), b"".join(chunks[child.stderr])


def _over_limit(message: str) -> LimitError:
    progress.mark_transient()
    return LimitError(message)


def _cpu_seconds_of(child: Child) -> float:
    """Return the user and system time that a program has used; 0 where there is no /proc."""
    try:
        # The program's name, in brackets, may hold spaces. See proc_pid_stat(5).
        fields = Path(f"/proc/{child.pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return 0
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")


def _memory_of(child: Child) -> int:
    """Resident bytes; 0 where there is no /proc. An rlimit would count what Go only reserves."""
    try:
        pages = Path(f"/proc/{child.pid}/statm").read_bytes().split()[1]
    except (OSError, IndexError):
        return 0
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


@functools.cache
def _without_network() -> tuple[str, ...]:
    """Return the command that starts another in an empty network namespace; none if that is
    refused.
    """
    if unshare := shutil.which("unshare"):
        for flags in (["--net"], ["--map-root-user", "--net"]):
            with suppress(ChartquiltError):
                run([unshare, *flags, "--", unshare, "--version"])
                return unshare, *flags, "--"
    return ()
