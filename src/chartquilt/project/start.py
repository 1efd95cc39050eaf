"""Write a new project's files. Nothing that exists is ever replaced."""

from __future__ import annotations

import os
import re
from pathlib import Path

from chartquilt.base import disk
from chartquilt.base.errors import UsageError
from chartquilt.base.tree import File, Tree
from chartquilt.yaml import write as yamlwrite


def starter(config: Path, output: str = "starlingx") -> Tree:
    """Return a small project that builds, named after the folder of its configuration file
    `config`.
    """
    everything = disk.read_folder(Path(__file__).with_name("starter"))
    configs = [path for path in everything if "/" not in path]
    # Without releases, nothing takes overrides.
    unused = [path for path in everything if path.startswith("values/") and output == "charts"]
    # The name is also the namespace's, and so a DNS label.
    words = re.findall(r"[a-z0-9]+", config.resolve().parent.name.lower())
    name = yamlwrite.quote("-".join(words)[:50].strip("-") or "hello")
    text = everything[f"{output}.yaml"].data.replace(b"name: hello", f"name: {name}".encode())
    ignore = {"build/.gitignore": File(b"*\n!.gitignore\n")}
    if os.path.lexists(config.parent / "build"):
        ignore = {}
    return everything.changed({}, removed=[*configs, *unused]).changed(
        {config.name: File(text), **ignore}
    )


def write_new(files: Tree, folder: Path) -> None:
    """Write all of `files` below `folder`, or none if anything is in the way."""
    if taken := sorted({found for path in files if (found := _in_the_way(folder, path))}):
        raise UsageError(
            "init never overwrites, and these are in the way:",
            details=[os.path.relpath(path) for path in taken],
            next="run it in an empty folder",
        )
    for path, file in files.items():
        disk.write_atomic(folder / path, file.data)


def _in_the_way(folder: Path, path: str) -> Path | None:
    for parent in reversed(Path(path).parents[:-1]):
        place = folder / parent
        if place.is_symlink() or (place.exists() and not place.is_dir()):
            return place
    return folder / path if os.path.lexists(folder / path) else None
