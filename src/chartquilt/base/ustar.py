"""Read and write simple tar headers, ten times as fast as tarfile does.

A build handles some ten thousand of them. Any other header is left to tarfile, and a test
holds the two to the same results.
"""

from __future__ import annotations

import struct
import tarfile
import zlib
from functools import lru_cache
from typing import NamedTuple

BLOCK = 512

# name, mode, owner and group, size, time, checksum, type, link, magic, (unused), prefix
_HEADER = struct.Struct("100s8s16s12s12s8sc100s8s80s155s12x")
_POSIX, _GNU = b"ustar\x0000", b"ustar  \0"
_PLAIN_TYPES = (tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE)


class Member(NamedTuple):
    name: str
    type: bytes
    mode: int
    link: str
    data: bytes


# A library's files come again in every chart, and a chart's at every state of a series.
@lru_cache(maxsize=4096)
def header(name: str, size: int | None, mtime: int) -> bytes:
    """The header of a file of `size` bytes, or of a folder. Root owns it."""
    kind, mode = (tarfile.DIRTYPE, 0o755) if size is None else (tarfile.REGTYPE, 0o644)
    if size is None or len(name) > 100 or not name.isascii() or max(size, mtime) >= 8**11:
        info = tarfile.TarInfo(name)
        info.type, info.mode, info.size, info.mtime = kind, mode, size or 0, mtime
        return info.tobuf(tarfile.PAX_FORMAT, "utf-8")
    numbers = b"%07o\0" % mode, b"0000000\0" * 2, b"%011o\0" % size, b"%011o\0" % mtime
    block = _HEADER.pack(name.encode(), *numbers, b" " * 8, kind, b"", _POSIX, b"", b"")
    return b"%s%06o\0%s" % (block[:148], _sum(block), block[155:])


def plain_members(tar: bytes, most: int) -> list[Member] | None:
    """The members, if there are at most `most` and all are plain files, folders and links."""
    members: list[Member] = []
    position, long_name = 0, None
    try:
        while (block := tar[position : position + BLOCK]) != bytes(BLOCK):
            name, mode, _, size, _, check, kind, link, magic, _, prefix = _HEADER.unpack(block)
            length = _number(size)
            data = tar[position + BLOCK : position + BLOCK + length]
            position += BLOCK + length + -length % BLOCK
            whole = len(data) == length and _number(check) == _sum(block) - sum(check) + 8 * 32
            if not whole or magic not in (_POSIX, _GNU) or len(members) >= most:
                return None
            if kind == tarfile.XGLTYPE and _only_record(data, b"comment") is not None:
                continue  # git archive notes its commit there.
            if kind == tarfile.XHDTYPE and (long_name := _only_record(data, b"path")):
                continue
            if kind not in _PLAIN_TYPES or (length and kind != tarfile.REGTYPE):
                return None
            path = _text(name) if prefix[0] == 0 else f"{_text(prefix)}/{_text(name)}"
            path, long_name = long_name.decode() if long_name else path, None
            path = path.rstrip("/") if kind == tarfile.DIRTYPE else path
            members.append(Member(path, kind, _number(mode), _text(link), data))
    except (struct.error, ValueError):
        return None
    return None if long_name else members


def _sum(block: bytes) -> int:
    # Adler-32 starts with one plus the sum of the bytes, which half a block cannot overflow.
    return (zlib.adler32(block[:256]) & 0xFFFF) + (zlib.adler32(block[256:]) & 0xFFFF) - 2


def _number(field: bytes) -> int:
    return int(field.rstrip(b"\0 "), 8)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode()


def _only_record(data: bytes, key: bytes) -> bytes | None:
    start = b"%d %s=" % (len(data), key)
    return data[len(start) : -1] if data.startswith(start) else None
