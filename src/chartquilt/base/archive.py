"""Tar archives: read within limits, and written so that equal members give equal bytes."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import deflate

from chartquilt.base import limits
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR, File, Tree, inside

_UNUSABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


@dataclass(frozen=True)
class Archive:
    """An unpacked tar archive."""

    tree: Tree
    members: tuple[str, ...]
    """The names as the archive spells and orders them; a folder's ends in ``/``."""


def read_archive(data: bytes, file: str) -> Archive:
    """Unpack a tar archive (plain, gzip, bzip2 or xz) in memory. `file` names it in errors."""
    try:
        with tarfile.open(fileobj=io.BytesIO(_decompress(data, file)), mode="r:") as archive:
            return _unpack(archive, file)
    except (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ChartquiltError(f"not a readable tar archive: {error}", file=file) from None


def _decompress(data: bytes, file: str) -> bytes:
    """Return the plain tar. Unlike tarfile, this checks gzip's checksum and stops at the limit."""
    stream: Any = io.BytesIO(data)
    for magic, unpacker in _UNPACKERS.items():
        if data.startswith(magic):
            stream = unpacker(stream)
    plain = io.BytesIO()
    while chunk := stream.read(limits.MIB):
        plain.write(chunk)
        if plain.tell() > limits.ARCHIVE_BYTES:
            raise _too_large(file)
    return plain.getvalue()


def _too_large(file: str) -> ChartquiltError:
    size = limits.ARCHIVE_BYTES // limits.MIB
    return ChartquiltError(f"archive unpacks to more than the limit of {size} MiB", file=file)


def _unpack(archive: tarfile.TarFile, file: str) -> Archive:
    files: dict[str, File] = {}
    names: list[str] = []
    size = 0
    for member in archive:
        names.append(f"{member.name}/" if member.isdir() else member.name)
        if len(names) > limits.ARCHIVE_MEMBERS:
            raise ChartquiltError(
                f"archive has more than the limit of {limits.ARCHIVE_MEMBERS} members", file=file
            )
        path = inside(member.name)
        if path is None:
            raise ChartquiltError(f"member {member.name!r} leads outside the archive", file=file)
        if member.isdir():
            continue
        if not path or _UNUSABLE.search(path):
            raise ChartquiltError(f"member {member.name!r} has no usable name", file=file)
        if member.size > limits.ARCHIVE_BYTES:  # A sparse file is larger than the bytes it takes.
            raise _too_large(file)
        files[path] = _content(archive, member, files, file)
        size += len(files[path].data)
        if size > limits.ARCHIVE_BYTES:
            raise _too_large(file)
    return Archive(Tree(files), tuple(names))


def _content(
    archive: tarfile.TarFile, member: tarfile.TarInfo, earlier: Mapping[str, File], file: str
) -> File:
    if member.isreg() and (stream := archive.extractfile(member)):
        return File(stream.read(), EXECUTABLE if member.mode & stat.S_IXUSR else REGULAR)
    if member.issym():
        return File(member.linkname.encode(errors="surrogateescape"), LINK)
    if member.islnk() and (linked := earlier.get(inside(member.linkname) or "")):
        return linked
    raise ChartquiltError(
        f"member {member.name!r} is neither a file nor a link within the archive", file=file
    )


def write_archive(
    members: Iterable[tuple[str, bytes | None]], *, mtime: int = 0, level: int = 6
) -> bytes:
    """Return a gzipped tar of `members` in the order given; None is a folder.

    Root owns everything.
    """
    blocks: list[bytes] = []
    for name, data in members:
        blocks.append(_header(name, None if data is None else len(data), mtime))
        if data:
            blocks += data, bytes(-len(data) % tarfile.BLOCKSIZE)
    # TarFile would pad the end to 10 KiB, and so change the bytes of every released archive.
    blocks.append(bytes(2 * tarfile.BLOCKSIZE))
    # Python's zlib is the system's, and zlib-ng there gives other bytes. This is also faster.
    return bytes(deflate.gzip_compress(b"".join(blocks), level))


# A library's files come again in every chart, and a chart's at every state of a series.
@lru_cache(maxsize=4096)
def _header(name: str, size: int | None, mtime: int) -> bytes:
    """Return the header of a file of `size` bytes, or of a folder."""
    info = tarfile.TarInfo(name)
    info.type, info.mode = (tarfile.DIRTYPE, 0o755) if size is None else (tarfile.REGTYPE, 0o644)
    info.size, info.mtime = size or 0, mtime
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")
