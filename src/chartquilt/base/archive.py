"""Tar archives: read within limits, and written so that equal members give equal bytes."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from chartquilt.base import limits
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, REGULAR, File, Tree, inside

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


@dataclass(frozen=True)
class Archive:
    tree: Tree
    members: tuple[str, ...]
    """The names as the archive spells and orders them; a folder's ends in ``/``."""


def read_archive(data: bytes, file: str) -> Archive:
    """Unpack a tar archive (plain, gzip, bzip2 or xz) in memory. `file` names it in errors."""
    try:
        with tarfile.open(fileobj=io.BytesIO(_decompress(data, file)), mode="r:") as tar:
            return _unpack(tar, file)
    except (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ChartquiltError(f"not a readable tar archive: {error}", file=file) from None


def _decompress(data: bytes, file: str) -> bytes:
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


def _unpack(tar: tarfile.TarFile, file: str) -> Archive:
    files: dict[str, File] = {}
    names: list[str] = []
    size = 0
    for member in tar:
        names.append(member.name + "/" if member.isdir() else member.name)
        if len(names) > limits.ARCHIVE_MEMBERS:
            raise ChartquiltError(
                f"archive has more than the limit of {limits.ARCHIVE_MEMBERS} members", file=file
            )
        path = inside(member.name)
        if path is None:
            raise ChartquiltError(f"member {member.name!r} leads outside the archive", file=file)
        if member.isdir():
            continue
        if not path or not path.isprintable():
            raise ChartquiltError(f"member {member.name!r} has no usable name", file=file)
        linked = files.get(inside(member.linkname) or "") if member.islnk() else None
        # Sparse files and hard links are larger than the bytes that they take.
        size += len(linked.data) if linked else max(member.size, 0)
        if size > limits.ARCHIVE_BYTES:
            raise _too_large(file)
        files[path] = linked or _content(tar, member, file)
    return Archive(Tree(files), tuple(names))


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo, file: str) -> File:
    if member.issym():
        return File(member.linkname.encode(errors="surrogateescape"), LINK)
    stream = tar.extractfile(member) if member.isreg() else None
    if stream is None:
        raise ChartquiltError(
            f"member {member.name!r} is neither a file nor a link within the archive", file=file
        )
    return File(stream.read(), EXECUTABLE if member.mode & stat.S_IXUSR else REGULAR)


def write_archive(
    members: Iterable[tuple[str, bytes | None]], *, mtime: int = 0, level: int = 6
) -> bytes:
    """A gzipped tar of `members` in the order given; None is a folder. Root owns everything."""
    blocks: list[bytes] = []
    for name, data in members:
        info = tarfile.TarInfo(name)
        info.mtime = mtime
        if data is None:
            info.type, info.mode, data = tarfile.DIRTYPE, 0o755, b""
        info.size = len(data)
        blocks += info.tobuf(tarfile.PAX_FORMAT, "utf-8"), data, bytes(-len(data) % 512)
    blocks.append(bytes(1024))
    packed = io.BytesIO()
    # gzip.compress would record the operating system on some versions of Python.
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=level, mtime=0) as stream:
        stream.write(b"".join(blocks))
    return packed.getvalue()
