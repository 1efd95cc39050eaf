"""Publish a bundle's charts. A version, once published, is never given other content."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chartquilt.application import Application
from chartquilt.base import cache, parallel, semver, settings
from chartquilt.base.download import public
from chartquilt.base.errors import ChartquiltError, UsageError, together
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.charts.read import read_chart
from chartquilt.outputs import publish_folder
from chartquilt.outputs.publish_folder import file_name
from chartquilt.sources.registry import Absent, Registry


@dataclass(frozen=True)
class Published:
    address: str
    is_new: bool


def destination(to: str | None) -> str | Path:
    """What ``--to`` names: a registry's address, or a folder."""
    usage = "give --to oci://HOST/PATH, or a folder to write a Helm repository in"
    if not to:
        raise UsageError("where to?", next=usage)
    if to.startswith("oci://"):
        if settings.current().offline:
            raise UsageError(f"--offline forbids a push to {public(to)}")
        return to
    if "://" in to and not to.startswith(("file:///", "file://localhost/")):
        raise UsageError(f"charts cannot be published to {public(to)}", next=usage)
    folder = Path(unquote(urlsplit(to).path) if "://" in to else to)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--to names {folder}, which is not a folder")
    return folder


def publish(application: Application, to: str | Path, helm: int) -> Iterator[Published]:
    """Every chart is compared with what is there before the first is written."""
    charts = _charts_of(application)
    if isinstance(to, str):
        yield from _to_registry(charts, Registry(to, helm))
        return
    with publish_folder.opened(to) as folder:
        held = [folder.holding(chart) for chart in charts]
        _refuse_changes(charts, held, str(to))
        archives = {file_name(c): old or c.data for c, old in zip(charts, held, strict=True)}
        folder.add(archives, helm)
    yield from (
        Published(str(to / name), not old) for name, old in zip(archives, held, strict=True)
    )


def _to_registry(charts: Sequence[PackagedChart], registry: Registry) -> Iterator[Published]:
    def holding(chart: PackagedChart) -> bytes | None:
        try:
            pulled = registry.pull(chart.name, chart.version)
        except Absent:
            return None
        return pulled.data if pulled.version == chart.version else None

    held = parallel.each(holding, charts, "comparing charts", extra=2)
    _refuse_changes(charts, held, registry.address)
    for chart, old in zip(charts, held, strict=True):
        if old is None:
            registry.push(file_name(chart), chart.data)
        yield Published(f"{registry.address}/{chart.name}:{chart.version}", old is None)


def _charts_of(application: Application) -> list[PackagedChart]:
    charts: dict[str, PackagedChart] = {}
    for chart in application.charts:
        where = f"{application.name}:{chart.member}"
        if chart.error:
            raise ChartquiltError(chart.error, file=where)
        if not re.fullmatch(r"\w[\w.-]*", chart.name) or not semver.Version.parse(chart.version):
            raise ChartquiltError(
                f"no chart can be published as {chart.name!r} {chart.version!r}", file=where
            )
        first = charts.setdefault(file_name(chart), chart)
        if _differences(chart, first.data):
            raise ChartquiltError(f"{first.member} is {file_name(chart)} too", file=where)
    if not charts:
        raise ChartquiltError("the tarball holds no charts", file=application.name)
    return list(charts.values())


def _refuse_changes(charts: Sequence[PackagedChart], held: Sequence[bytes | None], to: str) -> None:
    errors = [
        ChartquiltError(
            f"{to} already has {chart.name} {chart.version} with other content",
            details=[
                f"published sha256 {cache.sha256(old)}",
                f"ours      sha256 {chart.digest}",
                f"they differ in {', '.join(paths[:5])}{', ...' if paths[5:] else ''}",
            ],
            next="stamp a new version with the source's `version`; nothing was published",
        )
        for chart, old in zip(charts, held, strict=True)
        if old is not None and (paths := _differences(chart, old))
    ]
    if errors:
        raise together(errors)


def _differences(chart: PackagedChart, archive: bytes) -> list[str]:
    """The files that differ. Another packer or zlib gives other bytes for the same chart."""
    if archive == chart.data:
        return []
    try:
        theirs = all_files(read_chart(archive, file_name(chart)))
    except ChartquiltError:
        return ["the whole archive"]
    ours = all_files(chart.loaded)
    return sorted(path for path in {*ours, *theirs} if ours.get(path) != theirs.get(path))
