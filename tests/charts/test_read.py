import pytest

from chartquilt.base.archive import write_archive
from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.read import pack, read_chart
from support.charts import chart, tree

METADATA = b"name: a\nversion: 1.0.0\n"


def test_subcharts_come_from_folders_and_nested_archives():
    inner = pack("db", tree(chart("", name="db") | chart("charts/deep")))
    own = {
        "Chart.yaml": "name: app\nversion: 1.0.0+STX.3\n",
        "requirements.yaml": "dependencies: [{name: db, alias: store}]",
        "charts/db-1.0.0.tgz": inner,
        "charts/_off/a": "",
    }
    files = tree(own | chart("charts/lib"))
    app = read_chart(pack("any-folder", files), "app.tgz")

    assert (app.name, app.version, app.files) == ("app", "1.0.0+STX.3", files)
    assert app.metadata["dependencies"] == [{"name": "db", "alias": "store", "repository": ""}]
    assert [(one.name, len(one.subcharts)) for one in app.subcharts] == [("db", 1), ("lib", 0)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"<html>", "a.tgz: not a chart archive: it is not gzip-compressed"),
        (write_archive([("a/values.yaml", b"")]), "a.tgz: not a chart: there is no Chart.yaml"),
        (write_archive([("Chart.yaml", METADATA)]), "a file lies outside its one folder"),
        (write_archive([("./a/Chart.yaml", METADATA)]), "members start with ./"),
        (write_archive([("a/Chart.yaml", b"name: [")]), "a.tgz:Chart.yaml:2: not valid YAML"),
        (
            write_archive([("a/Chart.yaml", METADATA), ("a/charts/b/values.yaml", b"")]),
            "a.tgz:charts/b: not a chart",
        ),
    ],
    ids=range(6),
)
def test_an_archive_that_helm_cannot_load_is_refused(data, message):
    with pytest.raises(ChartquiltError) as raised:
        read_chart(data, "a.tgz")
    assert message in str(raised.value)
