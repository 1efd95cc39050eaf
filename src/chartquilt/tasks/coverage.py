"""The task that tells which patched template lines run."""

from __future__ import annotations

from chartquilt.base import progress
from chartquilt.base.errors import UsageError
from chartquilt.base.text import printable_json
from chartquilt.tasks.command import choice, command, emit


@command(
    "coverage",
    {
        "format": "text (the default), json or lcov.",
        "fail_under": "Fail if less than this percentage of the lines run.",
        "explore": "Find values that reach the other lines, and check what they give.",
    },
)
def coverage(
    config: str | None = None,
    format: str = "text",
    fail_under: str | None = None,
    explore: bool = False,
) -> int:
    """Show the template lines that patches add, and which of them run."""
    import json

    from chartquilt import api
    from chartquilt.checks.formats import json as json_format, text as text_format
    from chartquilt.coverage import formats

    choice("--format", format, ("text", "json", "lcov"))
    least = _percentage(fail_under)
    report = api.coverage(config, explore=explore)
    for note in report.coverage.notes:
        progress.warn(note)
    described = "".join(f"{text_format.describe(finding)}\n" for finding in report.findings)
    if format == "json":
        findings = {"findings": list(map(json_format.as_json, report.findings))}
        emit(
            printable_json(json.dumps(formats.as_document(report.coverage) | findings, indent=2))
            + "\n"
        )
    elif format == "lcov":
        progress.show(described)
        emit(formats.as_lcov(report.coverage))
    else:
        emit(described + formats.as_text(report.coverage))
    if is_under := report.coverage.percent < least:
        run, lines = report.coverage.run, report.coverage.lines
        progress.say(f"error: {run} of {lines} patched template lines run, less than {least:g}%")
    return int(is_under or any(finding.severity == "error" for finding in report.findings))


def _percentage(given: str | None) -> float:
    try:
        number = float(str(0 if given is None else given).removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise UsageError(f"--fail-under takes a percentage from 0 to 100, not {given!r}")
    return number
