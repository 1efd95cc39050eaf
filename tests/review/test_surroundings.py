"""A release changes when what it sees of the cluster does, though its own files stay."""

import pytest

from support import apps
from support.cli import chartquilt, commit_all, git, write

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {v: {{ %s | quote }} }\n"
ASKS = MAP % ("web", '.Capabilities.APIVersions.Has "watch.example/v1"')
CRD = apps.obj(
    "CustomResourceDefinition",
    "monitors.watch.example",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "watch.example",
        "scope": "Namespaced",
        "names": {"kind": "Monitor", "plural": "monitors"},
        "versions": [{"name": "v1", "served": True, "storage": True}],
    },
)


def fields_of(result, name):
    changes = [change for change in result["changes"] if change["object"] == name]
    return [(f["old"], f["new"], f["patches"]) for change in changes for f in change["fields"]]


@pytest.mark.parametrize("folder", ["templates", "crds"])
def test_a_patch_that_brings_a_crd_is_named_for_another_release_s_change(tmp_path, diff, folder):
    patches = {
        "patches/1.patch": apps.patch("ops/README.md", "", "Words.\n"),
        "patches/2.patch": apps.patch(f"ops/{folder}/crd.yaml", "", apps.as_text(CRD).decode()),
    }
    apps.project(tmp_path, {"web": {"templates/c.yaml": ASKS}, "ops": {}}, patches)
    for request in ({}, {"releases": ["web"]}, {"patch": "2.patch"}):
        result = diff(tmp_path, **request)
        assert fields_of(result, "ConfigMap/web") == [("false", "true", ["2.patch"])]


def test_an_object_that_a_release_looks_up_changes_it(tmp_path, diff):
    reads = MAP % ("web", '(lookup "v1" "ConfigMap" "demo" "site").data.mode')
    site = apps.obj("ConfigMap", "site", data={"mode": "old"})
    site["metadata"]["namespace"] = "demo"
    charts, target = {"web": {"templates/c.yaml": reads}}, {"objects": ["site.yaml"]}
    commit_all(apps.project(tmp_path, charts, {"site.yaml": site}, target=target))
    write(tmp_path, {"site.yaml": apps.as_text(site | {"data": {"mode": "new"}})})
    assert fields_of(diff(tmp_path, old="HEAD"), "ConfigMap/web") == [("old", "new", [])]


@pytest.fixture
def bumped(tmp_path):
    """A project whose last commit moves its submodule to a chart with an error."""
    upstream, project = tmp_path / "upstream", tmp_path / "project"
    files = {"web/Chart.yaml": apps.chart_yaml("web"), "web/templates/c.yaml": MAP % ("web", 1)}
    commit_all(write(upstream, files))
    sources = {"own": {"path": "charts"}, "upstream": {"path": "vendor"}}
    releases = {"web": {}, "db": {}}
    apps.project(project, {"db": {}}, sources=sources, releases=releases)
    git(project, "init", "-q")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", upstream, "vendor")
    commit_all(project)
    commit_all(write(upstream, {"web/templates/c.yaml": MAP % ("web", 2) + "dta: {}\n"}))
    git(project / "vendor", "pull", "-q")
    commit_all(project)
    return project


def shallow_clone(project):
    clone = project.with_name("clone")
    remote = f"file://{project.with_name('upstream')}"
    git(project, "clone", "-q", project, clone)
    git(clone, "config", "submodule.vendor.url", remote)
    git(clone, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--depth=1")
    return clone


@pytest.mark.parametrize("is_shallow", [False, True])
def test_a_submodule_is_read_at_the_commit_that_the_revision_names(
    bumped, diff, empty_cache, is_shallow
):
    project = shallow_clone(bumped) if is_shallow else bumped
    assert ("1", "2", []) in fields_of(diff(project, old="HEAD~1"), "ConfigMap/web")
    assert "dta" in chartquilt(project, "validate", "--since=HEAD~1", status=1).stdout


def test_a_submodule_commit_that_cannot_be_had_leaves_its_releases_not_compared(
    bumped, diff, empty_cache
):
    clone = shallow_clone(bumped)
    bumped.with_name("upstream").rename(bumped.with_name("gone"))
    (unknown,) = diff(clone, old="HEAD~1")["unrendered"]
    assert (unknown["release"], unknown["compared"]) == ("web", False)
    assert "the submodule vendor lacks commit" in unknown["reason"]
    printed = chartquilt(clone, "diff", "--old=HEAD~1", "--exit-code", status=1).stdout
    assert "web is not compared" in printed
    assert "dta" in chartquilt(clone, "validate", "--since=HEAD~1", status=1).stdout


def test_a_chart_is_not_built_without_a_submodule_that_is_not_checked_out(tmp_path):
    commit_all(apps.project(tmp_path, {"web": {}}, {".gitmodules": ""}))
    (tmp_path / "charts/web/crds").mkdir()
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},charts/web/crds")
    said = chartquilt(tmp_path, "build-helm-charts", status=1).stderr
    assert "charts/web/crds is a git submodule" in said
