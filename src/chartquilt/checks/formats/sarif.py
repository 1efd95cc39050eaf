"""Findings as SARIF 2.1.0, for code scanning and editors."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from chartquilt import __version__
from chartquilt.base.text import printable_json
from chartquilt.checks.findings import Finding, Place, Report
from chartquilt.checks.formats.places import full_message, in_repository
from chartquilt.project.project import FILE_NAME

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def write(report: Report) -> str:
    """Waived findings are left out: not every reader honours SARIF's suppressions."""
    rules = dict(report.rules)
    for finding in report.findings:
        rules.setdefault(finding.rule, finding.rule)
    driver = {
        "name": "chartquilt",
        "version": __version__,
        "rules": [{"id": id, "shortDescription": _message(text)} for id, text in rules.items()],
    }
    results = [_result(report, one, list(rules).index(one.rule)) for one in report.findings]
    run = {"tool": {"driver": driver}, "results": results}
    return (
        printable_json(
            json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
        )
        + "\n"
    )


def _result(report: Report, finding: Finding, rule_index: int) -> dict[str, Any]:
    uri, line = _position(report, finding)
    location: dict[str, Any] = {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    }
    if finding.object:
        name = "/".join(part for part in (finding.release, finding.object) if part)
        location["logicalLocations"] = [{"fullyQualifiedName": name, "kind": "resource"}]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(full_message(finding)),
        "locations": [location],
    }


def _position(report: Report, finding: Finding) -> tuple[str, int | None]:
    """GitHub refuses a result without a location, so the nearest thing to one stands in."""
    edit = finding.edit
    if edit is None and report.root and Path(report.root, FILE_NAME).is_file():
        edit = Place(FILE_NAME)
    if edit is None:
        return _uri(finding.file or report.subject), finding.line if finding.file else None
    if inside := in_repository(report, edit):
        return _uri(inside.file), edit.line
    return Path(report.root or "", edit.file).resolve().as_uri(), edit.line


def _uri(path: str) -> str:
    return quote(path, errors="surrogateescape")


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, ``{0}`` is a placeholder and ``[a](b)`` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
