"""git's binary patches: base85 lines of a zlib stream that holds new content or a delta."""

from __future__ import annotations

import base64
import hashlib
import re
import string
import zlib

from chartquilt.base import limits
from chartquilt.patches.model import Block, Refusal

_START = re.compile(r"(literal|delta) ([0-9]{1,12})\s*$")
_LENGTHS = {c: n for n, c in enumerate(string.ascii_uppercase + string.ascii_lowercase, 1)}
_AGAIN = "make the patch again with git diff --binary"


def read_blocks(lines: list[str], at: int) -> tuple[tuple[Block, ...], int]:
    """Return the forward and backward blocks that start at index `at`, and the index after them."""
    blocks: list[Block] = []
    while len(blocks) < 2 and at < len(lines) and (start := _START.match(lines[at])):
        end = next((i for i in range(at, len(lines)) if not lines[i].strip()), len(lines))
        try:
            data = _inflate(lines[at + 1 : end], int(start[2]))
        except (ValueError, KeyError, zlib.error):
            raise Refusal("the binary data is damaged or too large", at + 1, _AGAIN) from None
        blocks.append(Block(start[1] == "delta", data))
        at = end + 1
    if not blocks:
        raise Refusal("the binary data is missing", at, _AGAIN)
    return tuple(blocks), at


def _inflate(lines: list[str], size: int) -> bytes:
    packed = b"".join(base64.b85decode(line[1:].strip())[: _LENGTHS[line[0]]] for line in lines)
    stream = zlib.decompressobj()
    data = stream.decompress(packed, size + 1) if size <= limits.ARCHIVE_BYTES else b""
    if len(data) != size or not stream.eof:
        raise ValueError
    return data


def is_blob(data: bytes, name: str) -> bool:
    """Return whether git's object name for `data` starts with `name`."""
    algorithm = "sha256" if len(name) == 64 else "sha1"
    blob = b"blob %d\0%s" % (len(data), data)
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest().startswith(name)


def apply_block(block: Block, old: bytes, line: int) -> bytes:
    """Return the content that a binary block makes of `old`. Errors name `line`."""
    try:
        return _apply_delta(block.data, old) if block.is_delta else block.data
    except (ValueError, StopIteration):
        raise Refusal("the binary delta is damaged or too large", line, _AGAIN) from None


def _apply_delta(delta: bytes, old: bytes) -> bytes:
    """The format is in git's gitformat-pack(5), under "Deltified representation"."""
    stream = iter(delta)

    def size() -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = next(stream)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    def number(present: int, width: int) -> int:
        return sum([next(stream) << 8 * i for i in range(width) if present >> i & 1])

    old_size, new_size = size(), size()
    if old_size != len(old) or new_size > limits.ARCHIVE_BYTES:
        raise ValueError
    new = bytearray()
    for code in stream:
        if code & 0x80:
            start = number(code, 4)
            new += old[start : start + (number(code >> 4, 3) or 0x10000)]
        else:
            new += bytes([next(stream) for _ in range(code)])
        if len(new) > new_size:
            break
    if len(new) != new_size:
        raise ValueError
    return bytes(new)
