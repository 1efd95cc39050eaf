"""Generated diffs against drifted, repetitive files: real series never reach most of the rules."""

import difflib
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import apply_patch, apply_series
from chartquilt.patches.blame import blame
from chartquilt.patches.series import Entry, Series
from support.programs import debian


def mutated(rng, lines, edits, word):
    lines = list(lines)
    for _ in range(edits):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.choice([0, 0, 1, 2])] = [
            word() for _ in range(rng.choice([0, 1, 1, 3]))
        ]
    return lines


def diff(old, new, context):
    return "".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context)).encode()


def entry(data, name="p"):
    return Entry(name, name, Path(name), data)


def generate(seed):
    rng = random.Random(seed)
    words = rng.choice(["ab", "abc", "abcdefgh"])

    def word():
        return rng.choice(words) + "\n"

    old = [word() for _ in range(rng.randint(1, 12))] * rng.randint(1, 5)
    new = mutated(rng, old, rng.randint(1, 4), lambda: word().upper())
    return diff(old, new, rng.choice([0, 1, 2, 3, 3])), mutated(rng, old, rng.randint(0, 3), word)


def gnu(folder, patch, lines, fuzz):
    (folder / "f").write_text("".join(lines))
    command = [debian("patch"), "-p1", f"-F{fuzz}", "-f", "-r-", "--no-backup-if-mismatch"]
    result = subprocess.run(command, input=patch, cwd=folder, capture_output=True)
    return None if result.returncode else (folder / "f").read_bytes()


def compare(folder, seed, fuzz):
    patch, lines = generate(seed)
    if not patch:
        return "no change"
    theirs = gnu(folder, patch, lines, fuzz)
    try:
        step = apply_patch(Tree.of({"f": "".join(lines)}), entry(patch), fuzz)
    except ChartquiltError as error:
        # GNU patch applies these although the patch cannot be meant so.
        stricter = "inserts after line" in str(error) or (fuzz and "already there" in str(error))
        assert theirs is None or stricter, seed
        return "refused"
    assert step.after["f"].data == theirs, seed
    return "fuzzed" if step.fuzzed else "moved" if any(step.offsets) else "exact"


@pytest.mark.parametrize("fuzz", [0, 2])
def test_hunks_land_where_gnu_patch_puts_them(tmp_path, fuzz):
    outcomes = Counter(compare(tmp_path, seed, fuzz) for seed in range(600))
    assert min(outcomes["exact"], outcomes["moved"], outcomes["refused"]) > 10
    assert bool(outcomes["fuzzed"]) == bool(fuzz)


def test_blame_names_the_patch_line_that_wrote_each_line():
    for seed in range(100):
        rng = random.Random(seed)
        versions = [[f"upstream {n}\n" for n in range(30)]]
        for _ in range(4):
            versions.append(mutated(rng, versions[-1], 4, lambda r=rng: f"new {r.random()}\n"))
        patches = {
            f"p{n}": data
            for n in range(4)
            if (data := diff(versions[n], versions[n + 1], rng.randint(0, 3)))
        }
        series = Series("up", None, tuple(entry(data, name) for name, data in patches.items()))
        patched = apply_series(Tree.of({"f": "".join(versions[0])}), series)
        for number, text in enumerate(versions[-1], 1):
            found = blame(patched, "f", number)
            assert (found is None) == text.startswith("upstream"), (seed, number)
            if found:
                assert patches[found.patch].decode().splitlines(True)[found.line - 1] == f"+{text}"
