"""The report for a terminal or a log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from chartquilt.base.errors import place
from chartquilt.base.text import count, one_line, printable
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.formats.places import subject, values_lines

_COLOURS = {"error": "1;31", "warning": "1;33"}
_MANY = 10


def write(report: Report, *, colour: bool = False, full_list: str | None = None) -> str:
    """Every finding, then a summary.

    With `full_list`, the command that prints them all, many warnings are only counted by rule.
    Under ``--strict`` they fail the run, and so are printed like errors.
    """

    def paint(text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    warnings = [finding for finding in report.findings if finding.severity == "warning"]
    if full_list and counts_warnings(report):
        blocks = [_counts(warnings, full_list, paint)]
    else:
        blocks = [describe(finding, paint) for finding in warnings]
    # Errors come last, where a reader of a long log looks first.
    blocks += [describe(one, paint) for one in report.findings if one.severity == "error"]
    return "\n".join([*blocks, summary(report)]) + "\n"


def counts_warnings(report: Report) -> bool:
    """Return whether a build's log only counts the warnings of `report`."""
    return not report.strict and report.count("warning") > _MANY


def _counts(warnings: list[Finding], full_list: str, paint: Callable[[str, str], str]) -> str:
    lines = []
    for rule, number in Counter(finding.rule for finding in warnings).most_common():
        releases = sorted({f.release for f in warnings if f.rule == rule and f.release})
        where = ", ".join(releases) if len(releases) <= 3 else count(len(releases), "release")
        head = paint(f"warning[{rule}]", _COLOURS["warning"])
        lines.append(f"{head}: {number}{one_line(f' in {where}') if where else ''}\n")
    return f"{''.join(lines)}  to read them: {one_line(full_list)}\n"


def describe(finding: Finding, paint: Callable[[str, str], str] = lambda text, _: text) -> str:
    """One finding, as a few lines that end in a newline."""
    about = subject(finding)
    first, *rest = finding.message.split("\n")
    rest += values_lines(finding)
    where = one_line(place(finding.file, finding.line))
    edit = one_line(place(finding.edit.file, finding.edit.line)) if finding.edit else ""
    if where and where != edit:
        rest.append(f"in: {where}" + (f" of source {finding.source}" if finding.source else ""))
    if finding.patches and (len(finding.patches) > 1 or finding.patches[0] not in edit):
        rest.append(one_line(f"from: {', '.join(finding.patches)}"))
    if finding.upstream:
        rest.append("from: upstream, which has this fault without any patch")
    if edit:
        rest.append(f"edit: {edit}")
    head = paint(f"{finding.severity}[{finding.rule}]", _COLOURS[finding.severity])
    body = "\n  ".join([f"{about}: {first}" if about else first, *rest])
    return f"{head}: {printable(body)}\n"


def summary(report: Report) -> str:
    counts = [count(report.count("error"), "error"), count(report.count("warning"), "warning")]
    counts += [f"{len(report.waived)} waived"] if report.waived else []
    releases = f" in {count(len(report.releases), 'release')}" if report.releases else ""
    return one_line(f"{report.subject}: {', '.join(counts)}{releases}")
