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
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import deflate

from chartquilt.base import limits, ustar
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
        tar = _decompress(data, file)
        return _unpack(
            ustar.plain_members(tar, limits.ARCHIVE_MEMBERS) or _members(tar, file), file
        )
    except (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ChartquiltError(f"not a readable tar archive: {error}", file=file) from None


def _decompress(data: bytes, file: str) -> bytes:
    # A gzip file ends with the checksum and size of its last part. Most have only one, which
    # libdeflate unpacks in a quarter of the time.
    checksum, size = (int.from_bytes(field, "little") for field in (data[-8:-4], data[-4:]))
    if data.startswith(b"\x1f\x8b") and 0 < size <= min(limits.ARCHIVE_BYTES, 100 * len(data)):
        with suppress(deflate.DeflateError, ValueError):
            whole = bytes(deflate.gzip_decompress(data))
            if (deflate.crc32(whole), len(whole)) == (checksum, size):
                return whole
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


def _members(tar: bytes, file: str) -> Iterator[ustar.Member]:
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        for member in archive:
            # A sparse file is larger than the bytes that it takes.
            if member.size > limits.ARCHIVE_BYTES:
                raise _too_large(file)
            stream = archive.extractfile(member) if member.isreg() else None
            kind, data = (tarfile.REGTYPE, stream.read()) if stream else (member.type, b"")
            yield ustar.Member(member.name, kind, member.mode, member.linkname, data)


def _unpack(members: Iterable[ustar.Member], file: str) -> Archive:
    files: dict[str, File] = {}
    names: list[str] = []
    size = 0
    for member in members:
        is_folder = member.type == tarfile.DIRTYPE
        names.append(member.name + "/" * is_folder)
        if len(names) > limits.ARCHIVE_MEMBERS:
            raise ChartquiltError(
                f"archive has more than the limit of {limits.ARCHIVE_MEMBERS} members", file=file
            )
        path = inside(member.name)
        if path is None:
            raise ChartquiltError(f"member {member.name!r} leads outside the archive", file=file)
        if is_folder:
            continue
        if not path or _UNUSABLE.search(path):
            raise ChartquiltError(f"member {member.name!r} has no usable name", file=file)
        files[path] = _content(member, files, file)
        size += len(files[path].data)
        if size > limits.ARCHIVE_BYTES:
            raise _too_large(file)
    return Archive(Tree(files), tuple(names))


def _content(member: ustar.Member, earlier: Mapping[str, File], file: str) -> File:
    if member.type == tarfile.REGTYPE:
        return File(member.data, EXECUTABLE if member.mode & stat.S_IXUSR else REGULAR)
    if member.type == tarfile.SYMTYPE:
        return File(member.link.encode(errors="surrogateescape"), LINK)
    if member.type == tarfile.LNKTYPE and (linked := earlier.get(inside(member.link) or "")):
        return linked
    raise ChartquiltError(
        f"member {member.name!r} is neither a file nor a link within the archive", file=file
    )


def write_archive(
    members: Iterable[tuple[str, bytes | None]], *, mtime: int = 0, level: int = 6
) -> bytes:
    """A gzipped tar of `members` in the order given; None is a folder. Root owns everything."""
    blocks: list[bytes] = []
    for name, data in members:
        blocks.append(ustar.header(name, None if data is None else len(data), mtime))
        if data:
            blocks += data, bytes(-len(data) % ustar.BLOCK)
    blocks.append(bytes(1024))
    # Python's zlib is the system's, and zlib-ng there gives other bytes. This is also faster.
    return bytes(deflate.gzip_compress(b"".join(blocks), level))
