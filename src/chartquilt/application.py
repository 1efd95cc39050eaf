"""The application: what a build makes, what a tarball holds, and what every later step reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import File, Tree
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart
from chartquilt.flux.read.repository import FetchedChart, FluxRepository
from chartquilt.flux.write.manifests import Manifests
from chartquilt.patches.apply import Patched
from chartquilt.patches.series import Series
from chartquilt.project.project import Project
from chartquilt.sources.arrange import Arranged
from chartquilt.yaml import read as yamlread, scalars
from chartquilt.yaml.data import dig_map

METADATA = "metadata.yaml"
MANIFESTS = "fluxcd-manifests"
PLUGINS = "plugins"


@dataclass(frozen=True)
class Application:
    """Charts, the Flux manifests that install them, and the metadata and plugins beside them."""

    name: str
    """What reports call it: for StarlingX, the tarball's file name."""
    charts: tuple[PackagedChart, ...] = field(default=(), repr=False)
    manifests: Tree = field(default_factory=Tree, repr=False)
    metadata_file: bytes | None = field(default=None, repr=False)
    plugins: Tree = field(default_factory=Tree, repr=False)
    disabled: frozenset[str] = frozenset()
    """The names of the charts and releases that are not installed unless a user turns them on."""
    makes_namespaces: bool = True
    """Whether what installs it first creates the namespaces that the manifests name."""
    repository: FluxRepository | None = field(default=None, repr=False)
    """A Flux repository that is read where it lies."""
    fetched: tuple[FetchedChart, ...] = field(default=(), repr=False)
    """The charts that releases take from elsewhere. They are checked, and never written."""
    installer: Literal["starlingx", "flux", "user"] = "starlingx"
    """Who applies the manifests. A user gets only the charts, and none of the manifests."""
    manifests_version: str = ""
    """The version under which the manifests are published on their own, where they are."""

    @property
    def all_charts(self) -> tuple[PackagedChart, ...]:
        """Its own charts, then those that it takes from elsewhere."""
        return *self.charts, *(one.chart for one in self.fetched if one.chart)

    def is_manifest(self, member: str) -> bool:
        """Return whether `member` is a file of the manifests or of the Flux repository."""
        in_repository = self.repository is not None and member in self.repository.files
        return in_repository or member.startswith(f"{MANIFESTS}/")

    @lazy
    def metadata(self) -> dict[str, Any]:
        """The data of metadata.yaml; empty where that is missing or unreadable."""
        return parse_metadata(self.metadata_file)

    @lazy
    def files(self) -> Tree:
        """Every part under one path, its member name, by which findings point at it."""
        files = dict(self.repository.files) if self.repository else {}
        files |= {chart.member: File(chart.data) for chart in self.all_charts}
        if self.metadata_file is not None:
            files[METADATA] = File(self.metadata_file)
        return Tree(
            {**files, **self.manifests.prefixed(MANIFESTS), **self.plugins.prefixed(PLUGINS)}
        )

    @property
    def digest(self) -> str:
        """A digest of every part."""
        return cache.key(self.files, [one.reason for one in self.fetched])


def parse_metadata(file: bytes | None) -> dict[str, Any]:
    """Return the metadata as PyYAML reads it; empty where it is missing or unreadable."""
    try:
        return dig_map(yamlread.load(file or b"", METADATA, scalars.python))
    except ChartquiltError:
        return {}


@dataclass(frozen=True)
class Provenance:
    """How a project's build made its application."""

    project: Project
    patched: Mapping[str, Patched]
    arranged: Mapping[str, Arranged]
    charts: Sequence[Chart]
    manifests: Manifests
    metadata: bytes | None
    """The project's own metadata file, before keys were filled in."""
    series: Mapping[str, Series] | None = None
    """The series of each source. None where the application is a tarball from elsewhere."""
