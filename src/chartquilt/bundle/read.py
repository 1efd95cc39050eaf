"""Open any StarlingX application tarball. What is wrong with it is for the checks to say."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chartquilt.base import cache, limits, scalars, yamlread
from chartquilt.base.archive import read_archive
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.bundle.chart import BundledChart, describe_chart

METADATA = "metadata.yaml"
MANIFESTS = "fluxcd-manifests"


@dataclass(frozen=True)
class Bundle:
    name: str
    """The tarball's file name."""
    digest: str
    files: Tree = field(repr=False)
    members: tuple[str, ...] = field(repr=False)

    @lazy
    def metadata(self) -> dict[str, Any]:
        """As StarlingX reads it; empty where it is missing or unreadable."""
        try:
            return yamlread.dig_map(
                yamlread.load(self.files[METADATA].data, METADATA, scalars.python)
            )
        except (KeyError, ChartquiltError):
            return {}

    @lazy
    def manifests(self) -> Tree:
        return self.files.under(MANIFESTS)

    @lazy
    def charts(self) -> tuple[BundledChart, ...]:
        return tuple(
            describe_chart(path, file.data)
            for path, file in self.files.items()
            if path.startswith("charts/") and path.endswith(".tgz")
        )


def read_bundle(data: bytes, name: str) -> Bundle:
    archive = read_archive(data, name)
    return Bundle(name, cache.sha256(data), archive.tree, archive.members)


def open_bundle(path: str | Path) -> Bundle:
    file = Path(path)
    if not file.is_file():
        raise UsageError(f"there is no tarball at {path}")
    if file.stat().st_size > limits.ARCHIVE_BYTES:
        size = limits.ARCHIVE_BYTES // limits.MIB
        raise ChartquiltError(f"the tarball is larger than the limit of {size} MiB", file=str(path))
    return read_bundle(file.read_bytes(), file.name)
