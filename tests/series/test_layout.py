"""Globs, strip, renumbering, and the choice of a source."""

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.series import edit, rebase, status
from support import apps
from support.cli import chartquilt, write

MAP = "web/templates/map.yaml"


def names(shop):
    return [entry.name for entry in shop.do(edit.Inputs.read).series.entries]


def with_glob(shop, glob, renames=()):
    (shop.root / "patches/series").unlink()
    for old, new in dict(renames).items():
        file = next((shop.root / "patches").glob(f"{old}*"))
        write(shop.root, {f"patches/{new}": file.read_bytes()})
        file.unlink()
    shop.configure("patches/series", f"'{glob}'")


def deepen(shop):
    shop.configure("    patches:", "    strip: 3\n    patches:")
    for patch in (shop.root / "patches").glob("*.patch"):
        text = patch.read_text().replace("--- a/", "--- a/vendor/x/")
        patch.write_text(text.replace("+++ b/", "+++ b/vendor/x/"))


def test_amended_and_new_patches_get_the_prefix_of_their_series(shop):
    deepen(shop)
    shop.do(edit.edit)
    write(shop.work, {"web/values.yaml": "a: 1\n"})
    shop.git("commit", "-a", "--amend", "--no-edit")
    shop.commit({"web/new": "x\n"}, "New")
    shop.do(edit.save)
    assert b"\n+++ b/vendor/x/web/values.yaml\n" in shop.files()["patches/0003-notes.patch"]
    assert b"\n+++ b/vendor/x/web/new\n" in shop.files()["patches/0004-New.patch"]
    assert shop.patched() == disk.read_folder(shop.work)


@pytest.mark.parametrize(
    ("glob", "renames", "added"),
    [
        ("patches/*.patch", {}, "0004-New.patch"),
        ("patches/up-*.diff", {f"000{n}": f"up-0{n}-x.diff" for n in "123"}, "up-04-New.diff"),
        ("patches/**/*.patch", {"0001": "values.patch", "0003": "a/b.patch"}, "0003-New.patch"),
    ],
)
def test_new_patch_gets_a_name_that_the_glob_matches(shop, glob, renames, added):
    with_glob(shop, glob, renames)
    shop.do(edit.edit)
    shop.commit({"web/new": "x\n"}, "New")
    assert shop.do(edit.save).report == (("added", f"patches/{added}"),)
    assert shop.patched() == disk.read_folder(shop.work)
    assert not shop.do(edit.save).files


def test_order_that_no_glob_gives_goes_to_a_series_file(shop):
    with_glob(shop, "patches/*.patch", {"0003": "z.patch"})
    shop.do(edit.edit)
    shop.commit({"web/notes.txt": "four\n"}, "New")
    shop.do(edit.save)
    assert b"patches/up.series" in shop.files()["chartquilt.yaml"]
    assert names(shop)[2:] == ["z.patch", "0003-New.patch"]


def test_rebase_that_drops_a_globs_last_patch_moves_the_pin_too(shop, make_shop, tmp_path):
    change = {MAP: ("a: '1'", "a: '2'")}
    shop = make_shop(tmp_path / "other", {"0001-a.patch": change})
    with_glob(shop, "patches/*.patch")
    shop.do(rebase.start, shop.release(change))
    assert (names(shop), shop.patched()) == ([], disk.read_folder(shop.root / "new"))


def test_renumber_keeps_bytes_comments_and_an_open_work_tree(shop):
    old = shop.files()
    bare = old["patches/0001-replicas.patch"].partition(b"---\n")[2]
    series = "# Ours.\n0002-data.patch -p1 # why\nsub/replicas.patch\n0003-notes.patch\n"
    files = {"0001-replicas.patch": None, "sub/replicas.patch": bare, "series": series}
    write(shop.root / "patches", files)
    shop.do(edit.edit)
    before = shop.files()
    listed = chartquilt(shop.root, "patch.renumber", "--dry-run").stdout
    assert "would rename patches/0002-data.patch to 0001-data.patch" in listed
    assert shop.files() == before
    chartquilt(shop.root, "patch.renumber")
    new = shop.files()
    assert new["patches/series"].decode() == series.replace("0002", "0001").replace("b/", "b/0002-")
    assert new["patches/0001-data.patch"] == old["patches/0002-data.patch"]
    assert (new["patches/sub/0002-replicas.patch"], len(new)) == (bare, len(old))
    assert not shop.do(edit.save).files
    assert not shop.do(status.renumber).files


def test_renumber_overwrites_no_file_outside_the_series(shop):
    write(shop.root, {"patches/series": "0002-data.patch\n", "patches/0001-data.patch": "mine"})
    before = shop.files()
    with pytest.raises(ChartquiltError, match="not in the series"):
        shop.do(status.renumber)
    assert shop.files() == before


def test_dry_run_of_drop_names_what_depends_on_a_patch(shop, make_shop, tmp_path):
    edits = {
        "0001-define.patch": {"web/notes.txt": ("one", '{{ define "x" }}{{ end }}')},
        "0002-apart.patch": {"web/values.yaml": ("80", "81")},
        "0003-use.patch": {MAP: ("a: '1'", 'a: {{ include "x" . }}')},
        "0004-edit.patch": {"web/notes.txt": ("{{ end }}", "x{{ end }}")},
    }
    shop = make_shop(tmp_path / "other", edits)
    before = shop.files()
    assert chartquilt(shop.root, "patch.drop", "1", "--dry-run").stdout.splitlines() == [
        "would remove patches/0001-define.patch",
        "would change patches/series",
        "0003-use.patch depends on it: it includes the template x",
        "0004-edit.patch depends on it: hunk 1 does not apply to web/notes.txt",
    ]
    assert shop.files() == before


def test_patchs_name_or_the_open_work_tree_settles_the_source(shop):
    files = {"db/Chart.yaml": apps.chart_yaml("db"), "db/a": "1\n"}
    write(shop.root, files | {"more/0001-db.patch": apps.patch("a", "1\n", "2\n")})
    shop.configure("releases:", "  db: {path: db, patches: more}\nreleases:")
    assert "--source up | db" in chartquilt(shop.root, "patch.drop", "1", status=2).stderr
    assert "more/0001" in chartquilt(shop.root, "patch.drop", "0001-db", "--dry-run").stdout
    chartquilt(shop.root, "patch.edit", "--source", "db")
    shop.do(edit.edit)
    chartquilt(shop.root, "patch.save", status=2)
    shop.commit({"web/new": "x\n"}, "New")
    assert "added patches/0004" in chartquilt(shop.root, "patch.save").stdout
    assert chartquilt(shop.work, "patch.edit").stdout == ".\n"
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, shop.release({MAP: None}))
    chartquilt(shop.root, "patch.rebase", "--abort")


def test_status_writes_nothing(shop):
    with pytest.raises(ChartquiltError, match="in conflict"):
        shop.do(rebase.start, shop.release({MAP: None}))
    write(shop.work, {"new": "x"})
    (shop.root / "build/.patch.lock").unlink(missing_ok=True)
    before = {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")}
    assert f"{MAP}: upstream deleted it" in chartquilt(shop.root, "patch.status").stdout
    assert {path: path.stat().st_mtime_ns for path in shop.root.rglob("*")} == before
