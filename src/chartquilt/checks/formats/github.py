"""Findings as GitHub Actions workflow commands, which appear as annotations."""

from __future__ import annotations

from chartquilt.base.text import escape_controls
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.formats.places import full_message, in_repository

_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def write(report: Report) -> str:
    return "".join(_annotation(report, finding) for finding in report.findings)


def _annotation(report: Report, finding: Finding) -> str:
    edit = in_repository(report, finding.edit)
    properties = {
        "file": edit and edit.file,
        "line": edit and edit.line,
        "title": f"chartquilt {finding.rule}",
    }
    listed = ",".join(f"{k}={str(v).translate(_PROPERTY)}" for k, v in properties.items() if v)
    return escape_controls(
        f"::{finding.severity} {listed}::{full_message(finding).translate(_MESSAGE)}\n"
    )
