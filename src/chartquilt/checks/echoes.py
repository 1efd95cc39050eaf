"""Leave out each finding that only follows from another, so that one cause gives one finding.

A token that was not replaced, for one, also makes Helm fail on its file. Where this module looks
into a message, it looks for the user's token or for the words of Helm or a YAML parser.
"""

from __future__ import annotations

from collections.abc import Sequence

from chartquilt.checks.findings import Finding

_TOOL_RULES = "bundle", "flux", "lint", "render"
"""The rules that pass on what a program says of a file that it cannot read."""


def without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` less those that another of them explains."""
    causes = _Causes(findings)
    return [finding for finding in findings if not causes.explain(finding)]


class _Causes:
    """An index of the findings that can be the cause of others."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        errors = [one for one in findings if one.severity == "error"]
        tokens = [one for one in errors if one.rule == "token"]
        renders = [one for one in errors if one.rule == "render"]
        self.error_files = {(one.rule, one.file) for one in errors if one.file}
        self.tokens = {one.token for one in tokens if one.token}
        self.token_lines = {(one.file, one.line) for one in tokens if one.line}
        self.unreadable_releases = {
            one.release
            for one in errors
            if one.rule in ("token", "conflict-marker") and one.release
        }
        self.failed_renders = {(one.release, one.profile, one.file) for one in renders}
        self.has_runaway_render = any(one.symptom == "runaway" for one in renders)
        self.removed_api_files = {one.file for one in findings if one.rule == "kubernetes-version"}
        self.helm_failure_lines = {
            (one.file, one.line) for one in findings if one.rule in ("render", "lint") and one.line
        }

    def explain(self, finding: Finding) -> bool:
        """Return whether `finding` only follows from one of the indexed findings."""
        if finding.rule == "token":
            return False
        if any(token in finding.message for token in self.tokens):
            return True
        if (finding.file, finding.line) in self.token_lines:
            return True
        if finding.rule in _TOOL_RULES and self._explain_unreadable_file(finding):
            return True
        if finding.rule in ("undefined-template", "undefined-value"):
            return (finding.file, finding.line) in self.helm_failure_lines
        return finding.rule == "lint" and self._explain_lint(finding)

    def _explain_unreadable_file(self, finding: Finding) -> bool:
        message = finding.message
        if ("conflict-marker", finding.file) in self.error_files:
            return True
        # This is what YAML parsers say of the @ with which a token begins.
        if "cannot start any token" in message and ("token", finding.file) in self.error_files:
            return True
        # Helm gives up on a whole chart for one file of values that it cannot read.
        if finding.release in self.unreadable_releases and "values.yaml" in message:
            return "cannot load values.yaml" in message or "unable to parse YAML" in message
        return False

    def _explain_lint(self, finding: Finding) -> bool:
        if finding.symptom == "runaway":
            return self.has_runaway_render
        if finding.severity == "error":
            return (finding.release, finding.profile, finding.file) in self.failed_renders
        if ("object", finding.file) in self.error_files:
            return True
        return finding.file in self.removed_api_files and " is deprecated in " in finding.message
