import pytest

from chartquilt.base import cache, settings
from chartquilt.base.archive import write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.sources.load import Sources
from support.charts import load_source
from support.cli import write

ARCHIVE = write_archive([("top-1.0/nova/Chart.yaml", b"name: nova\n")])
SHA256 = cache.sha256(ARCHIVE)
TREE = Tree.of({"nova/Chart.yaml": "name: nova\n"})


@pytest.fixture
def remote(project, server):
    write(server.folder, {"up.tgz": ARCHIVE})
    return project(archive=f"{server.url}/up.tgz", sha256=SHA256.upper())


@pytest.mark.parametrize(
    ("members", "paths"),
    [
        (["top/a", "top/b/c"], ["a", "b/c"]),
        (["./top/sub/a"], ["sub/a"]),
        (["one/a", "two/a"], ["one/a", "two/a"]),
        (["Chart.yaml"], ["Chart.yaml"]),
    ],
)
def test_a_single_top_folder_is_stripped(project, tmp_path, members, paths):
    data = write_archive((name, b"") for name in members)
    file = write(tmp_path, {"a b.tgz": data}) / "a b.tgz"
    for address in ("../a b.tgz", file, file.as_uri()):
        assert list(load_source(project(archive=address, sha256=cache.sha256(data)), "up")) == paths


def test_an_archive_is_fetched_once_and_needs_no_lock(remote, server):
    with settings.override(locked=True):
        sources = Sources(remote)
        assert (sources.identity("up"), server.requests) == (SHA256, [])
        assert sources.tree("up") == TREE
        sources.finish()
    with settings.override(offline=True):
        assert load_source(remote, "up") == TREE
    assert len(server.requests) == 1
    assert not (remote.root / "chartquilt.lock").exists()


def test_other_bytes_are_refused_with_both_digests_and_not_kept(remote, server):
    write(server.folder, {"up.tgz": b"other"})
    both = rf"(?s)chartquilt.yaml:6: .*{SHA256}.*{cache.sha256(b'other')}"
    with pytest.raises(ChartquiltError, match=both):
        load_source(remote, "up")
    write(server.folder, {"up.tgz": ARCHIVE})
    assert load_source(remote, "up") == TREE


def test_a_damaged_cache_entry_is_fetched_again(remote, server, empty_cache):
    load_source(remote, "up")
    for entry in empty_cache.glob("entries/*/*"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert load_source(remote, "up") == TREE
    assert len(server.requests) == 2


@pytest.mark.parametrize(("now", "words"), [(b"other", "sha256"), (None, "does not exist")])
def test_the_cache_does_not_hide_a_changed_file(project, tmp_path, now, words):
    write(tmp_path, {"up.tgz": ARCHIVE})
    local = project(archive="../up.tgz", sha256=SHA256)
    assert load_source(local, "up") == TREE
    write(tmp_path, {"up.tgz": now})
    with pytest.raises(ChartquiltError, match=words):
        Sources(local).identity("up")


@pytest.mark.parametrize("name", [SHA256, f"{SHA256}.tar.gz", "downloads/any name.tgz"])
def test_a_mirror_supplies_an_archive_by_its_digest(remote, project, server, tmp_path, name):
    mirror = write(tmp_path / "mirror", {name: ARCHIVE, "up.tgz": b"other"})
    with settings.override(mirror=mirror):
        assert load_source(remote, "up") == TREE
        assert load_source(project(archive="gone.tgz", sha256=SHA256), "up") == TREE
    assert not server.requests


def test_offline_says_what_is_missing_and_trusts_no_name_in_a_mirror(remote, tmp_path, capsys):
    mirror = write(tmp_path / "mirror", {SHA256: b"other"})
    with (
        settings.override(mirror=mirror, offline=True),
        pytest.raises(ChartquiltError, match=rf"(?s)yaml:4: source up: .*{SHA256}.*--mirror"),
    ):
        load_source(remote, "up")
    assert "passed over" in capsys.readouterr().err


def test_a_folders_identity_follows_its_content_and_not_the_builds_output(project):
    here = project(path=".")
    before = Sources(here).identity("up")
    write(here.root, {"build/out.tgz": "out"})
    assert Sources(here).identity("up") == before
    write(here.root, {"nova/values.yaml": "a: 1"})
    assert Sources(here).identity("up") != before
