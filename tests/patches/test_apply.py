import random
from pathlib import Path

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import LINK, File, Tree
from chartquilt.patches.apply import apply_series
from chartquilt.patches.blame import Blame, blame, touching, written_lines
from chartquilt.patches.series import Entry, Series
from support import apps
from support.cli import chartquilt, commit_all, git, write

TREE = Tree.of({"web/a": "1\n2\n3\n4\n5\n6\n7\n", "web/b": "b\n"}).changed(
    {"link": File(b"web", LINK), "web/c": File(b"b", LINK)}
)
EDIT = "--- a/web/a\n+++ b/web/a\n@@ -3,3 +3,3 @@\n 3\n-4\n+four\n 5\n"


def apply(*patches, tree=TREE, fuzz=0, **options):
    data = [patch.encode() if isinstance(patch, str) else patch for patch in patches]
    entries = (Entry(f"p{n}", f"f{n}", Path("p"), one, **options) for n, one in enumerate(data))
    return apply_series(tree, Series("up", None, tuple(entries)), fuzz)


def create(path, mode="100644", body="+x\n"):
    header = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
    return f"{header}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n{body}"


def move(old, new, word="rename"):
    return f"diff --git a/{old} b/{new}\n{word} from {old}\n{word} to {new}\n"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (create(".git/config"), "outside the source's files"),
        (create("link/x"), "link is a symbolic link"),
        (create("web/a/x"), "web/a is a file"),
        (create("web"), "it is a folder"),
        (create("out", "120000", "+../x\n\\ No newline\n"), "leads outside"),
        (create("sub", "160000"), "mode 160000"),
        (move("web/a", "../a"), "outside the source's files"),
        (move("web/a", "web/b"), "web/b exists already"),
        (EDIT.replace("web/a", "link/a"), "link is a symbolic link"),
        (EDIT.replace("web/a", "web/c"), "web/c is a symbolic link"),
        (EDIT.replace("web/a", "charts/web/a"), "the source has web/a: is -p1 right?"),
        (EDIT.replace("a/web/a", "a").replace("b/web/a", "a"), "put -p0"),
        (EDIT + "--- a/web/b\n+++ b/web/b\n", "cut short"),
        (EDIT + "diff --git a/web/b b/web/b\nindex 1111111..2222222 100644\n", "cut short"),
        (EDIT.replace("\n", " \n"), "only in white space at the ends of lines"),
        (EDIT + " 6\n-7\n", "'-7', would be lost"),
        (EDIT + "Binary files a/web/b and b/web/b differ\n", "lacks its data"),
        (EDIT.replace("+four", "<<<<<<< HEAD\n+four"), "merge conflict"),
        ("Subject: x\nContent-Transfer-Encoding: quoted-printable\n\n" + EDIT, "quoted-printable"),
        ("--- a/web/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", "lines that the patch does not know"),
        (EDIT + "@@ -1 +1 @@\n-1\n+one\n", "before the end of the hunk before it"),
        ("--- a/web/b\n+++ b/web/b\n@@ -9,0 +10 @@\n+x\n", "the file has 1"),
    ],
)
def test_what_would_be_lost_or_leave_the_tree_is_refused(patch, cause):
    with pytest.raises(ChartquiltError) as caught:
        apply(patch)
    assert cause in str(caught.value)
    assert caught.value.file == "f0"


def test_failure_shows_the_nearest_match():
    with pytest.raises(ChartquiltError) as caught:
        apply(EDIT.replace(" 5\n", " five\n"))
    assert str(caught.value).splitlines() == [
        "f0:3: hunk 1 does not apply to web/a",
        "  the nearest match is at line 5, where the file has (+) in place of (-)",
        "    - five",
        "    + 5",
        "  it would apply with fuzz 1",
        "  next: chartquilt patch.edit --source up",
    ]


def test_fuzz_is_reported_and_never_applies_a_patch_twice():
    (step,) = apply(EDIT.replace(" 5\n", " five\n"), fuzz=1).steps
    assert [(note.line, note.message) for note in step.fuzzed] == [
        (3, "hunk 1 applies to web/a with fuzz 1")
    ]
    insert = "--- a/web/a\n+++ b/web/a\n@@ -3,2 +3,3 @@\n 3\n+new\n 4\n"
    with pytest.raises(ChartquiltError, match="already there"):
        apply(insert, insert, fuzz=2)


def test_renames_may_swap_two_files():
    tree = apply(move("web/a", "web/b") + move("web/b", "web/a")).tree
    assert (tree["web/a"], tree["web/b"]) == (TREE["web/b"], TREE["web/a"])


def test_patch_with_only_carriage_returns_is_read():
    assert apply(EDIT.replace("\n", "\r")).tree == apply(EDIT).tree


def test_strip_level_comes_from_the_series():
    patch = EDIT.replace(" a/", " ").replace(" b/", " ")
    assert b"four" in apply(patch, strip=0).tree["web/a"].data


def test_binary_delta_from_git_applies_both_ways(tmp_path):
    old = random.Random(0).randbytes(70_000)
    new = old[:30_000] + b"\0new" + old[31_000:]
    commit_all(write(tmp_path, {"logo": old}))
    patch = git(write(tmp_path, {"logo": new}), "diff", "--binary") + "\n"
    assert "\ndelta " in patch
    assert apply(patch, tree=Tree.of({"logo": old})).tree["logo"].data == new
    assert apply(patch, tree=Tree.of({"logo": new}), reverse=True).tree["logo"].data == old
    with pytest.raises(ChartquiltError, match="already there"):
        apply(patch, tree=Tree.of({"logo": new}))


