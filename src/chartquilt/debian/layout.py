"""Turn a recipe's moves into a source's settings: where a chart lies, and what is put into it.

Rules files shuffle a chart into a staging folder before they package it. Those moves are traced
back and dropped, so that the settings name the chart where the patches do.

The settings take effect in a fixed order: `copy`, `append`, `rename`, `exclude`. A move that would
have another result in that order is listed as unknown.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from chartquilt.base.tree import inside
from chartquilt.debian.makefile import RecipeLine
from chartquilt.debian.moves import FileMove, names_file
from chartquilt.debian.recipe import Packaging

Supplied = Callable[[str], dict[str, str]]
"""For a path or glob, the project's files that lie there before the recipe starts, by path."""

_EVERYTHING = ("*", "[!.]*")


@dataclass
class Layout:
    """A layout is a chart's folder in its source, with the settings that complete the chart."""

    folder: str
    copy: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    exclude: list[str] = field(default_factory=list)
    unknown: list[RecipeLine] = field(default_factory=list)
    """The steps that change the chart as no setting can."""
    append: dict[str, str] = field(default_factory=dict)
    must_exist: list[str] = field(default_factory=list, compare=False)
    """The entries of `exclude` whose step fails if they match nothing."""


def chart_layout(chart: Packaging, moves: Sequence[FileMove], supplied: Supplied) -> Layout:
    """Return the settings that give `chart` the files which it has when it is packaged."""
    folder, others = _trace(chart.folder, moves[: chart.moves])
    builder = _LayoutBuilder(folder, supplied)
    for move in _reaching(folder, others):
        if not builder.add(move):
            builder.layout.unknown.append(move.step)
    return builder.finish()


def _trace(folder: str, moves: Sequence[FileMove]) -> tuple[str, list[FileMove]]:
    """Return the chart's first place, and the other moves as if it had stayed there."""
    later: list[FileMove] = []
    for move in reversed(moves):
        if move.target and move.target != move.source and _within(folder, move.target):
            later = [_as_before(other, move) for other in later]
            folder = _moved(folder, move.target, move.source)
        else:
            later.insert(0, move)
    return folder, later


def _as_before(later: FileMove, move: FileMove) -> FileMove:
    """Return `later` with the paths that its files had before `move`."""
    assert move.target is not None
    source = _moved(later.source, move.target, move.source)
    target = later.target and _moved(later.target, move.target, move.source)
    return replace(later, source=source, target=target)


def _reaching(folder: str, moves: Sequence[FileMove]) -> list[FileMove]:
    """Return the moves that change the chart, or something that is later put into it."""
    needed = [folder]
    found: list[FileMove] = []
    for move in reversed(moves):
        if move.target is None and _within(folder, move.source):
            continue  # This only clears the place where the chart is then put together.
        fills = move.target is not None and any(_within(move.target, one) for one in needed)
        empties = not move.keeps and any(_within(move.source, one) for one in needed)
        if fills or empties:
            found.insert(0, move)
        if fills:
            needed.append(move.source)
    return found


def _within(path: str, place: str) -> bool:
    """Return whether `path` is `place`, which may end in a glob, or lies below it."""
    parts, pattern = _parts(path), _parts(place)
    return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern))


def _overlap(one: str, other: str) -> bool:
    return _within(one, other) or _within(other, one)


def _parts(path: str) -> list[str]:
    return [] if path == "." else path.split("/")


def _moved(path: str, old: str, new: str) -> str:
    """Return where `path` lies once `old` has become `new`. Both may end in the same glob."""
    if not _within(path, old):
        return path
    depth = len(_parts(old))
    if "*" in new:
        new = posixpath.dirname(new) or "."
        depth -= 1
    return posixpath.normpath(posixpath.join(new, *_parts(path)[depth:]))


