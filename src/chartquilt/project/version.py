"""The version and the date of a build."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path

from chartquilt.base import disk, progress
from chartquilt.base.errors import UsageError
from chartquilt.base.text import decode
from chartquilt.project.project import Project
from chartquilt.tools.git import run_git

_ASSIGNMENT = re.compile(r"\s*(?:(?:export|readonly)\s+)?(VERSION|RELEASE)=(.*)")
_YEAR_10000 = 253402300800


def app_version(
    project: Project, *, version: str | None, version_file: str | Path | None, label: str | None
) -> str:
    """Return `version`, else that of `version_file`, else the project's; then ``-<label>``."""
    if not version:
        version = _read_version(Path(version_file)) if version_file else project.config.app.version
    return f"{version}-{label}" if label else version


def build_time(project: Project) -> int | None:
    """Return seconds since 1970: SOURCE_DATE_EPOCH, else the project's commit, else None.

    That is the one that is checked out, and not the last to the project's folder, which a shallow
    clone cannot tell.
    """
    if epoch := os.environ.get("SOURCE_DATE_EPOCH", "").strip():
        if not re.fullmatch(r"[0-9]{1,12}", epoch) or int(epoch) >= _YEAR_10000:
            raise UsageError(f"SOURCE_DATE_EPOCH must be whole seconds since 1970, not {epoch!r}")
        return int(epoch)
    root, commit = project.at or (project.root, "HEAD")
    is_checkout = any((folder / ".git").exists() for folder in (root, *root.parents))
    if shutil.which("git") is None:
        return _without_date("git is not installed") if is_checkout else None
    last = "rev-list", "--max-count=1", "--timestamp", "--ignore-missing", commit, "--"
    result = run_git(root, *last, check=False)
    if result.status and is_checkout:
        cause = result.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        return _without_date(f"git cannot read this checkout ({cause})")
    if result.status or not result.stdout:
        return None
    # A project that merely lies within another's checkout has no commit.
    is_committed = run_git(root, "ls-tree", commit, check=False).stdout
    return int(result.stdout.split()[0]) if is_committed else None


def _without_date(cause: str) -> int | None:
    progress.warn(
        f"{cause}, so the build lacks its commit's date and gives other bytes than elsewhere\n"
        "next: set SOURCE_DATE_EPOCH, or let git read the checkout"
        + (" with safe.directory" if "dubious ownership" in cause else ""),
        cached=False,
    )
    return None


def _read_version(path: Path) -> str:
    """Return ``$VERSION-$RELEASE`` from a file of shell assignments."""
    try:
        text = decode(disk.read_file(path), str(path))
    except OSError as error:
        raise UsageError(f"--app-version-file: cannot read {path}: {error.strerror}") from None
    found = {
        match[1]: _literal(match[1], match[2], str(path), number)
        for number, line in enumerate(text.splitlines(), 1)
        if (match := _ASSIGNMENT.fullmatch(line))
    }
    if not found.get("VERSION"):
        raise UsageError("sets no VERSION", file=str(path), next="add a line like VERSION=1.0")
    return f"{found['VERSION']}-{found.get('RELEASE') or 0}"


def _literal(name: str, value: str, file: str, line: int) -> str:
    try:
        words = shlex.split(re.sub(r"\s+#.*", "", value).strip().removesuffix(";"))
    except ValueError:
        words = None
    if words is None or len(words) > 1 or re.search(r"[$`;|&<>()]", "".join(words)):
        raise UsageError(
            f"{name} must be plain text: the file is read, never run",
            file=file,
            line=line,
            next="write the value out, or pass it with --app-version",
        )
    return "".join(words)
