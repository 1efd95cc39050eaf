"""Patches reach a subchart that is packed or downloaded, and every task follows."""

import json

import pytest

from chartquilt import api
from chartquilt.base import disk
from chartquilt.base.archive import write_archive
from support import apps
from support.cli import chartquilt, commit_all, git, write
from support.servers import helm, http_server, own_helm_home

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: db\ndata:\n"
MAP += "  a: x\n  b: x\n  c: x\n  d: x\n"
PATH = "charts/db/templates/map.yaml"
PATCH = apps.patch(PATH, MAP, MAP.replace("d: x", "d: patched"))


def archive(name, version, files, **fields):
    files = {"Chart.yaml": apps.chart_yaml(name, version=version, **fields)} | files
    members = ((f"{name}/{p}", t.encode() if isinstance(t, str) else t) for p, t in files.items())
    return write_archive(members)


def db(version="1.0.0", text=MAP):
    return archive("db", version, {"templates/map.yaml": text, "notes.md": "kept\n"})


def needs(repository, version="1.0.0", **more):
    return [{"name": "db", "version": version, "repository": repository, **more}]


def project(folder, files, patches=None, **source):
    source = source or {"path": "web"}
    config = {
        "app": {"name": "demo", "version": "1.0-0"},
        "output": "charts",
        "sources": {"up": source | ({"patches": "patches"} if patches else {})},
    }
    files = {f"web/{path}": text for path, text in files.items()}
    files |= {f"patches/{name}": data for name, data in (patches or {}).items()}
    return write(folder, files | {"chartquilt.yaml": apps.as_text(config), ".gitignore": "build"})


def configure(folder, text):
    file = folder / "chartquilt.yaml"
    file.write_text(file.read_text().replace("    path: web\n", f"    path: web\n    {text}\n"))


def data(folder):
    (release,) = api.render(folder / "chartquilt.yaml")
    assert release.error is None
    return [one.body["data"] for one in release.resources]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    own_helm_home(tmp_path / "helm", monkeypatch)
    with http_server(tmp_path / "repository") as server:

        def offer(archives):
            write(server.folder, archives)
            helm("repo", "index", server.folder)

        server.offer = offer
        offer({"db-1.0.0.tgz": db()})
        yield server


@pytest.fixture(params=["packed", "downloaded"])
def web(request, repository):
    files = {"Chart.yaml": apps.chart_yaml("web", dependencies=needs(repository.url))}
    files[".helmignore"] = "*.md\n"
    return files | ({"charts/db-1.0.0.tgz": db()} if request.param == "packed" else {})


def test_a_patch_reaches_it_and_the_rest_ships_as_without_one(tmp_path, web):
    plain, patched = project(tmp_path / "a", web), project(tmp_path / "b", web, {"1.patch": PATCH})
    assert data(patched)[0]["d"] == "patched"
    before, after = (apps.workspace(one).build.charts[0].files for one in (plain, patched))
    assert [path for path in {*before, *after} if before.get(path) != after.get(path)] == [PATH]
    assert "applies  1.patch" in chartquilt(patched, "patch.status").stdout
    chartquilt(patched, "vendor", "--to=out")
    assert list(disk.read_folder(patched / "out/web/charts")) == [
        "db/Chart.yaml",
        "db/notes.md",
        "db/templates/map.yaml",
    ]


def test_the_first_patch_is_made_in_the_work_tree_and_reviewed_as_its_own_doing(tmp_path, web):
    folder = project(tmp_path / "app", web)
    chartquilt(folder, "lock")
    commit_all(folder)
    chartquilt(folder, "patch.edit")
    work = folder / "build/edit/up"
    commit_all(write(work, {PATH: MAP.replace("d: x", "d: patched")}), "Patch the map")
    assert "added patches/up/0001-Patch-the-map.patch" in chartquilt(folder, "patch.save").stdout
    assert "is up to date" in chartquilt(folder, "patch.status").stdout

    review = json.loads(chartquilt(folder, "diff", "--old=HEAD", "--format=json").stdout)
    assert [(c["object"], c["patches"]) for c in review["changes"]] == [
        ("ConfigMap/db", ["0001-Patch-the-map.patch"])
    ]
    assert review["idle_sources"] == []

    commit_all(folder)
    chartquilt(folder, "patch.drop", "0001")
    review = json.loads(chartquilt(folder, "diff", "--old=HEAD", "--format=json").stdout)
    assert [(c["origin"], c["patches"]) for c in review["changes"]] == [
        ("patch", ["0001-Patch-the-map.patch"])
    ]


