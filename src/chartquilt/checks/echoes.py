"""One cause gives one finding: leave out those that only follow from another."""

from __future__ import annotations

import re
from collections.abc import Sequence

from chartquilt.checks.findings import Finding

_TOOLS = "bundle", "flux", "lint", "render"
"""The rules that pass on what a program says of a file that it cannot read."""
_RUNAWAY = "look for a loop or an include without end"


def without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    errors = [finding for finding in findings if finding.severity == "error"]
    files = {(finding.rule, finding.file) for finding in errors if finding.file}
    lines = {(finding.file, finding.line) for finding in errors if finding.rule == "token"}
    words = (re.match(r"the token (\S+)", f.message) for f in errors if f.rule == "token")
    tokens = {word[1] for word in words if word}
    # Helm gives up on a whole chart for one file of values that it cannot read.
    unreadable = {
        finding.release
        for finding in errors
        if finding.rule in ("token", "conflict-marker") and finding.release
    }
    unrendered = {(f.release, f.profile, f.file) for f in errors if f.rule == "render"}
    has_runaway = any(f.rule == "render" and _RUNAWAY in f.message for f in errors)
    removed = {finding.file for finding in findings if finding.rule == "kubernetes-version"}
    failures = {(f.file, f.line) for f in findings if f.rule in ("render", "lint") and f.line}

    def is_echo(finding: Finding) -> bool:
        rule, file, message = finding.rule, finding.file, finding.message
        if rule == "token":
            return False
        if any(token in message for token in tokens) or (file, finding.line or -1) in lines:
            return True
        if rule in _TOOLS and ("conflict-marker", file) in files:
            return True
        if rule in _TOOLS and "cannot start any token" in message and ("token", file) in files:
            return True
        if rule in _TOOLS and finding.release in unreadable and "values.yaml" in message:
            return "cannot load values.yaml" in message or "unable to parse YAML" in message
        if rule == "lint" and _RUNAWAY in message:
            return has_runaway
        if rule == "undefined-template":
            return (file, finding.line) in failures
        if rule == "lint" and finding.severity == "warning":
            return ("object", file) in files or (
                file in removed and " is deprecated in " in message
            )
        return rule == "lint" and (finding.release, finding.profile, file) in unrendered

    return [finding for finding in findings if not is_echo(finding)]
