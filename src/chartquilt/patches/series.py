"""A source's series: which patches, in which order, with which options."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from chartquilt.base import disk, text
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean, together
from chartquilt.patches.folder import SUFFIXES, files_below, glob_matches, lookalikes, split_glob
from chartquilt.project.project import Project

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTIONS = re.compile(r"\s+(?=-)")
_STRIP = re.compile(r"-p\s*([0-9]{1,3})")


@dataclass(frozen=True)
class Entry:
    """One patch of a series. `file` is its label, and `line` its line in the series file."""

    name: str
    file: str
    path: Path
    data: bytes = field(repr=False)
    strip: int = 1
    reverse: bool = False
    line: int | None = None


@dataclass(frozen=True)
class Series:
    """A source's patches, in order. `file` labels the series file; a folder or glob has none."""

    source: str
    file: str | None = None
    entries: tuple[Entry, ...] = ()
    unlisted: tuple[str, ...] = ()
    """The labels of files in or below its folder that look like a patch and are not applied."""
    glob: str | None = None
    """The ``patches`` setting, where it is a glob."""

    def why_unlisted(self, file: str) -> str:
        """Return the warning about one of `unlisted`."""
        if self.file:
            return f"{file} is not in {self.file}"
        if self.glob:
            return f"{file} looks like a patch and is not applied: {self.glob} does not match it"
        return (
            f"{file} looks like a patch and is not applied: a folder gives only its own *.patch "
            f"and *.diff files; set patches of source {self.source} to a glob such as "
            "FOLDER/**/*.patch, or write a series file"
        )

    @property
    def digest(self) -> str:
        """A digest of each patch's name, options and content."""
        state = hashlib.sha256()
        for entry in self.entries:
            state.update(repr((entry.name, entry.strip, entry.reverse, len(entry.data))).encode())
            state.update(entry.data)
        return state.hexdigest()

    def first(self, count: int) -> Series:
        """Return the series with only its first `count` patches."""
        return replace(self, entries=self.entries[:count])

    def without(self, name: str) -> Series:
        """Return the series without the patch `name`."""
        return replace(self, entries=tuple(e for e in self.entries if e.name != name))

    def matching(self, name: str) -> list[Entry]:
        """Return the patches that a user may mean: by a name, a path, or the number that starts a
        name.
        """
        return [e for e in self.entries if name in (e.name, e.file)] or [
            e
            for e in self.entries
            if e.path == Path(os.path.abspath(name))
            or name in (e.path.name, e.path.stem, number := e.path.name.split("-")[0])
            or name.lstrip("0") == number.lstrip("0") != ""
        ]

    def named(self, name: str) -> Entry:
        """Return the one patch that `name` means."""
        matches = self.matching(name)
        if len(matches) > 1:
            raise UsageError(f"{name!r} could mean {' or '.join(e.name for e in matches)}")
        if not matches:
            hint = did_you_mean(name, [entry.name for entry in self.entries])
            raise UsageError(f"source {self.source} has no patch {name!r}{hint}")
        return matches[0]


def glob_of(project: Project, source: str) -> str | None:
    """Return the part of a ``patches`` glob below the folder that `locate` gives, or None."""
    setting = project.config.sources[source].patches
    if setting is None or os.path.lexists(project.root / setting):
        return None
    return split_glob(setting)[1] or None


def locate(project: Project, source: str) -> Path | None:
    """Return the source's series file, else its folder of patches, or the folder where its glob
    starts.
    """
    setting = project.config.sources[source].patches
    if setting is None:
        return None
    keys = ("sources", source, "patches")
    if glob_of(project, source):
        return project.path(split_glob(setting)[0], keys)
    path = project.path(setting, keys)
    return project.path(f"{setting}/series", keys) if (path / "series").is_file() else path


