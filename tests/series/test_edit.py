import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.series import Entry
from chartquilt.series import edit, status
from chartquilt.series.reject import open_conflict
from support import apps
from support.cli import chartquilt, commit_all, git, write
from support.programs import debian


def changes(before, after):
    return sorted(path for path in before | after if before.get(path) != after.get(path))


def rebase_todo(shop, todo):
    """Run git rebase -i with `todo`, where {0} is the first patch's commit."""
    commits = shop.git("rev-list", "--reverse", "upstream..").split()
    path = write(shop.root.parent, {"todo": todo.format(*commits)}) / "todo"
    shop.git("-c", f"sequence.editor=cp '{path}'", "rebase", "-i", "upstream")


@pytest.fixture(autouse=True)
def _no_editor(monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "true")


def test_work_tree_has_a_commit_per_patch_and_saving_changes_nothing(shop):
    before = shop.files()
    assert chartquilt(shop.root, "patch.edit").stdout == "build/edit/up\n"
    log = shop.git("log", "--reverse", "--format=%an: %s", "upstream..").splitlines()
    assert log == [f"chartquilt maintainers: Change {n}" for n in ("replicas", "data", "notes")]
    assert disk.read_folder(shop.work) == shop.patched()
    rebase_todo(shop, "reword {0}\nreword {1}\npick {2}\n")
    assert chartquilt(shop.root, "patch.save").stdout == ""
    assert shop.files() == before


def test_aresolved_patch_keeps_its_name_header_and_other_files_bytes(shop):
    before = shop.files()
    shop.do(edit.edit)
    text = (shop.work / "web/templates/map.yaml").read_text().replace("'2'", "'9'")
    shop.commit({"web/templates/map.yaml": text}, "fixup! Change data")
    with pytest.raises(ChartquiltError, match="--autosquash"):
        shop.do(edit.save)
    rebase_todo(shop, "pick {0}\npick {1}\nfixup {3}\npick {2}\n")
    shop.do(edit.save)
    name = "patches/0002-data.patch"
    old, new = before[name], shop.files()[name]
    assert changes(before, shop.files()) == [name]
    assert new.startswith(old[: old.index(b"--- a/")])
    assert new.endswith(old[old.index(b"--- a/web/notes.txt") :])
    assert shop.patched() == disk.read_folder(shop.work)


def test_new_commit_becomes_a_numbered_mail_that_quilt_and_git_am_accept(shop, tmp_path):
    shop.do(edit.edit)
    shop.git("mv", "web/notes.txt", "web/read me.txt")
    write(shop.work, {"web/no text": ""})
    write(shop.work, {"web/é.sh": "run", "web/values.yaml": None}).joinpath("web/é.sh").chmod(0o755)
    shop.commit({}, "Café: add a script/tool\n\n---\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b")
    name = "0004-Cafe-add-a-script-tool.patch"
    assert shop.do(edit.save).report == (
        ("added", f"patches/{name}"),
        ("changed", "patches/series"),
    )
    assert (shop.root / "patches/series").read_text().splitlines()[::4] == ["# Ours.", name]
    wanted = disk.read_folder(shop.work)
    quilted, mailed = (shutil.copytree(shop.root / "old", tmp_path / n) for n in ("quilt", "am"))
    env = os.environ | {
        "QUILT_PATCHES": str(shutil.copytree(shop.root / "patches", tmp_path / "p"))
    }
    subprocess.run(
        [debian("quilt"), "--quiltrc", "-", "push", "-aq"], cwd=quilted, env=env, check=True
    )
    commit_all(mailed)
    git(mailed, "am", *sorted((shop.root / "patches").glob("*.patch")))
    assert disk.read_folder(quilted, skip=[quilted / ".pc"]) == disk.read_folder(mailed) == wanted
    assert git(mailed, "log", "-1", "--format=%s") == "Café: add a script/tool"
    assert not shop.do(edit.save).files
    shop.git("commit", "--amend", "-m", "Another subject")
    assert shop.do(edit.save).report == (("changed", f"patches/{name}"),)


