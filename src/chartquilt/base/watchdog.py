"""End the programs that we started if this process is killed outright.

One small shell waits on a pipe from us. Each line that it reads lists the process groups that are
running. The pipe closes when we are gone, and it then signals the groups of the last line.
"""

from __future__ import annotations

import atexit
import functools
import signal
import subprocess
import threading
from contextlib import suppress

_SCRIPT = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s "${group%:*}" -- "-${group#*:}"; done
"""
_guard = threading.Lock()
_groups: dict[int, signal.Signals] = {}


def watch(group: int, number: signal.Signals) -> None:
    """Have the process group get the signal `number` when this process ends."""
    with _guard:
        _groups[group] = number
        _send()


def forget(group: int) -> None:
    """Stop watching a group, whose id may soon be another's."""
    with _guard:
        if _groups.pop(group, None):
            _send()


def start_afresh() -> None:
    """In a forked copy: let go of the parent's shell and groups."""
    if _shell.cache_info().currsize and (pipe := _shell().stdin):
        pipe.close()
    _shell.cache_clear()
    _groups.clear()


def _dismiss() -> None:
    """End the shell, as the last thing that this process does."""
    if _shell.cache_info().currsize:
        # A forked copy of this process may hold the pipe open.
        with suppress(subprocess.TimeoutExpired):
            _shell().communicate(timeout=0.2)


def _send() -> None:
    line = " ".join(f"{number.name[3:]}:{group}" for group, number in _groups.items())
    # A system without a shell still builds.
    with suppress(OSError):
        pipe = _shell().stdin
        assert pipe is not None
        pipe.write(f"{line}\n".encode())


@functools.cache
def _shell() -> subprocess.Popen[bytes]:
    # In a session of its own, it survives a signal to our whole group.
    shell = subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT], bufsize=0, cwd="/", env={}, start_new_session=True,
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
    )  # fmt: skip
    atexit.register(_dismiss)
    return shell
