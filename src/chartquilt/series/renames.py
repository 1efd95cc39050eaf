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

_ALIKE = 0.6
_LEAD = 0.15
# A licence header makes any two small templates look alike.
_COMMENTS = re.compile(rb"\{\{-? ?/\*.*?\*/ ?-?\}\}|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)


def chart_of(path: str, tree: Tree) -> str | None:
    """The folder of the innermost chart that holds `path`."""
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
        """Where `path` of the old upstream, or of a patch to it, lies in the new one."""
        if path not in self._found:
            self._found[path] = self._find(path)
        return self._found[path]

    def _find(self, path: str) -> str:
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
        match = _best(gone[path], added)
        return match if match and _best(added[match], gone) == path else moved

    def _in_moved_chart(self, path: str, chart: str) -> str:
        inner = path[len(posixpath.join(chart, "")) :]
        return posixpath.join(self._moved_charts.get(chart, chart), inner)

    @lazy
    def _moved_charts(self) -> dict[str, str]:
        """A chart is the same chart in another folder if it alone has its name."""
        gone, added = _chart_names(self.old, self.new), _chart_names(self.new, self.old)
        times = Counter([*gone.values(), *added.values()])
        folders = {name: folder for folder, name in added.items() if name and times[name] == 2}
        return {folder: folders[name] for folder, name in gone.items() if name in folders}


def _chart_names(tree: Tree, other: Tree) -> dict[str, str]:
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


def _best(lines: Lines, others: dict[str, Lines]) -> str | None:
    """The one file that is much like `lines`, where no other comes close."""
    ratios = ((difflib.SequenceMatcher(None, lines, o).ratio(), p) for p, o in others.items() if o)
    (first, path), (second, _), *_ = [*sorted(ratios, reverse=True), (0.0, ""), (0.0, "")]
    clear = first - second >= _LEAD or first == 1 > second
    return path if first >= _ALIKE and clear else None
