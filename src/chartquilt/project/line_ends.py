"""Undo the CRLF that git writes under ``core.autocrlf``, so that every clone builds alike."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from chartquilt.base.tree import File, Tree
from chartquilt.tools.git import run_git

_ROW = re.compile(rb"i/lf +w/(?:crlf|mixed) +attr/([^\t]*)\t([^\0]*)\0")


def file_as_committed(path: Path, data: bytes) -> bytes:
    """Return `data`, read from `path`, with LF again if git converted the file on checkout."""
    if _may_be_converted(data) and _converted(path.parent, [path.name]):
        return data.replace(b"\r\n", b"\n")
    return data


def tree_as_committed(folder: Path, tree: Tree) -> Tree:
    """Return `tree`, read from `folder`,
    with LF again in each file that git converted on checkout.
    """
    suspects = [path for path, file in tree.items() if _may_be_converted(file.data)]
    if not suspects:
        return tree
    restored = {
        path: File(tree[path].data.replace(b"\r\n", b"\n"), tree[path].mode)
        for path in _converted(folder, suspects)
    }
    return tree.changed(restored) if restored else tree


def _may_be_converted(data: bytes) -> bool:
    return b"\r\n" in data and b"\0" not in data


def _converted(folder: Path, paths: Collection[str]) -> set[str]:
    """Return those of `paths` that have CRLF by this clone's settings.

    An ``eol`` attribute is for all.
    """
    if not shutil.which("git"):
        return set()
    autocrlf = run_git(folder, "config", "--type=bool", "core.autocrlf", check=False).text.strip()
    eol = run_git(folder, "config", "core.eol", check=False).text.strip()
    if autocrlf != "true" and eol != "crlf":
        return set()
    only = [f":(literal){path}" for path in paths] if len(paths) == 1 else []
    listing = run_git(folder, "ls-files", "--eol", "-z", "--", *only, check=False).stdout
    rows = ((attributes, os.fsdecode(name)) for attributes, name in _ROW.findall(listing))
    by_settings = [b"text", b"text=auto"]
    if autocrlf == "true":
        by_settings.append(b"")  # It also converts files without any attribute.
    return {name for attributes, name in rows if attributes.strip() in by_settings} & set(paths)
