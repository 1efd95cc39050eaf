"""A source's `copy`, `append`, `rename` and `exclude`, which follow its patches in that order."""

from __future__ import annotations

import posixpath
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR, File, Tree, inside
from chartquilt.project.project import Project
from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import dig_list, dig_text

_OWN = "source:"


@dataclass(frozen=True)
class FileOrigin:
    """This says where a file of an arranged source came from."""

    path: str
    in_project: bool = False
    """Whether `path` is a file of the project rather than of the patched source."""
    appended: tuple[int, FileOrigin] | None = None
    """How many lines the file had of its own, and the file that was appended to them."""


@dataclass(frozen=True)
class Arranged:
    """This is a source after `copy`, `append`, `rename` and `exclude`."""

    tree: Tree
    moved: dict[str, FileOrigin]
    """Where each copied, extended or renamed file came from."""
    excluded: Tree = field(default_factory=Tree)
    """The files that `exclude` took out."""
    unwanted: frozenset[str] = frozenset()
    """Each ``<chart>/charts/<name>`` that `exclude` names, where a dependency is not there yet."""

    def origin(self, path: str) -> str:
        """Return the path before renaming, or the project's file that `path` was copied from."""
        return self.moved[path].path if path in self.moved else path

    def line_origin(self, path: str, line: int | None) -> tuple[FileOrigin, int | None]:
        """Return the file that a line of `path` came from, and its number there."""
        origin = self.moved.get(path, FileOrigin(path))
        if line and origin.appended and line > origin.appended[0]:
            return origin.appended[1], line - origin.appended[0]
        return origin, line


# A folder's files by their paths below it, or a single file under "".
_Files = dict[str, tuple[File, FileOrigin]]


@dataclass(frozen=True)
class Arrangement:
    """An arrangement is a source's steps, with the project's files that they need."""

    project: Project
    name: str
    supplied: Mapping[str, _Files]
    """The project's files for each destination of `copy`."""
    appended: Mapping[str, _Files] = field(default_factory=dict)
    """The project's file for each destination of `append`."""

    @property
    def digest(self) -> str:
        """A digest of the steps and of their files."""
        source = self.project.config.sources[self.name]
        steps = [list(step.items()) for step in (source.copy, source.append, source.rename)]
        given = [sorted(one.items()) for one in (*self.supplied.values(), *self.appended.values())]
        optional = self.project.optional_excludes.get(self.name, ())
        return cache.key("arrangement", steps, source.exclude, optional, given)

    def apply(self, tree: Tree) -> Arranged:
        """Carry out the steps on the patched `tree`."""
        source = self.project.config.sources[self.name]
        if not (source.copy or source.append or source.rename or source.exclude):
            return Arranged(tree, {})
        files = {path: (file, FileOrigin(path)) for path, file in tree.items()}
        for target, given in source.copy.items():
            at = "copy", target
            taken = self.supplied.get(target) or self._take(files, given.removeprefix(_OWN), at)
            self._put(files, taken, given.removeprefix(_OWN), target, at)
        for target, given in source.append.items():
            self._append(files, given, target)
        for old, new in source.rename.items():
            taken = self._take(files, old, ("rename", old))
            for below in taken:
                del files[_join(self._inside(old, ("rename", old)), below)]
            self._put(files, taken, old, new, ("rename", old))
        paths, unwanted = self._excluded(files, source.exclude)
        excluded = Tree({path: files.pop(path)[0] for path in paths})
        moved = {path: origin for path, (_, origin) in files.items() if origin != FileOrigin(path)}
        tree = Tree({path: file for path, (file, _) in files.items()})
        return Arranged(tree, moved, excluded, frozenset(unwanted))

    def _error(self, at: tuple[str, str | int], problem: str) -> UsageError:
        return self.project.error(("sources", self.name, *at), problem)

    def _inside(self, path: str, at: tuple[str, str | int]) -> str:
        clean = inside(path)
        if clean is None:
            raise self._error(at, f"names {path}, which leads outside the source")
        return clean

    def _take(self, files: _Files, given: str, at: tuple[str, str]) -> _Files:
        path = self._inside(given, at)
        if path in files:
            return {"": files[path]}
        prefix = f"{path}/" if path else ""
        taken = {p.removeprefix(prefix): one for p, one in files.items() if p.startswith(prefix)}
        if not taken and at[0] == "copy":
            taken = _globbed(files, path)
        if not taken:
            near = did_you_mean(path, {*files, *_folders(files)})
            raise self._error(at, f"names {given}, which the source does not have{near}")
        return taken

    def _put(
        self, files: _Files, taken: _Files, given: str, target: str, at: tuple[str, str]
    ) -> None:
        place = self._inside(target, at)
        # As with cp and mv, a file that is sent to a folder keeps its name.
        if "" in taken and (not place or target.endswith("/") or place in _folders(files)):
            place = _join(place, posixpath.basename(given))
        files.update({_join(place, below): one for below, one in taken.items()})
        if clashes := _folders(files).intersection(files):
            raise self._error(at, f"would make {min(clashes)} both a file and a folder")

    def _append(self, files: _Files, given: str, target: str) -> None:
        at = "append", target
        taken = self.appended.get(target) or self._take(files, given.removeprefix(_OWN), at)
        extended = self._take(files, target, at)
        for name, found in ((given, taken), (target, extended)):
            if "" not in found or found[""][0].mode == LINK:
                raise self._error(at, f"names {name}, which is not a plain file")
        (file, origin), (more, its_origin) = extended[""], taken[""]
        origin = replace(origin, appended=(file.data.count(b"\n"), its_origin))
        files[self._inside(target, at)] = File(file.data + more.data, file.mode), origin

    def _excluded(self, files: _Files, globs: Sequence[str]) -> tuple[set[str], set[str]]:
        """Return the files that `globs` name, and the dependencies that they name instead."""
        excluded: set[str] = set()
        unwanted: set[str] = set()
        for index, glob in enumerate(globs):
            parts = self._inside(glob, ("exclude", index)).split("/")
            matched = [path for path in files if _matches(parts, path.split("/"))]
            excluded.update(matched)
            if matched or glob in self.project.optional_excludes.get(self.name, ()):
                continue
            named = [path for path in _dependencies(files) if _matches(parts, path.split("/"))]
            if not named:
                raise self._error(("exclude", index), f"is {glob}, which matches nothing")
            unwanted.update(named)
        return excluded, unwanted