def test_blame_coverage_and_the_bill_of_materials_follow(tmp_path, web, repository):
    folder = project(tmp_path / "app", web, {"1.patch": PATCH})
    fields = json.loads(chartquilt(folder, "blame", "--format=json").stdout)["fields"]
    by_path = {one["path"]: one for one in fields}
    assert (by_path["data.d"]["file"], by_path["data.d"]["patches"]) == (PATH, ["1.patch"])
    assert by_path["data.a"]["edit"] is None
    assert "1 of 1 patched template line" in chartquilt(folder, "coverage").stdout
    (part,) = json.loads(chartquilt(folder, "sbom").stdout)["components"][0]["components"]
    assert part["pedigree"]["patches"][0]["diff"]["url"] == "patches/1.patch"
    is_downloaded = "charts/db-1.0.0.tgz" not in web
    assert (repository.url in json.dumps(part)) == is_downloaded


def test_a_patch_to_a_downloaded_subchart_survives_a_bump_of_its_parent(tmp_path, repository):
    newer = MAP.replace("c: x", "c: new")
    parents = {
        f"web-{own}.tgz": archive("web", own, {}, dependencies=needs(repository.url, wanted))
        for own, wanted in (("1.0.0", "1.0.0"), ("2.0.0", "1.1.0"))
    }
    repository.offer(parents | {"db-1.1.0.tgz": db("1.1.0", newer)})
    source = {"helm": repository.url, "chart": "web", "chartVersion": "1.0.0"}
    folder = project(tmp_path / "app", {}, {"1.patch": PATCH}, **source)
    chartquilt(folder, "build-helm-charts")

    (outlook,) = json.loads(chartquilt(folder, "outdated", "--format=json").stdout)["sources"]
    assert (outlook["newest"], outlook["patches"][0]["result"]) == ("2.0.0", "merged")
    chartquilt(folder, "patch.rebase", "--to=2.0.0")

    rendered = chartquilt(folder, "render", "--locked", "--offline").stdout
    assert "c: new" in rendered
    assert "d: patched" in rendered
    chartquilt(folder, "lock", "--locked")

    plain = project(tmp_path / "plain", {}, **source)
    chartquilt(plain, "lock")
    chartquilt(plain, "patch.rebase", "--to=2.0.0")
    chartquilt(plain, "lock", "--locked")


def test_a_new_version_of_the_dependency_alone_is_a_rebase(tmp_path, repository):
    web = {"Chart.yaml": apps.chart_yaml("web", dependencies=needs(repository.url, "^1.0.0"))}
    folder = project(tmp_path / "app", web, {"1.patch": PATCH})
    chartquilt(folder, "lock")
    commit_all(folder)
    repository.offer({"db-1.1.0.tgz": db("1.1.0", MAP.replace("b: x", "b: new"))})
    assert "patch.rebase --from" in chartquilt(folder, "lock", "--source=db").stderr
    chartquilt(folder, "patch.rebase", "--from=HEAD")
    assert data(folder) == [{"a": "x", "b": "new", "c": "x", "d": "patched"}]


def test_the_version_that_a_patch_asks_for_is_the_one_that_is_opened(tmp_path, web, repository):
    newer = MAP.replace("name: db", "name: newer")
    repository.offer({"db-1.1.0.tgz": db("1.1.0", newer)})
    raised = apps.chart_yaml("web", dependencies=needs(repository.url, "1.1.0"))
    patches = {"1.patch": PATCH, "2.patch": apps.patch("Chart.yaml", web["Chart.yaml"], raised)}
    rendered = chartquilt(project(tmp_path / "app", web, patches), "render").stdout
    assert "name: newer" in rendered
    assert "d: patched" in rendered


def test_a_subchart_of_a_subchart_is_reached(tmp_path):
    middle = archive("mid", "1.0.0", {"charts/db-1.0.0.tgz": db()})
    web = {"Chart.yaml": apps.chart_yaml("web"), "charts/mid-1.0.0.tgz": middle}
    patch = apps.patch(f"charts/mid/{PATH}", MAP, MAP.replace("d: x", "d: patched"))
    assert data(project(tmp_path, web, {"1.patch": patch}))[0]["d"] == "patched"


