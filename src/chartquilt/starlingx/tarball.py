"""The application tarball: written as StarlingX uploads it, and read whatever its faults."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from chartquilt.application import MANIFESTS, METADATA, PLUGINS, Application, parse_metadata
from chartquilt.base import disk
from chartquilt.base.archive import read_archive, write_archive
from chartquilt.base.errors import UsageError
from chartquilt.base.once import lazy
from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, describe_chart
from chartquilt.yaml.data import dig_list


@dataclass(frozen=True)
class Tarball:
    """This is an application tarball, unpacked in memory."""

    name: str
    """Its file name."""
    files: Tree = field(repr=False)
    members: tuple[str, ...] = field(repr=False)
    """The names as the archive spells and orders them."""

    @lazy
    def application(self) -> Application:
        """The application that it holds."""
        charts = [
            describe_chart(path, file.data)
            for path, file in self.files.items()
            if path.startswith("charts/") and path.endswith(".tgz")
        ]
        metadata = self.files[METADATA].data if METADATA in self.files else None
        manifests, plugins = self.files.under(MANIFESTS), self.files.under(PLUGINS)
        return application_of(self.name, charts, manifests, metadata, plugins)


def application_of(
    name: str,
    charts: Iterable[PackagedChart],
    manifests: Tree,
    metadata: bytes | None,
    plugins: Tree,
) -> Application:
    """Return the application with these parts, as StarlingX understands them."""
    listed = dig_list(parse_metadata(metadata), "disabled_charts")
    disabled = frozenset(name for name in listed if isinstance(name, str))
    return Application(name, tuple(charts), manifests, metadata, plugins, disabled)


def read_tarball(data: bytes, name: str) -> Tarball:
    """Unpack the tarball `data`, whose file is called `name`."""
    archive = read_archive(data, name)
    return Tarball(name, archive.tree, archive.members)


def open_tarball(path: str | Path) -> Tarball:
    """Read and unpack the tarball at `path`."""
    file = Path(path)
    if not file.is_file():
        raise UsageError(f"there is no tarball at {path}")
    return read_tarball(disk.read_file(file), file.name)


# StarlingX hands the tarball's name to a shell without quotes.
_SAFE_PART = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+~-]*")


_NAME_BYTES = 255


def tarball_name(name: str, version: str) -> str:
    """Return ``<name>-<version>.tgz``. Raise a UsageError if StarlingX cannot take that name."""
    for what, part in (("name", name), ("version", version)):
        if not _SAFE_PART.fullmatch(part):
            raise UsageError(
                f"the application's {what} {part!r} cannot be part of the tarball's name",
                next="use letters, digits and . _ + ~ -, and start with a letter or digit",
            )
    file = f"{name}-{version}.tgz"
    if len(file) > _NAME_BYTES:
        raise UsageError(f"the tarball's name would be longer than {_NAME_BYTES} characters")
    return file


def write_tarball(
    *,
    metadata: bytes,
    charts: Mapping[str, bytes],
    manifests: Tree,
    plugins: Tree,
    build_time: int | None,
) -> bytes:
    """Return the tarball. `charts` holds the chart archives by file name."""
    files = {
        "metadata.yaml": metadata,
        **{f"charts/{name}": data for name, data in charts.items()},
        **{f"fluxcd-manifests/{path}": file.data for path, file in manifests.items()},
        **{f"plugins/{name}": file.data for name, file in plugins.items()},
    }
    files["checksum.md5"] = "".join(_checksum(path, files[path]) for path in sorted(files)).encode()
    folders = {path[: slash.end()] for path in files for slash in re.finditer("/", path)}
    # StarlingX looks up exactly ./metadata.yaml.
    members = [(f"./{path}", files.get(path)) for path in sorted({"", *folders, *files})]
    return write_archive(members, mtime=build_time or 0)


def _checksum(path: str, data: bytes) -> str:
    """Return a line for ``md5sum -c``, which marks an escaped name with a leading backslash."""
    escaped = path.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    mark = "" if escaped == path else "\\"
    return f"{mark}{hashlib.md5(data, usedforsecurity=False).hexdigest()}  ./{escaped}\n"
