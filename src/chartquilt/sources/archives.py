"""Archives that are known by their SHA-256: where to find one, and what it holds."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from chartquilt.base import cache, disk, progress, settings
from chartquilt.base.archive import read_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.tools.download import public


def obtain(sha256: str, label: str, fetch: Callable[[], bytes]) -> bytes:
    """Return the archive from the cache, else the mirror, else `fetch`, which must check the
    digest.
    """
    data = cache.get(sha256)
    if data is None:
        data = from_mirror(sha256)
        if data is None and settings.current().offline:
            raise ChartquiltError(
                f"{label} is not in the cache, and --offline forbids a download",
                details=[f"sha256 {sha256}"],
                next="run once without --offline, or put the archive in a folder for --mirror",
            )
        if data is None:
            data = fetch()
        keep(data)
    return data


def keep(data: bytes) -> str:
    """Put a download in the cache, and return its digest."""
    sha256 = cache.sha256(data)
    cache.put(sha256, data)
    return sha256


def from_mirror(sha256: str) -> bytes | None:
    """Return any file of the mirror with this digest. One that is named for it is tried first."""
    mirror = settings.current().mirror
    files = sorted(path for path in mirror.rglob("*") if path.is_file()) if mirror else []
    for path in sorted(files, key=lambda path: sha256 not in path.name):
        status = path.stat()
        if (found := _digest(path, status.st_ctime_ns, status.st_size)) == sha256:
            return disk.read_file(path)
        if sha256 in path.name:
            progress.warn(f"{path} is passed over: its sha256 is {found}", cached=False)
    return None


def named_in_mirror(url: str, alias: str = "") -> bytes:
    """Return the mirror's file for a `url` whose digest is not known, by its name.

    For ``https://host/team/web/archive/v2.tgz`` that is `alias`, a name such as ``web-v2.tgz`` or
    ``web-2.tgz``, or else ``v2.tgz``.
    """
    *folders, name = unquote(urlsplit(url).path).split("/")
    longer = {f"{folder}-{end}" for folder in folders for end in (name, name.removeprefix("v"))}
    mirror = settings.current().mirror
    files = sorted(path for path in mirror.rglob("*") if path.is_file()) if mirror else []
    found = [path for path in files if path.name in (alias, *longer)]
    found = found or [path for path in files if path.name == name]
    contents = {disk.read_file(path) for path in found}
    if not contents:
        raise ChartquiltError(
            f"--offline forbids the download of {public(url)}",
            next=f"run once without --offline, or put it as {name} in a folder for --mirror",
        )
    if len(contents) > 1:
        raise ChartquiltError(
            f"the mirror has different files that could be {public(url)}",
            details=map(str, found),
            next="keep one of them",
        )
    progress.say(f"{found[0]} is taken for {public(url)}")
    return contents.pop()


@functools.cache
def _digest(path: Path, *_stamp: int) -> str:
    """Return a file's SHA-256. `_stamp` is part of the key,
    so that a changed file is hashed again.
    """
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def unpack(sha256: str, label: str, read: Callable[[], bytes]) -> Tree:
    """Return the archive's files, without its top folder if it has just one,
    as dpkg-source has it.
    """

    def compute() -> Tree:
        tree = read_archive(read(), label).tree
        tops = {path.partition("/")[0] for path in tree}
        return tree.under(*tops) if len(tops) == 1 and tops.isdisjoint(tree) else tree

    return cache.memo(cache.key("unpacked", sha256), Tree, compute)
