"""What StarlingX asks of the tarball as an archive. One that we write meets it by its making."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator

from chartquilt.application import METADATA
from chartquilt.base.tree import LINK, inside
from chartquilt.checks.findings import Finding
from chartquilt.starlingx.rules.bundle.contents import finding_at
from chartquilt.starlingx.tarball import Tarball


def archive_findings(tarball: Tarball) -> Iterator[Finding]:
    """Yield the faults in the archive's name, layout and checksums."""
    yield from _archive(tarball)
    yield from _checksums(tarball)


def _archive(tarball: Tarball) -> Iterator[Finding]:
    if not tarball.name.endswith((".tgz", ".tar.gz")):
        yield Finding(f"the name {tarball.name} must end in .tgz or .tar.gz")
    if re.search(r"[\s;&|<>()$`\\\"']", tarball.name):
        yield Finding(f"StarlingX passes the name {tarball.name!r} to a shell unquoted")
    tops = {path.partition("/")[0] for path in tarball.files}
    if len(tops) == 1 and f"{min(tops)}/{METADATA}" in tarball.files:
        yield Finding(f"everything lies in the folder {min(tops)}/; it must be at the top")
    if METADATA in tarball.files and f"./{METADATA}" not in tarball.members:
        yield finding_at(
            METADATA,
            f"members must start with ./: StarlingX looks up exactly ./{METADATA}\n"
            "pack the folder as: tar -czf FILE -C FOLDER .",
        )
    if any((inside(member) or "").partition("/")[0] == "images" for member in tarball.members):
        yield finding_at("images", "images/ must be absent: it makes the image download fail")
    has_folder = any((inside(member) or "").split("/")[0] == "charts" for member in tarball.members)
    if has_folder and not tarball.application.charts:
        yield finding_at("charts", "charts/ holds no .tgz chart")
    for path, file in tarball.files.items():
        if file.mode == LINK:
            yield finding_at(path, f"{path} is a symbolic link, which is not checked", "warning")


def _checksums(tarball: Tarball) -> Iterator[Finding]:
    lists = [path for path in tarball.files if path.endswith(".md5") and "/" not in path]
    results = [list(_verify(tarball, path)) for path in lists]
    # One list that passes is enough for StarlingX.
    if all(any(finding.severity == "error" for finding in result) for result in results):
        yield from (finding for result in results for finding in result)
    else:
        yield from min(results, key=len)


def _verify(tarball: Tarball, member: str) -> Iterator[Finding]:
    listed = set()
    for number, line in enumerate(tarball.files[member].data.split(b"\n"), 1):
        match = re.fullmatch(r"(\\?)([0-9a-fA-F]{32}) [ *]?(.+?)\r?", line.decode(errors="replace"))
        if match is None:
            continue
        name = match[3].replace("\\\\", "\\") if match[1] else match[3]
        listed.add(path := inside(name) or name)
        file = tarball.files.get(path)
        if file is None:
            yield finding_at(member, f"{member} lists {name}, which is missing", line=number)
        elif hashlib.md5(file.data, usedforsecurity=False).hexdigest() != match[2].lower():
            yield finding_at(member, f"the checksum of {name} does not match {member}", line=number)
    unlisted = [path for path in tarball.files if path not in listed and not path.endswith(".md5")]
    if not listed:
        yield finding_at(member, f"{member} holds no checksum")
    elif unlisted:
        more = f" and {len(unlisted) - 1} more" if unlisted[1:] else ""
        yield finding_at(member, f"{member} does not cover {unlisted[0]}{more}", "warning")
