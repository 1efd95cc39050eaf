"""Move the Debian package that shares a source's series, so that both builds take one upstream."""

from __future__ import annotations

import email.utils
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from chartquilt.base import progress
from chartquilt.debian import upversion
from chartquilt.debian.application import source_settings
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.packages import Package
from chartquilt.project.copied import outdated_copies
from chartquilt.project.project import Project
from chartquilt.series import address
from chartquilt.series.stamps import ChartChange
from chartquilt.sources import archives
from chartquilt.tools.download import download, public
from chartquilt.tools.git import run_git
from chartquilt.yaml.data import KeyPath, dig_text


@dataclass(frozen=True)
class PackageMove:
    """This holds the package's new files, and the source's versions that follow from them."""

    files: dict[Path, bytes] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    """The settings `version` and `appVersion`, where they change."""


def move_package(
    project: Project, source: str, settings: dict[str, str], changes: Sequence[ChartChange]
) -> PackageMove:
    """Return what the source's new `settings` mean for its package. `changes` are its charts'."""
    package = project.packages.get(source)
    if package is None or not settings:
        return PackageMove()
    old_url = dig_text(package.meta, "dl_path", "url")
    path = project.config.sources[source].path
    upstreams = [(one.old, one.new) for one in changes]
    values: dict[KeyPath, str]
    if "archive" in settings and old_url:
        values = _download(project, package, settings["archive"], settings["sha256"])
        url = values["dl_path", "url"]
        upstreams.insert(0, (upversion.version_in(old_url), upversion.version_in(url)))
        is_new = settings["sha256"] != dig_text(package.meta, "dl_path", "sha256sum").lower()
        target = upversion.version_in(url) or upversion.file_name(url)
    elif (
        "path" in settings and path and package.root == Path(os.path.normpath(project.root / path))
    ):
        target = os.path.relpath(project.root / settings["path"], package.folder)
        values, is_new = {("src_path",): target}, bool(changes)
    elif ("sources", source, "path") in project.origins:
        raise project.error(("sources", source, "path"), "comes from src_files, so it cannot move")
    else:
        meta = project.label(package.meta_file)
        progress.warn(f"{meta} keeps its upstream, which is of another kind; move it by hand")
        return PackageMove()
    files, stamps = {}, {}
    current = package.changelog_version or dig_text(package.meta, "debver")
    if is_new and current:
        version = upversion.next_version(current.removesuffix(package.own_suffix), upstreams)
        values["debver",] = version
        version += package.own_suffix
        if package.changelog_version:
            change = f"Move to upstream {' '.join(target.split())}."
            date = email.utils.formatdate(localtime=True)
            files[package.changelog_file] = upversion.changelog_with(
                package, version, change, packager(project.root), date
            )
        stamps = _stamps(project, source, package, version)
        progress.say(f"package {package.folder.name}: version {current} becomes {version}")
    meta_data = upversion.meta_with(package, values)
    if meta_data != package.meta_file.read_bytes():
        files[package.meta_file] = meta_data
    return PackageMove(files, stamps)


def _download(project: Project, package: Package, archive: str, sha256: str) -> dict[KeyPath, str]:
    """Return the entries of ``dl_path`` for `archive`, which is a URL or a file."""
    url, file = archive, None
    if "://" not in archive or archive.startswith("file://"):
        name = unquote(urlsplit(archive).path) if "://" in archive else archive
        file = Path(os.path.normpath(project.root / name))
        url = file.as_uri()
        progress.warn(
            f"dl_path in {project.label(package.meta_file)} gets a file of this machine; before "
            "you commit, write the URL at which it is published"
        )
    else:
        # The package keeps its own credentials, and gets none from the configuration.
        plain, given = address.split(url)
        url = url if given == address.split(dig_text(package.meta, "dl_path", "url"))[1] else plain
    values = {"url": url, "sha256sum": sha256, "name": upversion.download_name(package, url)}
    if dig_text(package.meta, "dl_path", "md5sum"):
        if file:
            data = file.read_bytes()
        else:
            data = archives.obtain(sha256, public(archive), lambda: download(archive))
        values["md5sum"] = hashlib.md5(data, usedforsecurity=False).hexdigest()
    return {("dl_path", key): value for key, value in values.items()}


def _stamps(project: Project, source: str, package: Package, version: str) -> dict[str, str]:
    """Return the source's versions under the Debian `version`. The user's own do not follow it."""
    present = msgspec.to_builtins(project.config.sources[source])
    moved = replace(package, changelog_version=version)
    for given in source_settings(ConfigDraft(project.root), moved).values():
        if set(given.get("charts", ())) & set(present["charts"] or ()):
            changed = dict(outdated_copies(present, given))
            return {
                key: changed[key]
                for key in ("version", "appVersion")
                if key in changed
                and (not present["debian"] or ("sources", source, key) in project.origins)
            }
    return {}


def packager(folder: Path) -> str:
    """Return who signs what we write: the user that Debian's variables name, else git's."""

    def setting(variable: str, key: str) -> str:
        value = os.environ.get(variable) or run_git(folder, "config", key, check=False).text
        return " ".join(value.split())

    name = setting("DEBFULLNAME", "user.name") or "chartquilt"
    mail = setting("DEBEMAIL", "user.email") or "chartquilt@localhost"
    return f"{name} <{email.utils.parseaddr(mail)[1]}>"
