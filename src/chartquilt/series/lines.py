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

_MARKER = 43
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


class _LineEdit(NamedTuple):
    start: int
    end: int
    added: Lines


def is_clean(pieces: Pieces) -> bool:
    return not any(isinstance(piece, Clash) for piece in pieces)


def spell(pieces: Pieces, patch_name: str | None = None) -> Lines:
    """The merged lines. A Clash gets git's markers if a name is given, else the patch's side."""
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
    """A Clash without the lines that all three share at its start and end."""
    sides = (base, upstream, patch)
    most = min(map(len, sides))
    head = next((i for i in range(most) if len({side[i] for side in sides}) > 1), most)
    most -= head
    tail = next((i for i in range(most) if len({side[-1 - i] for side in sides}) > 1), most)
    middle = Clash(*(side[head : len(side) - tail] for side in sides))
    return [*base[:head], middle, *base[len(base) - tail :]]


def git_merge(base: Lines, upstream: Lines, patch: Lines) -> Pieces:
    """The result of ``git merge-file``. Every line must end with a newline."""
    with disk.scratch() as folder:
        for name, lines in (("upstream", upstream), ("base", base), ("patch", patch)):
            (folder / name).write_bytes(join_lines(lines))
        options = ("-p", "--diff3", f"--marker-size={_MARKER}")
        result = repository.run(
            folder, "merge-file", *options, "upstream", "base", "patch", check=False
        )
    if result.status > 127:
        raise ChartquiltError("git cannot merge", details=result.stderr.splitlines())
    pieces: Pieces = []
    sides: list[Lines] = []
    for line in split_lines(result.stdout):
        if line.startswith("<" * _MARKER) or (
            sides
            and line.startswith(("|" * _MARKER, "=" * _MARKER))
            and len(line.split()[0]) == _MARKER
        ):
            sides.append([])
        elif len(sides) == 3 and line.startswith(">" * _MARKER):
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
    matcher = difflib.SequenceMatcher(None, base, changed, autojunk=len(base) > 5000)
    for tag, a, b, c, d in matcher.get_opcodes():
        if tag != "equal":
            yield _LineEdit(a, b, changed[c:d])


def significant(lines: Sequence[str]) -> Lines:
    """The lines with a word other than ``end`` or ``else``, without their indentation."""
    return [line.strip() for line in lines if _WORD.search(line)]


def occurrences(part: Lines, whole: Lines) -> int:
    return sum(whole[i : i + len(part)] == part for i, line in enumerate(whole) if line == part[0])


def _resolve(piece: Clash, following: Lines) -> Lines | None:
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
    if set(_keys(first.added)) & set(_keys(second.added)):
        return False
    removed = base[first.start : first.end]
    if [_indent(line) for line in removed] == [_indent(line) for line in first.added]:
        return True
    # A line belongs to the nearest one above it that is indented less. That one must stay.
    depth = next(iter(_depths(second.added)), 0)
    return all(other >= depth for other in _depths(removed + first.added))


def _keys(lines: Lines) -> Lines:
    """What the outermost lines define: a map's key, else the whole line."""
    depth = min(_depths(lines), default=0)
    outer = significant([line for line in lines if _indent(line) == depth])
    return [line if line[0] in "-{" else line.partition(":")[0] for line in outer]


def _are_independent(first: Lines, second: Lines, following: Lines) -> bool:
    """Two insertions at one point: of different variables, or of items with different names."""
    if not (_is_whole(first) and _is_whole(second)):
        return False
    if declared := _declared(first):
        others = _declared(second)
        used = [set(re.findall(r"\$\w+", "".join(lines))) for lines in (first, second)]
        return bool(others) and not (declared & used[1] or others & used[0])
    depths = [_depths(lines) for lines in (first, second, following)]
    if not (depths[0] and depths[1]) or any(d and d[0] > depths[0][0] for d in depths):
        return False
    names = [_item_names(lines, depths[0][0]) for lines in (first, second)]
    return all(names) and names[0].isdisjoint(names[1])


def _is_whole(lines: Lines) -> bool:
    depth = 0
    for keyword in _KEYWORD.findall("".join(lines)):
        if keyword in ("else", "end") and not depth:
            return False
        depth += {"else": 0, "end": -1}.get(keyword, 1)
    return not depth


def _declared(lines: Lines) -> set[str]:
    """The variables that `lines` set, if they do nothing else."""
    plain = [x for x in lines if x.strip() and not (_ACTION.fullmatch(x) and _KEYWORD.search(x))]
    matches = [_DECLARATION.fullmatch(line) for line in plain]
    return {match[1] for match in matches if match} if all(matches) else set()


def _item_names(lines: Lines, depth: int) -> set[str]:
    """The names of the list items that `lines` are, if they are nothing else."""
    outer = [line for line in lines if _depths([line]) and _indent(line) <= depth]
    matches = [_indent(line) == depth and _NAMED_ITEM.fullmatch(line) for line in outer]
    starts = _depths(lines)[0] == depth
    return {m[1].strip("'\"") for m in matches if m} if starts and all(matches) else set()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _depths(lines: Lines) -> list[int]:
    """The indentation of each line that YAML will see."""
    seen = (x for x in lines if x.strip()[:1] not in ("", "#") and not _ACTION.fullmatch(x))
    return [_indent(line) for line in seen]
