"""Turn an error into a warning where a value that only the cluster has may be its cause."""

from __future__ import annotations

import re
from dataclasses import replace

from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import PackagedChart, all_files
from chartquilt.checks.findings import Finding
from chartquilt.flux.read.variables import stand_in
from chartquilt.render.installation import Installation

# Where they name no object, these judge a chart's own text. A render that a value could cure gives
# no `render` finding.
_RULES_ON_TEXT = ("render", "lint", "conflict-marker", "duplicate-key", "undefined-template")


def softened(finding: Finding, app: Installation) -> Finding:
    """Return an error as a warning if it may come from a variable or value that is not known."""
    if finding.severity != "error":
        return finding
    doubt = _unknown_variable(finding, app) or _hidden_values(finding, app)
    if not doubt:
        return finding
    return replace(finding, severity="warning", message=f"{finding.message}\n{doubt}")


def _unknown_variable(finding: Finding, app: Installation) -> str | None:
    """Return the doubt if the finding quotes, or points at, a postBuild variable with no value."""
    names = sorted({name for found in app.flux.objects for name in found.unknown})
    if not names:
        return None
    # The message is searched for the user's text that it quotes, not for words of ours.
    texts = [finding.message]
    for location in finding.locations:
        if location.path is None:
            texts.append(_line(app.application.files, location.member, location.line))
    for name in names:
        if any(re.search(rf"\$\{{{name}\b", text) or stand_in(name) in text for text in texts):
            return f"the value of ${{{name}}} is not known; set it under target.variables"
    return None


def _hidden_values(finding: Finding, app: Installation) -> str | None:
    """Return the doubt if the finding's release has values that only the cluster can read."""
    if finding.rule in _RULES_ON_TEXT and not finding.object:
        return None
    for release in app.releases:
        if release.name != finding.release or not release.values.hidden:
            continue
        namespaces = None, release.namespace, release.target_namespace
        if release.shares_name and finding.namespace not in namespaces:
            continue
        if release.chart and _depends_on_values(finding, release.chart):
            return f"the values in {', '.join(release.values.hidden)} may change this"
    return None


def _depends_on_values(finding: Finding, chart: PackagedChart) -> bool:
    """Return whether the finding points at a default of `chart`, or a line that reads a value."""
    files = all_files(chart.loaded)
    for location in finding.locations:
        if location.member != chart.member:
            continue
        path = location.path or ""
        if path.endswith("values.yaml"):
            return True
        line = _line(files, path, location.line)
        # No value renames a key that the template spells out.
        is_unknown = finding.symptom == "unknown-field"
        is_spelt_out = is_unknown and line.lstrip(" -").startswith(f"{finding.path[-1]}:")
        if ".Values" in line and not is_spelt_out:
            return True
    return False


def _line(files: Tree, path: str, number: int | None) -> str:
    """Return one line of a file; an empty text where there is no such line."""
    if path not in files or not number:
        return ""
    lines = files[path].data.split(b"\n")
    return lines[number - 1].decode(errors="replace") if number <= len(lines) else ""
