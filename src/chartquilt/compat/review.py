"""The released ways to open the two sides of a diff."""

from __future__ import annotations

from contextlib import ExitStack

from chartquilt.review.side import Side, open_workspaces, sides_around, sides_of
from chartquilt.workspace import Workspace


def open_sides(
    config: str | None, old: str | None, new: str | None, stack: ExitStack
) -> tuple[Side, Side]:
    return sides_of(open_workspaces(config, old, new, stack), old, new)


def around_patch(config: str | None, name: str, source: str | None) -> tuple[Side, Side]:
    return sides_around(Workspace.open(config), name, source)
