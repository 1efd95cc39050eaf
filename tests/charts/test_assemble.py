import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.charts.chart import archive
from chartquilt.charts.read import pack, read_chart
from chartquilt.outputs.vendor import chart_files
from support import apps
from support.charts import assembled, chart, link, tree


def packed(name, *dependencies, **settings):
    return pack(name, tree(chart("", *dependencies, name=name, **settings)))


def needs(name, version="*", repository=""):
    return {"name": name, "version": version, "repository": repository}


def subcharts(app):
    return [(one.name, one.version) for one in read_chart(archive(app), "app.tgz").subcharts]


@pytest.mark.parametrize(
    ("files", "settings", "folders"),
    [
        (chart("", name="a") | chart("examples/b"), {}, [""]),
        (chart("a") | chart("a-b") | chart("a/ci/c") | chart("more/d"), {}, ["a-b", "a", "more/d"]),
        (chart("a") | chart(".pc/0001.patch/a"), {}, ["a"]),
        (chart("a") | chart("b") | chart("c"), {"charts": ["./c/", "a", "c"]}, ["c", "a"]),
        (chart("", name="a"), {"charts": ["."]}, [""]),
        (chart("a"), {"charts": []}, []),
    ],
)
def test_a_source_gives_its_listed_charts_else_all_that_it_holds(files, settings, folders):
    assert [one.folder for one in assembled(files, **settings).values()] == folders


@pytest.mark.parametrize(
    "repository",
    ["", "file://../lib", "http://localhost:8879/charts", "http://127.0.0.1/c", "http://[::1]:1/"],
)
def test_a_local_dependency_comes_from_any_of_the_projects_sources(repository):
    others = {"other": chart("deep/folder", name="lib") | chart("two", name="lib", version="2.0.0")}
    app = assembled(chart("app", needs("lib", "^1", repository)), others=others)["app"]
    assert subcharts(app) == [("lib", "1.0.0")]
    assert app.origin("charts/lib/Chart.yaml") == ("other", "deep/folder/Chart.yaml")


def test_a_file_dependency_is_found_where_it_points_though_it_is_not_listed():
    files = chart("app", needs("lib", "*", "file://../libs/one")) | chart("libs/one", name="lib")
    charts = assembled(files, charts=["app"], others={"other": chart("lib", version="9.0.0")})
    assert subcharts(charts["app"]) == [("lib", "1.0.0")]


def test_a_subchart_that_is_already_there_is_kept():
    files = chart("app", "lib") | chart("lib", version="2.0.0")
    app = assembled(files | {"app/charts/lib-1.0.0.tgz": packed("lib")})["app"]
    assert subcharts(app) == [("lib", "1.0.0")]
    assert app.origin("charts/lib/Chart.yaml") == ("up", "app/charts/lib-1.0.0.tgz")


@pytest.mark.parametrize("repository", ["", "https://charts.example"])
@pytest.mark.parametrize(
    "old", [chart("app/charts/old", name="lib"), {"app/charts/lib-1.0.0.tgz": packed("lib")}]
)
def test_a_subchart_that_misses_its_constraint_is_supplied_anew(old, repository):
    files = chart("app", needs("lib", "2.0.0", repository)) | chart("lib", version="2.0.0") | old
    app = assembled(files, download=lambda *_: packed("lib", version="2.0.0"))["app"]
    assert subcharts(app) == [("lib", "2.0.0")]
    vendored = chart_files(app, {"up": tree(files)})
    assert {path.split("/")[1] for path in vendored if path.startswith("charts/")} == {"lib"}


def test_a_subchart_stays_for_the_alias_that_it_still_serves():
    both = needs("lib", "^1") | {"alias": "old"}, needs("lib", "^2")
    files = chart("app", *both) | chart("app/charts/lib") | chart("lib", version="2.0.0")
    assert sorted(subcharts(assembled(files)["app"])) == [("lib", "1.0.0"), ("lib", "2.0.0")]


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'7' * 64}\nsize 91234\n"
HOLLOW = {"files/a.json": POINTER, "crds/.chartquilt-submodule": "1" * 40}


def test_a_pointer_or_submodule_that_is_not_packaged_does_no_harm():
    files = chart("app", files=HOLLOW | {".helmignore": "crds/\n*.json"}) | {"logo.png": POINTER}
    assert list(assembled(files)["app"].files) == [
        ".helmignore",
        "Chart.yaml",
        "templates/all.yaml",
    ]


def test_a_subcharts_folder_gets_its_own_dependencies():
    files = chart("app") | chart("app/charts/sub", "lib") | chart("lib")
    app = assembled(files)["app"]
    assert app.origin("charts/sub/charts/lib/Chart.yaml") == ("up", "lib/Chart.yaml")


