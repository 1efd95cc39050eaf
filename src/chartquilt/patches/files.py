"""What one patch does to files: edit, create, delete, rename, copy, as git means them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, REGULAR, File, Tree
from chartquilt.patches import binary, names
from chartquilt.patches.explain import PRESENT, explain, is_present
from chartquilt.patches.layered import Layered
from chartquilt.patches.model import (
    Hunk,
    Mismatch,
    Operation,
    Refusal,
    Section,
    join_lines,
    split_lines,
)
from chartquilt.patches.place import Placed, place, splice

_MOVES = (Operation.RENAME, Operation.COPY)


@dataclass(frozen=True)
class AppliedSection:
    """One section, applied. It read `origin` as the patch's first `seen` changes left it."""

    section: Section
    path: str
    origin: str | None
    seen: int
    placed: tuple[Placed, ...]

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that it writes or removes."""
        renamed = self.section.operation is Operation.RENAME
        return (self.origin, self.path) if renamed and self.origin else (self.path,)


def candidates(section: Section, strip: int) -> list[str]:
    """Return the paths that a section names.

    For a rename or a copy: its origin, then its target.
    """
    if section.operation in _MOVES:
        # git writes these names without the a/ and b/.
        both = (section.old or "", section.new or "")
        return [names.stripped(name, max(strip - 1, 0), section.line) for name in both]
    paths, refusals = [], []
    for name in (section.new, section.old):
        if name is None:
            continue
        try:
            paths.append(names.stripped(name, strip, section.line))
        except Refusal as refusal:
            refusals.append(refusal)
    if not paths:
        raise refusals[0]
    return paths


def _hunks_for(section: Section, data: bytes) -> tuple[Hunk, ...]:
    """Where the file was converted to CRLF along with the patch, the hunks get their CRs back."""
    converted = section.text.partition(b"\n")[0].endswith(b"\r")
    if not converted or not 0 < data.count(b"\r\n") == data.count(b"\n"):
        return section.hunks
    return tuple(hunk.with_crlf() for hunk in section.hunks)


def edit(section: Section, path: str, data: bytes, fuzz: int) -> tuple[bytes, tuple[Placed, ...]]:
    """Return `data` with the section's hunks or binary data applied."""
    if section.blocks:
        if section.old is not None and not binary.is_blob(data, section.blobs[0]):
            details = [PRESENT] if binary.is_blob(data, section.blobs[1]) else []
            message = f"{path} is not the file that the binary patch was made from"
            raise Mismatch(message, line=section.line, details=details)
        return binary.apply_block(section.blocks[0], data, section.line), ()
    lines = split_lines(data)
    placed: list[Placed] = []
    for number, hunk in enumerate(_hunks_for(section, data), 1):
        previous = placed[-1] if placed else None
        found = place(hunk, lines, previous, fuzz)
        if (
            found is None
            or (previous and found.first < previous.end)
            # With fuzz, or with no context, a hunk would apply on top of itself.
            or (found.fuzz and is_present(hunk, lines))
            or (hunk.old_start == 0 and hunk.new == lines)
        ):
            message = f"hunk {number} does not apply to {path}"
            raise Mismatch(message, line=hunk.line, details=explain(hunk, lines, previous))
        placed.append(found)
    return join_lines(splice(lines, placed)), tuple(placed)


