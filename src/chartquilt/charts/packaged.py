"""A chart archive within an application. It is unpacked only when the cache cannot answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

from chartquilt.base import cache
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.chart import Chart, archive
from chartquilt.charts.read import (
    LoadedChart,
    load_chart,
    pack_for_helm,
    read_chart,
    subchart_folder,
)
from chartquilt.yaml import read as yamlread

T = TypeVar("T")


@dataclass(frozen=True)
class PackagedChart:
    """A packaged chart is one archive of an application, with its name and version."""

    member: str
    """Its path in the application, such as ``charts/nova-1.0.0.tgz``."""
    digest: str
    data: bytes = field(repr=False)
    name: str
    version: str
    error: str | None
    """Why it cannot be read. Then `name` and `version` are empty, and `loaded` raises."""

    _files: ClassVar[Tree | None] = None
    """The files of a chart that this run assembled. It is no field, so that it is not cached."""

    @property
    def loaded(self) -> LoadedChart:
        """The chart as Helm loads it."""
        return self._assembled or _load(self.data, self.member)

    @lazy
    def _assembled(self) -> LoadedChart | None:
        return None if self._files is None else load_chart(self._files, self.member)

    @property
    def files(self) -> Tree:
        """The chart's files, without the top folder."""
        return self.loaded.files

    @lazy
    def readable_defaults(self) -> dict[str, Any] | None:
        """Its values.yaml; None where that is no YAML, or no map."""
        try:
            documents = read_values(self.cached(_values_text, bytes))
        except ChartquiltError:
            return None
        data = documents[0].data if documents else None
        return (data or {}) if isinstance(data, dict | None) else None

    @property
    def defaults(self) -> dict[str, Any]:
        """Its values.yaml; empty where that is missing or unreadable."""
        return self.readable_defaults or {}

    def cached(self, question: Callable[[LoadedChart], T], kind: type[T]) -> T:
        """Return the answer, through the cache, of a named function that reads nothing but the
        chart.
        """
        key = cache.key(question.__module__, question.__qualname__, self.digest)
        return cache.memo(key, kind, lambda: question(self.loaded))


def package(chart: Chart, member: str | None = None) -> PackagedChart:
    """Package a chart that we assembled, as `member` or else below ``charts/``."""
    data = archive(chart)
    return _packaged(chart, member or f"charts/{chart.file_name}", cache.sha256(data), data)


def package_for_helm(chart: Chart) -> PackagedChart:
    """Package a chart that is only rendered, and so is not worth compressing."""
    data = pack_for_helm(chart.name, chart.files)
    return _packaged(chart, f"charts/{chart.file_name}", chart.files.digest, data)


def _packaged(chart: Chart, member: str, digest: str, data: bytes) -> PackagedChart:
    packaged = PackagedChart(member, digest, data, chart.name, chart.version, None)
    # With its files at hand, the archive is never unpacked.
    object.__setattr__(packaged, "_files", chart.files)
    return packaged


def describe_chart(member: str, data: bytes) -> PackagedChart:
    """Return the packaged chart for an archive. One that is unreadable gets an `error`."""

    def identify() -> tuple[str, str, str | None]:
        try:
            chart = _load(data, member)
        except ChartquiltError as error:
            return "", "", error.message
        return chart.name, chart.version, None

    digest = cache.sha256(data)
    identity = cache.memo(
        cache.key("chart identity", digest), tuple[str, str, str | None], identify
    )
    return PackagedChart(member, digest, data, *identity)


def with_subcharts(chart: LoadedChart, folder: str = "") -> Iterator[tuple[str, LoadedChart]]:
    """Yield `chart` and every chart within it, each with the prefix of its paths."""
    yield folder, chart
    names = [subchart.name for subchart in chart.subcharts]
    for subchart in chart.subcharts:
        own = subchart_folder(subchart.name, subchart.version, names)
        yield from with_subcharts(subchart, f"{folder}charts/{own}/")


def all_files(chart: LoadedChart) -> Tree:
    """Return the chart's files, with subcharts that are archives unpacked in place."""
    if not any(path.endswith(".tgz") for path in chart.files):
        return chart.files
    return Tree(
        {
            folder + path: file
            for folder, part in with_subcharts(chart)
            for path, file in part.files.items()
            if not path.startswith("charts/")
        }
    )


@lru_cache(maxsize=512)
def _load(data: bytes, member: str) -> LoadedChart:
    return read_chart(data, member)


def _values_text(chart: LoadedChart) -> bytes:
    return chart.files["values.yaml"].data if "values.yaml" in chart.files else b""


def read_values(data: bytes) -> tuple[yamlread.Document, ...]:
    """Return a values file as Helm reads it. Several rules want each one, so it is parsed once."""
    return cache.memo(
        cache.key("values", data),
        tuple[yamlread.Document, ...],
        lambda: tuple(yamlread.load_all(data, "values")),
    )
