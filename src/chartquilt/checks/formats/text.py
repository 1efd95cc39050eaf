"""The report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Callable

from chartquilt.base.errors import place
from chartquilt.base.text import count, printable
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.formats.places import subject

_COLOURS = {"error": "1;31", "warning": "1;33"}


def write(report: Report, *, colour: bool = False) -> str:
    def paint(text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    # Errors come last, where a reader of a long log looks first.
    findings = sorted(report.findings, key=lambda finding: finding.severity == "error")
    blocks = [describe(finding, paint) for finding in findings]
    return "\n".join([*blocks, summary(report)]) + "\n"


def describe(finding: Finding, paint: Callable[[str, str], str] = lambda text, _: text) -> str:
    """One finding, as a few lines that end in a newline."""
    about = subject(finding)
    first, *rest = finding.message.split("\n")
    where = place(finding.file, finding.line)
    edit = place(finding.edit.file, finding.edit.line) if finding.edit else ""
    if where and where != edit:
        rest.append(f"in: {where}" + (f" of source {finding.source}" if finding.source else ""))
    if finding.patches and (len(finding.patches) > 1 or finding.patches[0] not in edit):
        rest.append(f"from: {', '.join(finding.patches)}")
    if edit:
        rest.append(f"edit: {edit}")
    head = paint(f"{finding.severity}[{finding.rule}]", _COLOURS[finding.severity])
    body = "\n  ".join([f"{about}: {first}" if about else first, *rest])
    return f"{head}: {printable(body)}\n"


def summary(report: Report) -> str:
    counts = [count(report.count("error"), "error"), count(report.count("warning"), "warning")]
    counts += [f"{len(report.waived)} waived"] if report.waived else []
    releases = count(len(report.releases), "release")
    return printable(f"{report.subject}: {', '.join(counts)} in {releases}")
