"""Any chart archive: read as Helm loads it, and packed in Helm's order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from chartquilt.base import limits
from chartquilt.base.archive import read_archive, write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.charts.metadata import Metadata, read_metadata

CHART_BYTES = 100 * limits.MIB
"""Helm loads no chart that unpacks to more."""

NESTING = 32
"""Subcharts within subcharts."""

BOM = b"\xef\xbb\xbf"

OPENED_MARK = ".chartquilt-subchart"
"""A source has this file in the folder of each subchart that `charts.opening` unpacked."""

_FIRST = {"Chart.yaml": "0", "Chart.lock": "1", "values.yaml": "2", "values.schema.json": "3"}


@dataclass(frozen=True)
class LoadedChart:
    """This is a chart with its subcharts, as Helm holds it in memory."""

    name: str
    version: str
    metadata: dict[str, Any]
    """What Helm keeps of Chart.yaml; ``dependencies`` includes those of requirements.yaml."""
    files: Tree
    """Without the top folder. A subchart that is an archive stays one here."""
    subcharts: tuple[LoadedChart, ...]


def read_chart(data: bytes, file: str) -> LoadedChart:
    """Return the chart in the archive `data`.

    What Helm could not load is an error that names `file`.
    """
    return load_chart(unpack(data, file), file)


def load_chart(files: Tree, file: str) -> LoadedChart:
    """Return the chart with these `files`, as Helm would load it from the archive `file`."""
    return _ChartLoader().load(files, f"{file}:", 0)


def unpack(data: bytes, file: str) -> Tree:
    """Return the files of a chart archive, without the top folder. As in Helm, a link is empty."""
    if not data.startswith(b"\x1f\x8b"):
        raise ChartquiltError("not a chart archive: it is not gzip-compressed", file=file)
    unpacked = read_archive(data, file)
    for member in unpacked.members:
        if member.startswith("./") and not member.endswith("/"):
            raise ChartquiltError(
                f"Helm cannot load a chart whose members start with ./, as {member} does", file=file
            )
    files = {
        path.partition("/")[2]: _shared(b"" if mode == LINK else content.removeprefix(BOM))
        for path, (content, mode) in unpacked.tree.items()
    }
    if "" in files:
        raise ChartquiltError("not a chart archive: a file lies outside its one folder", file=file)
    return Tree(files)


@lru_cache(maxsize=2048)
def _shared(data: bytes) -> File:
    """Most of an application's bytes are copies of its library chart; one is kept in memory."""
    return File(data)


def metadata_of(files: Tree, label: str) -> Metadata:
    """Return the metadata of the chart with these `files`.

    `label` is how errors name the chart's folder, with its final ``/`` or ``:``.
    """
    if "Chart.yaml" not in files:
        raise ChartquiltError("not a chart: there is no Chart.yaml", file=label.rstrip("/:"))
    requirements = files.get("requirements.yaml")
    return read_metadata(files["Chart.yaml"].data, requirements and requirements.data, label)


def in_subchart(path: str) -> bool:
    """Return whether Helm takes the file at `path` for part of a subchart."""
    return path.startswith("charts/") and not path.endswith(".prov")


def opened_marks(paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that mark a subchart as opened."""
    return [path for path in paths if path.endswith(f"/{OPENED_MARK}")]


def is_opened(path: str, tree: Tree) -> bool:
    """Return whether `path` lies in a subchart that was opened, and so is on nobody's disk."""
    return any(f"{folder}/{OPENED_MARK}" in tree for folder in PurePosixPath(path).parents)


def subchart_entries(paths: Iterable[str]) -> list[str]:
    """Return the folders and archives under ``charts/`` that Helm takes for subcharts."""
    names = {path.split("/")[1] for path in paths if in_subchart(path)}
    return [f"charts/{name}" for name in sorted(names) if name[0] not in "_."]


def subchart_folder(name: str, version: str, names: Sequence[str]) -> str:
    """Return the name of a subchart's folder under ``charts/``.

    Two versions of one chart among `names`, under two aliases, each need their own folder.
    """
    return name if names.count(name) == 1 else f"{name}-{version}"


def too_deep(file: str) -> ChartquiltError:
    """Return the error for subcharts that nest beyond the limit."""
    return ChartquiltError(f"subcharts nest deeper than the limit of {NESTING}", file=file)


def too_large(file: str) -> ChartquiltError:
    """Return the error for a chart that is beyond the limits on size."""
    size, members = CHART_BYTES // limits.MIB, limits.ARCHIVE_MEMBERS
    return ChartquiltError(
        f"the chart is larger than the limit of {size} MiB or {members} files",
        file=file.rstrip("/:"),
        next="list what the chart does not need in its .helmignore",
    )


class Allowance:
    """What one chart may still unpack to, however many archives or links it holds."""

    def __init__(self) -> None:
        self.size = CHART_BYTES
        self.members = limits.ARCHIVE_MEMBERS

    def spend(self, files: Iterable[File], label: str) -> None:
        """Count `files` against the limits, and raise an error once one is passed."""
        sizes = [len(file.data) for file in files]
        self.size -= sum(sizes)
        self.members -= len(sizes)
        if self.size < 0 or self.members < 0:
            raise too_large(label)


class _ChartLoader(Allowance):
    def load(self, files: Tree, label: str, depth: int) -> LoadedChart:
        if depth > NESTING:
            raise too_deep(label)
        self.spend((file for path, file in files.items() if not in_subchart(path)), label)
        metadata = metadata_of(files, label)
        subcharts = tuple(
            self.load(unpack(files[entry].data, label + entry), f"{label}{entry}:", depth + 1)
            if entry in files and entry.endswith(".tgz")
            else self.load(files.under(entry), f"{label}{entry}/", depth + 1)
            for entry in subchart_entries(files)
        )
        return LoadedChart(metadata.name, metadata.version, metadata.fields, files, subcharts)


def pack(name: str, files: Tree, level: int = 6) -> bytes:
    """Return the archive of the chart `name`: Helm's member order, with subcharts sorted."""
    members = ((f"{name}/{path}", files[path].data) for path in sorted(files, key=_position))
    return write_archive(members, level=level)


@lru_cache(maxsize=4096)
def _position(path: str) -> str:
    # Helm walks folder by folder, so a separator sorts before any character of a name.
    if in_subchart(path):
        _, folder, rest = f"{path}/".split("/", 2)
        return f"6{folder}\0{_position(rest[:-1])}"
    group = _FIRST.get(path) or ("4" if path.startswith("templates/") else "5")
    return group + path.replace("/", "\0")


def pack_for_helm(name: str, files: Tree) -> bytes:
    """Return an archive that Helm reads once, and that is therefore not compressed."""
    return pack(name, files, level=0)
