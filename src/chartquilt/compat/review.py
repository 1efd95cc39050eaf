"""Released functions of the diff that nothing else calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from chartquilt.checks.findings import Finding
from chartquilt.review.side import Side, open_workspaces, sides_around, sides_of
from chartquilt.review.upgrade import Upgrade, immutable_changes
from chartquilt.review.upgrade_deletions import deletions
from chartquilt.workspace import Workspace


def open_sides(
    config: str | None, old: str | None, new: str | None, stack: ExitStack
) -> tuple[Side, Side]:
    return sides_of(open_workspaces(config, old, new, stack), old, new)


def around_patch(config: str | None, name: str, source: str | None) -> tuple[Side, Side]:
    return sides_around(Workspace.open(config), name, source)


def immutable_fields(upgrade: Upgrade) -> Iterator[Finding]:
    return (finding for *_, finding in immutable_changes(upgrade))


def lost_claims(upgrade: Upgrade) -> Iterator[Finding]:
    return (finding for finding in deletions([upgrade]) if finding.rule == "claim-removed")