def test_blame_follows_renames_and_copies():
    later = "--- a/web/z\n+++ b/web/z\n@@ -1 +1,2 @@\n+0\n 1\n"
    patched = apply(EDIT + move("web/a", "web/old", "copy"), move("web/a", "web/z"), later)
    assert [blame(patched, "web/z", line) for line in (1, 2, 5)] == [
        Blame("p2", "f2", 4),
        None,
        Blame("p0", "f0", 6),
    ]
    assert blame(patched, "web/old", 4) is None
    assert [(one.patch, one.line) for one in touching(patched, "web/z")] == [
        ("p0", 3),
        ("p1", 1),
        ("p2", 3),
    ]


def test_no_damaged_patch_ends_in_a_traceback():
    cases = sorted(Path(__file__).with_name("cases").iterdir())
    samples = [((c / "change.patch").read_bytes(), disk.read_folder(c / "before")) for c in cases]
    pool = [line for data, _ in samples for line in data.splitlines(keepends=True)]
    rng, applied = random.Random(1), 0
    for _ in range(6000):
        data, tree = rng.choice(samples)
        lines = data.splitlines(keepends=True)
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 2)] = rng.choices(pool, k=rng.randint(0, 2))
        damaged = bytearray(b"".join(lines))
        for _ in range(rng.choice([0, 0, 2])):
            at = rng.randint(0, len(damaged))
            damaged[at : at + rng.randint(0, 9)] = [rng.choice(b'\0\xff\r\n\t "\\/09-+@')]
        options = {"strip": rng.choice([1, 1, 1, 0, 2]), "reverse": rng.random() < 0.2}
        try:
            apply(bytes(damaged), tree=tree, fuzz=rng.randint(0, 3), **options)
            applied += 1
        except ChartquiltError:
            continue
    assert 300 < applied < 5000


def patched_project(folder, context):
    values = "image: app\nreplicas: 1\nport: 80\n"
    old = values.replace("app", context)
    patch = apps.patch("web/values.yaml", old, old.replace("1", "2"))
    return apps.project(folder, {"web": {"values.yaml": values}}, {"patches/1.patch": patch})


def test_stale_context_line_is_refused_and_leaves_no_orig_or_rej(tmp_path):
    result = chartquilt(patched_project(tmp_path, "stale"), "build-helm-charts", status=1)
    assert "patches/1.patch:3: hunk 1 does not apply to web/values.yaml" in result.stderr
    assert not [p for p in tmp_path.rglob("*") if p.suffix in (".orig", ".rej", ".tgz")]


def test_patch_applies_where_build_lies_inside_another_repository(tmp_path):
    folder = patched_project(tmp_path / "deep/app", "app")
    commit_all(tmp_path)
    chartquilt(folder, "patch.apply")
    assert "replicas: 2" in (folder / "build/patched/upstream/web/values.yaml").read_text()


def test_written_lines_agree_with_blame():
    for seed in range(100):
        rng = random.Random(seed)
        first = lines = [f"line {n}\n" for n in range(20)]
        entries = []
        for name in "abc":
            old, lines = lines, [*lines, f"{name}\n"]
            for n in range(4):
                at = rng.randrange(len(lines))
                lines[at : at + rng.randint(0, 2)] = [f"{name}{n}\n"] * rng.randint(0, 2)
            data = apps.patch("f", "".join(old), "".join(lines))
            entries.append(Entry(name, name, Path(name), data))
        patched = apply_series(Tree.of({"f": "".join(first)}), Series("up", None, tuple(entries)))
        each = {n: blame(patched, "f", n) for n in range(1, len(lines) + 1)}
        assert written_lines(patched, "f") == {n: one for n, one in each.items() if one}, seed


def applied(patch, text):
    series = Series("up", None, (Entry("p", "p", Path("p"), patch),))
    return apply_series(Tree.of({"a.yaml": text}), series)


SPACED = "--- a/a.yaml\n+++ b/a.yaml\n@@ -1,2 +1,3 @@\n a:\n   b: 1\n+  c: 1\n"


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
@pytest.mark.parametrize("old", ["  b", " a:", " a/", " @@", " "])
def test_no_break_space_is_named_as_the_cause(old, encoding):
    patch = SPACED.replace(old, old.replace(" ", "\xa0")).encode(encoding)
    with pytest.raises(ChartquiltError, match="no-break spaces"):
        applied(patch, "a:\n  b: 1\n")


def test_no_break_space_is_not_blamed_for_another_fault_but_warned_of_in_indentation():
    patch = SPACED.replace("+  c", "+\xa0 c").encode()
    with pytest.raises(ChartquiltError) as caught:
        applied(patch, "a:\n  b: 2\n")
    assert "no-break" not in str(caught.value)
    (note,) = applied(patch, "a:\n  b: 1\n").steps[0].warnings
    assert (note.line, "no-break" in note.message) == (6, True)


def test_patch_and_file_that_were_both_converted_to_crlf_fit():
    patched = applied(SPACED.replace("\n", "\r\n").encode(), b"a:\r\n  b: 1\r\n")
    assert patched.tree["a.yaml"].data == b"a:\r\n  b: 1\r\n  c: 1\r\n"
