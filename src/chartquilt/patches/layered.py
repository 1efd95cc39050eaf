"""A source between two patches, kept as the upstream and what the patches wrote over it.

A copy of a large source after each patch would cost files times patches, in time and in memory.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping

from chartquilt.base.once import kept_with, lazy
from chartquilt.base.tree import File, Tree


class Layered(Tree):
    """`tree` with `written` over it, where None removes a file. Only a listing merges the two."""

    def __init__(self, tree: Tree, written: Mapping[str, File | None]) -> None:
        self._base: Tree = tree._base if isinstance(tree, Layered) else tree
        earlier = tree._written if isinstance(tree, Layered) else {}
        self._written: dict[str, File | None] = {**earlier, **written}

    @lazy
    def _files(self) -> dict[str, File]:
        files = {path: file for path, file in self._written.items() if file}
        return self._base.changed(files, removed=self._written.keys() - files.keys())._files

    def __getitem__(self, path: str) -> File:
        file = self._written[path] if path in self._written else self._base[path]
        if file is None:
            raise KeyError(path)
        return file

    def __contains__(self, path: object) -> bool:
        if isinstance(path, str) and path in self._written:
            return self._written[path] is not None
        return path in self._base

    def has_folder(self, path: str) -> bool:
        """Return whether any file lies below `path`."""
        paths, prefix = kept_with(self._base, _listed), f"{path}/"
        # In the order of paths, "0" follows "/".
        below = paths[bisect_left(paths, prefix) : bisect_left(paths, f"{path}0")]
        below += [one for one in self._written if one.startswith(prefix)]
        return any(one in self for one in below)


def _listed(tree: Tree) -> list[str]:
    return list(tree)
