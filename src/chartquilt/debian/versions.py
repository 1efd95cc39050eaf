"""A package's revision, as the setting that counts what its meta_data.yaml counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from chartquilt.debian.packages import Package
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text


def revision_setting(package: Package, label: Callable[[Path], str]) -> dict[str, Any]:
    """`label` spells a path as the configuration does."""
    commits = [
        {"path": label(folder), **({"since": since} if since else {})}
        for folder, since in counted_folders(package)
    ]
    added = int(package.revision)
    return {**({"add": added} if added else {}), "commits": commits}


def counted_folders(package: Package) -> Iterator[tuple[Path, str]]:
    """Each folder whose commits count, and the commit after which they do."""
    counters = dig_map(package.meta, "revision")
    if "PKG_GITREVCOUNT" in counters:
        yield package.debian, dig_text(counters, "PKG_BASE_SRCREV")
    if "FILES_GITREVCOUNT" in counters:
        folders: dict[Path, str] = {}
        for index, name in enumerate(dig_list(package.meta, "src_files")):
            path = package.place(str(name))
            since = dig_text(counters, "FILES_GITREVCOUNT", index)
            folders.setdefault(path.parent if path.is_file() else path, since)
        yield from folders.items()
    if "SRC_GITREVCOUNT" in counters:
        since = dig_text(counters, "SRC_GITREVCOUNT", "SRC_BASE_SRCREV")
        yield package.place(dig_text(package.meta, "src_path")), since
    if dig(counters, "GITREVCOUNT") is not None:
        folder = dig_text(counters, "GITREVCOUNT", "SRC_DIR")
        since = dig_text(counters, "GITREVCOUNT", "BASE_SRCREV")
        yield package.place(folder) if folder else package.debian, since
