"""Run chartquilt as a user does, on files that a test lays out."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
CHARTQUILT = str(Path(sys.executable).with_name("chartquilt"))


def write(folder, files):
    """Write {path: text or bytes} below `folder`. Text is dedented; None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            text = isinstance(content, str)
            path.write_bytes(dedent(content).lstrip("\n").encode() if text else content)
    return Path(folder)


def chartquilt(folder, *arguments, status=0, env=None, input=None):
    """Run the console program in `folder`, and require `status` (None takes any)."""
    result = subprocess.run(
        [CHARTQUILT, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
        input=input or "",
        capture_output=True,
        encoding="utf-8",
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert status in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
    return result


def git(folder, *arguments):
    identity = ["-c", "user.name=chartquilt tests", "-c", "user.email=tests@chartquilt.invalid"]
    command = ["git", *identity, "-c", "init.defaultBranch=main", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def commit_all(folder, message="Change"):
    """Commit everything in `folder`, making the repository if need be; return the commit."""
    if not Path(folder, ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")
