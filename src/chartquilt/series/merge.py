"""Carry one patch from the old upstream to the new.

Each file that the patch touches has three versions: the *base* that the patch was applied to, the
new *upstream* with the earlier patches merged, and the *patch* side, which is the base after it.
Where only one side changed the file, that side is the result. Otherwise merging has two halves,
kept apart so that a bold proposal cannot become a wrong result.

Proposing. The first of these that has no conflict gives the candidate:

1. git's three-way merge by lines (`lines.git_merge`);
2. for a values file, a merge key by key (`keys.merge_by_key`);
3. git's conflicts again, where the edits only touch or agree (`lines.refine`).

Checking. Every candidate, git's too, must pass all of these:

1. JSON or a values file parses, and its data holds exactly both sides' changes (`parsed.doubt`);
2. in any other text, no line moves under another key, list item or condition (`places.misplaced`);
3. there, the patch's lines do not stand twice, because upstream added them elsewhere;
4. the releases still render, and no key comes twice (`trial.Trial`, over the whole series).

A candidate that fails a check is a conflict, for a person to resolve. A needless conflict costs a
minute; a wrong merge reaches a cluster.
"""

from __future__ import annotations

import difflib
from collections import Counter
from dataclasses import dataclass, replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.patches.apply import Step
from chartquilt.patches.model import Operation, join_lines, split_lines
from chartquilt.series import keys, lines, parsed, places
from chartquilt.series.lines import Lines, Pieces, significant
from chartquilt.series.renames import Renames, chart_of
from chartquilt.series.repository import differing, with_files

TAKEN = "upstream has taken this change"
DELETED = "upstream deleted it, and the patch changes it"
CHART_DELETED = "upstream removed the chart that the patch adds it to"
DELETION_ACCEPTED = "upstream deleted it, so the patch's change is dropped"

_NEARLY = 0.9
_MOSTLY = 0.75


@dataclass(frozen=True)
class FileMerge:
    """One file's three versions and their merge.

    In a conflict, `result` has the patch's side and `marked` has both.
    """

    path: str
    base: File | None
    upstream: File | None
    patch: File | None
    result: File | None
    notes: tuple[str, ...] = ()
    conflict: str | None = None
    marked: File | None = None

    def doubted(self, reason: str) -> FileMerge:
        return replace(self, conflict=reason, marked=self.result)


@dataclass(frozen=True)
class Outcome:
    """One patch, merged onto `onto`."""

    name: str
    onto: Tree
    files: tuple[FileMerge, ...]
    hint: str | None = None

    @property
    def conflicts(self) -> list[FileMerge]:
        return [file for file in self.files if file.conflict]

    def tree(self, *, marked: bool = False) -> Tree:
        files = {f.path: f.marked if marked and f.conflict else f.result for f in self.files}
        return with_files(self.onto, files)

    def accepting_deletions(self) -> Outcome:
        """The outcome without the patch's changes to what upstream deleted."""
        files = (
            replace(file, result=None, conflict=None, marked=None, notes=(DELETION_ACCEPTED,))
            if file.conflict in (DELETED, CHART_DELETED)
            else file
            for file in self.files
        )
        return replace(self, files=tuple(files))


def merge_patch(step: Step, onto: Tree, renames: Renames) -> Outcome:
    name = step.entry.name
    moves = {
        change.path: change.origin
        for change in step.changes
        if change.section.operation is Operation.RENAME
        and change.origin in step.before
        and change.origin not in step.after
        and change.path not in step.before
        and renames.follow(change.origin or "") in onto
        and renames.follow(change.path) not in onto
    }
    files = []
    for old_path in step.touched:
        path, origin = renames.follow(old_path), moves.get(old_path) or old_path
        base, patch = step.before.get(origin), step.after.get(old_path)
        upstream = onto.get(renames.follow(origin))
        if old_path in moves.values():
            # The patch renames it, and so takes upstream's edits along to the new name.
            base = upstream
        merged = merge_file(FileMerge(path, base, upstream, patch, None), name)
        if path != old_path:
            merged = replace(merged, notes=(f"upstream moved it from {old_path}", *merged.notes))
        files.append(_with_room(merged, chart_of(old_path, step.before), onto))
    outcome = Outcome(name, onto, tuple(files))
    return replace(outcome, hint=_seems_taken(files)) if outcome.conflicts else outcome


def undo(tree: Tree, before: Tree, after: Tree) -> Tree:
    """`tree` without the earlier change from `before` to `after`, which later ones may touch."""
    files = {}
    for path in differing(before, after):
        sides = after.get(path), tree.get(path), before.get(path)
        merged = merge_file(FileMerge(path, *sides, None), "")
        if merged.conflict:
            raise ChartquiltError("a later change builds on the one to undo", file=path)
        files[path] = merged.result
    return with_files(tree, files)


def _with_room(file: FileMerge, chart: str | None, onto: Tree) -> FileMerge:
    """A new file needs its chart, and a path that is free."""
    if file.base or file.upstream or not file.result:
        return file
    parents = [file.path[:at] for at, sign in enumerate(file.path) if sign == "/"]
    if any(p in onto for p in parents) or any(p.startswith(f"{file.path}/") for p in onto):
        return replace(file, result=None).doubted("upstream has a file or folder in its way")
    if chart is not None and chart_of(file.path, onto) is None:
        return file.doubted(CHART_DELETED)
    return file


