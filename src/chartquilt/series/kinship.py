"""Whether a folder is a changed copy of a source, and of which part of it."""

from __future__ import annotations

import posixpath
from collections import Counter

from chartquilt.base import progress, semver
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts import read
from chartquilt.charts.assemble import charts_in
from chartquilt.charts.metadata import Metadata
from chartquilt.charts.opening import metadata_at
from chartquilt.project.project import Project

_LEAST_KEPT = 0.5
"""A copy with another version must have this share of the source's lines, to count as its copy."""
_LEAST_KEPT_IF_FAR = 0.9
"""The same for another major version, or one that lies `_FAR` minor versions away."""
_FAR = 5


def place_of_copy(project: Project, source: str, tree: Tree, copy: Tree, label: str) -> str:
    """Return the folder of the source `tree` of which `copy` is a copy; ``""`` for all of it.

    A copy of another chart, or of a far other version, is an error that names it by `label`.
    """
    names = project.config.sources[source].chart_names
    own = {folder: one for folder in charts_in(tree) if (one := metadata_at(tree, folder))}
    theirs = {f: read.metadata_of(copy.under(f), f"{label}/{f}") for f in charts_in(copy)}
    if not theirs:
        raise ChartquiltError("the copy holds no chart: there is no Chart.yaml in it", file=label)

    def is_same_chart(one: Metadata, other: Metadata) -> bool:
        return other.name in (one.name, names.get(one.name))

    place = ""
    if "" in theirs:
        namesakes = [folder for folder, one in own.items() if is_same_chart(one, theirs[""])]
        if not namesakes:
            raise _other_chart(theirs[""], own, source, label)
        place = max(namesakes, key=lambda folder: _kept(tree.under(folder), copy))
    pairs = {f: other for f, other in theirs.items() if _joined(place, f) in own}
    if not pairs:
        folder = min(theirs)
        raise ChartquiltError(
            f"the copy is not laid out like source {source}, which has no chart in {folder}",
            file=label,
            next=f"name the chart's own folder, such as --from {label}/{folder}",
        )
    for folder, other in pairs.items():
        one, at = own[_joined(place, folder)], _joined(label, folder)
        if not is_same_chart(one, other):
            raise _other_chart(other, {folder: one}, source, at)
        kept = _kept(tree.under(_joined(place, folder)), copy.under(folder))
        _check_version(one, other, kept, at)
    return place


def _joined(folder: str, below: str) -> str:
    return posixpath.join(folder, below).rstrip("/")


def _other_chart(
    other: Metadata, own: dict[str, Metadata], source: str, label: str
) -> ChartquiltError:
    names = sorted(one.name for one in own.values())
    shown = ", ".join(names[:5]) + (" and others" if names[5:] else "")
    return ChartquiltError(
        f"this is a copy of another chart: it is {other.name}, and source {source} has "
        + (shown or "none"),
        file=label,
        next="check --from and --source; if the fork renamed its chart, say so in the source: "
        f"chartNames: {{{names[0] if len(names) == 1 else 'OLD'}: {other.name}}}",
    )


def _check_version(one: Metadata, other: Metadata, kept: float, label: str) -> None:
    """Refuse a copy of a far other version. A fork may number itself, as in ``105.0+up1.2.3``."""
    ours, theirs = (semver.Version.parse(chart.version) for chart in (one, other))
    if ours is None or theirs is None or ours.numbers == theirs.numbers:
        return
    if theirs.build.removeprefix("up") == one.version:
        return
    versions = f"the copy has version {other.version}, and the source {one.version}"
    is_far = ours.major != theirs.major or abs(ours.minor - theirs.minor) >= _FAR
    if kept < (_LEAST_KEPT_IF_FAR if is_far else _LEAST_KEPT):
        raise ChartquiltError(
            f"this looks like a copy of another version of {one.name}: {versions}, "
            f"and only {kept:.0%} of the source's lines are in the copy",
            file=label,
            next="pin the source to the version from which the fork was made",
        )
    progress.warn(
        f"{versions}; if the fork was made from another version than the source's, "
        "the patches also hold what upstream changed between the two"
    )


def _kept(chart: Tree, copy: Tree) -> float:
    """Return the share of a chart's lines that its copy has too.

    Only the chart's own templates and values count, since a fork may add any number of files.
    """
    shared = total = 0
    for path, file in chart.items():
        if path == "values.yaml" or path.startswith("templates/"):
            ours = _lines(file.data)
            theirs = _lines(copy[path].data) if path in copy else Counter()
            shared += (ours & theirs).total()
            total += ours.total()
    return shared / total if total else 1


def _lines(data: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, data.splitlines())))
