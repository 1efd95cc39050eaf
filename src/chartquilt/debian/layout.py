"""From a recipe's moves to a source's settings: where a chart lies, and what is put into it.

Rules files shuffle a chart into a staging folder before they package it. Those moves are traced
back and dropped, so that the settings name the chart where the patches do.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from chartquilt.base.tree import inside
from chartquilt.debian.makefile import RecipeLine
from chartquilt.debian.recipe import FileMove, Packaging


@dataclass
class Layout:
    folder: str
    copy: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    exclude: list[str] = field(default_factory=list)
    unknown: list[RecipeLine] = field(default_factory=list)
    append: dict[str, str] = field(default_factory=dict)


def chart_layout(
    chart: Packaging, moves: Sequence[FileMove], supplied: Callable[[str], dict[str, str]]
) -> Layout:
    """`supplied` gives the project's files that a path or glob names before the recipe starts."""
    folder, others = _trace(chart.folder, moves[: chart.moves])
    layout = Layout(folder)
    for move in _reaching(folder, others):
        _add(layout, move, supplied(move.source))
    return layout


def _trace(folder: str, moves: Sequence[FileMove]) -> tuple[str, list[FileMove]]:
    """The chart's first place, and the other moves as if it had stayed there."""
    later: list[FileMove] = []
    for move in reversed(moves):
        if move.target and move.target != move.source and _within(folder, move.target):
            later = [_before(other, move) for other in later]
            folder = _back(folder, move)
        else:
            later.insert(0, move)
    return folder, later


def _within(path: str, place: str) -> bool:
    """Whether `path` is `place`, which may end in a glob, or lies below it."""
    parts, pattern = _parts(path), _parts(place)
    return len(parts) >= len(pattern) and all(map(fnmatchcase, parts, pattern))


def _parts(path: str) -> list[str]:
    return [] if path == "." else path.split("/")


def _back(path: str, move: FileMove) -> str:
    if not move.target or not _within(path, move.target):
        return path
    globbed = "*" in move.source
    start = posixpath.dirname(move.source) if globbed else move.source
    rest = _parts(path)[len(_parts(move.target)) - globbed :]
    return posixpath.normpath(posixpath.join(start or ".", *rest))


def _before(other: FileMove, move: FileMove) -> FileMove:
    target = other.target and _back(other.target, move)
    return replace(other, source=_back(other.source, move), target=target)


def _reaching(folder: str, moves: Sequence[FileMove]) -> list[FileMove]:
    """The moves that change the chart, or something that is later put into it."""
    needed: list[str] = []
    found: list[FileMove] = []
    for move in reversed(moves):
        changed = [move.target] if move.keeps else [move.target, move.source]
        touches = any(path and _within(path, folder) for path in changed)
        feeds = move.target and any(_within(move.target, place) for place in needed)
        if touches or feeds:
            found.insert(0, move)
            needed.append(move.source)
    return found


def _add(layout: Layout, move: FileMove, own: dict[str, str]) -> None:
    source, target = move.source, move.target
    leaves = not move.keeps and _within(source, layout.folder)
    given = own.get(source) or f"source:{source}"
    is_lost = source.startswith("debian/") and not own  # The Debian build makes that file.
    if inside(source) is None or inside(target or "") is None or is_lost:
        layout.unknown.append(move.step)
    elif target is None or (leaves and not _within(target, layout.folder)):
        layout.exclude.append(source)
    elif move.appends:
        _add_append(layout, move, target, given)
    elif target in layout.copy:
        layout.unknown.append(move.step)
    elif "*" in source:
        _add_glob(layout, move, target, own)
    elif leaves:
        layout.rename[source] = target
    else:
        layout.copy[target] = given
        _follow_appends(layout, move)


def _add_append(layout: Layout, move: FileMove, target: str, given: str) -> None:
    """The setting comes before `rename`, so it names the file as it was called then."""
    for old, new in reversed(layout.rename.items()):
        target = _back(target, replace(move, source=old, target=new))
    if target in layout.append:
        layout.unknown.append(move.step)
    else:
        layout.append[target] = given


def _follow_appends(layout: Layout, move: FileMove) -> None:
    """The setting comes after `copy`, so it names the copy of a file that was extended before."""
    assert move.target is not None
    backwards = replace(move, source=move.target, target=move.source)
    for path, given in list(layout.append.items()):
        if _within(path, move.source):
            layout.append[_back(path, backwards)] = given
        if _within(path, move.target) or (_within(path, move.source) and not move.keeps):
            del layout.append[path]


def _add_glob(layout: Layout, move: FileMove, target: str, own: dict[str, str]) -> None:
    into = posixpath.dirname(target) or "."
    start, glob = posixpath.split(move.source)
    is_everything = not start and glob in ("*", "[!.]*")
    # Of another glob beside the archive's files, we cannot tell if it matches one of those.
    if "*" in start or (own and not start and not is_everything):
        layout.unknown.append(move.step)
        return
    if is_everything or not own:
        if into in layout.copy:
            layout.unknown.append(move.step)
            return
        layout.copy[into] = f"source:{move.source}"
        _follow_appends(layout, move)
    known = {"Makefile", "debian", into.partition("/")[0], ".", ".pc"}
    for path, file in own.items():
        name = posixpath.basename(path)
        if name not in known and not any(fnmatchcase(name, one) for one in move.exceptions):
            layout.copy[posixpath.normpath(f"{into}/{name}")] = file
    beside = known.union(map(posixpath.basename, own))
    left = (one for one in move.exceptions if not any(fnmatchcase(name, one) for name in beside))
    layout.exclude += [posixpath.normpath(f"{into}/{one}") for one in left]
