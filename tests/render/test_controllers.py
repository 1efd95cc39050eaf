"""A Flux repository is judged as Flux's controllers read it."""

import os
import subprocess

import pytest
import yaml

from chartquilt import api
from chartquilt.render.chart_source import CHART_LAYER
from chartquilt.tools import binaries
from support import apps, flux
from support.cli import chartquilt, write
from support.clusters import crd
from support.flux import flux_object, kustomization, placed, repository
from support.servers import (
    add_charts,
    chart_archive,
    helm,
    http_server,
    oci_registry,
    own_helm_home,
)

MAP = apps.obj("ConfigMap", "a", data={"k": "v"})
GIT = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
OURS = "oci://registry.invalid/charts"


def said(folder, severity=None):
    found = api.validate(folder / "chartquilt.yaml", offline=True)
    wanted = (one for one in found if severity in (None, one.severity))
    return [one.message for one in wanted if one.rule != "unused-value"]


def only(folder, severity):
    (message,) = said(folder)
    assert said(folder, severity) == [message]
    return message


def listing(*resources, **more):
    return {"apps/kustomization.yaml": {"resources": list(resources), **more}}


def bootstrapped(**spec):
    source = flux_object("GitRepository", "flux-system", "flux-system", url="https://g.invalid")
    source["spec"] |= spec
    return {"cluster/sync.yaml": [source, kustomization("flux-system", "./cluster")]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({".sourceignore": "/apps/all.yaml\n"}, "which .sourceignore keeps from Flux"),
        ({"apps/.sourceignore": "all.*\n"}, "which apps/.sourceignore keeps from Flux"),
        (bootstrapped(ignore="all.yaml"), "which its source's spec.ignore keeps from Flux"),
        (bootstrapped(sparseCheckout=["./cluster", "apps/"]), None),
        (bootstrapped(sparseCheckout=["cluster"]), "spec.sparseCheckout keeps from Flux"),
        ({".sourceignore": "all.yaml\n"} | bootstrapped(ignore="!all.yaml"), None),
    ],
)
def test_an_ignored_file_does_not_reach_the_artifact(tmp_path, files, cause):
    repository(tmp_path, flux.in_default([MAP]) | listing("all.yaml") | files)
    assert cause in only(tmp_path, "error") if cause else said(tmp_path) == []


def test_pictures_are_left_out_only_where_there_is_no_ignore_rule_at_all(tmp_path):
    generator = [{"name": "logo", "files": ["logo.png"]}]
    files = listing(configMapGenerator=generator) | {"apps/logo.png": "x"}
    repository(tmp_path, flux.in_default([MAP]) | files)
    assert "which the default ignore list keeps from Flux" in only(tmp_path, "error")
    write(tmp_path, {"docs/.sourceignore": "*.md\n"})
    assert said(tmp_path) == []


@pytest.mark.parametrize("entry", ["link.yaml", "linked/all.yaml", "linked"])
def test_a_link_does_not_reach_the_artifact(tmp_path, entry):
    base = {"base/all.yaml": MAP, "base/kustomization.yaml": {"resources": ["all.yaml"]}}
    repository(tmp_path, flux.in_default([MAP]) | base | listing(entry))
    os.symlink("../base/all.yaml", tmp_path / "apps/link.yaml")
    os.symlink("../base", tmp_path / "apps/linked")
    assert "is a symbolic link" in only(tmp_path, "error")


def test_a_link_in_a_folder_without_a_kustomization_is_a_warning(tmp_path):
    repository(tmp_path, flux.in_default([MAP]) | {"base/b.yaml": apps.obj("ConfigMap", "b")})
    os.symlink("../base/b.yaml", tmp_path / "apps/b.yaml")
    assert "does not get a symbolic link" in only(tmp_path, "warning")


def test_an_unset_variable_that_breaks_its_line_is_named(tmp_path):
    pod = apps.workload("Pod", "a", container={"image": "app:${TGA}"})
    repository(tmp_path, flux.in_default([pod], postBuild={"substitute": {"TAG": "1"}}))
    assert "nothing sets ${TGA}" in only(tmp_path, "error")


