"""Replace output folders, and lose nothing by it. Every task that replaces one does it here.

A folder is replaced only if the project reads nothing in it, and it is the task's earlier output.
A vendored chart shows that by its name. What a task writes below ``build/`` is listed in
``build/.written/``. A file that a person has put among earlier output is first copied to
``build/replaced/``.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import disk, progress, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.paths import shown
from chartquilt.base.text import count
from chartquilt.base.tree import Tree
from chartquilt.patches.series import read_series
from chartquilt.project import inputs
from chartquilt.project.lock import other_clusters
from chartquilt.project.project import Project


@dataclass(frozen=True)
class OutputFolder:
    """A folder, and what it is to hold."""

    path: Path
    files: Tree | None
    """None removes the folder if it is earlier output, and leaves any other alone."""
    why_foreign: Callable[[set[str]], str | None]
    """Given the paths of the files in it, says why the folder is not earlier output."""
    listing: Path | None = None
    """The file that lists what was written."""
    unsaved: Callable[[], Tree] = Tree
    """Gives the files in it that replacing it would lose for good."""


def archives_folder(
    project: Project, parts: Sequence[str], files: Tree | None, charts: Collection[str]
) -> OutputFolder:
    """Describe a folder of chart archives, beside which a user may have put their signatures.

    `charts` are the names of the project's charts. A build wrote some version of each.
    """
    listing = project.output(".written", "-".join(parts))
    own = re.compile(rf"({'|'.join(map(re.escape, charts))})-v?\d[^/]*\.tgz")

    def why_foreign(present: set[str]) -> str | None:
        written = _listed(listing)
        for name in sorted(present):
            archive = name.removesuffix(".prov")
            if archive not in written and not own.fullmatch(archive):
                return f"the folder holds {name}, which no build wrote"
        return None

    return OutputFolder(project.output(*parts), files, why_foreign, listing)


def listed_folder(project: Project, parts: Sequence[str], files: Tree | None) -> OutputFolder:
    """Describe the folder `parts` below ``build/``, whose files may have any names."""
    path = project.output(*parts)
    listing = project.output(".written", "-".join(parts))

    def why_foreign(present: set[str]) -> str | None:
        # Without a listing, earlier output is taken to have been much like this one.
        written = _listed(listing) or set(files or ())
        others = present - written - set(files or ())
        if (written and written <= present) or 2 * len(others) < len(present):
            return None
        return f"the folder holds {min(others)}, and is no earlier output of chartquilt"

    def unsaved() -> Tree:
        written = _listed(listing)
        added = set(_files_below(path)) - written - set(files or ())
        if not written or not added:
            return Tree()
        return Tree({name: file for name, file in disk.read_folder(path).items() if name in added})

    return OutputFolder(path, files, why_foreign, listing, unsaved)


def _listed(listing: Path) -> set[str]:
    if not listing.is_file():
        return set()
    return set(listing.read_bytes().decode(errors="replace").split("\0"))


def replace_folders(
    project: Project, folders: Sequence[OutputFolder], also_read: Collection[str] = ()
) -> None:
    """Replace all of `folders`, or none if one must stay. Another run waits for its turn.

    `also_read` are the project's files that its Flux repository leads to.
    """
    folders = [one for one in folders if one.files is not None or one.path.is_dir()]
    with ExitStack() as stack:
        for parent in sorted({one.path.parent for one in folders}):
            stack.enter_context(disk.changing(parent))
        safe = []
        for folder in folders:
            try:
                refuse_loss(project, folder, also_read)
                safe.append(folder)
            except ChartquiltError:
                if folder.files is not None:
                    raise
        for folder in safe:
            _keep_unsaved(project, folder)
        for folder in safe:
            _replace(folder)


def _keep_unsaved(project: Project, folder: OutputFolder) -> None:
    files = folder.unsaved()
    if not files:
        return
    copy = project.output("replaced", f"{folder.path.name}-{files.digest[:8]}")
    if copy.is_relative_to(folder.path.resolve()):
        raise ChartquiltError(
            f"the folder holds {min(files)}, which may be your own; nothing was written",
            file=shown(folder.path),
            next="move it out of the output's way",
        )
    with disk.changing(copy.parent):
        disk.replace_folder(files, copy)
    progress.warn(
        f"{shown(folder.path)} held {count(len(files), 'file')} that may be your own, "
        f"such as {min(files)}; a copy is in {shown(copy)}"
    )


def _replace(folder: OutputFolder) -> None:
    if folder.files is None:
        disk.remove_folder(folder.path)
        return
    disk.replace_folder(folder.files, folder.path)
    if folder.listing:
        disk.write_atomic(folder.listing, "\0".join(folder.files).encode(), durable=False)


def refuse_loss(project: Project, folder: OutputFolder, also_read: Collection[str] = ()) -> None:
    """Raise an error if replacing `folder` would delete what is not earlier output."""
    path = folder.path

    def refusal(problem: str) -> ChartquiltError:
        return ChartquiltError(
            f"{problem}; nothing was written",
            file=shown(path),
            next="move it out of the output's way",
        )

    if path.is_symlink():
        raise refusal("output is not written through a symbolic link")
    if path.is_file():
        raise refusal("this is a file, and the output is a folder")
    present = set(_files_below(path))
    if not present:
        return
    real = path.resolve()
    if read := next(_read_within(project, real), None):
        raise refusal(f"the output would replace {project.label(read)}, which the build reads")
    # A Flux repository may well read a file of the output, such as a vendored chart's values.
    for name in also_read:
        read = (project.root / name).resolve()
        if read.is_relative_to(real) and str(read.relative_to(real)) not in (folder.files or ()):
            raise refusal(f"the output would remove {name}, which Flux reads")
    if any(".git" in name.split("/") for name in present):
        raise refusal("the folder holds a git repository")
    if problem := folder.why_foreign(present):
        raise refusal(problem)


def _files_below(folder: Path) -> Iterator[str]:
    """Yield the relative path of each file and link, but for those that macOS leaves anywhere."""
    for parent, folders, names in os.walk(folder):
        prefix = parent[len(str(folder)) + 1 :]
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        for name in (*names, *links):
            if name != ".DS_Store":
                yield os.path.join(prefix, name)


def _read_within(project: Project, folder: Path) -> Iterator[Path]:
    """Yield the inputs that lie in `folder`, and those that take in all of it."""
    build = project.root / "build"
    whole: list[Path] = []
    in_part: list[Path] = []
    for one in (project, *other_clusters(project)):
        whole += inputs.read_whole(one)
        in_part += inputs.read_in_part(one)
        for source in one.config.sources:
            with suppress(ChartquiltError):  # A task may be about another source.
                whole += [entry.path for entry in read_series(one, source).entries]
    if mirror := settings.current().mirror:
        in_part.append(mirror)
    for path in (*in_part, *whole):
        # The path may be a link that lies in the folder, or one that leads there.
        if any(one.is_relative_to(folder) for one in (path, path.resolve())):
            yield path
    # Reading a folder passes over build/, unless the reading starts there.
    for path in (*whole, *(one for one in in_part if one.is_relative_to(build))):
        passes_over = folder.is_relative_to(build) and not path.is_relative_to(build)
        if folder.is_relative_to(path.resolve()) and not passes_over:
            yield path
