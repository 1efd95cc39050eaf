"""Every public name of version 0.1.0 imports from its old path, and takes its old parameters."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import CHARTQUILT, ROOT

NAMES = Path(__file__).with_name("names-0.1.0.txt")
# In a process of its own, as the old members stay on our classes once they are asked for.
CHECK = Path(__file__).with_name("check_names.py")


def test_the_frozen_list_holds():
    result = subprocess.run([sys.executable, CHECK, NAMES], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("", "")


def test_the_check_notices_what_is_gone(tmp_path):
    (tmp_path / "names").write_text("chartquilt.base.cache\n  gone()\n  get(other)\n")
    result = subprocess.run([sys.executable, CHECK, tmp_path / "names"], capture_output=True)
    assert len(result.stdout.splitlines()) == 2


def test_what_never_existed_does_not_import():
    with pytest.raises(subprocess.CalledProcessError):
        subprocess.check_output(
            [sys.executable, "-c", "import chartquilt.never"], stderr=subprocess.DEVNULL
        )


def test_a_task_does_not_load_the_old_paths():
    command = [sys.executable, "-X", "importtime", CHARTQUILT, "validate"]
    loaded = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert "chartquilt.workspace" in loaded
    assert "chartquilt.compat" not in loaded
