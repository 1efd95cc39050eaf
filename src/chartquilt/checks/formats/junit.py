"""Findings as JUnit XML: a suite for each rule, a test case for each finding."""

from __future__ import annotations

import re
from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from chartquilt.base.errors import place
from chartquilt.base.text import printable_xml
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.formats.places import full_message, in_repository, subject

# XML 1.0 cannot hold these, not even as character references.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WHOLE = "application"


def write(report: Report) -> str:
    """An error fails, a warning passes with its text as output, a waived finding is skipped."""
    entries: dict[str, list[tuple[Finding, str | None]]] = {rule: [] for rule, _ in report.rules}
    for finding in report.findings:
        entries.setdefault(finding.rule, []).append((finding, None))
    for waived in report.waived:
        entries.setdefault(waived.finding.rule, []).append((waived.finding, waived.reason))
    root = Element("testsuites", name=report.subject)
    root.extend([_suite(report, rule, found) for rule, found in entries.items()])
    root.attrib |= _totals(root)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    legal = _FORBIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable_xml(legal)}\n'


def _suite(report: Report, rule: str, found: list[tuple[Finding, str | None]]) -> Element:
    suite = Element("testsuite", name=rule)
    classname = f"chartquilt.{rule}"
    # Some readers refuse a report without tests.
    if not found:
        SubElement(suite, "testcase", classname=classname, name=_WHOLE)
    # Readers fold cases of one name into one.
    seen: Counter[str] = Counter()
    for finding, reason in found:
        name = subject(finding) or _WHOLE
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        case = SubElement(suite, "testcase", classname=classname, name=name)
        case.append(_outcome(report, finding, reason))
    suite.attrib |= _totals(suite) | {"skipped": str(len(suite.findall("*/skipped")))}
    return suite


def _outcome(report: Report, finding: Finding, reason: str | None) -> Element:
    text = full_message(finding)
    if edit := in_repository(report, finding.edit) or finding.edit:
        text += f"\nedit: {place(edit.file, edit.line)}"
    if reason is not None:
        outcome = Element("skipped", message=f"waived: {reason}")
    elif finding.severity == "error" or report.strict:
        outcome = Element("failure", message=finding.message.partition("\n")[0], type=finding.rule)
    else:
        outcome, text = Element("system-out"), f"warning: {text}"
    outcome.text = text
    return outcome


def _totals(element: Element) -> dict[str, str]:
    tests, failures = (len(element.findall(f".//{tag}")) for tag in ("testcase", "failure"))
    return {"tests": str(tests), "failures": str(failures), "errors": "0"}
