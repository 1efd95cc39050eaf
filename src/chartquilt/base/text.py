"""Decode text files, and make text from elsewhere safe to print."""

from __future__ import annotations

import codecs
import json
import re

from chartquilt.base.errors import ChartquiltError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
# GitHub obeys ::name:: even after an indent; it, Azure and TeamCity obey ##name[ anywhere.
_CI_COMMAND = re.compile(r"(?m)^([^\S\n]*+):(?=:[A-Za-z][\w-]*( .*)?::)|#(?=#\w*\[)")
# These stand only within the strings of JSON and XML, where an escape means the same.
_IN_DATA = re.compile(r":(?=:[A-Za-z])|#(?=#\w*\[)|[\r\x7f-\x9f\u2028\u2029]")


def decode(data: bytes, file: str) -> str:
    """Read UTF-8 or UTF-16, and drop a byte order mark. Line ends stay as they are."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ChartquiltError(
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}",
            file=file,
            line=error.object.count(b"\n", 0, error.start) + 1,
            next="save the file as UTF-8",
        ) from None


def decode_leniently(data: bytes) -> str:
    """Read a file that is only searched, and may be binary: a bad byte becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), errors="replace")


def encode_like(original: bytes, text: str) -> bytes:
    """Return `text` in the encoding of `original`, with a byte order mark if that has one."""
    if original.startswith(codecs.BOM_UTF16_BE):  # Python's "utf-16" writes the machine's order.
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    return text.encode(json.detect_encoding(original), "surrogateescape")


def is_utf8(data: bytes) -> bool:
    """Return whether a text file is to be read as UTF-8, and not as UTF-16."""
    return json.detect_encoding(data).startswith("utf-8")


def printable(text: str) -> str:
    """Escape what would let a chart's text drive a terminal, or give a command to a CI runner."""
    text = escape_controls(text)
    return _CI_COMMAND.sub(lambda match: (match[1] or "") + _escaped(match[0][-1]), text)


def printable_json(document: str) -> str:
    """Return JSON with the same data, in which a terminal or CI runner finds no command."""
    return _IN_DATA.sub(lambda match: f"\\u{ord(match[0]):04x}", document)


def printable_xml(document: str) -> str:
    """Return XML with the same data, in which a terminal or CI runner finds no command."""
    return _IN_DATA.sub(lambda match: f"&#{ord(match[0])};", document)


def escape_controls(text: str) -> str:
    """Spell control characters as ``\\x1b``. Tabs and line feeds stay."""
    return _CONTROL.sub(lambda match: _escaped(match[0]), text)


def one_line(text: str) -> str:
    """Return `printable`, with line feeds escaped too: for a name or path within a line."""
    return printable(text.replace("\n", "\\n"))


def shorten(text: str, length: int = 2000) -> str:
    """Return `text`, without its middle if it is longer than `length`.

    Programs give the cause last.
    """
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-length // 2 :]}"


def _escaped(character: str) -> str:
    return f"\\x{ord(character):02x}" if character <= "\xff" else f"\\u{ord(character):04x}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun: ``1 chart``, ``2 charts``."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
