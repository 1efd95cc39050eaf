import random

import pytest

from chartquilt.base.tree import EXECUTABLE, File, Tree
from chartquilt.series.merge import FileMerge, merge_file
from chartquilt.series.renames import Renames
from chartquilt.yaml import read as yamlread, write as yamlwrite

VALUES, TEMPLATE = "web/values.yaml", "web/templates/pod.yaml"


def text(lines):
    return lines.replace("¦", "\n") + "\n"


def merge(path, *sides):
    return merge_file(FileMerge(path, *(File(side.encode()) for side in sides), None), "p.patch")


# Each row: the file, then the base, upstream, the patch and the result. ¦ ends a line.
MERGES = {
    "adjacent edits": (TEMPLATE, "a: 1¦b: 1", "a: 2¦b: 1", "a: 1¦b: 2", "a: 2¦b: 2"),
    "edit beside an insertion": (TEMPLATE, "a: 1", "a: 1¦b: 1", "a: 2", "a: 2¦b: 1"),
    "adjacent deletions": (TEMPLATE, "a¦b¦c", "b¦c", "a¦c", "c"),
    "upstream took it and more": (TEMPLATE, "a¦z", "a¦b¦c¦z", "a¦b¦z", "a¦b¦c¦z"),
    "items with different names": (
        TEMPLATE,
        "env:",
        "env:¦- name: A¦  value: x",
        "env:¦{{- if .b }}¦- name: B¦{{- end }}",
        "env:¦- name: A¦  value: x¦{{- if .b }}¦- name: B¦{{- end }}",
    ),
    "different variables": (
        TEMPLATE,
        "x",
        "{{ $a := 1 }}¦x",
        "{{ $b := 2 }}¦x",
        "{{ $a := 1 }}¦{{ $b := 2 }}¦x",
    ),
    "keys added at one point, with their comments": (
        VALUES,
        "a:¦  x: 1¦...",
        "a:¦  x: 1¦# theirs¦b:¦  y: 1¦...",
        "a:¦  x: 1¦  # ours¦  z: 2  # why¦...",
        "a:¦  x: 1¦  # ours¦  z: 2  # why¦# theirs¦b:¦  y: 1¦...",
    ),
    "one key added at two places": (
        VALUES,
        "a: 1¦b: 1¦c: 1",
        "k: true¦a: 1¦b: 1¦c: 1",
        "a: 1¦b: 1¦c: 1¦k: true¦l: 1",
        "k: true¦l: 1¦a: 1¦b: 1¦c: 1",
    ),
    "a key that upstream moved": (
        VALUES,
        "a: 1¦b: 1¦c: 1",
        "b: 1¦c: 1¦a: 1",
        "a: 2¦b: 1¦c: 1",
        "b: 1¦c: 1¦a: 2",
    ),
    "both fill an empty map": (VALUES, "a: {}", "a:¦  x: 1", "a:¦  y: 1", "a:¦  x: 1¦  y: 1"),
    "a comment against a value": (VALUES, "a: 1", "# new¦a: 1", "a: 2", "# new¦a: 2"),
    "lines of a block of text": (
        VALUES,
        "a: |¦  1¦  2",
        "a: |¦  x¦  2",
        "a: |¦  1¦  y",
        "a: |¦  x¦  y",
    ),
    "anchors": (
        VALUES,
        "a: &a¦  x: 1¦b: *a",
        "a: &a¦  x: 1¦  y: 1¦b: *a",
        "a: &a¦  x: 1¦  z: 1¦b: *a",
        "a: &a¦  x: 1¦  y: 1¦  z: 1¦b: *a",
    ),
}
CONFLICTS = {
    "one line": (TEMPLATE, "a: 1", "a: 2", "a: 3"),
    "an edit within a deletion": (TEMPLATE, "a¦b¦c¦d", "d", "a¦B¦c¦d"),
    "insertions of unknown order": (TEMPLATE, "start", "start¦stop", "start¦reload"),
    "items of one name": (TEMPLATE, "e:", "e:¦- name: A¦  value: x", "e:¦- name: A¦  value: y"),
    "one variable": (TEMPLATE, "x", "{{ $a := 1 }}¦x", "{{ $b := $a }}¦x"),
    "a child whose parent went": (
        TEMPLATE,
        "a:¦  x: 1¦b:¦  y: 1",
        "a:¦  x: 1",
        "a:¦  x: 1¦b:¦  y: 1¦  z: 1",
    ),
    "a child behind a new parent": (
        TEMPLATE,
        "a:¦  x: 1¦c: 1",
        "a:¦  x: 2¦b:¦c: 1",
        "a:¦  x: 1¦  y: 1¦c: 1",
    ),
    "lines that upstream put elsewhere": (TEMPLATE, "a¦b¦c", "x¦y¦a¦b¦c", "a¦b¦c¦x¦y"),
    "one value": (VALUES, "a: 1", "a: 2", "a: 3"),
    "one key at two places, with two values": (
        VALUES,
        "a: 1¦b: 1¦c: 1",
        "k: 1¦a: 1¦b: 1¦c: 1",
        "a: 1¦b: 1¦c: 1¦k: 2",
    ),
    "a key under one that went": (VALUES, "a:¦  x: 1¦b: 1", "b: 1", "a:¦  x: 1¦  y: 1¦b: 1"),
    "a changed key that the patch removes": (VALUES, "a: 1¦b: 1", "a: 2¦b: 1", "b: 1"),
    "both append to a list": (VALUES, "a:¦- 1", "a:¦- 1¦- 2", "a:¦- 1¦- 3"),
    "an alias whose anchor went": (VALUES, "a: &a 1¦b: 1¦c: 1", "b: 1¦c: 1", "a: &a 1¦b: 1¦c: *a"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", MERGES)
def test_merges_beyond_git_and_says_so(name, newline):
    path, *sides, expected = (text(side).replace("\n", newline) for side in MERGES[name])
    merged = merge(path.strip(), *sides)
    assert (merged.conflict, merged.result.data.decode()) == (None, expected)
    assert merged.notes


@pytest.mark.parametrize("name", CONFLICTS)
def test_doubtful_merge_is_a_conflict(name):
    path, *sides = CONFLICTS[name]
    assert merge(path, *map(text, sides)).conflict


def test_markers_stand_only_around_the_key_in_conflict():
    merged = merge(VALUES, text("a: 1¦b: 1"), text("a: 2¦b: 1¦c: 1"), text("a: 3¦b: 1¦d: 1"))
    assert merged.marked.data.decode() == text(
        "<<<<<<< upstream¦a: 2¦||||||| before the patch¦a: 1¦=======¦a: 3¦>>>>>>> p.patch¦"
        "b: 1¦c: 1¦d: 1"
    )


def test_last_newline_and_mode_merge_apart_from_the_lines():
    sides = File(b"a\nb"), File(b"a\nb\n", EXECUTABLE), File(b"a\nB")
    assert merge_file(FileMerge("run", *sides, None), "p").result == File(b"a\nB\n", EXECUTABLE)


def test_changes_to_different_keys_always_merge_to_the_right_data():
    def change(rng, data, own):
        result = {}
        for key, value in data.items():
            if rng.random() < 0.3:
                result[f"{own}-{key}"] = rng.choice([1, {"k": [1, 2]}, "two\nlines\n"])
            if isinstance(value, dict):
                result[key] = change(rng, value, own)
            elif key != own or rng.random() < 0.7:
                result[key] = rng.randint(0, 2) if key == own else value
        return result

    def expected(base, upstream, patch):
        both = {k: v for k, v in (upstream | patch).items() if k not in base}
        nested = {k: expected(base[k], upstream[k], patch[k]) for k in "mo" if k in base}
        owned = {key: side[key] for key, side in (("u", upstream), ("p", patch)) if key in side}
        return both | nested | owned | ({"k": 0} if "k" in base else {})

    leaf = {"u": 0, "p": 0, "o": {"u": 0, "p": 0, "k": 0}}
    base = {"m": {"m": leaf, "u": 0, "p": 0}, **leaf}
    merged = 0
    for seed in range(60):
        rng = random.Random(seed)
        sides = base, change(rng, base, "u"), change(rng, base, "p")
        result = merge(VALUES, *map(yamlwrite.dump, sides))
        assert result.conflict is None, seed
        assert yamlread.load(result.result.data, "") == expected(*sides), seed
        merged += "merged by key" in result.notes
    assert merged > 20


LICENCE = "{{/*\n" + "".join(f"Licence clause {n}\n" for n in range(12)) + "*/}}\n"
JOB = LICENCE + "kind: Job\nname: init\nimage: init\ncommand: run\n"
CHARTS = {"web/Chart.yaml": "name: web", "db/Chart.yaml": "name: db"}


@pytest.mark.parametrize(
    ("new", "target"),
    [
        (CHARTS | {"web/jobs/b": JOB + "user: 1\n"}, "web/jobs/b"),
        (CHARTS | {"db/a": JOB}, "web/a"),
        (CHARTS | {"web/charts/sub/Chart.yaml": "name: sub", "web/charts/sub/a": JOB}, "web/a"),
        (CHARTS | {"web/b": LICENCE + "kind: Service\n"}, "web/a"),
        (CHARTS | {"web/b": JOB + "x: 1\n", "web/c": JOB + "y: 1\n"}, "web/a"),
        ({"charts/web/Chart.yaml": "name: web", "charts/web/a": "new"}, "charts/web/a"),
        ({"other/Chart.yaml": "name: other", "other/a": JOB}, "web/a"),
    ],
)
def test_rename_is_followed_only_within_a_chart_and_when_it_is_clear(new, target):
    assert Renames(Tree.of(CHARTS | {"web/a": JOB}), Tree.of(new)).follow("web/a") == target
