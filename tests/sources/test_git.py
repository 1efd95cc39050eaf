import shutil
from types import SimpleNamespace

import pytest

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import EXECUTABLE, LINK, File
from chartquilt.sources.load import Sources
from support.charts import load_source
from support.cli import commit_all, git, write
from support.servers import PASSWORD, USER


@pytest.fixture
def upstream(tmp_path):
    """Two commits, in which the file `n` holds 1 and 2."""
    folder = write(tmp_path / "up stream", {"n": "1"})
    first = commit_all(folder)
    git(folder, "tag", "-a", "-m", "One", "v1")
    git(folder, "branch", "stable/one")
    commit_all(write(folder, {"n": "2"}))
    return SimpleNamespace(folder=folder, first=first)


def serve(upstream, server):
    git(server.folder, "clone", "-q", "--bare", upstream.folder, "up.git")
    git(server.folder / "up.git", "update-server-info")
    return f"{server.url}/up.git"


def build(project):
    sources = Sources(project)
    tree = sources.tree("up")
    sources.finish()
    return tree["n"].data


@pytest.mark.parametrize("way", ["path", "file", "http"])
@pytest.mark.parametrize("ref", ["commit", "short", "v1", "stable/one", "refs/heads/stable/one"])
def test_every_kind_of_ref_is_read_and_then_works_offline(project, upstream, server, way, ref):
    address = {"path": "../up stream", "file": upstream.folder.as_uri()}.get(way)
    spelled = {"commit": upstream.first, "short": upstream.first[:8]}.get(ref, ref)
    mine = project(git=address or serve(upstream, server), ref=spelled)
    assert build(mine) == b"1"
    assert (mine.root / "chartquilt.lock").exists() == (ref != "commit")
    shutil.rmtree(upstream.folder)
    with settings.override(offline=True, locked=True):
        assert Sources(mine).identity("up") == upstream.first
        assert build(mine) == b"1"


def test_files_are_as_committed(project, upstream):
    attributes = "* text eol=crlf export-subst ident\nhidden export-ignore\n"
    files = {".gitattributes": attributes, "hidden": "$Format:%H$ $Id$\n", "é\tx/run": ""}
    write(upstream.folder, files)
    (upstream.folder / "é\tx/run").chmod(0o755)
    (upstream.folder / "link").symlink_to("hidden")
    inner = commit_all(write(upstream.folder / "submodule", {"a": ""}))
    commit_all(upstream.folder)
    write(upstream.folder, {"n": "not committed"})
    assert dict(load_source(project(git=upstream.folder, ref="main"), "up")) == {
        ".gitattributes": File(attributes.encode()),
        "hidden": File(b"$Format:%H$ $Id$\n"),
        "link": File(b"hidden", LINK),
        "n": File(b"2"),
        "submodule/.chartquilt-submodule": File(f"{inner}\n".encode()),
        "é\tx/run": File(b"", EXECUTABLE),
    }


def test_the_lock_holds_a_branch_until_the_configuration_changes(project, upstream, empty_cache):
    address = upstream.folder.as_uri()
    assert build(project(git=address, ref="main")) == b"2"
    commit_all(write(upstream.folder, {"n": "3"}))
    shutil.rmtree(empty_cache)
    assert build(project(git=address, ref="main")) == b"2"
    assert build(project(git=address, ref="HEAD")) == b"3"


@pytest.mark.parametrize("switch", ["locked", "offline"])
def test_an_unpinned_ref_is_refused_before_connecting(project, server, switch):
    with settings.override(**{switch: True}), pytest.raises(ChartquiltError, match=f"--{switch}"):
        build(project(git=f"{server.url}/up.git", ref="main"))
    assert not server.requests


@pytest.mark.parametrize("as_url", [False, True])
@pytest.mark.parametrize(
    ("ref", "words"),
    [("mian", "did you mean 'main'"), ("a" * 40, "no commit"), ("--all", "no commit")],
)
def test_an_unknown_ref_is_named(project, upstream, as_url, ref, words):
    address = upstream.folder.as_uri() if as_url else upstream.folder
    with pytest.raises(ChartquiltError, match=f"chartquilt.yaml:4: source up: .*{words}"):
        build(project(git=address, ref=ref))


@pytest.mark.parametrize("address", ["ext::touch {}", "--upload-pack=touch {}", "absent"])
def test_an_address_runs_no_program(project, tmp_path, monkeypatch, address):
    write(tmp_path, {"gitconfig": "[protocol]\nallow = always\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    with pytest.raises(ChartquiltError):
        build(project(git=address.format(tmp_path / "ran"), ref="main"))
    assert not (tmp_path / "ran").exists()


def test_a_plain_folder_is_not_taken_for_the_repository_around_it(project, upstream, monkeypatch):
    write(upstream.folder, {"sub/a": ""})
    monkeypatch.setenv("GIT_DIR", str(upstream.folder / ".git"))
    with pytest.raises(ChartquiltError, match="not a git repository"):
        build(project(git=upstream.folder / "sub", ref="main"))


def test_a_password_in_the_address_is_used_and_never_shown(project, upstream, server, capsys):
    address = serve(upstream, server).replace("//", f"//{USER}:{PASSWORD}@")
    server.private = True
    with settings.override(verbose=True):
        mine = project(git=address, ref="v1")
        assert build(mine) == b"1"
        with pytest.raises(ChartquiltError) as caught:
            build(project(git=f"{address}.gone", ref="v1"))
    shown = capsys.readouterr().err + str(caught.value)
    assert PASSWORD not in shown + (mine.root / "chartquilt.lock").read_text()