def merge_file(file: FileMerge, name: str) -> FileMerge:
    base, upstream, patch = file.base, file.upstream, file.patch
    if upstream == base:
        return replace(file, result=patch)
    if patch in (base, upstream):
        return replace(file, result=upstream, notes=(TAKEN,) if patch == upstream else ())
    if upstream is None:
        return replace(file, conflict=DELETED, marked=patch)
    if patch is None:
        return replace(
            file, conflict="upstream changed it, and the patch deletes it", marked=upstream
        )
    mode = upstream.mode if base and patch.mode == base.mode else patch.mode
    old = base.data if base else b""
    if upstream.data in (old, patch.data) or patch.data == old:
        return replace(file, result=File(upstream.data if patch.data == old else patch.data, mode))
    if any(side and (side.mode == LINK or b"\0" in side.data) for side in (base, upstream, patch)):
        return replace(file, result=patch, marked=upstream, conflict="both changed what is no text")
    return _merge_text(file, (old, upstream.data, patch.data), mode, name)


def _merge_text(file: FileMerge, texts: tuple[bytes, ...], mode: int, name: str) -> FileMerge:
    # The last newline is merged apart, or it would make a conflict of the last line.
    unended = [bool(data) and not data.endswith(b"\n") for data in texts]
    sides = [split_lines(data + b"\n" * lacks) for data, lacks in zip(texts, unended, strict=True)]
    cut = unended[1] if unended[2] == unended[0] else unended[2]
    if file.base:
        pieces, how = _best_merge(file.path, sides)
    else:
        pieces, how = lines.clash(*sides), None
    merged = lines.spell(pieces)
    result = File(join_lines(merged).removesuffix(b"\n" * cut), mode)
    if not lines.is_clean(pieces):
        places = count(sum(isinstance(piece, lines.Clash) for piece in pieces), "place")
        reason = f"both changed the same lines, in {places}" if file.base else "both added it"
        marked = File(join_lines(lines.spell(pieces, name)), mode)
        return replace(file, result=result, marked=marked, conflict=reason)
    file = replace(file, result=result)
    if doubt := _doubt(file.path, sides, merged):
        # Where git would have stopped, its markers show the person both sides.
        marked = File(join_lines(lines.spell(lines.git_merge(*sides), name)), mode)
        return replace(file, conflict=f"the merge is doubtful: {doubt}", marked=marked)
    if result == file.upstream:
        return replace(file, notes=(TAKEN,))
    return replace(file, notes=tuple(note for note in (how, _partly_taken(sides, merged)) if note))


def _best_merge(path: str, sides: list[Lines]) -> tuple[Pieces, str | None]:
    """The merge, and how it went beyond git."""
    pieces = lines.git_merge(*sides)
    if keys.is_values_file(path):
        if lines.is_clean(pieces) and not _doubt(path, sides, lines.spell(pieces)):
            return pieces, None
        if (by_key := keys.merge_by_key(*sides)) is not None:
            return by_key, "merged by key"
    if lines.is_clean(pieces):
        return pieces, None
    return lines.refine(pieces), "merged edits that touch but do not overlap"


def _doubt(path: str, sides: list[Lines], merged: Lines) -> str | None:
    texts = [join_lines(version) for version in (*sides, merged)]
    if keys.is_values_file(path):
        if fault := keys.new_fault(texts[3], *texts[1:3]):
            return fault
        versions = keys.read_versions(texts)
        return parsed.doubt(versions) if versions else places.misplaced(sides, merged)
    versions = [parsed.read_json(text) for text in texts]
    if None not in versions[:3]:
        return "it is no longer valid JSON" if versions[3] is None else parsed.doubt(versions)
    if doubt := places.misplaced(sides, merged):
        return doubt
    base, upstream, patch, result = map(significant, (*sides, merged))
    for edit in lines.edits(sides[0], sides[2]):
        added = significant(edit.added)
        if len(added) > 1 and not lines.occurrences(added, base):
            there, now = (lines.occurrences(added, side) for side in (upstream, result))
            if there and now > max(there, lines.occurrences(added, patch)):
                return "upstream added the patch's lines at another place, so they stand twice"
    return None


def _net(before: Lines, after: Lines) -> Counter[str]:
    """The lines that come and those that go, each with its sign."""
    old, new = Counter(before), Counter(after)
    signed = (("+", new - old), ("-", old - new))
    return Counter(sign + line for sign, side in signed for line in significant([*side.elements()]))


def _partly_taken(sides: list[Lines], merged: Lines) -> str | None:
    wanted = _net(sides[0], sides[2])
    taken = (wanted - _net(sides[1], merged)).total()
    return f"upstream has taken {taken} of the {wanted.total()} changed lines" if taken else None


def _seems_taken(files: list[FileMerge]) -> str | None:
    """Upstream may take a patch and then edit its lines. A person decides; this tells them."""
    found = total = 0
    for file in files:
        base, upstream, patch = (
            split_lines(side.data if side else b"")
            for side in (file.base, file.upstream, file.patch)
        )
        theirs, ours = _net(base, upstream), _net(base, patch)
        total += ours.total()
        found += (ours & theirs).total() if file.upstream else 0
        near = [line for line in theirs - ours if line[0] == "+"]
        for line, times in (ours - theirs).items():
            if len(line) > 40 and difflib.get_close_matches(line, near, 1, _NEARLY):
                found += times
    if total < 3 or found < _MOSTLY * total:
        return None
    return (
        f"upstream seems to have taken this patch and changed it since: "
        f"it has {found} of the {total} changed lines, or nearly"
    )
