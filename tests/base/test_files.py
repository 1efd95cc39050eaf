import gzip
import io
import os
import tarfile

import pytest

from chartquilt.base import cache, disk, limits
from chartquilt.base.archive import read_archive, write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, File, Tree
from support.cli import chartquilt


def tar_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, kind, link in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, link
            tar.addfile(info)
    return packed.getvalue()


def test_a_tree_survives_the_disk_with_modes_and_links(tmp_path):
    tree = Tree({"a/é b": File(b"1"), "run": File(b"2", EXECUTABLE), "l": File(b"a", LINK)})
    disk.replace_folder(Tree.of({"stale": "x"}), tmp_path / "out")
    disk.replace_folder(tree, tmp_path / "out")
    assert disk.read_folder(tmp_path / "out") == tree
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("below", [File(b"x"), File(b"x", LINK)])
def test_nothing_is_written_through_a_link(tmp_path, below):
    (tmp_path / "outside").mkdir()
    tree = Tree({"door": File(b"../outside", LINK), "door/file": below})
    with pytest.raises(FileExistsError):
        disk.write_tree(tree, tmp_path / "out")
    assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize(
    ("target", "message"), [(b"../..", "outside"), (b"/etc", "outside"), (b"link", "loop")]
)
def test_a_link_cannot_leave_its_tree(target, message):
    with pytest.raises(ChartquiltError, match=message):
        Tree({"a/link": File(target, LINK)}).resolve("a/link/passwd")


def test_an_archive_has_the_same_bytes_on_every_machine():
    data = write_archive([("a", b"".join(b"%d\n" % n**2 for n in range(20_000)))])
    assert cache.sha256(data).startswith("77f6bb585e65321f")


def test_a_written_archive_is_read_by_tarfile_and_by_us():
    long = "d/" + "é" * 120
    data = write_archive([("./", None), ("./a", b"1"), (long, b"2" * 513)], mtime=7)
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        assert [(m.name, m.mode, m.mtime, m.uid) for m in tar] == [
            (".", 0o755, 7, 0),
            ("./a", 0o644, 7, 0),
            (long, 0o644, 7, 0),
        ]
    assert read_archive(data, "f").tree == Tree.of({"a": "1", long: "2" * 513})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (tar_of(("../up", tarfile.REGTYPE, "")), "leads outside"),
        (tar_of(("/etc/x", tarfile.REGTYPE, "")), "leads outside"),
        (tar_of(("hard", tarfile.LNKTYPE, "/etc/passwd")), "neither a file nor a link"),
        (tar_of(("device", tarfile.CHRTYPE, "")), "neither a file nor a link"),
        (write_archive([("a", b"1" * 9000)])[:-30], "not a readable tar archive"),
        (b"<html>", "not a readable tar archive"),
    ],
    ids=range(6),
)
def test_a_bad_archive_is_refused(data, message):
    with pytest.raises(ChartquiltError, match=message):
        read_archive(data, "f")


def test_an_archive_beyond_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 2 * limits.MIB)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 10)
    with pytest.raises(ChartquiltError, match="limit of 2 MiB"):
        read_archive(gzip.compress(bytes(4 * limits.MIB)), "f")
    with pytest.raises(ChartquiltError, match="limit of 10 members"):
        read_archive(write_archive([(f"f{n}", b"") for n in range(11)]), "f")


def test_the_cache_evicts_the_least_recently_used_and_nothing_else(empty_cache, monkeypatch):
    (empty_cache / "notes.txt").write_text("mine")
    for name in "abc":
        cache.put(name, bytes(400_000))
    for path in (empty_cache / "entries").glob("*/*"):
        os.utime(path, (1, 1))
    assert None not in (cache.get("a"), cache.get("c"))
    monkeypatch.setenv("CHARTQUILT_CACHE_MIB", "1")
    cache.trim()
    assert [name for name in "abc" if cache.get(name)] == ["a", "c"]
    assert "freed 0.8 MB" in chartquilt(empty_cache, "clean").stderr
    assert [path.name for path in empty_cache.rglob("*") if path.is_file()] == ["notes.txt"]


def test_a_damaged_cache_entry_is_computed_again(empty_cache):
    trees = iter([Tree.of({"a": "first"}), Tree.of({"a": "second"})])
    key = cache.key("test")
    assert cache.memo(key, Tree, trees.__next__) == cache.memo(key, Tree, trees.__next__)
    (entry,) = [path for path in (empty_cache / "entries").rglob("*") if path.is_file()]
    entry.write_bytes(entry.read_bytes().replace(b"first", b"fiRst"))
    assert cache.memo(key, Tree, trees.__next__)["a"].data == b"second"


def test_a_cache_that_cannot_be_written_fails_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "file"))
    assert cache.memo("key", int, lambda: 4) == 4
