import pytest

from chartquilt.base.errors import ChartquiltError
from support import apps


def application(folder, charts, files=None, **config):
    return apps.workspace(apps.project(folder, charts, files, **config)).application


def test_a_chart_gets_its_new_name_and_stays_a_dependency_under_its_old_one(tmp_path):
    charts = {"db": {}, "web": {"Chart.yaml": apps.chart_yaml("web", "db")}}
    sources = {"upstream": {"path": "charts", "chartNames": {"db": "store"}}}
    store, web = application(tmp_path, charts, sources=sources).charts
    assert (store.member, store.loaded.metadata["name"]) == ("charts/store-1.0.0.tgz", "store")
    assert [subchart.name for subchart in web.loaded.subcharts] == ["db"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"chartNames": {"wed": "site"}}, "did you mean 'web'"),
        ({"chartNames": {"web": "../site"}}, "a chart's name has letters"),
        ({"append": {"web/value.yaml": "more"}}, "did you mean 'web/values.yaml'"),
        ({"append": {"web": "more"}}, "not a plain file"),
    ],
)
def test_a_wrong_name_is_an_error(tmp_path, settings, words):
    sources = {"upstream": {"path": "charts", **settings}}
    with pytest.raises(ChartquiltError, match=words):
        application(tmp_path, {"web": {}}, {"more": "a: 1\n"}, sources=sources)


def test_append_follows_copy_and_an_edit_to_its_file_is_seen(tmp_path):
    steps = {"copy": {"web/a.txt": "first"}, "append": {"web/a.txt": "more"}}
    for more in ("2\n", "3\n"):
        files, sources = {"first": "1\n", "more": more}, {"upstream": {"path": "charts", **steps}}
        (web,) = application(tmp_path, {"web": {}}, files, sources=sources).charts
        assert web.files["a.txt"].data.decode() == f"1\n{more}"


def test_a_release_must_choose_between_two_versions_of_its_chart(tmp_path):
    sources = {"old": {"path": "charts"}, "new": {"path": "charts", "version": "2.0.0"}}
    with pytest.raises(ChartquiltError, match="which version of the chart web") as refusal:
        application(tmp_path, {"web": {}}, sources=sources)
    assert refusal.value.details == ("the source old has 1.0.0", "the source new has 2.0.0")
    releases = {"web": {"spec": {"chart": {"spec": {"version": "1.0.0"}}}}}
    assert len(application(tmp_path, {"web": {}}, sources=sources, releases=releases).charts) == 2