def test_reordering_and_dropping_keep_the_series_comments_options_and_line_ends(shop):
    lines = ["# Top", "0001-replicas.patch -p1 # one", "", "# About data", "0002-data.patch"]
    series = shop.root / "patches/series"
    series.write_bytes(
        "\r\n".join([*lines, "# About notes", "0003-notes.patch"]).encode("utf-8-sig")
    )
    before = shop.files()
    shop.do(edit.edit)
    rebase_todo(shop, "pick {1}\npick {0}\n")
    shop.do(edit.save)
    expected = [lines[0], *lines[3:], "", lines[1], "# About notes", ""]
    assert series.read_bytes() == "\r\n".join(expected).encode("utf-8-sig")
    assert changes(before, shop.files()) == ["patches/0003-notes.patch", "patches/series"]


@pytest.mark.parametrize(
    ("option", "convert"),
    [
        ("-p0", lambda data: data.replace(b" a/", b" ").replace(b" b/", b" ")),
        ("-p2", lambda data: data.replace(b" a/", b" a/x/").replace(b" b/", b" b/x/")),
        ("-R", lambda data: data.replace(b"-two\n+three", b"-three\n+two")),
        ("", lambda data: data.replace(b"\n", b"\r\n")),
        ("", lambda data: data.decode().encode("utf-16")),
        ("", lambda data: b"Description: caf\xe9\n more\nBug: 1\n" + data[data.index(b"--- a") :]),
        ("", lambda data: data[data.index(b"--- a") :]),
    ],
)
def test_patch_in_any_form_stays_untouched_and_can_be_aresolved(shop, option, convert):
    series, patch = shop.root / "patches/series", shop.root / "patches/0003-notes.patch"
    series.write_text(f"{series.read_text().rstrip()} {option}")
    patch.write_bytes(convert(patch.read_bytes()))
    shop.do(edit.edit)
    assert not shop.do(edit.save).files
    write(shop.work, {"web/notes.txt": "four\n"})
    shop.git("commit", "-a", "--amend", "--no-edit")
    assert list(shop.do(edit.save).files) == [patch]
    assert shop.patched()["web/notes.txt"].data == b"four\n"


def test_folder_of_patches_gets_a_series_file_only_for_another_order(shop):
    config = shop.root / "chartquilt.yaml"
    config.write_text(config.read_text().replace("patches/series", "patches"))
    (shop.root / "patches/series").unlink()
    shop.do(edit.edit)
    shop.commit({"web/new": "x\n"}, "New")
    assert shop.do(edit.save).report == (("added", "patches/0004-New.patch"),)
    rebase_todo(shop, "pick {3}\npick {0}\npick {1}\npick {2}\n")
    assert shop.do(edit.save).report == (("added", "patches/series"),)
    assert shop.do(edit.Inputs.read).series.entries[0].name == "0004-New.patch"


def test_first_patch_of_a_source_starts_its_series(shop):
    config = shop.root / "chartquilt.yaml"
    config.write_text(config.read_text().replace("    patches: patches/series\n", ""))
    shop.do(edit.edit)
    shop.commit({"web/logo": b"\0\1"}, "Add a logo")
    shop.do(edit.save)
    assert (shop.root / "patches/up/series").read_text() == "0001-Add-a-logo.patch\n"
    assert shop.patched()["web/logo"].data == b"\0\1"


@pytest.mark.parametrize("commits", [True, False])
def test_unsaved_work_is_never_overwritten(shop, commits):
    shop.do(edit.edit)
    write(shop.work, {"web/mine": "mine\n"})
    if commits:
        shop.commit({}, "Mine")
    shop.do(edit.edit)
    with pytest.raises(ChartquiltError, match="unsaved work"):
        shop.do(status.drop, "0003")
    write(shop.root, {"patches/series": "0001-replicas.patch\n"})
    before = shop.files()
    for job in (edit.edit, edit.save):
        with pytest.raises(ChartquiltError, match="the series has changed"):
            shop.do(job)
    assert (shop.files(), (shop.work / "web/mine").read_text()) == (before, "mine\n")
    shop.do(edit.edit, fresh=True)
    assert disk.read_folder(shop.work) == shop.patched()
    branch = shop.git("branch", "--list", "unsaved-*")
    assert shop.git("show", f"{branch}:web/mine") == "mine"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rm web/notes.txt", "no commit holds"),
        ("checkout HEAD~2", "not checked out"),
        ("rebase --exec false upstream", "in the middle"),
    ],
)
def test_save_refuses_a_work_tree_that_would_lose_something(shop, command, cause):
    shop.do(edit.edit)
    subprocess.run(["git", *command.split()], cwd=shop.work, capture_output=True)
    with pytest.raises(ChartquiltError, match=cause):
        shop.do(edit.save)


