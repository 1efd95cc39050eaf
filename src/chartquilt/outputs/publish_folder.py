"""A Helm repository as a folder: chart archives beside an index.yaml."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chartquilt.base import disk, limits
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart
from chartquilt.tools.helm import error_message, run_helm
from chartquilt.yaml import read as yamlread, write as yamlwrite
from chartquilt.yaml.data import dig_list, dig_map, dig_text

_INDEX = "index.yaml"


def file_name(chart: PackagedChart) -> str:
    """Return the name of the chart's archive in a repository."""
    return f"{chart.name}-{chart.version}.tgz"


@contextmanager
def opened(path: Path) -> Iterator[Folder]:
    """Yield the repository at `path`, made if need be. Another publisher waits for its turn."""
    with disk.changing(path):
        yield Folder(path)


class Folder:
    """The archives and the index of a repository that `opened` has locked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path / _INDEX
        self._index = _read_index(self._file) if self._file.exists() else {}

    def holding(self, chart: PackagedChart) -> bytes | None:
        """Return the archive that the folder has for the chart's name and version."""
        file = self._path / file_name(chart)
        if file.exists():
            return file.read_bytes()
        listed = dig_text(self._entry(chart.name, chart.version), "digest")
        if listed not in ("", chart.digest):
            raise ChartquiltError(
                f"{chart.name} {chart.version} is already listed with other content",
                file=str(self._file),
                details=[f"published sha256 {listed}", f"ours      sha256 {chart.digest}"],
                next="give the chart a new version; nothing was published",
            )
        return None

    def add(self, archives: Mapping[str, bytes], helm: int) -> None:
        """Write what is missing. The index comes last, so that it never names an absent file."""
        fresh = _index_of(archives, helm)
        for name, data in archives.items():
            if not (self._path / name).exists():
                disk.write_atomic(self._path / name, data)
        # `helm repo index --merge` would drop a version that differs in its build metadata alone.
        entries = dict(dig_map(self._index, "entries"))
        for name, versions in fresh["entries"].items():
            new = [entry for entry in versions if not self._entry(name, entry["version"])]
            entries[name] = new + dig_list(entries, name)
        if entries != self._index.get("entries"):
            index = self._index | fresh | {"entries": entries}
            disk.write_atomic(self._file, yamlwrite.dump(index, sort_keys=True).encode())

    def _entry(self, name: str, version: str) -> Any:
        listed = dig_list(self._index, "entries", name)
        return next((entry for entry in listed if dig_text(entry, "version") == version), None)


def _index_of(archives: Mapping[str, bytes], helm: int) -> dict[str, Any]:
    with disk.scratch() as folder:
        disk.write_tree(Tree.of(archives), folder)
        result = run_helm(helm, ["repo", "index", "."], folder)
        if result.status:
            raise ChartquiltError(f"Helm cannot index the charts: {error_message(result.stderr)}")
        index = _read_index(folder / _INDEX)
    # Helm passes over an archive that it cannot load, and says nothing.
    indexed = sum(map(len, index["entries"].values()))
    if indexed != len(archives):
        raise ChartquiltError(
            f"Helm can load only {indexed} of the {len(archives)} charts; nothing was published",
            next="find the cause with: chartquilt validate",
        )
    return index


def _read_index(file: Path) -> dict[str, Any]:
    if file.stat().st_size > limits.INDEX_BYTES:
        raise ChartquiltError(
            f"the index is larger than the limit of {limits.in_mib(limits.INDEX_BYTES)}",
            file=str(file),
            next="remove old versions from the repository, or publish to another folder",
        )
    index = yamlread.load(file.read_bytes(), str(file))
    if not isinstance(index, dict) or not isinstance(index.get("entries", 0), dict | None):
        raise ChartquiltError(
            "this is no Helm repository index",
            file=str(file),
            next="publish to another folder, or repair it with: helm repo index",
        )
    return index
