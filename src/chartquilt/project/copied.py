"""Sources whose settings are copies of a Debian package's, and whether they still agree with it.

A source without a ``debian`` key belongs to the package that holds its series, else to the one of
its name. A version counts as a copy if it differs from the package's only in its numbers; any
other is the user's own.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tokens import PLACEHOLDER
from chartquilt.debian import packages
from chartquilt.debian.application import source_settings
from chartquilt.debian.draft import ConfigDraft
from chartquilt.debian.faults import Fault
from chartquilt.debian.packages import Package
from chartquilt.debian.syntax import require_well_formed
from chartquilt.project.inherit import Settings, relative_errors
from chartquilt.yaml.data import dig, dig_list, dig_map, dig_text
from chartquilt.yaml.nodes import Node

_SERIES = re.compile(r"(.*?)(/deb_folder)?/patches(/series)?")
_NUMBER = re.compile(rf"\d+|{re.escape(PLACEHOLDER)}|(?<=\.)stx$")


@dataclass(frozen=True)
class Original:
    """This is the package that a source was copied from, with the settings that it gives today."""

    package: Package
    settings: Settings
    faults: tuple[Fault, ...] = ()
    """The package's steps that are not carried over."""


def compare_copies(
    written: Settings, file: Path, nodes: Node, repository: Path | None
) -> tuple[dict[str, Package], list[Fault]]:
    """Return the package of each copied source, and where the two disagree."""
    found, faults = {}, []
    for name, source in dig_map(written, "sources").items():
        try:
            original = original_of(written, name, file.parent, repository)
        except ChartquiltError as error:
            message = f"source {name} is not compared with its Debian package: {error.message}"
            faults.append(Fault(message, error.file or file.name, error.line, name, "warning"))
            continue
        if original is None:
            continue
        found[name] = original.package
        folder = os.path.relpath(original.package.debian, file.parent)
        for key, value in outdated_copies(source, original.settings):
            message = (
                f"source {name} has the {key} {_spelt(source[key])}, but its Debian package "
                f"{folder} gives {_spelt(value)}\n"
                "run chartquilt init --refresh, so that each run reads the package"
            )
            faults.append(Fault(message, file.name, nodes.line_of("sources", name, key), name))
        for key, path in _missing_changes(source, original.settings):
            message = (
                f"source {name} has no {key} for {path}, which its Debian package {folder} gives\n"
                "run chartquilt init --refresh, so that each run reads the package"
            )
            faults.append(Fault(message, file.name, nodes.line_of("sources", name), name))
        faults += original.faults
    return found, faults


def _missing_changes(written: Settings, given: Settings) -> Iterator[tuple[str, str]]:
    """Yield each setting and path by which the package changes a chart, and the copy does not."""
    charts = dig_list(written, "charts")
    for key in ("copy", "append", "rename", "exclude"):
        for path in given.get(key, ()):
            is_in_chart = any(Path(path).is_relative_to(chart) for chart in charts)
            is_covered = any(Path(path).is_relative_to(one) for one in written.get(key) or ())
            if is_in_chart and not is_covered:
                yield key, path


def original_of(
    written: Settings, name: str, root: Path, repository: Path | None = None
) -> Original | None:
    """Return what the source `name` was copied from, or None if it is no copy."""
    source = written["sources"][name]
    if source.get("debian") or not (source.get("archive") or source.get("path")):
        return None
    main = application_folder(written, root)
    debian = _folder_of(name, source, root, main)
    if debian is None:
        return None
    top = packages.repository_of((main or packages.package_folder(debian)).parent, repository)
    with relative_errors(root):
        package = packages.read_package(
            debian, top, dig_text(written, "target", "platform") or None
        )
    require_well_formed(package, root)
    draft = ConfigDraft(root)
    with relative_errors(root):
        given = source_settings(draft, package)
    alike = {key: one for key, one in given.items() if _has_same_origin(source, one)}
    charts = set(dig_list(source, "charts"))
    sharing = [one for one in alike.values() if charts.intersection(dig_list(one, "charts"))]
    settings = next(iter(sharing), None) or alike.get(name) or next(iter(alike.values()), None)
    return Original(package, settings, tuple(draft.faults)) if settings else None


def application_folder(written: Settings, root: Path) -> Path | None:
    """Return the folder of the package that holds the manifests, at PACKAGE/SOURCE/manifests."""
    if debian := dig_text(written, "app", "debian"):
        return packages.package_folder(Path(os.path.normpath(root / debian)))
    if manifests := dig_text(written, "manifests"):
        for folder in Path(os.path.normpath(root / manifests)).parents[:3]:
            if packages.flavour_folders(folder):
                return folder
    return None


def outdated_copies(written: Settings, given: Settings) -> Iterator[tuple[str, Any]]:
    """Yield each key of the pin and the versions whose copy is out of date, with today's value."""
    if "sha256" in given and dig_text(written, "sha256").lower() != given["sha256"].lower():
        yield "sha256", given["sha256"]
    for key in ("version", "appVersion"):
        old, new = dig_text(written, key), dig_text(given, key)
        if old and _NUMBER.sub("0", old) == _NUMBER.sub("0", new):
            # Whoever counts the revision where the package does not has chosen to.
            if new.endswith(".stx") or (old.endswith(PLACEHOLDER) and PLACEHOLDER not in new):
                new = f"{new.rpartition('.')[0]}.{old.rpartition('.')[2]}"
            if old != new:
                yield key, new
    if written.get("revision") and given.get("revision"):
        before, after = _counting(written["revision"]), _counting(given["revision"])
        if before != after and before[1].keys() == after[1].keys():
            yield "revision", given["revision"]


def _counting(revision: Settings) -> tuple[int, dict[str, str | None]]:
    """Return the number that a `revision` adds, and the commit since which each folder counts."""
    commits = {one["path"]: one.get("since") for one in dig_list(revision, "commits")}
    return dig(revision, "add") or 0, commits


def _spelt(value: Any) -> str:
    if isinstance(value, str):
        return value
    added, commits = _counting(value)
    starts = ", ".join(since or "the first" for since in commits.values())
    return f"{added} plus the commits since {starts}"


def _has_same_origin(source: Settings, given: Settings) -> bool:
    if source.get("archive"):
        return "archive" in given
    return "path" in given and os.path.normpath(source["path"]) == given["path"]


def _folder_of(name: str, source: Settings, root: Path, main: Path | None) -> Path | None:
    """Return the folder with the meta_data.yaml of the package that a source may be a copy of."""
    if series := _SERIES.fullmatch(dig_text(source, "patches")):
        debian = Path(os.path.normpath(root / series[1]))
        if os.path.isfile(debian / "meta_data.yaml"):
            return debian
    if main is None:
        return None
    stems = dict.fromkeys([name, re.sub(r"-\d+$", "", name)])
    patterns = [f"{'*/' * depth}{glob.escape(stem)}" for stem in stems for depth in range(4)]
    for pattern in patterns:
        for folder in sorted(glob.glob(pattern, root_dir=main.parent)):
            if flavours := packages.flavour_folders(main.parent / folder):
                return flavours[0]
    # The application's package may bring a chart from another repository.
    return packages.flavour_folders(main)[0]
