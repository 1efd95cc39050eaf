"""The template lines that patches add, as they stand in each packaged chart."""

from __future__ import annotations

import difflib
import posixpath
from dataclasses import dataclass
from functools import cache

from chartquilt.application import Application, Provenance
from chartquilt.base.once import lazy
from chartquilt.charts.packaged import all_files
from chartquilt.coverage.probe import text_of
from chartquilt.gotemplate.arms import Arms, arms_of
from chartquilt.gotemplate.lexer import is_template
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


def patched_templates(
    application: Application, provenance: Provenance
) -> dict[str, dict[str, PatchedTemplate]]:
    """By the chart's member name, then by path in the chart. Charts without any are left out."""
    touched = {
        (source, path)
        for source, patched in provenance.patched.items()
        for step in patched.steps
        for path in step.touched
    }

    @cache
    def template(source: str, file: str, data: bytes) -> PatchedTemplate:
        patched = provenance.patched[source]
        written = written_lines(patched, file)
        moved = _line_map(patched.tree[file].data, data) if written else {}
        added = {moved[line]: (line, by) for line, by in written.items() if line in moved}
        return PatchedTemplate(source, file, text_of(data), added)

    built = {f"charts/{chart.file_name}": chart for chart in provenance.charts} if touched else {}
    found: dict[str, dict[str, PatchedTemplate]] = {}
    for packaged in application.charts:
        chart = built.get(packaged.member)
        if chart is None or packaged.error:
            continue
        for path in chart.files:
            origin = chart.origin(path) if "templates/" in path else None
            if origin is None:
                continue
            source, arranged = origin[0], provenance.arranged[origin[0]]
            file, moved = arranged.origin(origin[1]), arranged.moved.get(origin[1])
            if (source, file) in touched and is_template(path) and not (moved and moved.in_project):
                own = all_files(packaged.loaded).get(path)
                if own and (one := template(source, file, own.data)).added:
                    found.setdefault(packaged.member, {})[path] = one
    return found


def _line_map(original: bytes, packaged: bytes) -> dict[int, int]:
    """Where each line of `original` stands after the build has added to it or replaced tokens."""
    before, after = original.split(b"\n"), packaged.split(b"\n")
    if len(before) == len(after) or packaged.startswith(original):
        return {line: line for line in range(1, len(before) + 1)}
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return {old + n: new + n for old, new, size in blocks for n in range(1, size + 1)}
