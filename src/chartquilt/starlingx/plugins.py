"""The plugin wheels of an application."""

from __future__ import annotations

import glob
import posixpath

from chartquilt.base.tree import Tree
from chartquilt.project.project import Project


def read_plugins(project: Project) -> Tree:
    """The wheels that `app.plugins` names, by file name."""
    wheels: dict[str, bytes] = {}
    for index, entry in enumerate(project.config.app.plugins):
        pattern = entry if isinstance(entry, str) else entry.path
        keys = ("app", "plugins", index)
        literal = [pattern] if (project.root / pattern).is_file() else []
        paths = literal or sorted(glob.glob(pattern, root_dir=project.root, recursive=True))
        if not paths:
            raise project.error(keys, f"matches no file: {pattern}", next="build the wheel first")
        for path in paths:
            if not path.endswith(".whl"):
                raise project.error(keys, f"matches {path}, but StarlingX loads only .whl files")
            name, data = posixpath.basename(path), project.read(path, keys)
            if wheels.setdefault(name, data) != data:
                raise project.error(keys, f"matches a second, different wheel called {name}")
    return Tree.of(wheels)
