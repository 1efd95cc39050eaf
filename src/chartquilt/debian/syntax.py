"""Refuse Debian files that the Debian build could not use either, each fault with its line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from chartquilt.base.errors import ChartquiltError, UsageError, together
from chartquilt.debian.packages import Package, read_text
from chartquilt.yaml import nodes as yamlnodes
from chartquilt.yaml.data import KeyPath, dig, dig_list, dig_text, spell_path

CHANGELOG_HEAD = re.compile(r"(\S+) \((\d[\w.+~:-]*)\)(.*)")
"""The first line of an entry: the package's name, its version, and the rest."""

_SHAPES: dict[KeyPath, type] = {
    ("debver",): str,
    ("dl_path",): dict,
    ("dl_path", "url"): str,
    ("dl_path", "sha256sum"): str,
    ("src_path",): str,
    ("src_files",): list,
    ("revision",): dict,
    ("revision", "stx_patch"): str,
    ("revision", "GITREVCOUNT"): dict,
}
_SHAPE_NAMES: dict[type, str] = {
    str: "a single value",
    dict: "a map of keys to values",
    list: "a list",
}


def require_well_formed(package: Package, home: Path) -> None:
    """Raise UsageError for every fault in the package's files, named relative to `home`."""
    found = [(package.meta_file, meta_line(package, *at), text) for at, text in _in_meta(package)]
    found += _in_changelog(package.changelog_file)
    for number, line in enumerate(package.rules_text.splitlines(), 1):
        if line.startswith("<<<<<<< "):
            found.append((package.rules_file, number, "a merge conflict is not resolved"))
    errors: list[ChartquiltError] = [
        UsageError(text, file=os.path.relpath(file, home), line=line) for file, line, text in found
    ]
    if errors:
        raise together(errors)


def meta_line(package: Package, *keys: str | int) -> int:
    """Return the line of `keys` in meta_data.yaml, or of as much of them as is there."""
    roots = yamlnodes.compose(read_text(package.meta_file), "", was_read=True)
    return roots[0].line_of(*keys) if roots else 1


def _in_meta(package: Package) -> Iterator[tuple[KeyPath, str]]:
    meta = package.meta
    if not isinstance(meta, dict):
        yield (), "the file must be a map of keys to values"
        return
    shapes = _SHAPES | {("src_files", n): str for n in range(len(dig_list(meta, "src_files")))}
    for keys, shape in shapes.items():
        if dig(meta, *keys) not in (None, "") and not isinstance(dig(meta, *keys), shape):
            yield keys, f"{spell_path(keys)} must be {_SHAPE_NAMES[shape]}"
    if isinstance(meta.get("dl_path"), dict) and not dig(meta, "dl_path", "url"):
        yield ("dl_path",), "dl_path.url is required"
    for keys, pattern, wanted in (
        (("dl_path", "sha256sum"), r"[0-9a-fA-F]{64}", "64 hex digits"),
        (("revision", "stx_patch"), r"[0-9]{1,18}", "a whole number"),
    ):
        if (text := dig_text(meta, *keys)) and not re.fullmatch(pattern, text):
            yield keys, f"{spell_path(keys)} must be {wanted}, not {text!r}"
    for index, name in enumerate(dig_list(meta, "src_files")):
        # Another repository need not be on this machine.
        if isinstance(name, str) and "$" not in name and not os.path.exists(package.place(name)):
            yield ("src_files", index), f"src_files names {name}, which does not exist"


def _in_changelog(file: Path) -> Iterator[tuple[Path, int, str]]:
    if not file.is_file():
        return
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            if not CHANGELOG_HEAD.match(line):
                yield file, number, "an entry must start like: NAME (1.2-3) unstable; urgency=low"
            return
