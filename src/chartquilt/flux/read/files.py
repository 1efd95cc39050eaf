"""The files that Flux may read: those of a Tree, of the project's folder, or of an artifact."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, File, Tree, inside
from chartquilt.project.project import Project


class Files(ABC):
    """These are the files that Flux may read.

    Paths are relative and normalised, and the root is ``.``.
    """

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """Return the content of a file; None where there is none,
        or where the path leads outside.
        """

    @abstractmethod
    def below(self, folder: str) -> list[str]:
        """Return the paths of all files below `folder`, sorted."""

    def is_folder(self, path: str) -> bool:
        """Return whether any readable file lies below `path`."""
        # Reading a file keeps the folder in what `ProjectFiles` records.
        return any(self.read(one) is not None for one in self.below(path))

    def holds(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        """Return whether `pattern` occurs in the file at `path`."""
        return pattern.search(self.read(path) or b"") is not None

    def member(self, path: str) -> str:
        """Return the name by which a finding points at `path`."""
        return path

    def is_link(self, path: str) -> bool:
        """Return whether `path` itself is a symbolic link."""
        return False

    def why_absent(self, path: str) -> str:
        """Return a clause on why Flux does not get a `path` that the repository has, if it has."""
        return ""


class TreeFiles(Files):
    """These are the files of a Tree, with its links followed."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def read(self, path: str) -> bytes | None:
        try:
            file = self._tree.get(self._tree.resolve(path))
        except ChartquiltError:
            return None
        return file.data if file else None

    def below(self, folder: str) -> list[str]:
        return [path for path in self._tree if _is_below(path, folder)]

    def is_link(self, path: str) -> bool:
        return path in self._tree and self._tree[path].mode == LINK


class ProjectFiles(Files):
    """The project's folder. Only what is asked for is read, and `recorded` keeps it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._root = project.root.resolve()
        self.recorded: dict[str, File] = {}

    def read(self, path: str) -> bytes | None:
        if path not in self.recorded:
            if not os.path.isfile(f"{self._root}/{path}") or self._place(path) is None:
                return None
            self.recorded[path] = File(self._project.read(path, ("manifests",)))
        return self.recorded[path].data

    def is_link(self, path: str) -> bool:
        if inside(path) is None or not os.path.islink(f"{self._root}/{path}"):
            return False
        self.recorded[path] = File(os.fsencode(os.readlink(self._root / path)), LINK)
        return True

    def below(self, folder: str) -> list[str]:
        place = self._place(folder)
        if place is None:
            return []
        found = []
        for parent, folders, names in os.walk(place):
            ours = ("build", ".venv", ".git") if parent == str(self._root) else (".git",)
            folders[:] = [name for name in folders if name not in ours]
            within = os.path.join(folder, os.path.relpath(parent, place))
            found += [os.path.normpath(os.path.join(within, name)) for name in names]
        return sorted(path for path in found if path != self._project.file.name)

    def holds(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        """Search a file for `pattern`. A file that is only searched, in vain, is not recorded."""
        was_read, found = path in self.recorded, super().holds(path, pattern)
        if not (was_read or found):
            self.recorded.pop(path, None)
        return found

    def _place(self, path: str) -> Path | None:
        if inside(path) is None or ".git" in path.split("/"):
            return None
        place = Path(os.path.realpath(self._root / path))
        return place if place.is_relative_to(self._root) else None


class ArtifactFiles(Files):
    """Files of `source` under other paths, as an ArtifactGenerator copies them."""

    def __init__(self, source: Files, copied: Mapping[str, str]) -> None:
        self._source, self._copied = source, copied

    def read(self, path: str) -> bytes | None:
        return self._source.read(self._copied[path]) if path in self._copied else None

    def below(self, folder: str) -> list[str]:
        return sorted(path for path in self._copied if _is_below(path, folder))

    def member(self, path: str) -> str:
        return self._source.member(self._copied.get(path, path))


def glob_matches(pattern: str, path: str) -> bool:
    """Match as an ArtifactGenerator does: ``*`` stays within a folder, and ``**`` does not."""
    return _glob_regex(pattern).fullmatch(path) is not None


@lru_cache(maxsize=1024)
def _glob_regex(pattern: str) -> re.Pattern[str]:
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(part: re.Match[str]) -> str:
        text = part[0]
        if text[0] == "{" and text[1:]:
            return f"(?:{'|'.join(map(re.escape, text[1:-1].split(',')))})"
        return text if text[0] == "[" and text[1:] else meanings.get(text, re.escape(text))

    parts = r"\*\*/|\*\*+|\{[^{}]+\}|\[(?:\w-\w|[\w.])+\]|."
    try:
        return re.compile(re.sub(parts, translate, pattern))
    except re.error:
        return re.compile(re.escape(pattern))


def _is_below(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")
