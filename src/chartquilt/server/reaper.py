"""A program that removes a folder once its parent was killed outright: ``reaper.py FOLDER``.

It reads its input, which ends only when the parent is gone.
"""

import shutil
import sys
import time

if __name__ == "__main__":
    sys.stdin.read()
    # A server that is dying may still add a file.
    for _ in range(50):
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        time.sleep(0.02)
