import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from chartquilt.base import cache, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.sources.load import Sources
from support.charts import load_source
from support.cli import write
from support.servers import PASSWORD, USER, add_charts, chart_archive, helm, http_server


def fetch(project, repository, constraint="1.x", chart="db"):
    sources = Sources(project(path="."))
    data = sources.dependency(chart, constraint, repository)
    sources.finish()
    return data


def test_a_source_is_the_best_version_with_its_chart_at_the_root(project, server):
    add_charts(server.folder, "db", "1.9.0", "1.10.0", "1.11.0-rc.1", "2.0.0+STX.1", "2.0.0+STX.2")
    for constraint, version in [("^1.0", "1.10.0"), ("1.9.0", "1.9.0"), ("2.0.0+STX.1",) * 2]:
        tree = load_source(project(helm=server.url, chart="db", chartVersion=constraint), "up")
        assert f"'{version}'" in tree["Chart.yaml"].data.decode()


def test_a_dependency_stays_at_its_locked_version(project, server, empty_cache):
    add_charts(server.folder, "db", "1.0.0")
    before = Sources(project(path=".")).digest_of_lock()
    first = fetch(project, server.url)
    assert Sources(project(path=".")).digest_of_lock() != before
    add_charts(server.folder, "db", "1.1.0")
    shutil.rmtree(empty_cache)
    with settings.override(locked=True):
        assert fetch(project, f"{server.url}/") == first
    with settings.override(offline=True):
        assert fetch(project, server.url) == first


def test_a_mirror_supplies_a_locked_chart(project, server, empty_cache):
    add_charts(server.folder, "db", "1.0.0")
    first = fetch(project, server.url)
    shutil.rmtree(empty_cache)
    with settings.override(offline=True, mirror=server.folder):
        assert fetch(project, server.url) == first


@pytest.mark.parametrize("constraint", ["1.x", ">=1.0.0"])
def test_a_republished_version_is_refused_with_both_digests(
    project, server, empty_cache, constraint
):
    add_charts(server.folder, "db", "1.0.0")
    old = cache.sha256(fetch(project, server.url))
    add_charts(server.folder, "db", "1.0.0", values="changed: true")
    new = cache.sha256(chart_archive("db", "1.0.0", "changed: true"))
    shutil.rmtree(empty_cache)
    with pytest.raises(ChartquiltError, match=f"(?s)republished.*{old}.*{new}"):
        fetch(project, server.url, constraint)


def test_a_withdrawn_version_is_not_replaced_by_its_next_build(project, server, empty_cache):
    add_charts(server.folder, "db", "1.0.0+1")
    fetch(project, server.url)
    (server.folder / "db-1.0.0+1.tgz").unlink()
    add_charts(server.folder, "db", "1.0.0+2")
    shutil.rmtree(empty_cache)
    with pytest.raises(ChartquiltError, match=r"no longer has db 1.0.0\+1"):
        fetch(project, server.url)


@pytest.mark.parametrize("switch", ["locked", "offline"])
def test_an_unpinned_chart_is_refused_before_connecting(project, server, switch):
    with settings.override(**{switch: True}), pytest.raises(ChartquiltError, match=f"--{switch}"):
        fetch(project, server.url)
    assert not server.requests


def test_many_charts_share_one_download(project, server):
    add_charts(server.folder, "db", "1.0.0")
    sources = Sources(project(path="."))
    with ThreadPoolExecutor(8) as pool:
        got = set(pool.map(lambda _: sources.dependency("db", "1.x", server.url), range(8)))
    assert got == {chart_archive("db", "1.0.0")}
    assert [path for path, _ in server.requests] == ["/index.yaml", "/db-1.0.0.tgz"]


@pytest.mark.parametrize(
    ("files", "asked", "words"),
    [
        ({}, {"chart": "dbs"}, "did you mean 'db'"),
        ({}, {"constraint": "2.x"}, "(?s)meets 2.x.*it has 1.0.0"),
        ({"index.yaml": "<html>Sign in</html>"}, {}, "no Helm repository index"),
        ({"db-1.0.0.tgz": b"other"}, {}, "digest that its repository's index lists"),
        (
            {"index.yaml": "entries: {db: [{version: 1.0, urls: [index.yaml]}]}"},
            {},
            "not a readable tar archive",
        ),
    ],
)
def test_a_bad_answer_is_explained_and_not_pinned(project, server, files, asked, words):
    add_charts(server.folder, "db", "1.0.0")
    write(server.folder, files)
    with pytest.raises(ChartquiltError, match=words):
        fetch(project, server.url, **asked)
    assert not (project(path=".").root / "chartquilt.lock").exists()


def test_helms_own_credentials_are_used(project, server):
    add_charts(server.folder, "db", "1.0.0")
    server.private = True
    with pytest.raises(ChartquiltError, match=r"(?s)401.*helm repo add"):
        fetch(project, server.url)
    helm("repo", "add", "ours", server.url, "--username", USER, "--password", PASSWORD)
    for repository in (server.url, "@ours", "alias:ours"):
        assert fetch(project, repository) == chart_archive("db", "1.0.0")
    with pytest.raises(ChartquiltError, match="no repository called 'theirs'"):
        fetch(project, "@theirs")


@pytest.mark.parametrize("passed_on", [False, True])
def test_credentials_reach_another_host_only_if_helm_would_pass_them(
    project, server, tmp_path, passed_on
):
    with http_server(server.folder) as other:
        add_charts(server.folder, "db", "1.0.0", url=other.url)
        flags = "--username", USER, "--password", PASSWORD, f"--pass-credentials={passed_on}"
        helm("repo", "add", "ours", server.url, *flags)
        fetch(project, server.url)
    assert ["Authorization" in headers for _, headers in other.requests] == [passed_on]


def test_a_password_in_the_address_stays_out_of_the_lock(project, server, capsys):
    add_charts(server.folder, "db", "1.0.0", url=server.url)
    server.private = True
    with settings.override(verbose=True):
        fetch(project, server.url.replace("//", f"//{USER}:{PASSWORD}@"))
    lock = (project(path=".").root / "chartquilt.lock").read_text()
    assert server.url in lock
    assert PASSWORD not in lock + capsys.readouterr().err
