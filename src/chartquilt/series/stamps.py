"""Whether a rebase gives charts new contents under the version that they had."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.base.tree import Tree
from chartquilt.project.project import Project
from chartquilt.project.revisions import with_revisions
from chartquilt.sources.arrange import arrangement
from chartquilt.sources.revision import project_at
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_text


@dataclass(frozen=True)
class ChartChange:
    """This is a chart whose files differ, with its own version before and after."""

    folder: str
    old: str
    new: str


def changed_charts(project: Project, source: str, old: Tree, new: Tree) -> list[ChartChange]:
    """Return the source's charts that differ between two patched trees."""
    # A step that no longer fits the new upstream is for the build to report.
    with suppress(ChartquiltError):
        steps = arrangement(project, source)
        old, new = steps.apply(old).tree, steps.apply(new).tree
    found = {posixpath.dirname(path) for path in new if posixpath.basename(path) == "Chart.yaml"}
    listed = {posixpath.normpath(one) for one in project.config.sources[source].charts or ()}
    folders = found & {"" if one == "." else one for one in listed}
    if not folders:
        folders = {one for one in found if not any(one.startswith(f"{f}/") for f in found)}
    changes = []
    for folder in sorted(folders):
        before, after = (tree.under(folder) if folder else tree for tree in (old, new))
        if "Chart.yaml" in before and before.digest != after.digest:
            changes.append(ChartChange(folder or ".", _version(before), _version(after)))
    return changes


def warn_of_reuse(
    project: Project,
    source: str,
    changes: list[ChartChange],
    version: str | None,
    files: Collection[Path],
    since: str | None,
) -> None:
    """Warn if one of `changes` keeps its version.

    The rebase writes `files`, and leaves the source with the setting `version`. `since` is the
    revision of the project that has the old upstream.
    """
    settings = project.config.sources[source]
    if version != settings.version:
        return
    stamp = version or "{version}"
    kept = [one for one in changes if "{version}" not in stamp or one.old == one.new]
    counters = settings.revision.commits if settings.revision and PLACEHOLDER in stamp else ()
    counted = [os.path.normpath(project.root / one.path) for one in counters]
    if not kept or any(file.is_relative_to(folder) for file in files for folder in counted):
        return
    if since and _has_moved(project, source, since):
        return
    package = project.packages.get(source) if settings.debian else None
    where = project.file.name
    if package and ("sources", source, "version") in project.origins:
        where = project.label(package.rules_file)
    charts = ", ".join("its chart" if one.folder == "." else one.folder for one in kept)
    number = stamp.replace("{version}", kept[0].new)
    fault = f"still stamps version {number} on {charts}; raise it in {where}"
    if version is None:
        fault = f"still has version {number} for {charts}; give the source a version in {where}"
    progress.warn(f"source {source} {fault}, as a published version must not get other content")


def _has_moved(project: Project, source: str, since: str) -> bool:
    """Return whether the source's version is known to differ from that in the revision `since`."""
    with disk.scratch() as scratch, suppress(ChartquiltError):
        earlier = project_at(project.file, since, scratch, flag="--from")
        then, now = (with_revisions(one, app=False).config for one in (earlier, project))
        return then.sources[source].version != now.sources[source].version
    return False


def _version(chart: Tree) -> str:
    with suppress(ChartquiltError):
        data = yamlread.load(chart["Chart.yaml"].data, "Chart.yaml", scalars.as_typed)
        return dig_text(data, "version")
    return ""
