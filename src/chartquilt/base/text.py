"""Text files as editors save them."""

from __future__ import annotations

import codecs
import re

from chartquilt.base.errors import ChartquiltError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def decode(data: bytes, file: str) -> str:
    """Read UTF-8 or UTF-16, and drop a byte order mark. Line ends stay as they are."""
    try:
        return data.decode(encoding_of(data)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ChartquiltError(
            f"byte 0x{data[error.start]:02x} is not valid {error.encoding.upper()}",
            file=file,
            line=data.count(b"\n", 0, error.start) + 1,
            next="save the file as UTF-8",
        ) from None


def encoding_of(data: bytes) -> str:
    """UTF-16 shows by its byte order mark, or by the zero half of two ASCII characters."""
    if data.startswith(codecs.BOM_UTF16_LE) or re.match(rb"[^\0]\0[^\0]\0", data):
        return "utf-16-le"
    if data.startswith(codecs.BOM_UTF16_BE) or re.match(rb"\0[^\0]\0[^\0]", data):
        return "utf-16-be"
    return "utf-8"


def printable(text: str) -> str:
    """Escape control characters, so that text from a chart cannot drive a terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """``1 chart``, ``2 charts``."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