def test_a_fetched_chart_is_the_one_that_flux_would_take(tmp_path, monkeypatch):
    own_helm_home(tmp_path / "helm", monkeypatch)
    with oci_registry(tmp_path) as registry:
        for version in ("1.0.0", "1.1.0+my.1"):
            (tmp_path / "db.tgz").write_bytes(chart_archive("db", version))
            helm("push", tmp_path / "db.tgz", f"oci://{registry}/charts", "--plain-http")

        def fetched(ref, layer=CHART_LAYER):
            objects = from_oci(ref, f"oci://{registry}/charts/db", layer)
            folder = repository(tmp_path / "fleet", flux.in_default(objects))
            (one,) = apps.workspace(folder).app().releases
            return one.chart.version if one.chart else one.unavailable

        assert "Helm pulls only a version or a digest" in fetched({})
        assert fetched({"semver": "1.x"}) == "1.1.0+my.1"
        assert "Flux passes over the newest" in fetched({"semver": "1.x"}, layer=None)


def test_a_file_that_the_source_ignores_is_not_built(tmp_path):
    notes = {"cluster/notes/contacts.yaml": "owner: team\n"}
    assert said(repository(tmp_path, bootstrapped(ignore="/cluster/notes/") | notes)) == []


def in_git(chart="./site", **spec):
    wanted = {"spec": {"chart": chart, "sourceRef": GIT, **spec}}
    site = {"site/Chart.yaml": apps.chart_yaml("site"), "site/templates/a.yaml": flux.SHOWS_VALUES}
    return flux.in_default([flux_object("HelmRelease", "site", chart=wanted)]) | site


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (in_git("./sight"), "its chart is at sight, which has no Chart.yaml"),
        (in_git() | {".sourceignore": "/site\n"}, "which .sourceignore keeps from Flux"),
        (in_git("/site"), "only a relative path"),
        (in_git(valuesFiles=["env/nowhere.yaml"]), "valuesFiles names"),
    ],
)
def test_a_chart_of_the_repository_must_be_there(tmp_path, files, cause):
    assert any(cause in one for one in said(repository(tmp_path, files), "error"))


@pytest.mark.parametrize("chart", ["./site", "./charts/web"])
def test_values_files_are_read_from_the_whole_repository(tmp_path, chart):
    others = {"env/a.yaml": "a: 1\n", "site/b.yaml": "b: 2\n", "site/.helmignore": "b.yaml\n"}
    repository(tmp_path, in_git(chart, valuesFiles=["./env/a.yaml", "site/b.yaml"]) | others)
    (release,) = api.render(tmp_path / "chartquilt.yaml")
    assert release.resources[0].body["data"]["values"] == '{"a":1,"b":2}'


def test_a_finding_in_a_chart_of_the_repository_has_its_line(tmp_path):
    repository(tmp_path, in_git() | {"site/templates/b.yaml": apps.as_text(MAP) + b"datum: 1\n"})
    (found,) = apps.findings(tmp_path, "schema")
    assert (found.edit.file, found.edit.line) == ("site/templates/b.yaml", 7)


def test_a_chart_of_the_repository_gets_what_its_lock_pins(tmp_path, monkeypatch):
    own_helm_home(tmp_path / "helm", monkeypatch)
    with http_server(tmp_path / "served") as server:
        add_charts(server.folder, "part", "1.0.0", "1.1.0")
        asked = {"name": "part", "version": "1.x", "repository": server.url}
        files = {
            "site/Chart.yaml": apps.chart_yaml("site", dependencies=[asked]),
            "site/Chart.lock": {"dependencies": [asked | {"version": "1.0.0"}]},
        }
        (release,) = api.render(repository(tmp_path / "fleet", in_git() | files))
    assert [one.version for one in release.release.chart.loaded.subcharts] == ["1.0.0"]


def stamped(folder, objects):
    source = {"upstream": {"path": "charts", "version": "{version}+my.1"}}
    return repository(folder, flux.in_default(objects), sources=source, repository=OURS)


def from_oci(ref, url=f"{OURS}/web", layer=CHART_LAYER):
    source, release = flux.oci_release("web", url, ref)
    source["spec"] |= {"layerSelector": {"mediaType": layer}} if layer else {}
    return [source, release]


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        (flux.release(version="1.0.0+my.1"), None),
        (flux.release(version="1.x"), None),
        (flux.release(version="1.0.0", url="https://charts.invalid"), None),
        (from_oci({"semver": "1.x", "semverFilter": "_my"}), None),
        (from_oci({"tag": "1.0.0_my.1"}, layer=None), None),
        (flux.release(version="1.0.0"), "in a registry a whole version is a tag"),
        (from_oci({"semver": "1.x"}, layer=None), "counts only under layerSelector.mediaType"),
        (from_oci({"semver": "1.x", "semverFilter": "rc"}), "match the semverFilter rc"),
        (from_oci({}), "the tag latest"),
        (from_oci({"tag": "1.0.0+my.1"}), "Helm pushes it as 1.0.0_my.1"),
        (from_oci({"semver": "1.x"}, url=f"{OURS}/web:1.0.0"), "may hold no tag"),
        (from_oci({"semver": "newest"}), "newest is no version constraint"),
        (from_oci({"tag": "1.0.0_my.1"}, layer="application/x-tar"), "no layer of this type"),
        (flux.release(chart="Web"), "only small letters"),
    ],
)
def test_which_chart_a_source_gives(tmp_path, objects, cause):
    found = said(stamped(tmp_path, objects))
    assert any(cause in one for one in found) if cause else found == []


