"""Which findings are new, for ``--since``."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from chartquilt.checks.findings import Finding, Report

# An edit elsewhere moves a line, raises a version or renumbers a patch, and the fault is the same.
_MOVING = re.compile(
    r"(?<=line )\d+|(?<=[a-z]):\d+(:\d+)?\b(?![\w.])|\d+(\.\d+){2}[\w.+-]*"
    r"|\b\d+(?=-\S*\.(patch|diff)\b)"
)


def without_known(report: Report, before: Report) -> Report:
    """Return `report` less each finding that stood in `before`, as often as it stood there."""
    known = Counter(map(_identity, before.findings))
    new = []
    for finding in report.findings:
        key = _identity(finding)
        if known[key]:
            known[key] -= 1
        else:
            new.append(finding)
    return replace(report, findings=tuple(new))


def _identity(finding: Finding) -> tuple[object, ...]:
    headline = _MOVING.sub("", finding.message.partition("\n")[0])
    about = finding.profile, finding.release, finding.namespace, finding.object
    return finding.rule, finding.severity, *about, _MOVING.sub("", finding.file or ""), headline
