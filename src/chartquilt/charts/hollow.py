"""Files that only stand for content that git keeps elsewhere: in LFS, or in a submodule."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.tools import lfs
from chartquilt.tools.git import SUBMODULE_MARK


def refuse_hollow(tree: Tree, paths: Iterable[str], source: str, chart: str) -> None:
    """Raise an error that names each LFS pointer and submodule among the `paths` of a chart.

    `source` and `chart` are how errors name the root of `tree` and the chart's folder.
    """
    hollow = []
    for path in paths:
        folder, name = posixpath.split(path)
        if name == SUBMODULE_MARK:
            hollow.append(f"{source}{folder} is a git submodule")
        elif lfs.POINTER.fullmatch(tree[path].data):
            hollow.append(f"{source}{path} is a Git LFS pointer")
    if hollow:
        raise ChartquiltError(
            "the chart would be packaged without content that git keeps elsewhere",
            file=chart.rstrip("/:") or ".",
            details=hollow,
            next="give path a checkout that has their content, or leave them out with exclude",
        )
