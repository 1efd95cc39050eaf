"""Set aside the findings that a project has accepted, with its reason for each."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from chartquilt.base.errors import did_you_mean
from chartquilt.checks.findings import Finding, Place, Waived
from chartquilt.project.config import Waiver
from chartquilt.project.project import Project

UNUSED = "waiver", "A waiver matches no finding."


def waive(
    findings: Iterable[Finding], project: Project, rules: Collection[str], not_run: Collection[str]
) -> tuple[list[Finding], list[Waived]]:
    """The findings that stand, with a warning for each unused waiver, and those waived."""
    waivers = project.config.waivers
    standing, waived, used = [], [], set()
    for finding in findings:
        matching = [index for index, waiver in enumerate(waivers) if _matches(waiver, finding)]
        used.update(matching)
        if matching:
            waived.append(Waived(finding, waivers[matching[0]].reason))
        else:
            standing.append(finding)
    for index, waiver in enumerate(waivers):
        if index not in used and waiver.rule not in not_run:
            hint = "" if waiver.rule in rules else did_you_mean(waiver.rule, rules)
            edit = Place(project.file.name, project.nodes.line_of("waivers", index))
            message = f"the waiver for {waiver.rule} is unused: it matches no finding{hint}"
            standing.append(
                Finding(message, UNUSED[0], "warning", file=edit.file, line=edit.line, edit=edit)
            )
    return standing, waived


def _matches(waiver: Waiver, finding: Finding) -> bool:
    pairs = [
        (waiver.rule, finding.rule),
        (waiver.release, finding.release),
        (waiver.object, finding.object),
        (waiver.profile, finding.profile),
        (waiver.file, finding.file),
    ]
    return all(glob is None or fnmatchcase(text or "", glob) for glob, text in pairs)
