"""A program that clears up after a parent that was killed outright: ``reaper.py FOLDER``.

It reads process ids until its input ends, which it does only when the parent is gone.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    for pid in sys.stdin.read().split():
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(int(pid), signal.SIGKILL)
    # A server that is dying may still add a file.
    for _ in range(100):
        shutil.rmtree(sys.argv[1], ignore_errors=True)