def test_any_other_dependency_is_downloaded_and_taken_as_it_is():
    wanted = ("db", "~1.0", "oci://registry.example/charts")
    archives = {wanted: packed("db", "absent", files=chart("charts/inner"))}
    app = assembled(chart("app", needs(*wanted)), download=lambda *key: archives[key])["app"]
    assert "charts/db/charts/inner/Chart.yaml" in app.files
    assert app.origin("charts/db/charts/inner/Chart.yaml") is None
    assert app.origins == {("up", "app/Chart.yaml"), ("up", "app/templates/all.yaml")}


@pytest.mark.parametrize(
    ("stamp", "constraint", "top", "embedded"),
    [
        ("2026.1.0", ">=0.1.0", "2026.1.0", "2026.1.0"),
        ("{version}+STX.3", "1.0.0", "1.0.0+STX.3", "1.0.0+STX.3"),
        ("2026.1.0", "^1", "2026.1.0", "1.0.0"),
        ("25.09-1", ">=0.1.0", "25.09-1", "1.0.0"),
    ],
)
def test_a_stamp_reaches_a_subchart_unless_it_breaks_the_constraint(
    stamp, constraint, top, embedded
):
    charts = assembled(chart("app", needs("lib", constraint)) | chart("lib"), version=stamp)
    assert [one.file_name for one in charts.values()] == [f"app-{top}.tgz", f"lib-{top}.tgz"]
    assert read_chart(archive(charts["app"]), "app.tgz").version == top
    assert subcharts(charts["app"]) == [("lib", embedded)]


def test_tokens_are_replaced_once_in_each_values_file_and_nowhere_else():
    own = dict.fromkeys(["values.yaml", "files/values.yaml"], "os: @OS@")
    files = chart("app", "lib", files=own) | chart("lib", files=own)
    app = assembled(files, tokens={"@OS@": "x@OS@"})["app"]
    for folder in ("", "charts/lib/"):
        assert app.files[f"{folder}values.yaml"].data == b"os: x@OS@"
        assert app.files[f"{folder}files/values.yaml"].data == b"os: @OS@"


def test_origins_hold_what_reached_the_chart_and_no_more():
    own = {".helmignore": "*.md", "a.md": "", "b.md": link("/gone"), "f": link("../common/f")}
    files = chart("app", "lib", files=own) | chart("lib") | chart("unused") | {"common/f": ""}
    app = assembled(files)["app"]
    assert app.origin("f") == ("up", "common/f")
    assert app.origin("a.md") is None
    expected = {*chart("app"), *chart("lib"), "app/.helmignore", "app/f", "common/f"}
    assert app.origins == {("up", path) for path in expected}


def test_a_chart_with_three_subcharts_has_one_digest(tmp_path, monkeypatch):
    files = chart("app", "c", "a", "b") | chart("a") | chart("b") | chart("c")
    results = set()
    for attempt, order in enumerate([files, dict(reversed(files.items())), files]):
        monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / str(attempt)))
        results.add(archive(assembled(order)["app"]))
    [data] = results
    assert data[4:8] == bytes(4)  # gzip's time
    assert archive(assembled(files | {"a/values.yaml": "new: 1"})["app"]) != data


def with_file(path, content):
    return chart("app", files={path: content})


def with_metadata(text):
    return with_file("Chart.yaml", f"name: app\nversion: 1.0.0\n{text}")