class _LayoutBuilder:
    """The builder takes moves in order. Each method for one returns whether settings can say it."""

    def __init__(self, folder: str, supplied: Supplied) -> None:
        self.layout = Layout(folder)
        self.supplied = supplied
        self.generated: list[str] = []
        """The files that an unknown step writes, and that the source therefore lacks."""

    def finish(self) -> Layout:
        """Return the layout, without the removals that lie outside the chart."""
        layout = self.layout
        layout.exclude = [path for path in layout.exclude if _within(path, layout.folder)]
        return layout

    def add(self, move: FileMove) -> bool:
        source, target, folder = move.source, move.target, self.layout.folder
        if inside(source) is None or inside(target or "") is None:
            return False
        if move.edits:
            if not move.keeps:
                self.generated.append(source)
            return False
        if source in self.generated:
            return False
        if source.startswith("debian/") and not self.supplied(source):
            return False  # The Debian build makes that file.
        leaves_chart = not move.keeps and _within(source, folder)
        if target is None or (leaves_chart and not _within(target, folder)):
            self.layout.exclude.append(source)
            if move.must_exist or (target is not None and not move.step.may_fail):
                self.layout.must_exist.append(source)
            return True
        if move.appends:
            return self.add_append(source, target)
        if target in self.layout.copy or not self.make_room(target):
            return False
        if leaves_chart and "*" not in source:
            self.layout.rename[source] = target
            self.layout.exclude = [_moved(path, source, target) for path in self.layout.exclude]
            return True
        return self.add_copy(move, target)

    def make_room(self, target: str) -> bool:
        """Let a new file take the place of a removed one, which `exclude` would remove again."""
        if target in self.layout.exclude and names_file(target):
            self.layout.exclude.remove(target)
        return not any(_within(target, path) for path in self.layout.exclude)

    def add_append(self, source: str, target: str) -> bool:
        # The setting comes before `rename`, so it names the file as it was called then.
        for old, new in reversed(self.layout.rename.items()):
            target = _moved(target, new, old)
        if target in self.layout.append or source in self.layout.append:
            return False
        self.layout.append[target] = self.origin(source)
        return True

    def add_copy(self, move: FileMove, target: str) -> bool:
        source, layout = move.source, self.layout
        # The setting comes before `rename`, so it cannot see what that has done.
        for old, new in layout.rename.items():
            if _overlap(source, new) or _overlap(source, old):
                return False
            if _within(target, old) or _within(target, new):
                return False
        removed = [path for path in layout.exclude if _within(path, source)]
        if "*" not in source:
            self.lay_over(source)
            layout.copy[target] = self.origin(source)
        elif not self.add_glob(move, target):
            return False
        # These two settings come after `copy`, so they must name the copies too.
        layout.exclude += [_moved(path, source, target) for path in removed]
        for path, given in list(layout.append.items()):
            if _within(path, source):
                layout.append[_moved(path, source, target)] = given
            if _within(path, target) or (_within(path, source) and not move.keeps):
                del layout.append[path]
        if not move.keeps and source not in _EVERYTHING and not self.supplied(source):
            layout.exclude.append(source)
        return True

    def lay_over(self, path: str) -> None:
        """Copy a folder of src_files over the source's own at `path`, as the Debian build does."""
        own = self.supplied(path).get(path)
        if own and not names_file(path) and not _within(path, "debian"):
            self.layout.copy = {path: own, **self.layout.copy}

    def origin(self, path: str) -> str:
        """Return the file or folder `path` as `copy` and `append` name it."""
        own = self.supplied(path).get(path)
        if own is None or path in self.layout.copy:
            return f"source:{path}"
        return own

    def add_glob(self, move: FileMove, target: str) -> bool:
        layout = self.layout
        into = posixpath.dirname(target) or "."
        start = posixpath.dirname(move.source)
        own = self.supplied(move.source)
        if "*" in start:
            return False
        if own and not start and move.source not in _EVERYTHING:
            return False  # Whether the glob also matches a file of the archive cannot be told.
        if own and start and not _within(start, "debian"):
            self.lay_over(start)
            own = {}
        if not _within(start or ".", "debian"):
            if into in layout.copy:
                return False
            layout.copy[into] = f"source:{move.source}"
        # These are in the build folder, and are no part of the source.
        beside = {"Makefile", "debian", into.partition("/")[0], ".", ".pc"}
        for path, file in own.items():
            name = posixpath.basename(path)
            is_excepted = any(fnmatchcase(name, glob) for glob in move.exceptions)
            if name not in beside and not is_excepted and path not in layout.copy:
                layout.copy[posixpath.normpath(f"{into}/{name}")] = file
        beside.update(map(posixpath.basename, own))
        for glob in move.exceptions:
            if not any(fnmatchcase(name, glob) for name in beside):
                layout.exclude.append(posixpath.normpath(f"{into}/{glob}"))
        return True
