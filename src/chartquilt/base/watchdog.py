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
    atexit.register(_dismiss, shell)
    return shell


def _dismiss(shell: subprocess.Popen[bytes]) -> None:
    # A forked copy of this process may hold the pipe open.
    with suppress(subprocess.TimeoutExpired):
        shell.communicate(timeout=0.2)
