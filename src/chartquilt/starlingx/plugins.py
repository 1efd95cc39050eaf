"""The plugins that `app.plugins` names: wheels, and Python projects to build into wheels."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from chartquilt.base import disk
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.project.config import Plugin
from chartquilt.project.line_ends import tree_as_committed
from chartquilt.project.project import Project
from chartquilt.project.revisions import RevisionCounter
from chartquilt.starlingx.plugin_contents import UNBUILT, describe_folder
from chartquilt.starlingx.wheels import build_wheel
from chartquilt.yaml.data import KeyPath

_PROJECT_FILES = ("pyproject.toml", "setup.py")
# What tools leave at the top of a Python project. It could be large, or change a wheel.
_LEFTOVERS = re.compile(
    r"build|dist|\.?venv|\.(tox|nox|eggs|stestr|\w+_cache)|.*\.egg-info|PKG-INFO|\.coverage"
)


def read_plugins(project: Project, *, build: bool = False, app_version: str = "") -> Tree:
    """Return the wheels by file name.

    Without `build`, a description stands in for a folder's wheel.
    """
    wheels: dict[str, bytes] = {}
    counter = RevisionCounter(project)
    for index, entry in enumerate(project.config.app.plugins):
        plugin = Plugin(path=entry) if isinstance(entry, str) else entry
        keys = ("app", "plugins", index)
        for path in _matches(project, plugin, keys):
            if not (project.root / path).is_dir():
                name, data = posixpath.basename(path), project.read(path, keys)
            elif build:
                version = _version(project, plugin, keys, counter, app_version)
                files = _read_project(project, path, keys)
                name, data = build_wheel(files, path, version, stamp=bool(plugin.version))
            else:
                folder = project.path(path, keys).name
                data = describe_folder(_read_project(project, path, keys), folder)
                name = f"{index}-{folder}{UNBUILT}"
            if wheels.setdefault(name, data) != data:
                raise project.error(keys, f"matches a second, different wheel called {name}")
    return Tree.of(wheels)


def unlisted_plugins(project: Project) -> list[str]:
    """Return where `app.plugins` is empty,
    the folders of the repository that look like a plugin.
    """
    if project.config.app.plugins:
        return []
    # In StarlingX's layout, manifests lie at PACKAGE/SOURCE/manifests, and packages side by side.
    manifests = Path(os.path.normpath(project.root / (project.config.manifests or "")))
    tops = {project.root, *(manifests.parents[2:3] if project.config.manifests else ())}
    found = {
        project.label((top / path).parent)
        for top in tops
        for pattern in ("*k8sapp*", "*k8sapp*/*")
        for name in (*_PROJECT_FILES, "setup.cfg")
        for path in glob.glob(f"{pattern}/{name}", root_dir=top)
    }
    return sorted(found)


def is_python_project(folder: Path) -> bool:
    """Return whether `folder` has a pyproject.toml or a setup.py."""
    return any((folder / name).is_file() for name in _PROJECT_FILES)


def _matches(project: Project, plugin: Plugin, keys: KeyPath) -> Iterator[str]:
    pattern = plugin.path
    literal = [pattern] if (project.root / pattern).exists() else []
    paths = literal or sorted(glob.glob(pattern, root_dir=project.root, recursive=True))
    if not paths:
        raise project.error(
            keys,
            f"matches no file: {pattern}",
            next="name the plugin's Python project, or build the wheel first",
        )
    for path in paths:
        if (project.root / path).is_dir():
            if not is_python_project(project.root / path):
                raise project.error(
                    keys,
                    f"names the folder {path}, which has no pyproject.toml or setup.py",
                    next=f"for wheels that lie in it, write {path.rstrip('/')}/*.whl",
                )
        elif not path.endswith(".whl"):
            raise project.error(keys, f"matches {path}, but StarlingX loads only .whl files")
        elif plugin.version or plugin.revision:
            raise project.error(keys, f"gives a version to {path}, which is built already")
        yield path


def _read_project(project: Project, path: str, keys: KeyPath) -> Tree:
    folder = project.path(path, keys)
    skipped = [one for one in folder.iterdir() if _LEFTOVERS.fullmatch(one.name)]
    files = tree_as_committed(folder, disk.read_folder(folder, skip=skipped))
    files = _with_linked_files(project, folder, files, keys)
    return Tree({name: file for name, file in files.items() if "__pycache__/" not in name})


def _with_linked_files(project: Project, folder: Path, files: Tree, keys: KeyPath) -> Tree:
    """A link that leaves the folder becomes a copy, as it does in the Debian build."""
    folder, result = folder.resolve(), dict(files)
    top = os.path.commonpath([folder, project.root.resolve()])
    for name in (name for name, file in files.items() if file.mode == LINK):
        target = Path(os.path.realpath(folder / name))
        if target.is_relative_to(folder) or not target.exists():
            continue
        if not target.is_relative_to(top) or folder.is_relative_to(target):
            raise project.error(keys, f"holds the link {name}, which leads out of the project")
        del result[name]
        if target.is_dir():
            below = project.read_folder(str(target), keys)
            result |= {f"{name}/{path}": file for path, file in below.items()}
        else:
            result[name] = File(project.read(str(target), keys))
    return Tree(result)


def _version(
    project: Project, plugin: Plugin, keys: KeyPath, counter: RevisionCounter, app_version: str
) -> str:
    """Return its own version as PEP 440 spells it, else the application's numbers: 26.3.7 of
    26.03-7.
    """
    number = counter.count(keys, plugin.revision, plugin.version)
    numbers = re.search(r"\d+([.-]\d+)*", app_version)
    given = plugin.version or (numbers[0].replace("-", ".") if numbers else "0.0.0")
    given = given.replace(PLACEHOLDER, number or "")
    try:
        return str(Version(given))
    except InvalidVersion:
        problem = f"is {given!r}, which is no version of a Python package"
        raise project.error((*keys, "version"), problem, next="write one like 26.03.7") from None
