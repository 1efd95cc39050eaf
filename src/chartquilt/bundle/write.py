"""Write the application tarball, in the layout that StarlingX uploads."""

from __future__ import annotations

import glob
import hashlib
import posixpath
import re
from collections.abc import Mapping

from chartquilt.base.archive import write_archive
from chartquilt.base.errors import UsageError
from chartquilt.base.tree import Tree
from chartquilt.project.project import Project

# StarlingX hands the tarball's name to a shell without quotes.
_SAFE_PART = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+~-]*")
_NAME_BYTES = 255


def read_plugins(project: Project) -> Tree:
    """The wheels that `app.plugins` names, by file name."""
    wheels: dict[str, bytes] = {}
    for index, pattern in enumerate(project.config.app.plugins):
        keys = ("app", "plugins", index)
        literal = [pattern] if (project.root / pattern).is_file() else []
        paths = literal or sorted(glob.glob(pattern, root_dir=project.root, recursive=True))
        if not paths:
            raise project.error(keys, f"matches no file: {pattern}", next="build the wheel first")
        for path in paths:
            if not path.endswith(".whl"):
                raise project.error(keys, f"matches {path}, but StarlingX loads only .whl files")
            name, data = posixpath.basename(path), project.read(path, keys)
            if wheels.setdefault(name, data) != data:
                raise project.error(keys, f"matches a second, different wheel called {name}")
    return Tree.of(wheels)


def tarball_name(name: str, version: str) -> str:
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


def write_bundle(
    *,
    metadata: bytes,
    charts: Mapping[str, bytes],
    manifests: Tree,
    plugins: Tree,
    build_time: int | None,
) -> bytes:
    """The tarball. `charts` holds the chart archives by file name."""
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
    """A line for ``md5sum -c``, which marks an escaped name with a leading backslash."""
    escaped = path.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    mark = "" if escaped == path else "\\"
    return f"{mark}{hashlib.md5(data, usedforsecurity=False).hexdigest()}  ./{escaped}\n"
