"""A git revision against the working tree."""

import hashlib
import re

import pytest

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError, UsageError
from support import apps
from support.cli import chartquilt, commit_all, git, write

GAP = "  # nothing\n" * 7


def template(up="1", one="1", two="1"):
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n"
    value = "  value: v{{ .Values.value }}\n"
    return f"{head}  up: v{up}\n  one: v{one}\n{GAP}  two: v{two}\n{GAP}{value}"


def patch(chart="web", base=None, **changes):
    base = base or {}
    return apps.patch(f"{chart}/templates/c.yaml", template(**base), template(**base | changes))


def causes(result):
    return {
        field["path"]: field["patches"] or field["origin"]
        for change in result["changes"]
        for field in change["fields"]
    }


@pytest.fixture
def project(tmp_path):
    charts = {name: {"templates/c.yaml": template()} for name in ("web", "db")}
    files = {"patches/1.patch": patch(one="2"), "patches/2.patch": patch("db", one="2")}
    folder = apps.project(
        tmp_path / "répo sitory/app", charts, files | {"values/web.yaml": "value: 1"}
    )
    commit_all(folder.parent)
    return folder


def test_an_unchanged_project_diffs_empty_without_helm(project, diff, empty_cache, capsys):
    with settings.override(verbose=True):
        result = diff(project, old="HEAD")
    assert not any(value for value in result.values() if isinstance(value, list))
    assert " template " not in capsys.readouterr().err


