import json
import shutil

import pytest

from chartquilt.base import cache, settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.sources.load import Sources
from chartquilt.sources.pulled import Absent
from chartquilt.sources.registry import Registry
from chartquilt.sources.repository import HelmRepository
from support.servers import PASSWORD, USER, chart_archive, helm, log_in, oci_registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with oci_registry(tmp_path_factory.mktemp("registry"), private=True) as server:
        yield server


@pytest.fixture
def push(registry, tmp_path):
    log_in(registry)

    def push_chart(name, version, values=""):
        (tmp_path / "chart.tgz").write_bytes(data := chart_archive(name, version, values))
        helm("push", tmp_path / "chart.tgz", f"oci://{registry}/charts", "--plain-http")
        return data

    return push_chart


@pytest.mark.parametrize("major", [3, 4])
def test_a_constraint_picks_among_the_tags(registry, push, major):
    wanted = push(f"db{major}", "1.1.0+STX.2")
    push(f"db{major}", "2.0.0")
    remote = Registry(f"oci://{registry}/charts/", major)
    pulled = remote.pull(f"db{major}", "^1.0.0")
    assert (pulled.version, pulled.data) == ("1.1.0+STX.2", wanted)
    for chart, constraint in [(f"db{major}", "3.x"), (f"db{major}", "3.0.0"), ("other", "1.x")]:
        with pytest.raises(Absent):
            remote.pull(chart, constraint)


def test_a_locked_chart_works_offline_and_cannot_be_swapped(project, registry, push, empty_cache):
    old = cache.sha256(push("queue", "1.0.0"))
    mine = project(helm=f"oci://{registry}/charts", chart="queue", chartVersion="1.0.0")
    sources = Sources(mine)
    assert sources.identity("up") == old
    sources.finish()
    new = cache.sha256(push("queue", "1.0.0", "changed: true"))
    with settings.override(offline=True):
        assert Sources(mine).tree("up")["values.yaml"].data == b""
    shutil.rmtree(empty_cache)
    with pytest.raises(ChartquiltError, match=f"(?s)republished.*{old}.*{new}"):
        Sources(mine).tree("up")


@pytest.mark.parametrize("login", ["", f"{USER}:{PASSWORD}@"])
def test_without_a_login_the_next_step_is_helms(registry, login):
    with pytest.raises(ChartquiltError, match="helm registry login") as caught:
        Registry(f"oci://{login}{registry}/charts", 4).pull("db", "1.0.0")
    assert not isinstance(caught.value, Absent)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("tag", [":1.1.0_STX.2", ""])
def test_an_index_may_list_a_chart_in_a_registry(registry, push, server, tag):
    data = push("listed", "1.1.0+STX.2")
    url = f"oci://{registry}/charts/listed{tag}"
    entry = {"version": "1.1.0+STX.2", "urls": [url], "digest": cache.sha256(data)}
    (server.folder / "index.yaml").write_text(json.dumps({"entries": {"listed": [entry]}}))
    pulled = HelmRepository(server.url).pull("listed", "^1")
    pulled.verify()
    assert pulled.data == data