def test_untouched_patch_that_changes_nothing_stays(shop):
    patch = "diff --git a/web/notes.txt b/web/notes.txt\nold mode 100755\nnew mode 100644\n"
    write(shop.root, {"patches/0003-notes.patch": patch})
    shop.do(edit.edit)
    assert not shop.do(edit.save).files


@pytest.mark.parametrize(
    ("header", "author", "subject"),
    [
        (
            "From: =?UTF-8?q?Caf=C3=A9?= <a@b.invalid>\nSubject: [PATCH v2] a\n b\n",
            "Café <a@b.invalid>",
            "a b",
        ),
        (
            'From: "Team, Chart" <a@b.invalid>\nSubject: [nova] a\n',
            "Team, Chart <a@b.invalid>",
            "[nova] a",
        ),
        (
            "Description: a\n b\nAuthor: a@b.invalid\nDate: 1 Jan 1900 00:00 +9999\n",
            "a <a@b.invalid>",
            "a",
        ),
        (
            "From: <<\0>\nDate: soon\nSubject: =?x?q?a?=\n",
            "unknown <unknown@chartquilt.invalid>",
            "=?x?q?a?=",
        ),
        ("Plain words\n\nMore.\n", "unknown <unknown@chartquilt.invalid>", "Plain words"),
    ],
)
def test_header_becomes_the_commits_author_and_subject(shop, header, author, subject):
    patch = shop.root / "patches/0003-notes.patch"
    patch.write_text(f"{header}\n" + patch.read_text().partition("---\n")[2])
    shop.do(edit.edit)
    assert shop.git("log", "-1", "--format=%an <%ae>%n%s").splitlines() == [author, subject]
    assert not shop.do(edit.save).files


def test_conflict_view_keeps_every_line_of_upstream_and_of_the_patch():
    opened = 0
    for seed in range(300):
        rng = random.Random(seed)
        old = [f"line {n}\n" for n in range(30)]
        ours, theirs = list(old), list(old)
        ours[rng.randrange(30)] = "patch\n"
        for side, word in ((ours, "patch"), (theirs, "upstream")):
            for n in range(4):
                at = rng.randrange(len(side))
                side[at : at + rng.randint(0, 2)] = [f"{word} {n}\n"] * rng.randint(0, 1)
        entry = Entry("p", "p", Path("p"), apps.patch("f", "".join(old), "".join(ours)))
        outcome = open_conflict(Tree.of({"f": "".join(theirs)}), entry, 0)
        shown = outcome.tree(marked=True)["f"].data.decode().splitlines(keepends=True)
        assert (set(ours) | set(theirs)) - set(old) | (set(ours) & set(theirs)) <= set(shown), seed
        opened += bool(outcome.conflicts)
    assert opened > 200


def test_someone_elses_folder_is_left_alone(shop):
    write(shop.work, {"mine": "x"})
    with pytest.raises(ChartquiltError, match="move it away"):
        shop.do(edit.edit)


@pytest.mark.parametrize(
    "steps", [[], ["add -A"], ["add -A", "cherry-pick --continue"], ["commit -am New"]]
)
def test_patch_that_no_longer_applies_opens_as_a_conflict(shop, steps):
    shop.release({"web/templates/map.yaml": ("b: '1'", "b: '5'")}, "old")
    before = shop.files()
    with pytest.raises(ChartquiltError, match=r"0002-data\.patch is in conflict"):
        shop.do(edit.edit)
    file = shop.work / "web/templates/map.yaml"
    markers = (
        "<<<<<<< upstream\n  b: '5'\n||||||| before the patch\n  b: '1'\n"
        "=======\n  b: '2'\n>>>>>>> 0002-data.patch\n"
    )
    assert file.read_text().endswith(f"  a: '1'\n{markers}  c: '1'\n")
    assert "UU web/templates/map.yaml" in shop.git("status", "--short")
    with pytest.raises(ChartquiltError, match="still in conflict"):
        shop.do(edit.save)
    file.write_text(file.read_text().replace(markers, "  b: '7'\n"))
    for step in steps:
        shop.git(*step.split())
    shop.do(edit.save)
    assert changes(before, shop.files()) == ["patches/0002-data.patch"]
    assert b"b: '7'" in shop.patched()["web/templates/map.yaml"].data
    assert shop.patched() == disk.read_folder(shop.work)


