"""Programs that only the tests need. A missing one is installed; nothing is skipped."""

import os
import shutil
import subprocess
from pathlib import Path

from chartquilt.base import disk
from chartquilt.tools import binaries


def debian(program, package=None):
    """The path of `program`, after installing its Debian package where it is missing."""
    if not shutil.which(program):
        with disk.exclusive(binaries.folder() / ".apt.lock"):
            _install(program, package or program)
    return Path(shutil.which(program))


def _install(program, package):
    if shutil.which(program):
        return
    assert shutil.which("apt-get"), f"the tests need {program}: please install {package}"
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    if os.geteuid() != 0:
        apt = ["sudo", "--non-interactive", *apt]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run([*apt, "update"], env=env, check=False)
    subprocess.run([*apt, "install", "-y", "--no-install-recommends", package], env=env, check=True)
