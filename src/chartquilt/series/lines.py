"""Merge text three ways by lines: with git, and then where git stops at edits that only touch."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.model import join_lines, split_lines
from chartquilt.series import repository

Lines = list[str]

_MARKER_SIZE = 43
"""An odd length for git's markers, so that no line of a file is taken for one."""
_ACTION = re.compile(r"\s*\{\{.*\}\}\s*")
_KEYWORD = re.compile(r"\{\{-?\s*(if|range|with|define|block|else|end)\b")
_DECLARATION = re.compile(r"\s*\{\{-?\s*(\$\w+)\s*:?=[^{}]*\}\}\s*")
_WORD = re.compile(r"\b(?!(?:end|else|fi|done)\b)\w")
_NAMED_ITEM = re.compile(r"\s*- name: *(.+?)\s*")


class Clash(NamedTuple):
    """Lines on which upstream and the patch disagree."""

    base: Lines
    upstream: Lines
    patch: Lines


Pieces = list[str | Clash]
"""A merged file: the lines that are settled, and the clashes between them."""


class _LineEdit(NamedTuple):
    """The base's lines from `start` up to `end` are replaced by `added`."""

    start: int
    end: int
    added: Lines


def is_clean(pieces: Pieces) -> bool:
    """Return whether the merge has no clash."""
    return not any(isinstance(piece, Clash) for piece in pieces)


def spell(pieces: Pieces, patch_name: str | None = None) -> Lines:
    """Return the merged lines. A clash gets markers if a name is given, else the patch's side."""
    lines: Lines = []
    for piece in pieces:
        if isinstance(piece, str):
            lines.append(piece)
        elif patch_name is None:
            lines += piece.patch
        else:
            name = patch_name.encode().decode("latin-1")
            lines += ["<<<<<<< upstream\n", *piece.upstream, "||||||| before the patch\n"]
            lines += [*piece.base, "=======\n", *piece.patch, f">>>>>>> {name}\n"]
    return [line if line.endswith("\n") else line + "\n" for line in lines[:-1]] + lines[-1:]


def clash(base: Lines, upstream: Lines, patch: Lines) -> Pieces:
    """Return one clash, with the lines that all three share at their start and end outside it."""
    sides = (base, upstream, patch)
    most = min(map(len, sides))
    head = next((i for i in range(most) if len({side[i] for side in sides}) > 1), most)
    most -= head
    tail = next((i for i in range(most) if len({side[-1 - i] for side in sides}) > 1), most)
    middle = Clash(*(side[head : len(side) - tail] for side in sides))
    return [*base[:head], middle, *base[len(base) - tail :]]


def git_merge(base: Lines, upstream: Lines, patch: Lines) -> Pieces:
    """Return the result of ``git merge-file``. Every line must end with a newline."""
    with disk.scratch() as folder:
        for name, lines in (("upstream", upstream), ("base", base), ("patch", patch)):
            (folder / name).write_bytes(join_lines(lines))
        options = ("-p", "--diff3", f"--marker-size={_MARKER_SIZE}")
        result = repository.run(
            folder, "merge-file", *options, "upstream", "base", "patch", check=False
        )
    if result.status > 127:
        raise ChartquiltError("git cannot merge", details=result.stderr.splitlines())
    pieces: Pieces = []
    sides: list[Lines] = []
    for line in split_lines(result.stdout):
        if line.startswith("<" * _MARKER_SIZE) or (
            sides
            and line.startswith(("|" * _MARKER_SIZE, "=" * _MARKER_SIZE))
            and len(line.split()[0]) == _MARKER_SIZE
        ):
            sides.append([])
        elif len(sides) == 3 and line.startswith(">" * _MARKER_SIZE):
            pieces.append(Clash(sides[1], sides[0], sides[2]))
            sides = []
        elif sides:
            sides[-1].append(line)
        else:
            pieces.append(line)
    return pieces


def refine(pieces: Pieces) -> Pieces:
    """Resolve each Clash whose two sides only touch, or agree."""
    result: Pieces = []
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            result.append(piece)
        else:
            merged = _resolve(piece, spell(pieces[position + 1 : position + 20]))
            result += [piece] if merged is None else merged
    return result


def edits(base: Lines, changed: Lines) -> Iterator[_LineEdit]:
    """Yield the edits that turn `base` into `changed`."""
    matcher = difflib.SequenceMatcher(None, base, changed, autojunk=len(base) > 5000)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield _LineEdit(start, end, changed[new_start:new_end])


def significant(lines: Sequence[str]) -> Lines:
    """Return the lines with a word other than ``end`` or ``else``, without their indentation."""
    return [line.strip() for line in lines if _WORD.search(line)]


