"""The edits that move a package to a new upstream. Layout and comments stay as they are."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote, urlsplit

from chartquilt.base.text import decode, encode_like
from chartquilt.debian.packages import Package
from chartquilt.debian.syntax import CHANGELOG_HEAD
from chartquilt.yaml import nodes as yamlnodes
from chartquilt.yaml.data import KeyPath, dig_text

_NUMBER = re.compile(r"\d+")
_VERSION = re.compile(r"\d+(?:\.\d+)+")
_COMMIT = re.compile(r"\b[0-9a-f]{7,64}\b")


def next_version(current: str, upstreams: Iterable[tuple[str, str]]) -> str:
    """Return the Debian version after `current`. `upstreams` has pairs of old and new versions.

    It follows the first pair whose old numbers it starts with, and keeps its own punctuation:
    ``4.14-3`` with ``("4.14.3", "4.15.1")`` gives ``4.15-1``. It also follows a higher version
    that has no old one. Otherwise its last number rises.
    """
    own = _NUMBER.findall(current)
    for old, new in upstreams:
        before, after = _numbers_in(old), _numbers_in(new)
        if not before and _values(after) > _values(own):
            before = own[: len(after)]
        if after and before and _values(own[: len(before)]) == _values(before):
            if own[: len(before)] != before:  # The package drops leading zeros.
                after = list(map(str, _values(after)))
            after = [*after, *["0"] * len(before)][: len(before)]
            if _values(after) != _values(before):
                return _with_numbers(current, [*after, *own[len(before) :]])
    return _with_numbers(current, [*own[:-1], str(int(own[-1]) + 1)]) if own else current


def version_in(url: str) -> str:
    """Return the last version in the path of an archive's URL, or nothing."""
    return "".join(_VERSION.findall(unquote(urlsplit(url).path))[-1:])


def download_name(package: Package, url: str) -> str:
    """Return the name under which the Debian build is to keep the archive at the new `url`."""
    name, old = (dig_text(package.meta, "dl_path", key) for key in ("name", "url"))
    if name and name == file_name(old):
        return file_name(url)
    for pattern in (_VERSION, _COMMIT):
        before, after = (pattern.findall(urlsplit(one).path) for one in (old, url))
        if before and after and before[-1] in name:
            return name.replace(before[-1], after[-1])
    return name


def file_name(url: str) -> str:
    """Return the last part of a URL's path."""
    return posixpath.basename(unquote(urlsplit(url).path))


def meta_with(package: Package, values: Mapping[KeyPath, str]) -> bytes:
    """Return the package's meta_data.yaml, with `values` for those of the keys that it has."""
    data = package.meta_file.read_bytes()
    text = decode(data, package.meta_file.name)
    root = yamlnodes.compose(text, package.meta_file.name)[0]
    found = [(root.find(*keys), value) for keys, value in values.items()]
    edits = [(node, value) for node, value in found if node and node.text != value]
    return encode_like(data, yamlnodes.replace_scalars(text, edits))


def changelog_with(package: Package, version: str, change: str, author: str, date: str) -> bytes:
    """Return the package's changelog with a new first entry, headed like the one before it."""
    data = package.changelog_file.read_bytes()
    text = decode(data, package.changelog_file.name)
    newline = "\r\n" if "\r\n" in text else "\n"
    head = re.search(f"(?m)^{CHANGELOG_HEAD.pattern}", text)
    assert head is not None
    lines = [f"{head[1]} ({version}){head[3].rstrip()}", f"  * {change}", f" -- {author}  {date}"]
    entry = "".join(line + newline * 2 for line in lines)
    return encode_like(data, text[: head.start()] + entry + text[head.start() :])


def _numbers_in(version: str) -> list[str]:
    match = _VERSION.search(version)
    return match[0].split(".") if match else []


def _values(numbers: list[str]) -> list[int]:
    return list(map(int, numbers))


def _with_numbers(version: str, numbers: list[str]) -> str:
    rest = iter(numbers)
    return _NUMBER.sub(lambda _: next(rest), version)
