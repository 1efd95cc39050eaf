import shutil
from types import SimpleNamespace

import pytest

from chartquilt.base import cache, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.pipeline import Pipeline
from chartquilt.project.lock import read_lock
from chartquilt.project.project import load_project
from chartquilt.series.lock import relock
from chartquilt.yaml import read as yamlread
from support import apps
from support.cli import chartquilt, commit_all, write
from support.servers import (
    PASSWORD,
    USER,
    add_charts,
    chart_archive,
    helm,
    http_server,
    own_helm_home,
)

NOVA = """
    apiVersion: v2
    name: nova
    version: 1.0.0
    dependencies: [{name: db, version: 1.x, repository: "@ours"}]
"""
ARCHIVE = chart_archive("heat", "1.0.0")


@pytest.fixture
def world(tmp_path, monkeypatch, empty_cache):
    """A project with a source of each kind that is pinned, and a downloaded dependency."""
    own_helm_home(tmp_path, monkeypatch)
    commit = commit_all(write(tmp_path / "upstream", {"Chart.yaml": NOVA}))
    with http_server(tmp_path / "served") as server:
        add_charts(server.folder, "db", "1.0.0")
        write(server.folder, {"heat.tar.gz": ARCHIVE})
        server.private = True
        helm("repo", "add", "ours", server.url, "--username", USER, "--password", PASSWORD)
        secret_url = server.url.replace("//", f"//{USER}:{PASSWORD}@")
        config = f"""
            app: {{name: kit, version: 1.0-0}}
            releases: {{nova: {{}}}}
            sources:
              nova: {{git: ../upstream, ref: main}}
              heat: {{archive: "{secret_url}/heat.tar.gz", sha256: {cache.sha256(ARCHIVE)}}}
              db: {{helm: "{server.url}", chart: db, chartVersion: ^1}}
        """
        root = write(tmp_path / "project", {"chartquilt.yaml": config})
        lock = root / "chartquilt.lock"
        yield SimpleNamespace(root=root, lock=lock, server=server, commit=commit)


def project(world, old="", new=""):
    file = world.root / "chartquilt.yaml"
    file.write_text(file.read_text().replace(old, new))
    return load_project(str(file))


def build(world):
    run = Pipeline(project(world))
    tarball = apps.packed(run)
    run.sources.finish()
    return tarball


def test_lock_records_commits_and_digests_and_no_credentials(world):
    result = chartquilt(world.root, "lock", "--verbose")
    assert PASSWORD not in result.stdout + result.stderr + world.lock.read_text()
    assert world.commit in result.stdout
    lock = yamlread.load(world.lock.read_bytes(), "lock")
    assert (lock["format"], lock["git"][0]["commit"]) == (1, world.commit)
    assert lock["archives"][0]["sha256"] == cache.sha256(ARCHIVE)
    db = cache.sha256(chart_archive("db", "1.0.0"))
    charts = [(pin.get("source"), pin["version"], pin["sha256"]) for pin in lock["charts"]]
    assert charts == [(None, "1.0.0", db), ("db", "1.0.0", db)]


def test_after_lock_a_build_needs_no_server(world):
    relock(project(world))
    world.server.requests.clear()
    with settings.override(offline=True, locked=True):
        assert build(world)
        relock(project(world))
    assert not world.server.requests


def test_builds_keep_the_pins_and_lock_moves_them(world, empty_cache):
    first, pinned = build(world), world.lock.read_bytes()
    add_charts(world.server.folder, "db", "1.1.0")
    commit = commit_all(write(world.root / "../upstream", {"values.yaml": "a: 1"}))
    shutil.rmtree(empty_cache)
    assert (build(world), world.lock.read_bytes()) == (first, pinned)
    for switch in ("locked", "offline"):
        with settings.override(**{switch: True}):
            result = relock(project(world))
        assert result.before <= result.after
    relock(project(world))
    text = world.lock.read_text()
    assert (commit in text, text.count("version: 1.1.0")) == (True, 2)
    assert build(world) != first