@pytest.mark.parametrize(
    ("spec", "cause"),
    [({"type": "default"}, "needs type: oci"), ({"url": "https://a.invalid"}, "needs an oci://")],
)
def test_a_helm_repository_s_type_must_fit_its_address(tmp_path, spec, cause):
    source, release = flux.release()
    source["spec"] |= spec
    assert cause in only(repository(tmp_path, flux.in_default([source, release])), "error")


def test_an_object_needs_a_namespace_unless_its_kind_has_none(tmp_path):
    objects = [MAP, apps.obj("Namespace", "shop"), placed(apps.obj("Secret", "b"), "shop")]
    files = {"cluster/apps.yaml": kustomization("apps", "./apps"), "apps/all.yaml": objects}
    assert "has no namespace" in only(repository(tmp_path, files), "error")


def test_an_encrypted_secret_needs_decryption(tmp_path):
    secret = apps.obj("Secret", "a", stringData={"k": "ENC[AES256_GCM,data:YQ==]"}, sops={"a": 1})
    assert "has no decryption" in only(repository(tmp_path, flux.in_default([secret])), "error")
    assert (
        said(repository(tmp_path, flux.in_default([secret], decryption={"provider": "sops"}))) == []
    )


@pytest.mark.parametrize(
    ("reference", "severity"),
    [
        ({"name": "flux-sytem"}, "error"),
        ({"namespace": "shop"}, "error"),
        ({"name": "x"}, "warning"),
    ],
)
def test_a_kustomization_needs_its_source(tmp_path, reference, severity):
    repository(tmp_path, flux.in_default([MAP], sourceRef=GIT | reference) | bootstrapped())
    assert "sourceRef names GitRepository/" in only(tmp_path, severity)


def test_a_variable_s_name_must_be_one_that_flux_takes(tmp_path):
    repository(tmp_path, flux.in_default([MAP], postBuild={"substitute": {"my-zone": "a"}}))
    assert "'my-zone' cannot be the name of a variable" in only(tmp_path, "error")


@pytest.mark.parametrize(("version", "severity"), [("2.8.8", "warning"), ("2.9.0", "error")])
def test_a_variable_that_nothing_sets_fails_from_2_9(tmp_path, version, severity):
    zoned = apps.obj("ConfigMap", "a", data={"k": "zone-${ZOEN}"})
    files = flux.in_default([zoned], postBuild={"substitute": {"ZONE": "a"}})
    assert "${ZOEN}" in only(repository(tmp_path, files, target={"flux": version}), severity)


@pytest.mark.parametrize(("version", "errors"), [("2.8.8", 2), ("2.9.0", 0)])
def test_the_fields_of_2_9_are_known_from_2_9(tmp_path, version, errors):
    files = flux.in_default([MAP], ignore=[{"paths": ["/a"]}], buildMetadata=["originAnnotations"])
    assert len(said(repository(tmp_path, files, target={"flux": version}), "error")) == errors


