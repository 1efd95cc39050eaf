"""A source's `copy`, `rename` and `exclude`: what a Debian rules file does after patching."""

from __future__ import annotations

import posixpath
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from chartquilt.base import cache
from chartquilt.base.errors import UsageError, did_you_mean
from chartquilt.base.tree import EXECUTABLE, REGULAR, File, Tree, inside
from chartquilt.project.project import Project

_OWN = "source:"


@dataclass(frozen=True)
class FileOrigin:
    path: str
    in_project: bool = False
    """Whether `path` is a file of the project rather than of the patched source."""


@dataclass(frozen=True)
class Arranged:
    tree: Tree
    moved: dict[str, FileOrigin]
    """Where each copied or renamed file came from."""

    def origin(self, path: str) -> str:
        """The path before renaming, or the project's file that `path` was copied from."""
        return self.moved[path].path if path in self.moved else path


# A file or folder on its way: by path below it, which is "" for a single file.
_Parcel = dict[str, tuple[File, FileOrigin]]


@dataclass(frozen=True)
class Arrangement:
    project: Project
    name: str
    supplied: Mapping[str, _Parcel]
    """The project's files for each destination of `copy`."""

    @property
    def digest(self) -> str:
        source = self.project.config.sources[self.name]
        steps = list(source.copy.items()), list(source.rename.items()), source.exclude
        return cache.key("arrangement", steps, [sorted(p.items()) for p in self.supplied.values()])

    def apply(self, tree: Tree) -> Arranged:
        source = self.project.config.sources[self.name]
        if not (source.copy or source.rename or source.exclude):
            return Arranged(tree, {})
        files = {path: (file, FileOrigin(path)) for path, file in tree.items()}
        for target, given in source.copy.items():
            at = "copy", target
            parcel = self.supplied.get(target) or self._take(files, given.removeprefix(_OWN), at)
            self._put(files, parcel, given.removeprefix(_OWN), target, at)
        for old, new in source.rename.items():
            parcel = self._take(files, old, ("rename", old))
            for below in parcel:
                del files[_join(self._inside(old, ("rename", old)), below)]
            self._put(files, parcel, old, new, ("rename", old))
        for path in self._excluded(files, source.exclude):
            del files[path]
        moved = {path: origin for path, (_, origin) in files.items() if origin != FileOrigin(path)}
        return Arranged(Tree({path: file for path, (file, _) in files.items()}), moved)

    def _error(self, at: tuple[str, str | int], problem: str) -> UsageError:
        return self.project.error(("sources", self.name, *at), problem)

    def _inside(self, path: str, at: tuple[str, str | int]) -> str:
        clean = inside(path)
        if clean is None:
            raise self._error(at, f"names {path}, which leads outside the source")
        return clean

    def _take(self, files: _Parcel, given: str, at: tuple[str, str]) -> _Parcel:
        path = self._inside(given, at)
        if path in files:
            return {"": files[path]}
        prefix = f"{path}/" if path else ""
        parcel = {p.removeprefix(prefix): one for p, one in files.items() if p.startswith(prefix)}
        if not parcel and at[0] == "copy":
            parcel = _globbed(files, path)
        if not parcel:
            near = did_you_mean(path, {*files, *_folders(files)})
            raise self._error(at, f"names {given}, which the source does not have{near}")
        return parcel

    def _put(
        self, files: _Parcel, parcel: _Parcel, given: str, target: str, at: tuple[str, str]
    ) -> None:
        place = self._inside(target, at)
        # As with cp and mv, a file that is sent to a folder keeps its name.
        if "" in parcel and (not place or target.endswith("/") or place in _folders(files)):
            place = _join(place, posixpath.basename(given))
        files.update({_join(place, below): one for below, one in parcel.items()})
        if clashes := _folders(files).intersection(files):
            raise self._error(at, f"would make {min(clashes)} both a file and a folder")

    def _excluded(self, paths: Iterable[str], globs: Sequence[str]) -> set[str]:
        excluded: set[str] = set()
        for index, glob in enumerate(globs):
            parts = self._inside(glob, ("exclude", index)).split("/")
            matched = [path for path in paths if _matches(parts, path.split("/"))]
            if not matched:
                raise self._error(("exclude", index), f"is {glob}, which matches nothing")
            excluded.update(matched)
        return excluded


def arrangement(project: Project, name: str) -> Arrangement:
    """The steps of the source `name`, with the project's files that they need."""
    supplied = {
        target: _read(project, given, ("sources", name, "copy", target))
        for target, given in project.config.sources[name].copy.items()
        if not given.startswith(_OWN)
    }
    return Arrangement(project, name, supplied)


def _read(project: Project, given: str, keys: tuple[str, ...]) -> _Parcel:
    path = project.path(given, keys)
    files: Mapping[str, File]
    if path.is_dir():
        files = project.read_folder(given, keys)
    else:
        mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR
        files = {"": File(project.read(given, keys), mode)}
    if not files:
        raise project.error(keys, f"names {given}, which holds no file")
    return {
        below: (file, FileOrigin(project.label(path / below), in_project=True))
        for below, file in files.items()
    }


def _globbed(files: _Parcel, path: str) -> _Parcel:
    """What the glob in the last part of `path` matches, by path below the glob's folder."""
    folder, glob = posixpath.split(path)
    prefix = f"{folder}/" if folder else ""
    below = {p.removeprefix(prefix): one for p, one in files.items() if p.startswith(prefix)}
    return {p: one for p, one in below.items() if fnmatchcase(p.partition("/")[0], glob)}


def _join(folder: str, below: str) -> str:
    return f"{folder}/{below}".strip("/")


def _folders(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _matches(glob: Sequence[str], path: Sequence[str]) -> bool:
    """Whether `glob` names `path` or a folder above it. ``**`` stands for any folders."""
    if not glob:
        return True
    if glob[0] == "**":
        return any(_matches(glob[1:], path[skipped:]) for skipped in range(len(path)))
    return bool(path) and fnmatchcase(path[0], glob[0]) and _matches(glob[1:], path[1:])