def occurrences(part: Lines, whole: Lines) -> int:
    """Count how often the lines `part` stand together in `whole`."""
    return sum(whole[i : i + len(part)] == part for i, line in enumerate(whole) if line == part[0])


def _resolve(piece: Clash, following: Lines) -> Lines | None:
    """Make both sides' edits of a clash; return None if they overlap or affect each other.

    `following` are the lines after the clash.
    """
    base = piece.base
    theirs, ours = list(edits(base, piece.upstream)), list(edits(base, piece.patch))
    ours = [edit for edit in ours if not any(_includes(other, edit) for other in theirs)]
    theirs = [edit for edit in theirs if not any(_includes(other, edit) for other in ours)]
    lines: Lines = []
    last = None
    for edit in sorted([*theirs, *ours], key=lambda edit: edit[:2]):
        if last and edit.start < last.end:
            return None
        if last and edit.start == last.end and not _may_follow(last, edit, base + following):
            return None
        lines += base[last.end if last else 0 : edit.start] + edit.added
        last = edit
    return lines + base[last.end if last else 0 :]


def _includes(outer: _LineEdit, inner: _LineEdit) -> bool:
    """Whether making `outer` also makes `inner`."""
    if outer == inner:
        return True
    if not inner.added:
        return not outer.added and outer.start <= inner.start and inner.end <= outer.end
    if not significant(inner.added) or len(outer.added) <= len(inner.added):
        return False
    if inner.start == inner.end == outer.end and outer.added[-len(inner.added) :] == inner.added:
        return True
    starts = inner.start == outer.start and inner.end in (outer.start, outer.end)
    return starts and outer.added[: len(inner.added)] == inner.added


def _may_follow(first: _LineEdit, second: _LineEdit, base: Lines) -> bool:
    """Whether two edits that touch leave each other's meaning alone."""
    if first.start == second.end:
        return _are_independent(first.added, second.added, base[first.start :])
    if set(_outermost_keys(first.added)) & set(_outermost_keys(second.added)):
        return False
    removed = base[first.start : first.end]
    if [_indent(line) for line in removed] == [_indent(line) for line in first.added]:
        return True
    # A line belongs to the nearest one above it that is indented less. That one must stay.
    depth = next(iter(_depths(second.added)), 0)
    return all(other >= depth for other in _depths(removed + first.added))


def _outermost_keys(lines: Lines) -> Lines:
    """Return what the least indented lines define: a map's key, or else the whole line."""
    depth = min(_depths(lines), default=0)
    outer = significant([line for line in lines if _indent(line) == depth])
    return [line if line[0] in "-{" else line.partition(":")[0] for line in outer]


def _are_independent(first: Lines, second: Lines, following: Lines) -> bool:
    """Return whether two insertions at one point may both be made, in either order.

    They may if they set different variables, or are list items with different names.
    """
    if not (_has_balanced_blocks(first) and _has_balanced_blocks(second)):
        return False
    if declared := _declared_variables(first):
        others = _declared_variables(second)
        used = [set(re.findall(r"\$\w+", "".join(lines))) for lines in (first, second)]
        return bool(others) and not (declared & used[1] or others & used[0])
    depths = [_depths(lines) for lines in (first, second, following)]
    if not (depths[0] and depths[1]) or any(d and d[0] > depths[0][0] for d in depths):
        return False
    names = [_item_names(lines, depths[0][0]) for lines in (first, second)]
    return all(names) and names[0].isdisjoint(names[1])


def _has_balanced_blocks(lines: Lines) -> bool:
    """Return whether `lines` end every template block that they open, and no other."""
    depth = 0
    for keyword in _KEYWORD.findall("".join(lines)):
        if keyword in ("else", "end") and not depth:
            return False
        depth += {"else": 0, "end": -1}.get(keyword, 1)
    return not depth


def _declared_variables(lines: Lines) -> set[str]:
    """Return the variables that `lines` set, if they do nothing else."""
    plain = [x for x in lines if x.strip() and not (_ACTION.fullmatch(x) and _KEYWORD.search(x))]
    matches = [_DECLARATION.fullmatch(line) for line in plain]
    return {match[1] for match in matches if match} if all(matches) else set()


def _item_names(lines: Lines, depth: int) -> set[str]:
    """Return the names of the list items that `lines` are, if they are nothing else."""
    outer = [line for line in lines if _depths([line]) and _indent(line) <= depth]
    matches = [_indent(line) == depth and _NAMED_ITEM.fullmatch(line) for line in outer]
    starts = _depths(lines)[0] == depth
    return {m[1].strip("'\"") for m in matches if m} if starts and all(matches) else set()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _depths(lines: Lines) -> list[int]:
    """Return the indentation of each line that YAML will see."""
    seen = (x for x in lines if x.strip()[:1] not in ("", "#") and not _ACTION.fullmatch(x))
    return [_indent(line) for line in seen]