def arrangement(project: Project, name: str) -> Arrangement:
    """Return the steps of the source `name`, with the project's files that they need."""
    source = project.config.sources[name]
    copied, appended = (
        {
            target: _read(project, given, ("sources", name, key, target))
            for target, given in steps.items()
            if not given.startswith(_OWN)
        }
        for key, steps in (("copy", source.copy), ("append", source.append))
    )
    return Arrangement(project, name, copied, appended)


def _read(project: Project, given: str, keys: tuple[str, ...]) -> _Files:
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


def _globbed(files: _Files, path: str) -> _Files:
    """Return what the glob in the last part of `path` matches, by path below the glob's folder."""
    folder, glob = posixpath.split(path)
    prefix = f"{folder}/" if folder else ""
    below = {p.removeprefix(prefix): one for p, one in files.items() if p.startswith(prefix)}
    return {p: one for p, one in below.items() if fnmatchcase(p.partition("/")[0], glob)}


def _dependencies(files: _Files) -> Iterator[str]:
    """Yield the folder that each dependency of each chart has as a subchart."""
    for path, (file, _) in files.items():
        folder, name = posixpath.split(path)
        if name in ("Chart.yaml", "requirements.yaml"):
            with suppress(ChartquiltError):  # Packaging reports it.
                for one in dig_list(yamlread.load(file.data, path), "dependencies"):
                    yield _join(folder, f"charts/{dig_text(one, 'name')}")


def _join(folder: str, below: str) -> str:
    return f"{folder}/{below}".strip("/")


def _folders(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _matches(glob: Sequence[str], path: Sequence[str]) -> bool:
    """Return whether `glob` names `path` or a folder above it. ``**`` stands for any folders."""
    if not glob:
        return True
    if glob[0] == "**":
        return any(_matches(glob[1:], path[skipped:]) for skipped in range(len(path)))
    return bool(path) and fnmatchcase(path[0], glob[0]) and _matches(glob[1:], path[1:])
