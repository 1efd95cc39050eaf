"""The files below a folder of patches: those that a glob matches, and those that look like one."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from chartquilt.base import text
from chartquilt.project.project import FILE_NAME, Project

SUFFIXES = (".patch", ".diff")
WILDCARD = re.compile(r"[*?]|\[.+\]")

_TOOL_FOLDERS = (".git", ".hg", ".svn", ".pc")
_DIFF = re.compile(
    r"^(?:--- .*\n\+\+\+ .*\n@@ -\d|diff --git .*\n(?:index|new|old|deleted|similarity) "
    r"|\*{15}.*\n\*\*\* \d)",
    re.MULTILINE,
)
_SNIFFED_BYTES = 1 << 16


def split_glob(pattern: str) -> tuple[str, str]:
    """Return the folder before the first wildcard, and the rest:
    ``a/*/b`` gives ``a`` and ``*/b``.
    """
    parts = pattern.split("/")
    first = next((i for i, part in enumerate(parts) if WILDCARD.search(part)), len(parts))
    return "/".join(parts[:first]) or ".", "/".join(filter(None, parts[first:]))


def glob_matches(glob: str, name: str) -> bool:
    """Return whether `glob` matches the path `name`.

    As in a shell: ``**`` stands for any folders, and no wildcard for a leading dot.
    """
    return _matches(glob.split("/"), name.split("/"))


def _matches(glob: Sequence[str], path: Sequence[str]) -> bool:
    if not glob or not path:
        return not glob and not path
    visible = not path[0].startswith(".") or glob[0].startswith(".")
    if glob[0] == "**":
        return _matches(glob[1:] or ["*"], path) or (visible and _matches(glob, path[1:]))
    return visible and fnmatchcase(path[0], glob[0]) and _matches(glob[1:], path[1:])


def files_below(project: Project, folder: Path, skip: Collection[Path] = ()) -> Iterator[Path]:
    """Yield every file at any depth, but for the project's output,
    `skip` and the folders of tools.
    """
    skipped = {project.root / "build", *skip}
    homes, seen = (folder.resolve(), project.root.resolve()), {folder.resolve()}
    holds_project = project.root.is_relative_to(folder)

    def enters(path: Path) -> bool:
        if path in skipped or path.name in _TOOL_FOLDERS:
            return False
        if holds_project and (path.name.startswith(".") or (path / "pyvenv.cfg").exists()):
            return False
        if not path.is_symlink():
            return True
        target = path.resolve()
        is_new = not any(target.is_relative_to(known) for known in seen)
        seen.add(target)
        return is_new and any(map(target.is_relative_to, homes))

    for current, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in sorted(folders) if enters(Path(current, name))]
        yield from (path for name in names if (path := Path(current, name)) not in skipped)


def lookalikes(project: Project, folder: Path, known: Collection[Path]) -> set[Path]:
    """Return the files below `folder`, other than `known`, that look like a patch by name or
    content.

    What the configuration names as a chart's content is none, and nor is another project's file.
    """
    content = {
        Path(os.path.normpath(project.root / name))
        for source in project.config.sources.values()
        for name in (source.path, source.git, *source.copy.values(), *source.append.values())
        if name
    }
    files = list(files_below(project, folder, content - {folder}))
    projects = {path.parent for path in files if path.name == FILE_NAME} - {folder, project.root}
    # A whole project is too much to read, so there only the patches' neighbours are opened.
    opened = {folder, *(p.parent for p in known)} if project.root.is_relative_to(folder) else None
    return {
        path
        for path in files
        if path not in known
        and projects.isdisjoint(path.parents)
        and (_has_patch_name(path) or ((not opened or path.parent in opened) and _has_diff(path)))
    }


def _has_patch_name(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".")


def _has_diff(path: Path) -> bool:
    """An editor's backup does not count, and nor does a diff that Markdown quotes."""
    if path.name.endswith(("~", ".swp")) or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        data = stream.read(_SNIFFED_BYTES)
    content = text.decode_leniently(data)
    found = _DIFF.search(content)
    return found is not None and content.count("```", 0, found.start()) % 2 == 0
