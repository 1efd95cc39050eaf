"""A chart as it is packaged, and its archive."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from chartquilt.base import cache
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.read import pack

SourcePath = tuple[str, str]
"""A source's name, and a path in that source."""


@dataclass(frozen=True)
class Chart:
    """A chart is what one archive will hold, with the origin of each file."""

    name: str
    version: str
    source: str
    folder: str
    """In the source; ``""`` is its root."""
    files: Tree
    """As in the archive, without the leading ``<name>/``. Subcharts lie under ``charts/``."""
    paths: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Where each file and link of the chart's own folder lies in the source."""
    links: frozenset[str] = field(default=frozenset(), repr=False)
    """The symbolic links in the source that were followed."""
    subcharts: Mapping[str, Chart] = field(default_factory=dict, repr=False)
    """By folder under ``charts/``, and by alias."""
    replaced: tuple[str, ...] = field(default=(), repr=False)
    """The folders and archives under ``charts/`` that gave way to another version."""

    @property
    def file_name(self) -> str:
        """The name of its archive."""
        return f"{self.name}-{self.version}.tgz"

    def origin(self, path: str) -> SourcePath | None:
        """Return where a member came from; None if it was downloaded, or there is no such member.

        `path` may name a subchart by its alias, as Helm's ``# Source:`` comments do.
        """
        parts = path.split("/", 2)
        if len(parts) == 3 and parts[0] == "charts" and parts[1] in self.subcharts:
            return self.subcharts[parts[1]].origin(parts[2])
        return (self.source, self.paths[path]) if path in self.paths else None

    @lazy
    def origins(self) -> frozenset[SourcePath]:
        """Every file of a source that reached this chart or its subcharts."""
        own = frozenset((self.source, path) for path in (*self.paths.values(), *self.links))
        return own.union(*(subchart.origins for subchart in self.subcharts.values()))


def archive(chart: Chart) -> bytes:
    """Return the chart's ``.tgz``. Equal files give equal bytes."""
    key = cache.key("chart archive", chart.name, chart.files)
    return cache.memo(key, bytes, lambda: pack(chart.name, chart.files))
