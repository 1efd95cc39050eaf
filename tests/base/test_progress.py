"""The progress display, on a pseudo-terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

SCRIPT = """
import os, sys, time
from chartquilt.base import progress, settings, parallel
with settings.override(jobs=2):
    with progress.bar("brief"):
        pass
    assert "rich" not in sys.modules
    with progress.bar("long [bold]", 4) as advance:
        advance(1)
        while progress._display is None:
            time.sleep(0.01)
        advance(2)
        progress.warn("odd")
        time.sleep(0.3)
    first = os.getpid()
    print(parallel.in_processes(lambda _: os.getpid() != first, range(8), "")[:2])
"""


def test_a_bar_shows_only_for_long_work_and_leaves_no_thread():
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    command = [sys.executable, "-c", SCRIPT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as child:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
        os.close(ours)
        assert child.stdout.read() == b"[True, True]\n", screen
    assert b"brief" not in screen
    assert all(text in screen for text in (b"long [bold]", b"75%", b"warning: odd"))
