"""A Flux repository as part of an application, and the charts that it takes from elsewhere."""

from __future__ import annotations

from dataclasses import dataclass, field

from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart


@dataclass(frozen=True)
class FluxRepository:
    """The files that Flux reads for one cluster. They stay where they lie, and are not built."""

    files: Tree = field(repr=False)
    """By their paths in the project, which are also their member names."""
    cluster: str
    """The folder at which Flux starts."""
    prefix: str = ""
    """The project's folder within its git repository, with which Flux's paths begin."""


@dataclass(frozen=True)
class FetchedChart:
    """The chart of a release that the project does not build, or why it is not at hand."""

    namespace: str
    release: str
    chart: PackagedChart | None
    reason: str = ""
    is_absent: bool = False
    """Whether its repository answered that it has no such chart, so that Flux fails too."""
    address: str = ""
    """The repository that it comes from, without a login."""
    folder: str = ""
    """Where it lies in the project, if it does."""
    is_offline: bool = False
    """Whether only ``--offline`` keeps it away."""