def test_a_cached_build_still_writes_a_deleted_lock(world):
    build(world)
    pinned = world.lock.read_bytes()
    world.lock.unlink()
    build(world)
    assert world.lock.read_bytes() == pinned


def test_lock_refuses_a_republished_version_even_with_a_warm_cache(world):
    before = relock(project(world)).after
    add_charts(world.server.folder, "db", "1.0.0", values="changed: true")
    with pytest.raises(ChartquiltError, match="republished"):
        relock(project(world))
    assert read_lock(project(world)) == before


@pytest.mark.parametrize(
    ("old", "new"),
    [("ref: main", "ref: HEAD"), ("^1", "^1.0"), ("heat.tar", "./heat.tar"), ("  db:", "  #db:")],
)
def test_locked_fails_where_the_configuration_has_moved_on(world, old, new):
    before = relock(project(world)).after
    changed = project(world, old, new)
    with settings.override(locked=True), pytest.raises(ChartquiltError, match="--locked"):
        relock(changed)
    assert read_lock(changed) == before
    assert relock(changed).after == read_lock(changed) != before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format: 2\n", "lock:1: format must be 1"),
        ("format: 1\n<<<<<<< ours\ngit: []\n", r"lock:\d: not valid YAML"),
        ("format: 1\ngit:\n- {source: a, repository: b, ref: c, commit: --all}", "lock:3: git"),
    ],
)
def test_a_damaged_lock_is_refused_at_its_line_and_kept(world, text, words):
    world.lock.write_text(text)
    with pytest.raises(UsageError, match=words):
        relock(project(world))
    assert world.lock.read_text() == text


def test_source_moves_one_pin(world):
    before = relock(project(world)).after
    add_charts(world.server.folder, "db", "1.1.0")
    commit = commit_all(write(world.root / "../upstream", {"values.yaml": "a: 1"}))
    chartquilt(world.root, "lock", "--source", "nova")
    after = read_lock(project(world))
    assert ([pin.commit for pin in after - before], len(after)) == ([commit], len(before))
    moved = relock(project(world), "db").after - after
    assert [(pin.source, pin.version) for pin in moved] == [("db", "1.1.0")]
    with pytest.raises(UsageError, match="did you mean 'nova'"):
        relock(project(world), "nove")


def test_source_moves_a_pin_that_the_series_has_yet_to_follow(world, capsys):
    write(world.root, {"patches/a.patch": apps.patch("values.yaml", "", "a: 2\n")})
    before = relock(project(world, "ref: main", "ref: main, patches: patches")).after
    commit = commit_all(write(world.root / "../upstream", {"values.yaml": "a: 1\n"}))
    after = relock(project(world), "nova").after
    assert ([pin.commit for pin in after - before], len(after)) == ([commit], len(before))
    assert "patch.rebase --from" in capsys.readouterr().err


def test_lock_moves_and_keeps_the_pin_of_a_chart_that_a_release_names(world):
    world.server.private = False
    manifests = f"""
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: HelmRepository
        metadata: {{name: ours, namespace: a}}
        spec: {{url: "{world.server.url}"}}
        ---
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {{name: db, namespace: a}}
        spec:
          chart:
            spec: {{chart: db, version: 1.x, sourceRef: {{kind: HelmRepository, name: ours}}}}
    """
    files = {"chartquilt.yaml": "output: flux\nmanifests: flux\n", "flux/all.yaml": manifests}
    write(world.root, files)
    assert [pin.version for pin in relock(project(world)).after] == ["1.0.0"]
    add_charts(world.server.folder, "db", "1.1.0")
    assert [pin.version for pin in relock(project(world), "db").after] == ["1.1.0"]
    (world.server.folder / "index.yaml").unlink()
    assert [pin.version for pin in relock(project(world)).after] == ["1.1.0"]