class Draft:
    """A tree while one patch is applied to it."""

    def __init__(self, tree: Tree, strip: int, fuzz: int) -> None:
        self.tree, self.strip, self.fuzz = tree, strip, fuzz
        self.changes: list[AppliedSection] = []
        self.written: dict[str, File | None] = {}

    def get(self, path: str) -> File | None:
        """Return the file at `path` as the patch has left it so far, or None."""
        return self.written[path] if path in self.written else self.tree.get(path)

    def apply(self, sections: list[Section]) -> None:
        """Apply one diff. Its copies and renames read files as they were before it."""
        start = len(self.changes)
        moves = [(s, candidates(s, self.strip)[0]) for s in sections if s.operation in _MOVES]
        originals = {origin: self.get(origin) for _, origin in moves}
        leaving = {origin for s, origin in moves if s.operation is Operation.RENAME}
        replaced: set[str] = set()
        for section in sections:
            if section.operation not in _MOVES:
                path = self._target(section)
                creates = section.operation is Operation.CREATE
                file = None if creates and path in leaving else self.get(path)
                self._write(section, path, None if creates else path, file, len(self.changes))
                if creates:
                    replaced.add(path)
                continue
            origin, path = candidates(section, self.strip)
            renames = section.operation is Operation.RENAME and origin not in replaced
            file = (renames and self.get(origin)) or originals[origin]
            if file is None:
                raise self._missing(section, origin, present=self.get(path) is not None)
            if self.get(path) and path not in leaving:
                raise Mismatch(f"{path} exists already", line=section.line)
            if renames:
                self.written[origin] = None
            self._write(section, path, origin, file, len(self.changes) if renames else start)
            replaced.add(path)

    def _target(self, section: Section) -> str:
        """Where the two names differ, the shorter of those that exist."""
        paths = candidates(section, self.strip)
        if existing := [path for path in paths if self.get(path)]:
            return min(existing[::-1], key=lambda path: (path.count("/"), len(path)))
        from_nothing = section.hunks and section.hunks[0].old_start == 0
        if section.operation is Operation.CREATE or from_nothing:
            return paths[0]
        raise self._missing(section, paths[0], present=section.operation is Operation.DELETE)

    def _missing(self, section: Section, path: str, present: bool) -> Mismatch:
        parents = [str(parent) for parent in PurePosixPath(path).parents]
        links = [p for p in parents if (file := self.get(p)) and file.mode == LINK]
        alike = [p for p in self.tree if p.endswith(f"/{path}") or path.endswith(f"/{p}")]
        subchart = self._subchart_of(path)
        if links:
            details = [f"{links[0]} is a symbolic link, which a patch does not follow"]
        elif subchart and not self.get(f"{subchart}/Chart.yaml"):
            details = [
                f"{subchart} is no subchart that its chart holds or downloads",
                "a patch names a subchart by its own name, not by an alias",
                "a dependency that the project supplies is patched in its own folder",
            ]
        elif alike and not present and not subchart:
            details = [f"the source has {max(alike, key=len)}: is -p{self.strip} right?"]
        else:
            details = [PRESENT] if present else []
        return Mismatch(f"there is no file {path} to patch", line=section.line, details=details)

    def _subchart_of(self, path: str) -> str | None:
        """Return the innermost folder of `path` that lies in the ``charts`` of a chart."""
        for folder in PurePosixPath(path).parents:
            if folder.parent.name == "charts" and self.get(str(folder.parents[1] / "Chart.yaml")):
                return str(folder)
        return None

    def _write(
        self, section: Section, path: str, origin: str | None, file: File | None, seen: int
    ) -> None:
        creates = section.operation is Operation.CREATE
        expects_link = section.old_mode == LINK
        if file and not creates and file.mode == LINK and not expects_link and section.hunks:
            message = f"{path} is a symbolic link, which a patch does not follow"
            raise Mismatch(message, line=section.line)
        data, placed = edit(section, path, file.data if file and not creates else b"", self.fuzz)
        if creates and file and file.data:
            details = [PRESENT] if file.data == data else []
            message = f"the patch creates {path}, which exists already"
            raise Mismatch(message, line=section.line, details=details)
        if section.operation is not Operation.DELETE:
            self.written[path] = File(data, section.new_mode or (file.mode if file else REGULAR))
        elif data:
            message = f"the patch deletes {path}, which holds lines that the patch does not know"
            raise Mismatch(message, line=section.line)
        else:
            self.written[path] = None
        self.changes.append(AppliedSection(section, path, origin if file else None, seen, placed))

    def finish(self) -> Tree:
        """Return the patched tree. Raise an error for a bad link, or a file where a folder is."""
        files = {path: file for path, file in self.written.items() if file}
        tree = Layered(self.tree, self.written)
        lines = {change.path: change.section.line for change in self.changes}
        _refuse_clashes(tree, {path: lines[path] for path in files if path not in self.tree})
        for path, file in files.items():
            if file.mode == LINK:
                _refuse_bad_link(tree, path, lines[path])
        return tree


def _refuse_clashes(tree: Layered, created: dict[str, int]) -> None:
    """No path may be both a file and a folder."""
    for path, line in created.items():
        for parent in map(str, PurePosixPath(path).parents):
            if parent in tree:
                kind = "a symbolic link" if tree[parent].mode == LINK else "a file"
                raise Mismatch(f"cannot create {path}, because {parent} is {kind}", line=line)
        if tree.has_folder(path):
            raise Mismatch(f"cannot create {path}, because it is a folder", line=line)


def _refuse_bad_link(tree: Tree, path: str, line: int) -> None:
    if not tree[path].data or b"\0" in tree[path].data:
        raise Refusal(f"{path}: the symbolic link has no valid target", line)
    try:
        tree.resolve(path)
    except ChartquiltError as error:
        raise Refusal(f"{path}: {error.message}", line, error.next) from None
