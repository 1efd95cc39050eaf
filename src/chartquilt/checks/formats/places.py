"""Where a finding lies and what it is about, as CI systems want it said."""

from __future__ import annotations

import os
from pathlib import Path

from chartquilt.base.errors import place
from chartquilt.base.text import one_line
from chartquilt.checks.findings import Finding, Place, Report
from chartquilt.yaml.write import dump


def in_repository(report: Report, edit: Place | None) -> Place | None:
    """`edit` relative to the repository's root, from which CI systems count; None outside it."""
    if edit is None or report.root is None:
        return edit
    root = Path(report.root).absolute()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    # A checkout on GitHub has no .git where the runner has no git.
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    top = top or (workspace if root.is_relative_to(workspace) else root)
    path = Path(os.path.normpath(root / edit.file))
    return Place(path.relative_to(top).as_posix(), edit.line) if path.is_relative_to(top) else None


def subject(finding: Finding) -> str:
    """``nova Job/nova-cell-setup (profile tls)``; empty for the application as a whole."""
    profile = finding.profile and f"(profile {finding.profile})"
    return one_line(" ".join(part for part in (finding.release, finding.object, profile) if part))


def values_lines(finding: Finding) -> list[str]:
    """The values that bring out an explored finding, as YAML to paste into a profile's file."""
    if not finding.values:
        return []
    lines = dump(finding.values).removesuffix("\n").split("\n")
    return ["with these values:", *(f"  {line}" for line in lines)]


def full_message(finding: Finding) -> str:
    """The message, then what a reader cannot see from the place that it is attached to."""
    lines = [finding.message, *values_lines(finding)]
    if about := subject(finding):
        lines.append(f"in: {about}")
    if finding.file:
        source = f" in source {finding.source}" if finding.source else ""
        lines.append(f"file: {place(finding.file, finding.line)}{source}")
    if finding.patches:
        lines.append(f"patches: {', '.join(finding.patches)}")
    return "\n".join(lines)
