"""outdated asks each upstream, and tries the series on its newest version."""

import json

import pytest

from chartquilt import api
from chartquilt.base import cache, disk
from support import apps
from support.cli import chartquilt, commit_all, git, write
from support.servers import add_charts, http_server, own_helm_home

VALUES = "".join(f"key{n}: {n}\n" for n in range(30))
EDITS = {"1-clean": "key2", "2-taken": "key12", "3-clash": "key22"}


@pytest.fixture
def upstream(tmp_path):
    folder = tmp_path / "served/team/web"
    commit_all(write(folder, {"Chart.yaml": apps.chart_yaml("web"), "values.yaml": VALUES}))
    git(folder, "tag", "-a", "-m", "Release", "v1.9.0")
    commit_all(folder, "Between two releases")
    newer = VALUES.replace("key12: 12", "key12: ours").replace("key22: 22", "key22: theirs")
    commit_all(write(folder, {"values.yaml": newer}))
    git(folder, "tag", "v1.10.0")
    commit_all(folder)
    git(folder, "tag", "v2.0.0-rc.1")
    return folder


def project(folder, **sources):
    patches = {
        f"patches/{name}.patch": apps.patch(
            "values.yaml", VALUES, VALUES.replace(f"{key}: {key[3:]}\n", f"{key}: ours\n")
        )
        for name, key in EDITS.items()
    }
    config = {"app": {"name": "demo", "version": "1.0-0"}, "output": "charts", "sources": sources}
    return write(folder, patches | {"chartquilt.yaml": apps.as_text(config)})


def results(outlook):
    return [one["result"] for one in outlook["patches"]]


def test_a_git_source_gets_its_newest_stable_tag_and_nothing_changes(tmp_path, upstream):
    git(upstream, "tag", "operator-9.0.0")
    source = {"git": upstream.as_uri(), "ref": "v1.9.0", "patches": "patches"}
    folder = project(tmp_path / "app", up=source)
    before = disk.read_folder(folder)
    (found,) = json.loads(chartquilt(folder, "outdated", "--format=json").stdout)["sources"]
    assert (found["source"], found["current"], found["newest"]) == ("up", "v1.9.0", "v1.10.0")
    assert results(found) == ["clean", "upstream", "conflict"]
    assert chartquilt(folder, "outdated").stdout.splitlines() == [
        "up: v1.9.0 -> v1.10.0",
        "  upstream 2-taken.patch",
        "  conflict 3-clash.patch",
        "  3 patches: 1 clean, 1 upstream, 1 conflict",
        "  next: chartquilt patch.rebase --source up --to v1.10.0",
    ]
    assert disk.read_folder(folder) == before


@pytest.mark.parametrize(
    ("revision", "to"), [("v1.9.0^{}", "v1.10.0"), ("v1.10.0~1", "v1.10.0"), ("HEAD", None)]
)
def test_a_commit_is_never_sent_back_to_an_older_tag(tmp_path, upstream, revision, to):
    commit_all(upstream, "After every release")
    source = {"git": str(upstream), "ref": git(upstream, "rev-parse", revision)}
    (found,) = api.outdated(project(tmp_path / "app", up=source))
    assert (found.to, found.error) == (to, None)


def test_a_branch_is_held_against_its_head(tmp_path, upstream):
    folder = project(tmp_path / "app", up={"git": str(upstream), "ref": "main"})
    chartquilt(folder, "lock")
    assert api.outdated(folder)[0].to is None
    head = commit_all(upstream)
    assert [(one.newest, one.to) for one in api.outdated(folder)] == [(head[:12], "main")]


def test_an_archive_is_followed_where_its_address_shows_a_repository(tmp_path, upstream):
    with http_server(tmp_path / "site") as server:
        bare = server.folder / "team/web"
        git(tmp_path, "clone", "-q", "--bare", upstream, bare)
        git(bare, "update-server-info")
        (bare / "archive/refs/tags").mkdir(parents=True)
        for tag in ("v1.9.0", "v1.10.0"):
            git(bare, "archive", "--prefix=web/", f"-oarchive/refs/tags/{tag}.tar.gz", tag)
        sha256 = cache.sha256((bare / "archive/refs/tags/v1.9.0.tar.gz").read_bytes())
        tagged = f"{server.url}/team/web/archive/refs/tags/v1.9.0.tar.gz"
        folder = project(
            tmp_path / "app",
            up={"archive": tagged, "sha256": sha256, "patches": "patches"},
            plain={"archive": f"{server.url}/web-1.9.0.tgz", "sha256": sha256},
        )
        up, plain = json.loads(chartquilt(folder, "outdated", "--format=json").stdout)["sources"]
    assert (up["newest"], up["to"]) == ("v1.10.0", tagged.replace("1.9.0", "1.10.0"))
    assert results(up) == ["clean", "upstream", "conflict"]
    assert (plain["newest"], plain["note"]) == (None, "its address shows no repository and tag")


def test_a_source_that_cannot_be_reached_hides_no_other(tmp_path, monkeypatch):
    own_helm_home(tmp_path / "helm", monkeypatch)
    with http_server(tmp_path / "repository") as server:
        add_charts(server.folder, "db", "1.0.0", "1.2.0", "2.0.0", "3.0.0-beta.1")
        folder = project(
            tmp_path / "app",
            lost={"helm": f"{server.url}/nowhere", "chart": "db", "chartVersion": "1.0.0"},
            db={"helm": server.url, "chart": "db", "chartVersion": "^1.0.0"},
        )
        said = chartquilt(folder, "outdated", status=1).stdout
    assert "lost: 1.0.0; cannot tell the newest version\n  error: " in said
    assert "db: 1.2.0 -> 2.0.0\n" in said
