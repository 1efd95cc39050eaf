"""The template lines that patches add, as they stand in each packaged chart."""

from __future__ import annotations

import difflib
import posixpath
from collections import defaultdict
from dataclasses import dataclass

from chartquilt.application import Provenance
from chartquilt.base import cache
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import SourcePath
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.gotemplate.arms import Arms, arms_of
from chartquilt.gotemplate.lexer import is_template, text_of
from chartquilt.gotemplate.parser import Unknowable
from chartquilt.patches.blame import Blame, written_lines


@dataclass(frozen=True, eq=False)
class PatchedTemplate:
    """A template with added lines. The charts that hold one library share this value."""

    source: str
    file: str
    """Its path in the patched source."""
    text: str
    added: dict[int, tuple[int, Blame]]
    """By its line in the chart: its line in `file`, and the patch that wrote it."""

    @lazy
    def arms(self) -> Arms | None:
        """None where it does not parse."""
        try:
            return arms_of(self.text)
        except Unknowable:
            return None

    @lazy
    def counted(self) -> dict[int, tuple[int, ...]]:
        """The arms on each added line, but for what can never run, as comments between defines."""
        if self.arms is None:
            return dict.fromkeys(self.added, (0,))
        idle = {a.number for a in self.arms.all if a.parent is None and self.arms.is_empty(a)}
        own = self.arms.template
        if own.defines and not own.body and posixpath.basename(self.file).startswith("_"):
            idle.add(0)
        lines = {line: self.arms.by_line.get(line, (0,)) for line in self.added}
        lines = {line: tuple(n for n in arms if n not in idle) for line, arms in lines.items()}
        return {line: arms for line, arms in lines.items() if arms}


class PatchedFiles:
    """The patched templates of a build's charts."""

    def __init__(self, provenance: Provenance) -> None:
        self.provenance = provenance
        self.charts = {f"charts/{chart.file_name}": chart for chart in provenance.charts}
        self._patches: dict[SourcePath, list[str]] = defaultdict(list)
        for source, patched in provenance.patched.items():
            for step in patched.steps:
                digest = cache.sha256(step.entry.data)
                for path in (path for path in step.touched if "templates/" in path):
                    self._patches[source, path].append(digest)
        self._touched: dict[str, dict[str, SourcePath]] = {}
        self._templates: dict[tuple[SourcePath, bytes], PatchedTemplate] = {}

    def origin(self, member: str, path: str) -> SourcePath | None:
        """Return the source, and the path there after patching, of a file of the chart `member`."""
        origin = self.charts[member].origin(path) if member in self.charts else None
        if origin is None:
            return None
        moved = self.provenance.arranged[origin[0]].moved.get(origin[1])
        if moved is None:
            return origin
        return None if moved.in_project else (origin[0], moved.path)

    def touched(self, chart: PackagedChart) -> dict[str, SourcePath]:
        """Return the templates of `chart` that some patch changes."""
        if not self._patches or chart.error or chart.member not in self.charts:
            return {}
        if chart.member not in self._touched:
            paths = filter(is_template, self.charts[chart.member].files)
            origins = ((path, self.origin(chart.member, path)) for path in paths)
            self._touched[chart.member] = {p: o for p, o in origins if o and o in self._patches}
        return self._touched[chart.member]

    def digest(self, chart: PackagedChart) -> str | None:
        """Return a digest of all that `of` reads, found without blame;
        None for an unpatched chart.
        """
        touched = [(*pair, self._patches[pair[1]]) for pair in self.touched(chart).items()]
        return cache.key(chart.digest, touched) if touched else None

    def of(self, chart: PackagedChart) -> dict[str, PatchedTemplate]:
        """Return the templates of `chart` that have added lines, by their path in it."""
        touched = self.touched(chart)
        files = all_files(chart.loaded) if touched else Tree()
        found = {p: self._template(o, files[p].data) for p, o in touched.items() if p in files}
        return {path: template for path, template in found.items() if template.added}

    def _template(self, origin: SourcePath, data: bytes) -> PatchedTemplate:
        if (origin, data) not in self._templates:
            patched, file = self.provenance.patched[origin[0]], origin[1]
            written = written_lines(patched, file)
            moved = _line_map(patched.tree[file].data, data) if written else {}
            added = {moved[line]: (line, by) for line, by in written.items() if line in moved}
            self._templates[origin, data] = PatchedTemplate(*origin, text_of(data), added)
        return self._templates[origin, data]


def _line_map(original: bytes, packaged: bytes) -> dict[int, int]:
    """Return where each line of `original` stands after the build has added to it or replaced
    tokens.
    """
    before, after = original.split(b"\n"), packaged.split(b"\n")
    if len(before) == len(after) or packaged.startswith(original):
        return {line: line for line in range(1, len(before) + 1)}
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return {old + n: new + n for old, new, size in blocks for n in range(1, size + 1)}
