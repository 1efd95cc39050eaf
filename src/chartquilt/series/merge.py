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
3. there, neither the patch's lines nor a key stand twice, because upstream added them elsewhere;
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

_SIMILAR_LINE = 0.9
_MOST_LINES = 0.75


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
        """Return the merge as a conflict, whose file shows the result without markers."""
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
        """Return the source with the patch. With `marked`, files in conflict have markers."""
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
    """Carry the patch of `step` onto `onto`: the new upstream with the earlier patches."""
    name = step.entry.name
    moves = _renamed_by_patch(step, onto, renames)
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
        files.append(_check_new_file(merged, chart_of(old_path, step.before), onto))
    outcome = Outcome(name, onto, tuple(files))
    return replace(outcome, hint=_seems_taken(files)) if outcome.conflicts else outcome


def _renamed_by_patch(step: Step, onto: Tree, renames: Renames) -> dict[str, str]:
    """Return the old path of each file that the patch renames and upstream has not, by its new."""
    moves = {}
    for change in step.changes:
        old, new = change.origin, change.path
        if change.section.operation is not Operation.RENAME or old is None:
            continue
        is_plain = old in step.before and old not in step.after and new not in step.before
        if is_plain and renames.follow(old) in onto and renames.follow(new) not in onto:
            moves[new] = old
    return moves


def undo(tree: Tree, before: Tree, after: Tree) -> Tree:
    """Return `tree` without the earlier change from `before` to `after`.

    Raise ChartquiltError if a later change builds on it.
    """
    files = {}
    for path in differing(before, after):
        sides = after.get(path), tree.get(path), before.get(path)
        merged = merge_file(FileMerge(path, *sides, None), "")
        if merged.conflict:
            raise ChartquiltError("a later change builds on the one to undo", file=path)
        files[path] = merged.result
    return with_files(tree, files)


def _check_new_file(file: FileMerge, chart: str | None, onto: Tree) -> FileMerge:
    """Make a new file a conflict if upstream removed its chart, or now uses its path."""
    if file.base or file.upstream or not file.result:
        return file
    parents = [file.path[:at] for at, sign in enumerate(file.path) if sign == "/"]
    if any(p in onto for p in parents) or any(p.startswith(f"{file.path}/") for p in onto):
        return replace(file, result=None).doubted("upstream has a file or folder in its way")
    if chart is not None and chart_of(file.path, onto) is None:
        return file.doubted(CHART_DELETED)
    return file


def merge_file(file: FileMerge, name: str) -> FileMerge:
    """Return `file` with its result or its conflict. `name` is the patch's, for the markers."""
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
    """Merge `texts`, which are the base, upstream and the patch's side, and check the result."""
    # The last newline is merged apart, or it would make a conflict of the last line.
    sides = [split_lines(data + b"\n" if _lacks_newline(data) else data) for data in texts]
    base_lacks, upstream_lacks, patch_lacks = map(_lacks_newline, texts)
    result_lacks = upstream_lacks if patch_lacks == base_lacks else patch_lacks
    if file.base:
        pieces, how = _best_merge(file.path, sides)
    else:
        pieces, how = lines.clash(*sides), None
    merged = lines.spell(pieces)
    data = join_lines(merged)
    result = File(data.removesuffix(b"\n") if result_lacks else data, mode)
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


def _lacks_newline(data: bytes) -> bool:
    return bool(data) and not data.endswith(b"\n")


def _best_merge(path: str, sides: list[Lines]) -> tuple[Pieces, str | None]:
    """Return the merge, with a note where it took more than git to make it."""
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
    """Return why `merged` may be a wrong merge of `sides`, or None if it passes every check."""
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
    if path.endswith((".yaml", ".yml")) and (key := places.key_set_twice(sides, merged)):
        return f"upstream and the patch both set {key}, so one map would have that key twice"
    base, upstream, patch, result = map(significant, (*sides, merged))
    for edit in lines.edits(sides[0], sides[2]):
        added = significant(edit.added)
        if len(added) > 1 and not lines.occurrences(added, base):
            there, now = (lines.occurrences(added, side) for side in (upstream, result))
            if there and now > max(there, lines.occurrences(added, patch)):
                return "upstream added the patch's lines at another place, so they stand twice"
    return None


def _changed_lines(before: Lines, after: Lines) -> Counter[str]:
    """Count the significant lines that come and go, each after its sign: ``+port: 80``."""
    old, new = Counter(before), Counter(after)
    added = significant(list((new - old).elements()))
    removed = significant(list((old - new).elements()))
    return Counter([*(f"+{line}" for line in added), *(f"-{line}" for line in removed)])


def _partly_taken(sides: list[Lines], merged: Lines) -> str | None:
    """Return a note if upstream has made some of the patch's changes itself."""
    wanted = _changed_lines(sides[0], sides[2])
    taken = (wanted - _changed_lines(sides[1], merged)).total()
    return f"upstream has taken {taken} of the {wanted.total()} changed lines" if taken else None


def _seems_taken(files: list[FileMerge]) -> str | None:
    """Return a hint if upstream seems to have taken the patch, and then edited its lines."""
    found = total = 0
    for file in files:
        base, upstream, patch = (
            split_lines(side.data if side else b"")
            for side in (file.base, file.upstream, file.patch)
        )
        theirs, ours = _changed_lines(base, upstream), _changed_lines(base, patch)
        total += ours.total()
        found += (ours & theirs).total() if file.upstream else 0
        near = [line for line in theirs - ours if line[0] == "+"]
        for line, times in (ours - theirs).items():
            if len(line) > 40 and difflib.get_close_matches(line, near, 1, _SIMILAR_LINE):
                found += times
    if total < 3 or found < _MOST_LINES * total:
        return None
    return (
        f"upstream seems to have taken this patch and changed it since: "
        f"it has {found} of the {total} changed lines, or nearly"
    )
