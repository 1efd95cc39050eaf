"""The tarball, as StarlingX's upload sees it."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from chartquilt.base.tree import LINK, inside
from chartquilt.bundle.read import METADATA, Bundle
from chartquilt.checks.finding import Finding, Severity, Spot
from chartquilt.checks.metadata import metadata_findings
from chartquilt.checks.rule import rule
from chartquilt.checks.upload import manifest_findings
from chartquilt.render.app import App


@rule("bundle", renders=False)
def bundle(app: App) -> Iterator[Finding]:
    """StarlingX would refuse the tarball, or its checksums are wrong."""
    yield from _archive(app.bundle)
    yield from _checksums(app.bundle)
    yield from _contents(app.bundle)
    yield from metadata_findings(app.bundle)
    yield from manifest_findings(app)


def _at(
    member: str, message: str, severity: Severity = "error", line: int | None = None
) -> Finding:
    return Finding(message, severity=severity, spots=(Spot(member, line),))


def _archive(bundle: Bundle) -> Iterator[Finding]:
    if not bundle.name.endswith((".tgz", ".tar.gz")):
        yield Finding(f"the name {bundle.name} must end in .tgz or .tar.gz")
    if re.search(r"[\s;&|<>()$`\\\"']", bundle.name):
        yield Finding(f"StarlingX passes the name {bundle.name!r} to a shell unquoted")
    tops = {path.partition("/")[0] for path in bundle.files}
    if len(tops) == 1 and f"{min(tops)}/{METADATA}" in bundle.files:
        yield Finding(f"everything lies in the folder {min(tops)}/; it must be at the top")
    if METADATA in bundle.files and f"./{METADATA}" not in bundle.members:
        yield _at(
            METADATA,
            f"members must start with ./: StarlingX looks up exactly ./{METADATA}\n"
            "pack the folder as: tar -czf FILE -C FOLDER .",
        )
    if any((inside(member) or "").partition("/")[0] == "images" for member in bundle.members):
        yield _at("images", "images/ must be absent: it makes the image download fail")
    for path, file in bundle.files.items():
        if file.mode == LINK:
            yield _at(path, f"{path} is a symbolic link, which is not checked", "warning")


def _checksums(bundle: Bundle) -> Iterator[Finding]:
    lists = [path for path in bundle.files if path.endswith(".md5") and "/" not in path]
    results = [list(_verify(bundle, path)) for path in lists]
    # One list that passes is enough for StarlingX.
    if all(any(finding.severity == "error" for finding in result) for result in results):
        yield from (finding for result in results for finding in result)
    else:
        yield from min(results, key=len)


def _verify(bundle: Bundle, member: str) -> Iterator[Finding]:
    listed = set()
    for number, line in enumerate(bundle.files[member].data.split(b"\n"), 1):
        match = re.fullmatch(r"(\\?)([0-9a-fA-F]{32}) [ *]?(.+?)\r?", line.decode(errors="replace"))
        if match is None:
            continue
        name = match[3].replace("\\\\", "\\") if match[1] else match[3]
        listed.add(path := inside(name) or name)
        file = bundle.files.get(path)
        if file is None:
            yield _at(member, f"{member} lists {name}, which is missing", line=number)
        elif hashlib.md5(file.data, usedforsecurity=False).hexdigest() != match[2].lower():
            yield _at(member, f"the checksum of {name} does not match {member}", line=number)
    unlisted = [path for path in bundle.files if path not in listed and not path.endswith(".md5")]
    if not listed:
        yield _at(member, f"{member} holds no checksum")
    elif unlisted:
        more = f" and {len(unlisted) - 1} more" if unlisted[1:] else ""
        yield _at(member, f"{member} does not cover {unlisted[0]}{more}", "warning")


def _contents(bundle: Bundle) -> Iterator[Finding]:
    has_folder = any((inside(member) or "").split("/")[0] == "charts" for member in bundle.members)
    if has_folder and not bundle.charts:
        yield _at("charts", "charts/ holds no .tgz chart")
    seen: dict[tuple[str, str], str] = {}
    for chart in bundle.charts:
        if chart.error:
            cause = chart.error.removeprefix("not a chart archive: ")
            yield _at(chart.member, f"{chart.member} is not a chart: {cause}")
        elif (first := seen.setdefault((chart.name, chart.version), chart.member)) != chart.member:
            yield _at(
                chart.member, f"{first} and {chart.member} are both {chart.name} {chart.version}"
            )
    for path, file in bundle.files.items():
        if path.startswith("plugins/") and path.endswith(".whl") and not _is_zip(file.data):
            yield _at(path, f"{path} is not a readable wheel; StarlingX only logs that", "warning")


def _is_zip(data: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            return bool(wheel.namelist())
    except (zipfile.BadZipFile, zlib.error, ValueError, NotImplementedError):
        return False
