"""patch.import turns a fork into patches, and vendor gives the fork back."""

import os

import pytest

from chartquilt.base import disk
from chartquilt.base.archive import write_archive
from chartquilt.charts.read import unpack
from support import apps
from support.cli import chartquilt, write
from support.servers import add_charts, http_server, own_helm_home

LINES = "".join(f"key{n}: {n}\n" for n in range(10))
DB = {"Chart.yaml": apps.chart_yaml("db"), "values.yaml": LINES}
WEB = {
    "Chart.yaml": "# Ours.\n" + apps.chart_yaml("web"),
    "values.yaml": LINES,
    "templates/a.yaml": "# a\n",
    "templates/gone.yaml": "# gone\n",
    "files/run.sh": "true\n",
    "docs": "a file that becomes a folder\n",
}


def project(folder, fork, upstream=WEB, **source):
    """A source with two charts, and `chart/`: the chart web with the changes `fork`."""
    config = {"app": {"name": "demo", "version": "1.0-0"}, "output": "charts"}
    config["sources"] = {"up": {"path": "up"} | source}
    files = {f"up/charts/web/{path}": text for path, text in upstream.items()}
    files["up/charts/other/Chart.yaml"] = apps.chart_yaml("other")
    files |= {f"chart/{path}": text for path, text in (upstream | fork).items() if text is not None}
    return write(folder, files | {"chartquilt.yaml": apps.as_text(config)})


def imported(folder):
    """Import the fork, require that it comes back, and return the names of the patches."""
    chartquilt(folder, "patch.import", "--from=chart")
    chartquilt(folder, "vendor", "--chart=web", "--into=copy")
    assert disk.read_folder(folder / "copy") == disk.read_folder(folder / "chart")
    return (folder / "patches/up/series").read_text().split()


def test_each_kind_of_change_is_one_patch_and_the_fork_comes_back_byte_for_byte(tmp_path):
    fork = {
        "Chart.yaml": WEB["Chart.yaml"].replace("1.0.0", "1.0.0-ours.1"),
        "values.yaml": LINES.replace("key1: 1", "key1: 2"),
        "templates/gone.yaml": None,
        "templates/my café.yaml": b"# no final newline\r\n# here",
        "logo.png": b"\x89PNG\0\xff",
        "empty": b"",
        "docs": None,
        "docs/index.md": "words\n",
    }
    folder = project(tmp_path, fork)
    os.chmod(folder / "chart/files/run.sh", 0o755)
    assert imported(folder) == [
        "0001-Remove-docs.patch",
        "0002-Remove-templates-gone.yaml.patch",
        "0003-Change-Chart.yaml.patch",
        "0004-Add-docs-index.md.patch",
        "0005-Add-empty.patch",
        "0006-Change-files-run.sh.patch",
        "0007-Add-logo.png.patch",
        "0008-Add-templates-my-cafe.yaml.patch",
        "0009-Change-values.yaml.patch",
    ]
    chartquilt(folder, "vendor", "--chart=web", "--into=chart", "--check")
    assert "gives chart already" in chartquilt(folder, "patch.import", "--from=chart").stderr


def test_a_later_import_appends_and_keeps_the_bytes_of_the_earlier_patches(tmp_path):
    folder = project(tmp_path, {"values.yaml": LINES + "a: 1\n"})
    (first,) = imported(folder)
    before = (folder / "patches/up" / first).read_bytes()
    write(folder, {"chart/values.yaml": LINES + "a: 2\n"})
    assert imported(folder) == [first, "0002-Change-values.yaml.patch"]
    assert (folder / "patches/up" / first).read_bytes() == before


@pytest.mark.parametrize(
    ("values", "name"),
    [(LINES, "Unpack-charts-db"), (LINES + "a: 1\n", "Change-charts-db-values.yaml")],
)
def test_a_subchart_that_the_fork_unpacked_is_compared_with_its_archive(tmp_path, values, name):
    packed = write_archive((f"db/{path}", text.encode()) for path, text in DB.items())
    fork = {f"charts/db/{path}": text for path, text in (DB | {"values.yaml": values}).items()}
    fork["charts/db-1.0.0.tgz"] = None
    folder = project(tmp_path, fork, WEB | {"charts/db-1.0.0.tgz": packed})
    assert imported(folder) == [f"0001-{name}.patch"]


