import random
from pathlib import Path

import pytest

from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.patches.series import Entry, Series, read_series
from chartquilt.project.project import load_project
from support.cli import write

CONFIG = """
app: {{name: demo, version: "1"}}
sources:
  up: {{path: ., patches: {patches}}}
  other: {{path: ., patches: {other}}}
releases: {{web: {{}}}}
"""
PATCHES = {f"patches/{name}.patch": name for name in ("a", "b", "my café")}


def series(folder, files, patches="patches/series", other="null"):
    write(
        folder, {"chartquilt.yaml": CONFIG.format(patches=patches, other=other)} | PATCHES | files
    )
    return read_series(load_project(str(folder)), "up")


@pytest.mark.parametrize(
    "data",
    [
        b"b.patch\na.patch\n",
        b"b.patch\na.patch",
        b"b.patch \r\n\ta.patch\t\r\n\r\n",
        b"b.patch\ra.patch\r",
        b"\xef\xbb\xbfb.patch\na.patch\n",
        "b.patch\r\na.patch\r\n".encode("utf-16"),
        b"# caf\xc3\xa9\n\nb.patch # why\n  # c.patch\na.patch -p1\n",
    ],
)
def test_series_is_read_however_it_was_saved(tmp_path, data):
    found = series(tmp_path, {"patches/series": data})
    assert [(e.name, e.file, e.data, e.strip) for e in found.entries] == [
        ("b.patch", "patches/b.patch", b"b", 1),
        ("a.patch", "patches/a.patch", b"a", 1),
    ]
    assert found.unlisted == ("patches/my café.patch",)


def test_options_and_names_with_spaces(tmp_path):
    found = series(tmp_path, {"patches/series": "#\na.patch -p0 -R\nmy café.patch -p 2 # -R\n"})
    assert [(e.name, e.strip, e.reverse, e.line) for e in found.entries] == [
        ("a.patch", 0, True, 2),
        ("my café.patch", 2, False, 3),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bb.patch", "did you mean 'b.patch'"),
        ("./a.patch", "listed twice, first at line 1"),
        ("b.patch -F2", "takes -pN and -R"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("../../outside.patch", "outside the project"),
        ("link.patch", "outside the project"),
    ],
)
def test_faulty_line_is_named(tmp_path, line, cause):
    write(tmp_path, {"outside.patch": "x", "app/patches/b.patch": "b"})
    (tmp_path / "app/patches/link.patch").symlink_to(tmp_path / "outside.patch")
    with pytest.raises(ChartquiltError, match=cause) as caught:
        series(tmp_path / "app", {"patches/series": f"a.patch\n{line}\n"})
    assert (caught.value.file, caught.value.line) == ("patches/series", 2)


def test_folder_is_applied_in_name_order_unless_it_holds_a_series(tmp_path):
    found = series(tmp_path, {"patches/README": "", "patches/._a.patch": ""}, "patches")
    assert [e.name for e in found.entries] == ["a.patch", "b.patch", "my café.patch"]
    found = series(tmp_path, {"patches/series": "b.patch\n"}, "patches")
    assert ([e.name for e in found.entries], found.file) == (["b.patch"], "patches/series")


def test_patch_of_another_source_is_not_unlisted(tmp_path):
    files = {"patches/series": "a.patch\n", "patches/other": "b.patch\n"}
    assert series(tmp_path, files, other="patches/other").unlisted == ("patches/my café.patch",)


def test_digest_follows_order_options_and_content_but_not_comments(tmp_path):
    texts = ["a.patch\nb.patch", "b.patch\na.patch", "a.patch -R\nb.patch", "a.patch -p0\nb.patch"]
    digests = [series(tmp_path, {"patches/series": text}).digest for text in texts]
    changed = series(tmp_path, {"patches/series": texts[0], "patches/a.patch": "A"})
    assert len({*digests, changed.digest}) == 5
    assert series(tmp_path, {"patches/series": f"# why\n{texts[0]}"}).digest == digests[0]


def test_patch_is_found_by_name_path_or_stem(tmp_path):
    found = series(tmp_path, {"patches/series": "a.patch\nb.patch\n"})
    assert {found.named(name).name for name in ("b.patch", "patches/b.patch", "b")} == {"b.patch"}
    with pytest.raises(UsageError, match="did you mean"):
        found.named("bb.patch")


def test_no_series_ends_in_a_traceback(tmp_path):
    words = [b"a.patch", b"b.patch", b" ", b"\n", b"\r", b"#", b"-p", b"9", b"-R", b"\0", b"\xff"]
    words += [b"/", b"..", b"x" * 300, b"\xff\xfe", b"\xe2\x80\xa8"]
    series(tmp_path, {"patches/series": ""})
    project, rng, refused = load_project(str(tmp_path)), random.Random(1), 0
    for _ in range(1000):
        (tmp_path / "patches/series").write_bytes(b"".join(rng.choices(words, k=rng.randint(1, 6))))
        try:
            read_series(project, "up")
        except ChartquiltError:
            refused += 1
    assert 0 < refused < 1000


def test_a_patch_is_known_by_its_number_without_the_zeros():
    entries = tuple(Entry(name, name, Path(name), b"") for name in ("0002-a.patch", "0020-b.patch"))
    assert Series("up", entries=entries).named("2").name == "0002-a.patch"


DIFF = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
STRAYS = {"patches/deep/er/c.patch": "c", "patches/d.PATCH": "d", "patches/sub/fix": DIFF}


@pytest.mark.parametrize("patches", ["patches", "'patches/*.patch'", "patches/list"])
def test_what_looks_like_a_patch_is_applied_or_reported_at_any_depth(tmp_path, patches):
    harmless = {"README.md": f"```\n{DIFF}```\n", "a.patch~": DIFF, ".pc/a.patch": "", "x": "text"}
    files = {f"patches/{name}": text for name, text in harmless.items()}
    files |= {"patches/list": "a.patch\nb.patch\nmy café.patch", "patches/other/e.patch": DIFF}
    found = series(tmp_path, STRAYS | files, patches, other="patches/other")
    assert [e.name for e in found.entries] == ["a.patch", "b.patch", "my café.patch"]
    assert found.unlisted == tuple(sorted(STRAYS))
    assert all(file in found.why_unlisted(file) for file in STRAYS)


def test_glob_reaches_any_depth_in_name_order_and_strip_is_the_default(tmp_path):
    found = series(tmp_path, STRAYS, "'patches/**/*.patch', strip: 2")
    names = ["a.patch", "b.patch", "deep/er/c.patch", "my café.patch"]
    assert [(e.name, e.strip) for e in found.entries] == [(name, 2) for name in names]
    found = series(tmp_path, {"patches/series": "a.patch\nb.patch -p1"}, "patches, strip: 0")
    assert [entry.strip for entry in found.entries] == [0, 1]
    with pytest.raises(UsageError, match="matches no file"):
        series(tmp_path, {}, "'patches/*.pacth'")
