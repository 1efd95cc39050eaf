"""How a message shows a path, and the output folder that git must not see."""

import os
from contextlib import suppress
from pathlib import Path


def shown(path: Path) -> str:
    """Return `path` as a script in the current folder can use it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def ignore_output(root: Path) -> None:
    """Hide ``build/`` from git, where it would count as uncommitted and raise a revision."""
    folder = root / "build"
    with suppress(OSError):  # A read-only checkout is for the write that follows to report.
        if not folder.is_symlink():
            folder.mkdir(exist_ok=True)
            with open(folder / ".gitignore", "x") as stream:
                stream.write("*\n")
