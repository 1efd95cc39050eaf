"""Where a series lives on disk: names for new patches, and the files that hold its order."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.folder import SUFFIXES, WILDCARD, glob_matches
from chartquilt.patches.series import Entry, Series, glob_of, locate, used_by_other_sources
from chartquilt.project.project import Project
from chartquilt.series import listing, pin
from chartquilt.series.repository import Commit

_SUBJECT_IN_NAME = 52
_NUMBER = re.compile(r"([0-9]+)(?:[-_]|(?=\.\D))")


@dataclass(frozen=True)
class SeriesUpdate:
    """The series that the commits give, and the files to write for it. None deletes."""

    series: Series
    commits: tuple[Commit, ...]
    files: dict[Path, bytes | None] = field(default_factory=dict)
    report: tuple[tuple[str, str], ...] = ()
    """A verb and a file's label, for each file that changes."""


def home_of(project: Project, source: str) -> Path:
    """Return the series file or folder; without patches, the file that the first one gets."""
    first = _debian_series(project, source) or project.root / "patches" / source / "series"
    return locate(project, source) or first


def _debian_series(project: Project, source: str) -> Path | None:
    """Return where the source's Debian package has its series, unless `patches` is written."""
    if not project.config.sources[source].debian or project.nodes.find(
        "sources", source, "patches"
    ):
        return None
    return project.packages[source].debian / "deb_folder" / "patches" / "series"


def plan_files(project: Project, old: Series, new: Series, home: Path) -> SeriesUpdate:
    """Plan what to write so that `home`, a series file or a folder, holds `new` for `old`."""
    source, names = old.source, [entry.name for entry in new.entries]
    before, after = ({entry.path: entry.data for entry in s.entries} for s in (old, new))
    files: dict[Path, bytes | None] = {
        p: data for p, data in after.items() if data != before.get(p)
    }
    shared = used_by_other_sources(project, source)
    for path in sorted(shared & files.keys()):
        progress.warn(f"{project.label(path)} changes, and another source's series lists it too")
    gone = [path for path in before if path not in after]
    files |= dict.fromkeys(path for path in gone if path not in shared)
    if not home.is_dir():
        if names != [entry.name for entry in old.entries]:
            data = home.read_bytes() if home.exists() else b""
            files[home] = listing.rewrite(data, old.entries, names)
        is_named = project.config.sources[source].patches or _debian_series(project, source)
        if names and not is_named:
            files[project.file] = pin.with_patches(project, source, project.label(home))
    elif not _needs_no_list(project, source, names) or shared.intersection(gone):
        # Only a series file can hold what the files' names do not give.
        file = home / "series"
        if old.glob:
            numbered = (home / f"{source}{'-' * n}.series" for n in range(99))
            file = next(path for path in numbered if not os.path.lexists(path))
            files[project.file] = pin.with_patches(project, source, project.label(file))
        files[file] = listing.rewrite(b"", (), names)
    return SeriesUpdate(new, (), files, describe_files(project, files))


def describe_files(
    project: Project, files: dict[Path, bytes | None]
) -> tuple[tuple[str, str], ...]:
    """Return whether each file is added, changed or removed, with its label."""
    report = []
    for path, data in files.items():
        if data is None:
            report.append(("removed", project.label(path)))
        else:
            report.append(("changed" if path.exists() else "added", project.label(path)))
    return tuple(report)


def _needs_no_list(project: Project, source: str, names: list[str]) -> bool:
    """Whether the source's folder or glob gives just `names`, in that order."""
    glob = glob_of(project, source)
    matched = not glob or (bool(names) and all(glob_matches(glob, name) for name in names))
    return matched and names == sorted(names)


def _affixes(project: Project, source: str) -> tuple[str, str]:
    """Return what the source's glob wants before and after the free part of a file's name."""
    parts = WILDCARD.split((glob_of(project, source) or "*").rpartition("/")[2])
    return (parts[0] if len(parts) > 1 else ""), parts[-1]


def new_entry(project: Project, source: str, subject: str, taken: Sequence[Entry]) -> Entry:
    """Return an empty patch, named as ``git format-patch`` would name it after those `taken`."""
    home = home_of(project, source)
    top = home if home.is_dir() else home.parent
    folder = taken[-1].path.parent if taken and glob_of(project, source) else top
    plain = unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode()
    words = re.sub(r"[^\w.]+|\.{2,}", "-", plain).strip("-.")[:_SUBJECT_IN_NAME].rstrip("-.")
    prefix, suffix = _affixes(project, source)
    names = [*(e.path.name for e in taken), *(os.listdir(folder) if folder.is_dir() else ())]
    numbers = [m[1] for name in names if (m := _NUMBER.match(name.removeprefix(prefix)))]
    last = max(numbers, key=int, default="0000")
    ending = suffix if suffix.endswith(SUFFIXES) else ".patch"
    path = folder / f"{prefix}{int(last) + 1:0{len(last)}}-{words or 'change'}{ending}"
    name, strip = path.relative_to(top).as_posix(), project.config.sources[source].strip
    return Entry(name, project.label(path), path, b"", strip)


def plan_renumbering(project: Project, series: Series) -> SeriesUpdate:
    """Number the patches from 1 in the series' order. Each keeps its folder and its bytes."""
    prefix, _ = _affixes(project, series.source)
    rests = [entry.path.name.removeprefix(prefix) for entry in series.entries]
    numbers = [_NUMBER.match(rest) for rest in rests]
    widths = {len(number[1]) for number in numbers if number}
    width = max(widths.pop() if len(widths) == 1 else 4, len(str(len(rests))))
    entries = []
    for position, (entry, rest, old) in enumerate(zip(series.entries, rests, numbers, strict=True)):
        tail = rest[old.end(1) :] if old else f"-{rest}"
        path = entry.path.with_name(f"{prefix}{position + 1:0{width}}{tail}")
        name = entry.name.removesuffix(entry.path.name) + path.name
        entries.append(replace(entry, name=name, file=project.label(path), path=path))
    moves = [pair for pair in zip(series.entries, entries, strict=True) if pair[0] != pair[1]]
    _require_movable(project, series, moves)
    files: dict[Path, bytes | None] = dict.fromkeys(old.path for old, _ in moves)
    files |= {new.path: new.data for _, new in moves}
    report = tuple(("renamed", f"{old.file} to {new.path.name}") for old, new in moves)
    home = home_of(project, series.source)
    if moves and series.file:
        files[home] = listing.rename(home.read_bytes(), moves)
        report += (("changed", series.file),)
    elif moves and not _needs_no_list(project, series.source, [e.name for e in entries]):
        raise ChartquiltError(
            f"with numbers in their names, {series.glob} would not give the patches in this order",
            next="list them in a series file, and name that file as the source's patches",
        )
    return SeriesUpdate(replace(series, entries=tuple(entries)), (), files, report)


def _require_movable(project: Project, series: Series, moves: list[tuple[Entry, Entry]]) -> None:
    """Raise if a patch to rename is shared, or would overwrite a file outside the series."""
    shared = used_by_other_sources(project, series.source)
    leaving = {old.path for old, _ in moves}
    for old, new in moves:
        if old.path in shared:
            message = "another source applies this patch too, so it cannot be renamed"
            raise ChartquiltError(message, file=old.file, next="give each source its own copy")
        if os.path.lexists(new.path) and new.path not in leaving:
            message = f"{old.name} would get the name of this file, which is not in the series"
            raise ChartquiltError(message, file=new.file, next="move it away, or delete it")