def read_series(project: Project, source: str) -> Series:
    """Read the series and its patch files. Nothing is parsed or applied yet."""
    path = locate(project, source)
    if path is None:
        return Series(source)
    settings = project.config.sources[source]
    if path.is_dir() or glob_of(project, source):
        glob = settings.patches if glob_of(project, source) else None
        found = [_entry(project, path, name, None, None) for name in _names(project, source, path)]
        if glob and not found:
            raise project.error(
                ("sources", source, "patches"),
                f"is the glob {glob}, which matches no file",
                next="correct it, or remove the setting; ** reaches into subfolders",
            )
        unlisted = _unlisted(project, source, path, {entry.path for entry in found})
        stripped = tuple(replace(entry, strip=settings.strip) for entry in found)
        return Series(source, None, stripped, unlisted, glob)
    label = project.label(path)
    if path.suffix in SUFFIXES or not path.is_file():
        problem = "must name a series file, a folder or a glob"
        raise project.error(("sources", source, "patches"), problem)
    entries: dict[Path, Entry] = {}
    problems = []
    for number, name, options in _listed(path, label):
        try:
            entry = _entry(project, path.parent, name, label, number)
            entry = _with_options(replace(entry, strip=settings.strip), options, label)
            if first := entries.get(entry.path):
                message = f"{name} is listed twice, first at line {first.line}"
                raise ChartquiltError(message, file=label, line=number, next="remove one line")
            entries[entry.path] = entry
        except ChartquiltError as error:
            problems.append(error)
    if problems:
        raise together(problems[:10])
    unlisted = _unlisted(project, source, path.parent, set(entries))
    return Series(source, label, tuple(entries.values()), unlisted)


def _names(project: Project, source: str, folder: Path) -> list[str]:
    """Return the patches of a source that has no series file, relative to `folder` and in name
    order.
    """
    if glob := glob_of(project, source):
        names = (path.relative_to(folder).as_posix() for path in files_below(project, folder))
        return sorted(name for name in names if glob_matches(glob, name))
    return [path.name for path in _patch_files(folder) if not path.is_dir()]


def _listed(path: Path, label: str) -> list[tuple[int, str, list[str]]]:
    listed = []
    for number, line in enumerate(LINE.findall(text.decode(disk.read_file(path), label)), 1):
        if line.startswith("<<<<<<< "):
            message = "the series holds the markers of a merge conflict"
            raise ChartquiltError(message, file=label, line=number, next="finish the merge")
        name, *options = _OPTIONS.split(_COMMENT.sub("", line).strip())
        if name:
            listed.append((number, name, options))
    return listed


def _entry(project: Project, folder: Path, name: str, file: str | None, line: int | None) -> Entry:
    path = Path(os.path.normpath(folder / name))
    if not os.path.isfile(path):
        hint = did_you_mean(name, [known.name for known in _patch_files(folder)])
        raise ChartquiltError(
            f"there is no patch file {name}{hint}",
            file=file or project.label(folder),
            line=line,
            next="add the file, or take it out of the series",
        )
    is_plain = path.parent == folder and not path.is_symlink()
    homes = folder, project.root
    if not is_plain and not any(path.resolve().is_relative_to(home.resolve()) for home in homes):
        raise ChartquiltError(
            f"{name} leads outside the project and the series' folder",
            file=file or project.label(folder),
            line=line,
            next=f"copy the patch into {project.label(folder)}",
        )
    return Entry(name, project.label(path), path, disk.read_file(path), line=line)


def _with_options(entry: Entry, options: list[str], label: str) -> Entry:
    for option in options:
        if option == "-R":
            entry = replace(entry, reverse=True)
        elif option == "-pab":
            entry = replace(entry, strip=1)
        elif strip := _STRIP.fullmatch(option):
            entry = replace(entry, strip=int(strip[1]))
        else:
            message = f"{option!r} is no option of a series, which takes -pN and -R"
            raise ChartquiltError(message, file=label, line=entry.line)
    return entry


def _patch_files(folder: Path) -> list[Path]:
    names = (n for n in os.listdir(folder) if n.endswith(SUFFIXES) and not n.startswith("."))
    return [folder / name for name in sorted(names)]


def _unlisted(project: Project, source: str, folder: Path, used: set[Path]) -> tuple[str, ...]:
    left = lookalikes(project, folder, used)
    if left:
        left -= used_by_other_sources(project, source)
    return tuple(project.label(file) for file in sorted(left))


def used_by_other_sources(project: Project, source: str) -> set[Path]:
    """Return the patch files that any other series applies. Several series may share a folder."""
    own = locate(project, source), glob_of(project, source)
    others = (s for s in project.config.sources if (locate(project, s), glob_of(project, s)) != own)
    return {path for other in others for path in files_used_by(project, other)}


def files_used_by(project: Project, source: str) -> list[Path]:
    """Return the paths of the source's patch files, without reading them."""
    home = locate(project, source)
    if home is None:
        return []
    if home.is_dir():
        return [home / name for name in _names(project, source, home)]
    listed = _listed(home, project.label(home)) if home.is_file() else []
    return [Path(os.path.normpath(home.parent / name)) for _, name, _ in listed]