REFUSED = {
    "no-chart": ({"README.md": ""}, "sources.up holds no chart"),
    "twins": (chart("a") | chart("b", name="a"), "two charts are both a 1.0.0\n  up/a\n  up/b"),
    "cycle": (
        chart("a", "b") | chart("b", "c") | chart("c", "b"),
        "up/c/Chart.yaml: c closes a cycle of dependencies: b -> c -> b",
    ),
    "own-dependency": (chart("a", "a"), "cycle of dependencies: a -> a"),
    "missing": (
        chart("app", "toolkt") | chart("toolkit"),
        "app depends on toolkt >=0.1.0, which no source supplies; did you mean 'toolkit'?",
    ),
    "outside": (chart("app", needs("lib", "*", "file://../../lib")), "which no source supplies"),
    "too-old": (chart("app", needs("lib", "^2")) | chart("lib"), "up/lib has version 1.0.0"),
    "unfit-subchart": (
        chart("app", needs("lib", "^2")) | chart("app/charts/lib"),
        "app depends on lib ^2, which no source supplies\n  charts/ holds lib 1.0.0",
    ),
    "hollow": (
        chart("app", files=HOLLOW | {".helmignore": ".c*"}),
        "up/app/crds is a git submodule\n  up/app/files/a.json is a Git LFS pointer",
    ),
    "link-to-pointer": (with_file("f", link("../x")) | {"x": POINTER}, "up/x is a Git LFS pointer"),
    "bad-constraint": (chart("app", needs("lib", "new")), "'new', which is no version constraint"),
    "folder-and-stale-archive": (
        chart("app", "lib", files={"charts/lib-0.9.0.tgz": packed("lib", version="0.9.0")})
        | chart("app/charts/lib"),
        "up/app/charts/lib has version 1.0.0\n  up/app/charts/lib-0.9.0.tgz has version 0.9.0",
    ),
    "stray-in-charts": (with_file("charts/README.md", ""), "up/app/charts/README.md: not a chart"),
    "damaged-archive": (with_file("charts/a.tgz", packed("a")[:50]), "up/app/charts/a.tgz: not a"),
    "reincluded-file": (
        with_file(".helmignore", "# docs\ndocs/\n!docs/keep.md\n"),
        "up/app/.helmignore:3: '!docs/keep.md' leaves Chart.yaml out",
    ),
    "double-star": (with_file(".helmignore", "#\r**/a"), ".helmignore:2: Helm does not support **"),
    "bad-pattern": (with_file(".helmignore", "[a"), ".helmignore:1: '[a' is not a valid pattern"),
    "link-leaves": (with_file("f", link("../../x")), "up/app/f: symbolic link leads outside"),
    "link-absolute": (with_file("f", link("/x")), "up/app/f: symbolic link leads outside"),
    "link-dangles": (with_file("f", link("x")), "up/app/f: symbolic link leads to app/x, which"),
    "link-to-parent": (with_file("f", link("..")), "up/app/f: symbolic links form a loop"),
    "large-file": (with_file("big", bytes(5 * 2**20 + 1)), "up/app/big: Helm loads no chart with"),
    "large-chart": (
        chart("app", files={"a": bytes(5 * 2**20), **{f"b{n}": link("a") for n in range(20)}}),
        "up/app: the chart is larger than the limit",
    ),
    "deep": (
        {k: v for n in range(40) for k, v in chart(f"c{n}", f"c{n + 1}").items()},
        "subcharts nest deeper than the limit",
    ),
    "no-version": (with_file("Chart.yaml", "name: app"), "Chart.yaml:1: version is required"),
    "empty-metadata": (with_file("Chart.yaml", ""), "up/app/Chart.yaml: name is required"),
    "bad-version": (chart("app", version="1.0.0.0"), "'1.0.0.0' is not a semantic version"),
    "path-as-name": (chart("app", name="../x"), "name cannot be '../x'"),
    "bad-type": (with_metadata("type: tool"), "Chart.yaml:3: type must be application or library"),
    "bad-shape": (with_metadata("keywords: a"), "Chart.yaml:3: keywords must be a list"),
    "null-entry": (with_metadata("dependencies: [~]"), "dependencies[0] must be a map"),
    "bad-alias": (with_metadata("dependencies: [{name: a, alias: a.b}]"), "alias may hold only"),
    "repeated": (
        with_file("requirements.yaml", "dependencies:\n- name: a\n- name: a"),
        "requirements.yaml:3: dependencies[1] repeats the name or alias 'a'",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_packaged_is_refused_with_its_place(case):
    files, message = REFUSED[case]
    with pytest.raises(ChartquiltError) as raised:
        assembled(files)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"charts": ["nvoa"]}, "names nvoa, where there is no Chart.yaml; did you mean 'nova'?"),
        ({"charts": ["openstack-helm-1.0/nova"]}, "did you mean 'nova'?"),
        ({"charts": ["../nova"]}, "lies outside the source"),
        ({"version": "{version}.1"}, "gives nova '1.0.0.1', which is not a semantic version"),
    ],
)
def test_a_wrong_setting_is_a_usage_error(settings, message):
    with pytest.raises(ChartquiltError, match=r"chartquilt\.yaml:\d+: sources\.up") as raised:
        assembled(chart("nova"), **settings)
    assert message in str(raised.value)
    assert raised.value.status == 2


def test_a_chart_at_the_root_is_offered_for_its_lost_folder():
    with pytest.raises(ChartquiltError, match="the source's root is the chart"):
        assembled(chart("", name="nova"), charts=["nova"])


@pytest.mark.parametrize(
    ("app_version", "stamp", "is_misread"),
    [
        ("1.20", {}, True),
        ("'1.20'", {}, False),
        ("1.21", {}, False),
        ("1.20", {"appVersion": "2"}, False),
    ],
)
def test_a_version_that_loses_a_digit_is_named(tmp_path, capsys, app_version, stamp, is_misread):
    text = f"apiVersion: v2\nname: web\nversion: 1.0.0\nappVersion: {app_version}\n"
    sources = {"upstream": {"path": "charts"} | stamp}
    apps.tarball(apps.project(tmp_path, {"web": {"Chart.yaml": text}}, sources=sources))
    warning = "charts/web/Chart.yaml:4: Helm reads appVersion 1.20 as 1.2\n"
    said = capsys.readouterr().err
    assert warning in said if is_misread else said == ""
