"""A revision's submodules, at the commits that it names, and empty submodules."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import File, Tree
from chartquilt.sources import git
from chartquilt.tools.git import SUBMODULE_MARK, run_git


def with_submodules(
    repository: Path, commit: str, is_needed: Callable[[Path], bool]
) -> tuple[Tree, dict[Path, str]]:
    """Return the files of `commit` with those of its needed submodules, nested ones too.

    The second result has each submodule's folder whose commit cannot be had, with that commit.
    """
    files = dict(git.tree_of(str(repository), commit, repository))
    missing: dict[Path, str] = {}
    for path, pinned in _submodules(repository, commit):
        folder = repository / path
        if not is_needed(folder):
            continue
        try:
            inner, lacking = with_submodules(folder, pinned, is_needed)
        except ChartquiltError:
            inner, lacking = _from_elsewhere(repository, commit, path, pinned)
        files |= inner.prefixed(path)
        missing |= lacking
    return Tree(files), missing


def with_empty_marked(tree: Tree, folder: Path) -> Tree:
    """Return the files of `folder`, with a `SUBMODULE_MARK` in each submodule that is empty.

    A clone without ``--recursive`` leaves them so, and a chart must not ship without their files.
    """
    if not any((parent / ".gitmodules").is_file() for parent in (folder, *folder.parents)):
        return tree
    listing = run_git(folder, "ls-files", "-z", "--stage", check=False).stdout
    marks = {}
    for pinned, name in re.findall(rb"160000 (\w+) \d\t([^\0]*)\0", listing):
        path = os.fsdecode(name)
        if path != "./" and (folder / path).is_dir() and not any((folder / path).iterdir()):
            marks[f"{path}/{SUBMODULE_MARK}"] = File(pinned + b"\n")
    return tree.changed(marks) if marks else tree


def _submodules(repository: Path, commit: str) -> Iterator[tuple[str, str]]:
    listing = run_git(repository, "ls-tree", "-r", "-z", "--full-tree", commit, search_above=False)
    for pinned, path in re.findall(rb"160000 commit (\w+)\t([^\0]*)\0", listing.stdout):
        yield os.fsdecode(path), pinned.decode()


def _from_elsewhere(
    repository: Path, commit: str, path: str, pinned: str
) -> tuple[Tree, dict[Path, str]]:
    """Read a submodule that was removed or moved since, or whose shallow clone lacks `pinned`."""
    for address in _addresses(repository, commit, path):
        try:
            return git.tree_of(address, pinned, repository), {}
        except ChartquiltError:
            continue
    return Tree(), {repository / path: pinned}


def _addresses(repository: Path, commit: str, path: str) -> Iterator[str]:
    """Yield the clone that git keeps of a submodule, and the remote that the user set up for it."""
    query = "config", "-z", f"--blob={commit}:.gitmodules", "--get-regexp", r"\.path$"
    for entry in run_git(repository, *query, check=False).text.split("\0"):
        key, _, value = entry.partition("\n")
        if value != path:
            continue
        name = key.removeprefix("submodule.").removesuffix(".path")
        yield run_git(repository, "rev-parse", "--git-path", f"modules/{name}").text.strip()
        if url := run_git(repository, "config", f"submodule.{name}.url", check=False).text.strip():
            yield url
