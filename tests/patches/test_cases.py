"""Each folder of cases/ has a tree, a patch, and the right tree or the reason to refuse."""

from pathlib import Path

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.patches.apply import apply_series
from chartquilt.patches.series import Entry, Series

CASES = Path(__file__).with_name("cases")
REFUSALS = {
    "added-line-lacks-final-newline": (9, "no newline"),
    "already-applied": (5, "already there, at line 5"),
    "context-format": (3, "context-format"),
    "empty-patch": (None, "is empty"),
    "end-anchored-hunk-moved": (5, "end of the file"),
    "hunk-count-drops-added-line": (13, "'+  size: large', would be lost"),
    "hunk-count-too-large": (12, "do not add up"),
    "lf-patch-crlf-tree": (5, "file has CRLF"),
    "needs-fuzz": (5, "fuzz 1"),
    "new-file-already-exists": (1, "exists already"),
    "path-leaves-tree": (1, "../outside.txt leads outside"),
    "text-between-hunks": (13, "would be skipped"),
    "trailing-context-trimmed": (3, "end of the file"),
    "truncated": (5, "middle of this hunk"),
}


def apply_case(name, tree="before", reverse=False):
    path = CASES / name / "change.patch"
    entry = Entry(path.name, "patches/change.patch", path, path.read_bytes(), reverse=reverse)
    return apply_series(disk.read_folder(CASES / name / tree), Series("up", None, (entry,))).tree


GOOD = sorted(path.parent.name for path in CASES.glob("*/after"))


@pytest.mark.parametrize("name", GOOD)
def test_patch_gives_the_right_tree(name):
    assert dict(apply_case(name)) == dict(disk.read_folder(CASES / name / "after"))


@pytest.mark.parametrize("name", sorted(set(GOOD) - {"copy-and-edit-source", "same-file-twice"}))
def test_reversed_patch_gives_the_first_tree_back(name):
    assert dict(apply_case(name, "after", True)) == dict(disk.read_folder(CASES / name / "before"))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/error.txt")))
def test_faulty_patch_is_refused_with_its_line_and_cause(name):
    line, cause = REFUSALS[name]
    with pytest.raises(ChartquiltError) as caught:
        apply_case(name)
    assert (caught.value.file, caught.value.line) == ("patches/change.patch", line)
    assert cause in str(caught.value)
    assert caught.value.next