def test_a_subchart_that_the_fork_deleted_is_one_patch(tmp_path):
    held = {f"charts/db/{path}": text for path, text in DB.items()}
    folder = project(tmp_path, dict.fromkeys(held), WEB | held)
    assert imported(folder) == ["0001-Remove-charts-db.patch"]


def test_a_copy_of_the_whole_source_is_taken_too(tmp_path):
    folder = project(tmp_path, {})
    write(folder / "all", {path: f.data for path, f in disk.read_folder(folder / "up").items()})
    write(folder, {"all/charts/other/values.yaml": "a: 1\n"})
    said = chartquilt(folder, "patch.import", "--from=all").stdout
    assert "0001-Add-charts-other-values.yaml.patch" in said


@pytest.mark.parametrize(
    ("fork", "cause"),
    [
        ({"Chart.yaml": apps.chart_yaml("shop")}, "a copy of another chart: it is shop"),
        ({"Chart.yaml": None}, "the copy holds no chart"),
        (
            {"Chart.yaml": apps.chart_yaml("web", version="1.9.0"), "values.yaml": "a: 1\n"},
            "a copy of another version of web: the copy has version 1.9.0, and the source 1.0.0",
        ),
    ],
)
def test_a_stranger_is_refused_with_the_cause_and_nothing_is_written(tmp_path, fork, cause):
    folder = project(tmp_path, fork)
    before = disk.read_folder(folder)
    assert cause in chartquilt(folder, "patch.import", "--from=chart", status=1).stderr
    assert disk.read_folder(folder, skip=[folder / "build"]) == before


def test_a_renamed_fork_is_taken_once_the_source_says_so(tmp_path):
    folder = project(tmp_path, {"Chart.yaml": apps.chart_yaml("shop")}, chartNames={"web": "shop"})
    chartquilt(folder, "patch.import", "--from=chart")
    chartquilt(folder, "vendor", "--chart=shop", "--into=chart", "--check")


def test_into_takes_one_chart_and_spares_the_folder_of_another(tmp_path):
    folder = project(tmp_path, {})
    assert "--chart other | web" in chartquilt(folder, "vendor", "--into=x", status=2).stderr
    said = chartquilt(folder, "vendor", "--chart=other", "--into=chart", status=1).stderr
    assert "holds the chart web, and not other" in said


def test_what_the_settings_do_to_a_vendored_copy_is_not_imported(tmp_path):
    settings = {"version": "{version}-ours.1", "append": {"charts/web/values.yaml": "more.yaml"}}
    settings["copy"] = {"charts/web/more.yaml": "more.yaml"}
    folder = write(project(tmp_path, {}, **settings), {"more.yaml": "more: 1\n"})
    chartquilt(folder, "vendor", "--chart=web", "--into=chart")
    assert "gives chart already" in chartquilt(folder, "patch.import", "--from=chart").stderr

    for name in ("Chart.yaml", "values.yaml"):
        file = folder / "chart" / name
        file.write_text("# Edited.\n" + file.read_text())
    assert imported(folder) == ["0001-Change-Chart.yaml.patch", "0002-Change-values.yaml.patch"]


def test_a_dependency_is_taken_in_the_version_that_the_fork_has(tmp_path, monkeypatch):
    own_helm_home(tmp_path / "helm", monkeypatch)
    with http_server(tmp_path / "served") as server:
        add_charts(server.folder, "db", "1.0.0", "1.2.0", values=LINES)
        needs = [{"name": "db", "version": "1.x", "repository": server.url}]
        upstream = WEB | {"Chart.yaml": apps.chart_yaml("web", dependencies=needs)}
        held = unpack((server.folder / "db-1.0.0.tgz").read_bytes(), "")
        fork = {f"charts/db/{path}": file.data for path, file in held.items()}
        folder = project(tmp_path / "a", fork | {"charts/db/values.yaml": "a: 1\n"}, upstream)
        assert imported(folder) == ["0001-Change-charts-db-values.yaml.patch"]

        folder = project(tmp_path / "b", {"values.yaml": "a: 1\n"}, upstream)
        said = chartquilt(folder, "patch.import", "--from=chart").stderr
        assert "the copy depends on charts/web/charts/db and lacks it" in said