def test_a_revisions_lfs_file_is_compared_by_its_content(project, diff):
    digest = hashlib.sha256(template().encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 1\n"
    commit_all(write(project, {"charts/web/templates/c.yaml": pointer}).parent)
    write(project.parent, {f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}": template()})
    write(project, {"charts/web/templates/c.yaml": template(two="2")})
    assert list(causes(diff(project, old="HEAD"))) == ["data.two"]


def test_an_edited_patch_renders_only_its_release_and_the_checkout_stays(
    project, diff, empty_cache, capsys
):
    apps.findings(project)
    write(project, {"patches/1.patch": patch(one="3")})
    before = git(project, "status", "--porcelain", "--ignored"), git(project, "reflog")
    with settings.override(verbose=True):
        result = diff(project, old="HEAD")
    assert causes(result) == {"data.one": ["1.patch"]}
    runs = [line for line in capsys.readouterr().err.splitlines() if " template " in line]
    assert {line.split()[-2] for line in runs} == {"web"}
    assert (git(project, "status", "--porcelain", "--ignored"), git(project, "reflog")) == before


def test_each_change_is_laid_to_a_patch_upstream_the_values_or_the_manifest(project, diff):
    config = (project / "chartquilt.yaml").read_text()
    edits = {
        "patches/1.patch": None,
        "patches/3.patch": patch(two="2"),
        "charts/web/templates/c.yaml": template() + "  new: upstream\n",
        "values/web.yaml": "value: 2",
        "chartquilt.yaml": config.replace("db: {}", "db: {spec: {timeout: 7m}}").replace(
            "1.0-0", "2.0-0"
        ),
    }
    commit_all(write(project, edits).parent)
    result = diff(project, old="HEAD~1", new="HEAD")
    assert causes(result) == {
        "data.one": ["1.patch"],
        "data.two": ["3.patch"],
        "data.new": "upstream",
        "data.value": "values",
        "values.value": "values",
        "spec.timeout": "manifest",
        "app_version": "manifest",
    }
    assert [(p["name"], p["change"]) for p in result["patches"]] == [
        ("1.patch", "removed"),
        ("3.patch", "added"),
    ]


@pytest.mark.parametrize(
    ("one", "expected"),
    [("2", {"data.up": "upstream"}), ("3", {"data.up": "upstream", "data.one": ["1.patch"]})],
)
def test_after_a_rebase_a_patch_is_named_only_for_what_it_does_anew(project, diff, one, expected):
    rebased = patch(base={"up": "2"}, one=one)
    write(project, {"charts/web/templates/c.yaml": template(up="2"), "patches/1.patch": rebased})
    assert causes(diff(project, old="HEAD")) == expected


def test_an_edit_that_only_the_new_values_switch_on_is_laid_to_its_patch(project, diff):
    edited = patch(one="{{ if .Values.more }}9{{ else }}2{{ end }}")
    write(project, {"patches/1.patch": edited, "values/web.yaml": "{value: 1, more: true}"})
    result = diff(project, old="HEAD")
    assert causes(result) == {"data.one": ["1.patch"], "values.more": "values"}
    assert [one["effect"] for one in result["patches"]] == ["changes"]


def test_a_renumbered_patch_is_no_change(project, diff):
    (project / "patches/1.patch").rename(project / "patches/0.patch")
    result = diff(project, old="HEAD")
    assert (result["changes"], result["patches"]) == ([], [])


def test_files_beside_the_project_come_from_the_revision_and_others_from_the_disk(
    tmp_path, diff, capsys
):
    releases = {"web": {"values": "../shared/web.yaml"}, "db": {"values": "../../outside.yaml"}}
    charts = {name: {"templates/c.yaml": template()} for name in releases}
    files = {"../shared/web.yaml": "value: 1", "../../outside.yaml": "value: 1"}
    files |= {".gitignore": "charts\n"}
    (tmp_path / "top/app").mkdir(parents=True)
    folder = apps.project(tmp_path / "top/app", charts, files, releases=releases)
    commit_all(folder.parent)
    write(folder, {"../shared/web.yaml": "value: 2", "../../outside.yaml": "value: 2"})
    assert {change["release"] for change in diff(folder, old="HEAD")["changes"]} == {"web"}
    assert "charts is not in revision HEAD" in capsys.readouterr().err


def test_a_release_that_goes_takes_its_objects_along(project, diff):
    config = project / "chartquilt.yaml"
    config.write_text(config.read_text().replace("  db: {}\n", ""))
    found = {(c["object"], c["change"], c["origin"]) for c in diff(project, old="HEAD")["changes"]}
    assert {
        ("ConfigMap/c", "removed", "manifest"),
        ("HelmRelease/db", "removed", "manifest"),
    } <= found


@pytest.mark.parametrize("name", ["nowhere", "--all", "HEAD\nHEAD", ""])
def test_an_unknown_revision_is_wrong_usage(project, diff, name):
    with pytest.raises(UsageError, match="is not a tarball, a git revision or upstream"):
        diff(project, old=name)


def test_a_revision_from_before_the_project_is_named(tmp_path, diff):
    commit_all(tmp_path)
    with pytest.raises(UsageError, match=r"revision HEAD has no chartquilt\.yaml, nor charts"):
        diff(apps.project(tmp_path, {"web": {}}), old="HEAD")


def test_a_fork_from_before_its_import_is_not_taken_for_upstream(tmp_path, diff):
    apps.project(tmp_path, {"web": {"templates/c.yaml": template()}}, {"patches/1.patch": patch()})
    later = {name: (tmp_path / name).read_text() for name in ("chartquilt.yaml", "patches/1.patch")}
    write(tmp_path, {**dict.fromkeys(later), "fork/Chart.yaml": "name: web\n"})
    commit_all(tmp_path)
    write(tmp_path, later | {"patches/1.patch": patch(one="2")})
    with pytest.raises(UsageError, match="and no patches, but a chart in fork"):
        diff(tmp_path, old="HEAD")
    said = chartquilt(tmp_path, "validate", "--since=HEAD", "--format=github")
    assert "no upgrade is checked" in said.stdout
    assert "0 errors, 1 warning" in said.stderr


def test_a_patch_mended_to_give_the_same_files_is_not_said_to_change_none(project, diff):
    mended = patch(base={"one": "8"}, one="2")
    write(project, {"charts/web/templates/c.yaml": template(one="8"), "patches/1.patch": mended})
    result = diff(project, old="HEAD")
    assert result["changes"] == []
    assert "come out as before" in result["patches"][0]["note"]


@pytest.mark.parametrize("show", [False, True])
def test_a_hunk_that_does_not_apply_shows_no_credential(project, diff, show):
    hunk = apps.patch("web/values.yaml", "a: 1\npassword: hunter\n", "a: 2\npassword: hunter\n")
    values = "a: 1\npassword: two hunters\n"
    write(project, {"patches/3.patch": hunk, "charts/web/values.yaml": values})
    with pytest.raises(ChartquiltError, match="password") as caught:
        diff(project, show_secrets=show)
    assert ("hunter" in str(caught.value)) == show


@pytest.mark.parametrize("gone", ["object", "field"])
def test_what_upstream_removes_is_laid_to_it_though_a_patch_had_changed_it(project, diff, gone):
    kept = None if gone == "object" else template().replace("  one: v1\n", "")
    write(project, {"charts/web/templates/c.yaml": kept, "patches/1.patch": None})
    assert set(causes(diff(project, old="HEAD")).values()) == {"upstream"}


@pytest.mark.parametrize(("version", "expected"), [("", [None, "web"]), ("{version}+2", [None])])
def test_a_chart_that_changes_and_keeps_its_version_is_a_warning(project, diff, version, expected):
    config = project / "chartquilt.yaml"
    stamped = config.read_text().replace("    path:", f"    version: '{version}'\n    path:")
    write(
        project, {"patches/1.patch": patch(one="3")} | ({config.name: stamped} if version else {})
    )
    found = diff(project, old="HEAD")["findings"]
    # The finding without a release is for the application's own version.
    assert [one["release"] for one in found] == expected
    assert all((one["rule"], one["severity"]) == ("version-reuse", "warning") for one in found)
    assert diff(project)["findings"] == []


def test_pods_restart_where_flux_installs_a_release_anew(tmp_path, diff):
    charts = {"web": {"templates/d.yaml": apps.workload("Deployment", "d")}}
    commit_all(apps.project(tmp_path, charts, releases={"web": {}}))
    apps.project(tmp_path, charts, releases={"web": {"spec": {"releaseName": "other"}}})
    (restart,) = diff(tmp_path, old="HEAD")["restarts"]
    assert restart["reason"] == "a new install, as the release name changes"


@pytest.mark.parametrize("is_absolute", [True, False])
def test_a_path_that_no_revision_decides_is_named(tmp_path, is_absolute):
    write(tmp_path, {"own.yaml": "value: 1"})
    path = str(tmp_path / "own.yaml") if is_absolute else "../own.yaml"
    charts = {"web": {"templates/c.yaml": template()}}
    commit_all(apps.project(tmp_path / "app", charts, releases={"web": {"values": path}}))
    said = chartquilt(tmp_path / "app", "diff", "--old=HEAD").stderr
    assert f"git has no history of {path}, so both sides" in said


def test_a_plain_password_is_masked_unless_an_image_has_that_name(tmp_path):
    args = ["login {{ .Values.a.password }}"]
    pod = apps.workload("Pod", "db", container={"image": "postgres:16", "args": args})
    values = {"a": {"password": "sunshine"}, "b": {"password": "postgres"}}
    commit_all(apps.project(tmp_path, {"web": {"values.yaml": values}}))
    write(tmp_path, {"charts/web/templates/a.yaml": apps.as_text(pod)})
    for command in (["diff", "--old=HEAD"], ["blame"]):
        shown = chartquilt(tmp_path, *command).stdout
        assert "login (masked)" in shown
        assert re.search(r"image: .?postgres:16", shown)
