"""patch.import: the patches that turn a source into a changed copy of it, one for each file."""

from __future__ import annotations

import posixpath
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.tree import Tree
from chartquilt.charts import read
from chartquilt.charts.opening import (
    DECLARING,
    load_upstream,
    open_subcharts,
)
from chartquilt.patches.apply import Patched, apply_series
from chartquilt.patches.series import Series, read_series
from chartquilt.project import journal
from chartquilt.project.line_ends import tree_as_committed
from chartquilt.project.project import Project
from chartquilt.series.edit import refuse_unsaved
from chartquilt.series.export import plan_series
from chartquilt.series.fork_copy import (
    lacking_subcharts,
    pin_as_the_copy_has,
    vendored_charts,
    without_settings,
)
from chartquilt.series.kinship import place_of_copy
from chartquilt.series.layout import SeriesUpdate
from chartquilt.series.mail import Message, read_message
from chartquilt.series.package import packager
from chartquilt.series.repository import Commit, differing, with_files
from chartquilt.series.worktree import WorkTree
from chartquilt.sources.arrange import arrangement
from chartquilt.sources.load import Sources

_LONG_PATH = 44
"""A patch's name cuts a longer path short, so its subject starts with the file's own name."""


def import_fork(project: Project, source: str, folder: Path) -> SeriesUpdate:
    """Append the patches that lead to the copy in `folder`. Nothing is written if that fails."""
    if not folder.is_dir():
        raise UsageError(f"--from names {folder}, which is not a folder")
    refuse_unsaved(WorkTree(project, source))
    skipped = [project.root / "build", project.root / ".venv"]
    files = tree_as_committed(folder, disk.read_folder(folder, skip=skipped))
    sources, series = Sources(project), read_series(project, source)
    fuzz = project.config.sources[source].fuzz
    patched = apply_series(load_upstream(sources, series), series, fuzz)
    place = place_of_copy(project, source, patched.tree, files, str(folder))
    copy = files.prefixed(place) if place else files
    pin_as_the_copy_has(copy, sources)
    copy = without_settings(copy, patched.tree, vendored_charts(project, source, sources), place)
    importer = _Importer(project, series, place, copy)
    for lacking in lacking_subcharts(files.prefixed(place) if place else files):
        progress.warn(
            f"the copy depends on {lacking} and lacks it, so a build and vendor supply it\n"
            f"next: to keep it out, add {lacking} to the source's exclude"
        )

    # The copy's Chart.yaml says which versions of its subcharts the others are compared with.
    paths = importer.paths(patched.tree)
    declaring = [p for p in paths if posixpath.basename(p) in DECLARING and p in patched.tree]
    declared = importer.plan(patched, declaring).series
    patched = apply_series(importer.upstream_for(declared, sources), series, fuzz)
    paths = importer.paths(patched.tree)
    if not paths:
        return SeriesUpdate(series, ())
    plan = importer.plan(patched, paths)
    # A series that a build could not apply is not written.
    apply_series(load_upstream(sources, plan.series), plan.series, fuzz)
    sources.finish()
    journal.commit(project.root, plan.files)
    return plan


class _Importer:
    """Compares a source with `copy`, whose files lie in the source's folder `place`."""

    def __init__(self, project: Project, series: Series, place: str, copy: Tree) -> None:
        self.project, self.series, self.place, self.copy = project, series, place, copy
        self.message = Message(packager(project.root), f"{int(time.time())} +0000")

    def upstream_for(self, series: Series, sources: Sources) -> Tree:
        """Return the upstream, with each subchart opened that the copy has as a folder."""
        tree = load_upstream(sources, series)
        for path in (path for path in self.copy if path.endswith("/Chart.yaml")):
            try:
                tree = open_subcharts(tree, series, sources, [path])
            except ChartquiltError as error:
                folder = posixpath.dirname(path)
                progress.warn(f"all the files of {folder} count as new, since {error.message}")
        return tree

    def paths(self, tree: Tree) -> list[str]:
        """Return the paths at which the copy differs from `tree`."""
        inside = posixpath.join(self.place, "")
        found = [path for path in differing(tree, self.copy) if path.startswith(inside)]
        excluded = arrangement(self.project, self.series.source).apply(tree).excluded
        found = [path for path in found if path in self.copy or path not in excluded]
        # A build would put back a subchart that the copy lacks and still depends on.
        supplied = re.compile(
            "|".join(
                rf"{re.escape(one)}(/.*|-v?\d[^/]*\.tgz)" for one in lacking_subcharts(self.copy)
            )
        )
        found = [path for path in found if not supplied.fullmatch(path)]
        for mark in reversed(read.opened_marks(tree)):
            folder = mark.removesuffix(read.OPENED_MARK)
            within = [path for path in found if path.startswith(folder)]
            if f"{folder}Chart.yaml" not in self.copy:
                # A copy that lacks a dependency leaves it to Helm to download.
                found = [path for path in found if path not in within]
            elif within != [mark] or self._is_reached(folder):
                # Removing the mark is the patch for a subchart that was only unpacked.
                found = [path for path in found if path != mark]
        return found

    def _is_reached(self, folder: str) -> bool:
        return any(folder.encode() in entry.data for entry in self.series.entries)

    def plan(self, patched: Patched, paths: Iterable[str]) -> SeriesUpdate:
        """Plan the series with a further patch for each of `paths`."""
        commits = [
            Commit(step.entry.name, read_message(step.entry), step.before, step.after)
            for step in patched.steps
        ]
        tree = patched.tree
        # What goes comes first, as a file may give way to a folder of its name.
        ordered = sorted(paths, key=lambda path: (path in self.copy, path))
        for name, group in groupby(ordered, lambda path: self._unit(path, patched.tree)):
            files = {path: self.copy.get(path) for path in group}
            after = with_files(tree, files)
            subject = self._subject(name, list(files), tree)
            commits.append(Commit(None, replace(self.message, text=f"{subject}\n"), tree, after))
            tree = after
        return plan_series(self.project, self.series, commits)

    def _unit(self, path: str, tree: Tree) -> str:
        """Return what one patch is about: the file, or the whole chart that goes with it."""
        charts = [str(folder) for folder in Path(path).parents if f"{folder}/Chart.yaml" in tree]
        gone = [chart for chart in charts if not self.copy.under(chart)]
        return gone[-1] if gone else path

    def _subject(self, name: str, paths: Sequence[str], tree: Tree) -> str:
        shown = name.removeprefix(posixpath.join(self.place, ""))
        if posixpath.basename(name) == read.OPENED_MARK:
            return f"Unpack {posixpath.dirname(shown)}"
        if len(shown) > _LONG_PATH and "/" in shown:
            shown = f"{posixpath.basename(shown)} in {posixpath.dirname(shown)}"
        if paths[0] not in self.copy:
            return f"Remove {shown}"
        return f"{'Change' if name in tree else 'Add'} {shown}"