def test_a_subchart_that_a_patch_adds_is_not_downloaded(tmp_path):
    web = {"Chart.yaml": apps.chart_yaml("web", dependencies=needs("https://charts.invalid"))}
    patch = apps.patch("charts/db/Chart.yaml", "", apps.chart_yaml("db")) + apps.patch(
        PATH, "", MAP
    )
    folder = project(tmp_path, web, {"1.patch": patch})
    assert "name: db" in chartquilt(folder, "render", "--offline").stdout


def test_an_error_names_the_dependency(tmp_path):
    web = {"Chart.yaml": apps.chart_yaml("web", dependencies=needs("https://charts.invalid"))}
    for name, patches in (("plain", None), ("patched", {"1.patch": PATCH})):
        folder = project(tmp_path / name, web, patches)
        said = chartquilt(folder, "render", "--offline", status=1).stderr
        assert "web depends on db 1.0.0: --offline forbids" in said
    said = chartquilt(tmp_path / "plain", "patch.edit", "--offline").stderr
    assert "charts/db is not in the work tree" in said
    assert git(tmp_path / "plain/build/edit/up", "ls-files") == "Chart.yaml"


def test_a_path_through_an_alias_is_explained(tmp_path):
    about = apps.chart_yaml("web", dependencies=needs("", alias="store"))
    web = {"Chart.yaml": about, "charts/db-1.0.0.tgz": db(), "templates/map.yaml": MAP}
    folder = project(tmp_path, web, {"1.patch": PATCH.replace(b"/db/", b"/store/")})
    said = chartquilt(folder, "render", status=1).stderr
    assert "not by an alias" in said
    assert "-p1" not in said


@pytest.mark.parametrize(
    ("held", "glob"),
    [
        ({}, "charts/db"),
        ({"charts/db-1.0.0.tgz": db()}, "charts/db"),
        ({"charts/db-1.0.0.tgz": db()}, "charts/*.tgz"),
        ({"charts/db/Chart.yaml": apps.chart_yaml("db")}, "charts/db"),
    ],
)
def test_exclude_keeps_it_out_and_a_finding_says_that_helm_misses_it(tmp_path, held, glob):
    web = {"Chart.yaml": apps.chart_yaml("web", dependencies=needs("https://charts.invalid"))}
    folder = project(tmp_path, web | held)
    configure(folder, f"exclude: [{glob}]")
    chartquilt(folder, "vendor", "--to=out", "--offline")
    assert list(disk.read_folder(folder / "out/web")) == ["Chart.yaml"]
    found = api.validate(folder / "chartquilt.yaml", offline=True)
    (error,) = [one for one in found if one.severity == "error"]
    assert "missing in charts/ directory: db" in error.message


def test_excluding_a_stale_copy_gets_the_version_that_fits(tmp_path, repository):
    about = apps.chart_yaml("web", dependencies=needs(repository.url))
    folder = project(tmp_path / "app", {"Chart.yaml": about, "charts/db-0.9.0.tgz": db("0.9.0")})
    configure(folder, "exclude: [charts/db-0.9.0.tgz]")
    assert apps.workspace(folder).build.charts[0].subcharts["db"].version == "1.0.0"


def test_a_patch_to_one_copy_of_a_library_is_told_of_the_other(tmp_path):
    helper = '{{- define "kit.x" }}a{{ end }}\n'
    kit = {"Chart.yaml": apps.chart_yaml("kit", type="library"), "templates/_x.tpl": helper}
    needy = {"Chart.yaml": apps.chart_yaml("web", "kit")}
    charts = {
        "web": needy | {f"charts/kit/{path}": text for path, text in kit.items()},
        "api": {"Chart.yaml": apps.chart_yaml("api", "kit")},
    }
    files = {f"charts/kit/{path}": text for path, text in kit.items()}
    files["patches/1.patch"] = apps.patch(
        "kit/templates/_x.tpl", helper, helper.replace("}a", "}b")
    )
    (found,) = apps.findings(apps.project(tmp_path, charts, files), "series")
    assert found.message == "1.patch changes one copy of kit, and not web/charts/kit"

    source = {"path": "charts", "patches": "patches", "exclude": ["web/charts/kit"]}
    apps.project(tmp_path, charts, files, sources={"upstream": source})
    assert apps.findings(tmp_path, "series") == []
    (web,) = [one for one in apps.workspace(tmp_path).build.charts if one.name == "web"]
    assert b"}b" in web.files["charts/kit/templates/_x.tpl"].data