def test_markers_are_not_saved_and_the_patch_can_be_skipped(shop):
    shop.release({"web/values.yaml": ("replicas: 1", "replicas: 5")}, "old")
    chartquilt(shop.root, "patch.edit", status=1)
    shop.git("add", "-A")
    assert "marker is left" in chartquilt(shop.root, "patch.edit", "--continue", status=1).stderr
    shop.do(edit.resume, skip=True)
    assert ("removed", "patches/0001-replicas.patch") in shop.do(edit.save).report


def test_users_git_settings_and_an_outer_repository_change_nothing(shop, tmp_path, monkeypatch):
    shop.release({".gitattributes": "* text eol=crlf ident\n", ".gitignore": "*.txt\n"}, "old")
    outer = commit_all(tmp_path)
    hooks = write(tmp_path / "hooks", {"reference-transaction": "#!/bin/sh\nexit 1\n"})
    (hooks / "reference-transaction").chmod(0o755)
    settings = (
        f"[core]\nautocrlf=true\nhooksPath={hooks}\n[diff]\nnoprefix=true\n[color]\nui=always\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write(tmp_path, {"rc": settings}) / "rc"))
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(tmp_path / ".git"))
        hook.setenv("GIT_INDEX_FILE", str(tmp_path / ".git/index"))
        shop.do(edit.edit)
    assert disk.read_folder(shop.work) == shop.patched()
    shop.commit({"web/dos": b"a\r\n"}, "Add")
    shop.do(edit.save)
    assert shop.patched()["web/dos"].data == b"a\r\n"
    assert git(tmp_path, "rev-parse", "HEAD") == outer


def test_drop_removes_one_patch_and_names_those_that_depended_on_it(shop):
    before = shop.files()
    lines = chartquilt(shop.root, "patch.drop", "0002").stdout.splitlines()
    assert lines[-1] == "0003-notes.patch depended on it: hunk 1 does not apply to web/notes.txt"
    assert changes(before, shop.files()) == ["patches/0002-data.patch", "patches/series"]
    chartquilt(shop.root, "patch.drop", "--patch", "0002-data.patch", status=2)


def test_status_shows_state_subject_charts_and_offsets(shop):
    moved = {"web/templates/map.yaml": ("apiVersion", "#\n#\napiVersion")}
    shop.release(moved | {"web/values.yaml": ("replicas: 1", "replicas: 2")}, "old")
    series = (shop.root / "patches/series").read_text().replace("0003-notes", "bad")
    write(shop.root, {"patches/bad.patch": "text", "patches/series": series})
    lines = [" ".join(line.split()) for line in shop.do(status.describe)]
    assert lines[1:4] == ["upstream 0001-replicas.patch", "Change replicas", "charts: web"]
    assert lines[5:8] == [
        "offset 0002-data.patch",
        "Change data",
        "charts: web; 2 hunks; offsets: +2",
    ]
    assert (lines[8], lines[-1]) == ("faulty bad.patch", "unlisted patches/0003-notes.patch")


def test_the_middle_marker_alone_is_not_saved_either(shop):
    shop.release({"web/templates/map.yaml": ("b: '1'", "b: '5'")}, "old")
    chartquilt(shop.root, "patch.edit", status=1)
    file = shop.work / "web/templates/map.yaml"
    kept = [line for line in file.read_text().splitlines(keepends=True) if line[0] not in "<|>"]
    file.write_text("".join(kept))
    assert "marker is left" in chartquilt(shop.root, "patch.edit", "--continue", status=1).stderr


def test_conflict_view_applies_a_hunk_that_fits_with_the_sources_fuzz():
    old = "".join(f"line {n:02}\n" for n in range(30))
    ours = old.replace("line 05", "patch A").replace("line 20", "patch B")
    theirs = old.replace("line 02", "upstream A").replace("line 20", "upstream B")
    entry = Entry("p", "p", Path("p"), apps.patch("f", old, ours))
    shown = open_conflict(Tree.of({"f": theirs}), entry, 1).tree(marked=True)["f"].data
    assert shown.count(b"<" * 7) == 1
    assert b"upstream A\nline 03\nline 04\npatch A\nline 06\n" in shown
