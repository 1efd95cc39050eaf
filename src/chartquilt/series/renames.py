"""Where upstream moved a file. A rename is followed within a chart, never into another."""

from __future__ import annotations

import difflib
import posixpath
import re
from collections import Counter

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.patches.model import split_lines
from chartquilt.series.lines import Lines, significant
from chartquilt.yaml import read as yamlread
from chartquilt.yaml.data import dig_text

_LEAST_SIMILARITY = 0.6
_LEAST_LEAD = 0.15
# A licence header makes any two small templates look alike.
_COMMENTS = re.compile(rb"\{\{-? ?/\*.*?\*/ ?-?\}\}|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)


def chart_of(path: str, tree: Tree) -> str | None:
    """Return the folder of the innermost chart that holds `path`."""
    while path:
        path = posixpath.dirname(path)
        if posixpath.join(path, "Chart.yaml") in tree:
            return path
    return None


class Renames:
    """The files and charts that moved between the old upstream and the new."""

    def __init__(self, old: Tree, new: Tree) -> None:
        self.old, self.new = old, new
        self._found: dict[str, str] = {}

    def follow(self, path: str) -> str:
        """Return where `path` of the old upstream, or of a patch to it, lies in the new one."""
        if path not in self._found:
            self._found[path] = self._find(path)
        return self._found[path]

    def _find(self, path: str) -> str:
        """Follow the chart's move, and pair a lost file with the new one that is most like it."""
        chart = chart_of(path, self.old)
        if chart is None or path in self.new:
            return path
        moved = self._in_moved_chart(path, chart)
        if moved in self.new or path not in self.old:
            return moved
        folder = self._moved_charts.get(chart, chart)
        former = {p: self._in_moved_chart(p, chart) for p in _files_of(chart, self.old)}
        gone = {
            p: _without_comments(self.old, p) for p, now in former.items() if now not in self.new
        }
        kept = set(former.values())
        added = {
            p: _without_comments(self.new, p) for p in _files_of(folder, self.new) if p not in kept
        }
        match = _most_similar(gone[path], added)
        return match if match and _most_similar(added[match], gone) == path else moved

    def _in_moved_chart(self, path: str, chart: str) -> str:
        inner = path[len(posixpath.join(chart, "")) :]
        return posixpath.join(self._moved_charts.get(chart, chart), inner)

    @lazy
    def _moved_charts(self) -> dict[str, str]:
        """The new folder of each chart that moved, known by a name that it alone has."""
        gone, added = _chart_names(self.old, self.new), _chart_names(self.new, self.old)
        times = Counter([*gone.values(), *added.values()])
        folders = {name: folder for folder, name in added.items() if name and times[name] == 2}
        return {folder: folders[name] for folder, name in gone.items() if name in folders}


def _chart_names(tree: Tree, other: Tree) -> dict[str, str]:
    """Return the name of each chart that `tree` has in a folder where `other` has none."""
    names = {}
    for path, file in tree.items():
        folder, name = posixpath.split(path)
        if name == "Chart.yaml" and path not in other:
            try:
                names[folder] = dig_text(yamlread.load(file.data, path), "name")
            except ChartquiltError:
                continue
    return names


def _files_of(chart: str, tree: Tree) -> list[str]:
    prefix = posixpath.join(chart, "")
    return [path for path in tree if path.startswith(prefix) and chart_of(path, tree) == chart]


def _without_comments(tree: Tree, path: str) -> Lines:
    return significant(split_lines(_COMMENTS.sub(b"", tree[path].data)))


def _most_similar(lines: Lines, others: dict[str, Lines]) -> str | None:
    """Return the one file among `others` that is much like `lines`, if no other comes close."""
    ranked = [
        (difflib.SequenceMatcher(None, lines, other).ratio(), path)
        for path, other in others.items()
        if other
    ]
    ranked.sort(reverse=True)
    if not ranked:
        return None
    best, path = ranked[0]
    second = ranked[1][0] if len(ranked) > 1 else 0
    is_clear = best - second >= _LEAST_LEAD or (best == 1 and second < 1)
    return path if best >= _LEAST_SIMILARITY and is_clear else None