def test_images_and_unknown_keys_come_out_as_the_flux_program_builds_them(tmp_path):
    pod = apps.workload("Pod", "a", container={"image": "app"})
    own = listing("all.yaml", images=[{"name": "app", "newTag": "v2"}], namespase="shop")
    files = flux.in_default([pod], images=[{"name": "app", "newName": "mirror/app"}]) | own

    def image(version):
        app = apps.workspace(repository(tmp_path, files, target={"flux": version})).app()
        (found,) = [one for one in app.flux.objects if one.kind == "Pod"]
        return found.body["spec"]["containers"][0]["image"]

    assert image("2.9.0") == "mirror/app:v2"
    ours = image(binaries.FLUX_VERSION)
    assert "Flux ignores the key namespase; did you mean 'namespace'?" in only(tmp_path, "warning")
    command = [binaries.flux(binaries.FLUX_VERSION).path, "build", "kustomization", "apps"]
    command += ["--path=apps", "--kustomization-file=cluster/apps.yaml", "--dry-run"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert ours == next(yaml.safe_load_all(built))["spec"]["containers"][0]["image"] == "mirror/app"


def aimed(name, deletes=False):
    body = apps.obj("ConfigMap", "any") | (
        {"$patch": "delete"} if deletes else {"data": {"x": "y"}}
    )
    return {"target": {"kind": "ConfigMap", "name": name}, "patch": apps.as_text(body).decode()}


def test_a_patch_that_matches_nothing_is_a_warning(tmp_path):
    own = listing("all.yaml", patches=[aimed("a"), aimed("gone"), aimed("b", deletes=True)])
    objects = [MAP, apps.obj("ConfigMap", "b")]
    repository(tmp_path, flux.in_default(objects, patches=[aimed("a|c"), aimed("lost")]) | own)
    assert said(tmp_path) == said(tmp_path, "warning")
    assert said(tmp_path) == [
        "the patch for kind ConfigMap, name gone matches no object, so it changes nothing",
        "Kustomization/apps: the patch for kind ConfigMap, name lost matches no object, so it "
        "changes nothing",
    ]


def test_a_patch_that_several_builds_share_needs_to_match_in_one(tmp_path):
    both = [
        kustomization(name, f"./{name}", targetNamespace="default", patches=[aimed("a")])
        for name in ("one", "two")
    ]
    files = {"cluster/all.yaml": both, "one/a.yaml": MAP, "two/b.yaml": apps.obj("Secret", "b")}
    assert said(repository(tmp_path, files)) == []


@pytest.mark.parametrize(
    ("patches", "dead"),
    [([aimed("web")], 0), ([aimed("web", deletes=True), aimed("web")], 1), ([aimed("old")], 1)],
)
def test_a_post_renderer_s_patch_that_matches_nothing_is_a_warning(tmp_path, patches, dead):
    objects = flux.release(postRenderers=[{"kustomize": {"patches": patches}}])
    found = said(repository(tmp_path, flux.in_default(objects)), "warning")
    assert ["matches no object" in one for one in found] == [True] * dead


def test_custom_resources_meet_the_crds_of_charts_and_the_rest_is_one_finding(tmp_path):
    definition = crd({"size": {"type": "integer"}})
    names = definition["spec"]
    own = apps.obj(names["names"]["kind"], "a", f"{names['group']}/v1", spec={"size": "big"})
    others = [apps.obj(kind, "a", "other.example/v1") for kind in ("Lamp", "Desk", "Bed")]
    chart = {"crds/a.yaml": definition, "templates/a.yaml": apps.obj("Rug", "a", "x.example/v1")}
    repository(tmp_path, flux.in_default([*flux.release(), own, *others]), chart)
    error, warning = apps.findings(tmp_path, "schema")
    assert "spec.size must be an integer" in error.message
    assert warning.message.startswith(
        "4 kinds not checked, as the application has no CRD\nBed in other"
    )


def test_charts_that_are_not_at_hand_are_one_finding_less_those_that_are_waived(tmp_path):
    objects = [one for name in "abc" for one in flux.release(name, f"chart-{name}")]
    waivers = [{"rule": "not-checked", "release": "c", "reason": "It is private."}]
    repository(tmp_path, flux.in_default(objects), waivers=waivers)
    (found,) = api.validate(tmp_path / "chartquilt.yaml", offline=True)
    assert found.message.splitlines()[:2] == [
        "2 releases not checked, as --offline forbids a download of the chart",
        "a, b",
    ]
    assert (found.release, found.file) == (None, None)


def test_init_finds_the_clusters_and_writes_no_demo(tmp_path):
    files = {
        "clusters/lab/flux-system/sync.yaml": kustomization("flux-system", "./clusters/lab"),
        "clusters/lab/apps.yaml": kustomization("apps", "./apps/lab"),
        "clusters/shop/apps.yaml": kustomization("apps", "./apps/shop"),
        "apps/lab/more.yaml": kustomization("more", "./more"),
        "apps/shop/kustomization.yaml": {"resources": ["../base"]},
        "apps/base/kustomization.yaml": {"resources": ["more.yaml"]},
        "apps/base/more.yaml": kustomization("more", "./more"),
        "more/a.yaml": placed(apps.obj("ConfigMap", "a"), "default"),
    }
    write(tmp_path, {path: apps.as_text(one) for path, one in files.items()})
    written = chartquilt(tmp_path, "init", "--output=flux").stdout.split()[1::2]
    folders = {name: yaml.safe_load((tmp_path / name).read_text())["manifests"] for name in written}
    assert folders == {"chartquilt.yaml": "clusters/lab", "chartquilt.shop.yaml": "clusters/shop"}
    chartquilt(tmp_path, "validate", "--strict", "--config=chartquilt.shop.yaml")
