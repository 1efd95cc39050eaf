"""The tarball, as StarlingX's upload sees it."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Iterator

from chartquilt.application import Application
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.registry import rule
from chartquilt.render.installation import Installation
from chartquilt.starlingx.rules.metadata import metadata_findings
from chartquilt.starlingx.rules.upload import manifest_findings


@rule("bundle", renders=False)
def bundle(app: Installation) -> Iterator[Finding]:
    """StarlingX would refuse the tarball, or its checksums are wrong."""
    yield from _contents(app.application)
    yield from metadata_findings(app.application)
    yield from manifest_findings(app)


def finding_at(
    member: str, message: str, severity: Severity = "error", line: int | None = None
) -> Finding:
    return Finding(message, severity=severity, locations=(Location(member, line),))


def _contents(application: Application) -> Iterator[Finding]:
    seen: dict[tuple[str, str], str] = {}
    for chart in application.charts:
        if chart.error:
            cause = chart.error.removeprefix("not a chart archive: ")
            yield finding_at(chart.member, f"{chart.member} is not a chart: {cause}")
        elif (first := seen.setdefault((chart.name, chart.version), chart.member)) != chart.member:
            yield finding_at(
                chart.member, f"{first} and {chart.member} are both {chart.name} {chart.version}"
            )
    for path, file in application.files.items():
        if path.startswith("plugins/") and path.endswith(".whl") and not _is_zip(file.data):
            yield finding_at(
                path, f"{path} is not a readable wheel; StarlingX only logs that", "warning"
            )


def _is_zip(data: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            return bool(wheel.namelist())
    except (zipfile.BadZipFile, zlib.error, ValueError, NotImplementedError):
        return False
