"""The report as JSON. Keys may be added; none is renamed or removed within a format."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from chartquilt.base.text import printable_json
from chartquilt.checks.findings import Finding, Report

_KEYS = ("rule", "severity", "message", "profile", "release", "namespace", "object")
_HOME_KEYS = ("source", "file", "line", "patches", "edit")


def write(report: Report) -> str:
    document = {
        "format": 1,
        "findings": [as_json(finding) for finding in report.findings],
        "waived": [as_json(one.finding) | {"reason": one.reason} for one in report.waived],
    }
    return printable_json(json.dumps(document, indent=2)) + "\n"


def as_json(finding: Finding) -> dict[str, Any]:
    """Return the finding's public keys. Only some have ``values``, or ``upstream``."""
    fields = asdict(finding)
    result = {key: fields[key] for key in _KEYS + _HOME_KEYS}
    if finding.values is not None:
        result["values"] = fields["values"]
    if finding.upstream:
        result["upstream"] = True
    return result
