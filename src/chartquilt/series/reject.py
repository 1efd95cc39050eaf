"""Show a patch that no longer applies as a conflict, without the files that it was made for."""

from __future__ import annotations

from dataclasses import replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, REGULAR, File, Tree
from chartquilt.patches.apply import sections_of
from chartquilt.patches.explain import PRESENT, is_present, nearest_region
from chartquilt.patches.files import Draft, candidates
from chartquilt.patches.model import Hunk, Mismatch, Operation, Section, join_lines, split_lines
from chartquilt.patches.place import Placed, place, splice
from chartquilt.patches.series import Entry
from chartquilt.series import lines
from chartquilt.series.lines import Lines, Pieces
from chartquilt.series.merge import FileMerge, Outcome
from chartquilt.series.repository import differing


def open_conflict(tree: Tree, entry: Entry, fuzz: int) -> Outcome:
    """Return the patch as a conflict: hunks that fit are applied, and the others get markers."""
    conflicts: dict[str, FileMerge] = {}
    current = tree
    for section in sections_of(entry):
        draft = Draft(current, entry.strip, fuzz)
        try:
            draft.apply([section])
            current = draft.finish()
        except Mismatch as error:
            paths = candidates(section, entry.strip)
            path = next((path for path in paths if path in current), paths[0])
            file = _mark_section(section, path, current.get(path), entry.name, error, fuzz)
            conflicts[path] = replace(file, upstream=tree.get(path))
            if file.marked:
                current = current.changed({path: file.marked})
    files = []
    for path in sorted({*differing(tree, current), *conflicts}):
        now = current.get(path)
        clean = FileMerge(path, tree.get(path), tree.get(path), now, now)
        files.append(replace(conflicts[path], marked=now) if path in conflicts else clean)
    return Outcome(entry.name, tree, tuple(files))


def _mark_section(
    section: Section, path: str, file: File | None, name: str, error: ChartquiltError, fuzz: int
) -> FileMerge:
    """Return the conflict for a section of the patch `name` that failed with `error`."""
    reason = "; ".join([error.message, *(d for d in error.details if d.startswith(PRESENT))])
    if section.operation is Operation.RENAME or section.operation is Operation.COPY:
        reason += f" (the patch then {section.operation.name.lower()}s it: do that with git)"
    conflict = FileMerge(path, None, file, file, file, conflict=reason, marked=file)
    if not section.hunks or (file and file.mode == LINK) or (not file and section.old is None):
        return conflict
    present = split_lines(file.data) if file else []
    if section.operation in (Operation.CREATE, Operation.DELETE):
        whole = section.hunks[0]
        done = whole.new == present
        pieces: Pieces = [*present] if done else lines.clash(whole.old, present, whole.new)
    else:
        pieces = _merge_hunks(section.hunks, present, fuzz)
    mode = section.new_mode or (file.mode if file else REGULAR)
    if mode == LINK or not pieces:
        return conflict
    before = [x for piece in pieces for x in ([piece] if isinstance(piece, str) else piece.base)]
    patched = File(join_lines(lines.spell(pieces)), mode)
    marked = File(join_lines(lines.spell(pieces, name)), mode)
    return replace(conflict, base=File(join_lines(before), mode), patch=patched, marked=marked)


def _merge_hunks(hunks: tuple[Hunk, ...], present: Lines, fuzz: int) -> Pieces:
    """Apply the hunks that fit to `present`, and make a clash of each that does not."""
    pieces: Pieces = []
    done = 0
    previous: Placed | None = None
    for hunk in hunks:
        found = place(hunk, present, previous, fuzz)
        if found and found.first >= done and not (found.fuzz and is_present(hunk, present)):
            changed = splice(present[: found.end], [found])
            pieces += changed[done:]
            done, previous = found.end, found
        elif not is_present(hunk, present):
            at = min(max(done, hunk.index), len(present))
            start, end = nearest_region(hunk, present) or (at, at)
            # The context may overlap that of the hunks before and after.
            lead = min(max(done - start, 0), hunk.leading)
            start = max(start, done)
            region = lines.clash(hunk.old[lead:], present[start:end], hunk.new[lead:])
            shared = next(i for i, p in enumerate(reversed(region)) if not isinstance(p, str))
            pieces += [*present[done:start], *region[: len(region) - shared]]
            done = max(start, end - shared)
    return [*pieces, *present[done:]]
