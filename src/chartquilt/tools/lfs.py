"""Git LFS: the pointers that a commit holds, and the content that a checkout keeps for them."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from chartquilt.base import cache, disk
from chartquilt.base.tree import File, Tree
from chartquilt.tools.git import run_git

# The form is that of docs/spec.md in git-lfs.
POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*"
)


def with_content(tree: Tree, repository: Path) -> Tree:
    """Return `tree` with the content in place of each pointer, where `repository` has it."""
    matches = {path: POINTER.fullmatch(file.data) for path, file in tree.items()}
    digests = {path: match[1].decode() for path, match in matches.items() if match}
    if not digests or not repository.is_dir():
        return tree
    common = run_git(repository, "rev-parse", "--git-common-dir").text.rstrip("\n")
    store = repository / common / "lfs/objects"
    files = {}
    for path, digest in digests.items():
        with suppress(OSError):
            data = disk.read_file(store / digest[:2] / digest[2:4] / digest)
            if cache.sha256(data) == digest:
                files[path] = File(data, tree[path].mode)
    return tree.changed(files)
