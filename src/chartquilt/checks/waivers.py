"""Set aside the findings that a project has accepted, with its reason for each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from chartquilt.checks.findings import Finding, Waived
from chartquilt.project.config import Waiver


def waive(
    findings: Iterable[Finding], waivers: Sequence[Waiver]
) -> tuple[list[Finding], list[Waived]]:
    """Return the findings that stand, and those that are waived with the first matching reason."""
    standing, waived = [], []
    for finding in findings:
        waiver = next((one for one in waivers if matches(one, finding)), None)
        if waiver is None:
            standing.append(finding)
        else:
            waived.append(Waived(finding, waiver.reason))
    return standing, waived


def matches(waiver: Waiver, finding: Finding) -> bool:
    """Return whether the finding fits every glob that the waiver gives.

    A step that is not carried over must be named in full, so that no waiver hides a later one.
    """
    if (waiver.step or "").split() != (finding.step or "").split():
        return False
    pairs = [
        (waiver.rule, finding.rule),
        (waiver.release, finding.release),
        (waiver.object, finding.object),
        (waiver.profile, finding.profile),
        (waiver.file, finding.file),
    ]
    return all(glob is None or fnmatchcase(text or "", glob) for glob, text in pairs)
