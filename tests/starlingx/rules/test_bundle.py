import pytest

from support import apps
from support.tarballs import findings_in, repacked

RELEASE = "fluxcd-manifests/web/helmrelease.yaml"
ROOT = "fluxcd-manifests/kustomization.yaml"
REPOSITORY = "fluxcd-manifests/base/helmrepository.yaml"
STATIC = "fluxcd-manifests/web/web-static-overrides.yaml"
NAMED = 'app_name: demo\napp_version: "1.0-0"\n'
METADATA = NAMED + 'supported_k8s_version: {minimum: "1.32"}\n'


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    charts = {"web": {"templates/a.yaml": apps.obj("ConfigMap", "a")}}
    return apps.workspace(apps.project(tmp_path_factory.mktemp("app"), charts)).application


def messages(data, **how):
    found = findings_in(data, **how)
    return [f.message for f in found if (f.rule, f.severity) == ("bundle", "error")]


def test_a_sound_tarball_has_no_finding_with_or_without_checksums(bundle):
    assert findings_in(repacked(bundle, {}, checksums=True)) == ()
    assert findings_in(repacked(bundle, {})) == ()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metadata.yaml": None}, "metadata.yaml is missing"),
        ({"metadata.yaml": "a: [\n"}, "metadata.yaml is not valid YAML"),
        ({"metadata.yaml": NAMED}, "supported_k8s_version is required"),
        ({"metadata.yaml": METADATA.replace('"1.32"', "1.32")}, "minimum must be a quoted version"),
        ({"metadata.yaml": METADATA.replace('"1.0-0"', "1.0")}, "app_version must be text"),
        ({"metadata.yaml": METADATA + "class: best\n"}, "class must be one of critical"),
        ({"metadata.yaml": METADATA + "upgrades: {auto_update: maybe}\n"}, "true or false"),
        ({"metadata.yaml": METADATA + "upgrades: {from_versions: ['(']}\n"}, "regular expression"),
        ({"metadata.yaml": METADATA + "k8s_upgrades: {timing: pre}\n"}, "auto_update is required"),
        ({"metadata.yaml": METADATA + "supported_releases: {24.09: [a]}\n"}, "must be quoted"),
        (
            {
                "metadata.yaml": METADATA
                + "dependent_apps: [[{name: a, version: b, action: warn}]]\n"
            },
            "two alternatives",
        ),
        (
            {"metadata.yaml": METADATA + "dependent_apps: [{name: a, version: b}]\n"},
            "action is required",
        ),
        ({"metadata.yaml": METADATA + "behavior:\n"}, "behavior is empty"),
        ({"metadata.yaml": METADATA + "k8s_upgrades: {auto_update: true}\n"}, "timing is required"),
        ({"metadata.yaml": METADATA + "---\n"}, "a second document"),
        ({STATIC: "a: 1\n---\n"}, "a second document"),
        ({STATIC: "op: =\n"}, "a bare ="),
        ({STATIC: "day: 2024-13-01\n"}, "a bare 2024-13-01"),
        ({STATIC: "a: !secret b\n"}, "the tag !secret"),
        ({STATIC: "image: {repository: a, tag: '1'}\n"}, "the chart's default is not"),
        ({STATIC: "a: {image: {registry: null, repository: null}}\n"}, "text beside registry"),
        ({STATIC: "images: {pullSecrets: [a]}\n"}, "images.pullSecrets must be text"),
        ({STATIC: "images: {tags: null}\n"}, "images.tags must be a map"),
        ({STATIC: "images: {pullPolicy: Always}\n"}, "tries to download"),
        ({"images/a.tar": "x"}, "images/ must be absent"),
        ({"charts/broken-1.0.0.tgz": "x"}, "broken-1.0.0.tgz is not a chart"),
        ({ROOT: None}, "kustomization.yaml is missing"),
        ({RELEASE: None}, "web must be a folder with a helmrelease.yaml"),
        ({REPOSITORY: ("/starlingx", "/starlingx/")}, "must end in /starlingx or /stx-platform"),
        ({REPOSITORY: ("/starlingx", "/stx-platform")}, "uploaded to starlingx"),
        ({RELEASE: ("releaseName: web", "suspend: false")}, "requires spec.releaseName"),
        (
            {RELEASE: ("valuesKey: web-system-overrides.yaml", "optional: true")},
            "requires a valuesKey",
        ),
        ({RELEASE: ("web-static-overrides.yaml", "values.yaml")}, "must name a *-static-overrides"),
        (
            {RELEASE: ("releaseName: web", "releaseName: web\n  values: {ca: '---x'}")},
            "at every '---'",
        ),
        ({"fluxcd-manifests/web/web-static-overrides.yaml": "image: ''\n"}, "finds no image"),
    ],
)
def test_what_upload_refuses_is_an_error(bundle, changes, message):
    (found,) = messages(repacked(bundle, changes))
    assert message in found


def test_an_image_needs_no_registry_and_may_come_from_a_plugin(bundle):
    overrides = "fluxcd-manifests/web/web-static-overrides.yaml"
    assert messages(repacked(bundle, {overrides: "image: busybox:1.36\n"})) == []
    assert messages(repacked(bundle, {overrides: "image: ''\n", "plugins/a.whl": "x"})) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"metadata.yaml": METADATA + "k8s_upgrades: {auto_update: false}\n"},
        {STATIC: "# a\n---\na: '='\nb: |\n  \t---\n# \t\nc: !!str 2024-13-01\nd: {=: 1}\n...\n"},
        {STATIC: "images: {pullSecrets: [], a: b/c:1, d: {registry: e, repository: f, g: h}}\n"},
        {STATIC: "images: {pullPolicy: Always, tags: {a: null}}\n"},
    ],
)
def test_what_upload_takes_has_no_finding(bundle, changes):
    assert [f for f in findings_in(repacked(bundle, changes)) if f.rule == "bundle"] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({STATIC: "a: b\t# c\n"}, "a tab"),
        ({STATIC: "images: {a: {repository: b, policy: Always}}\n"}, "docker.io/Always"),
        ({STATIC.replace("static", "system"): "a: 1\n"}, "its values are lost"),
        ({RELEASE: ("releaseName: web", "releaseName: web\n  values: {a: 0640}")}, "0640 as 640"),
        (
            {RELEASE: ("releaseName: web", "releaseName: web\n  values: {image: null}")},
            "drops a null",
        ),
    ],
)
def test_what_starlingx_changes_is_a_warning(bundle, changes, message):
    (found,) = (f for f in findings_in(repacked(bundle, changes)) if f.rule == "bundle")
    assert (found.severity, message in found.message) == ("warning", True), found.message


def test_a_chart_can_fail_the_upload(tmp_path):
    chart = {
        "values.yaml": f"image: {apps.IMAGE}\nmetrics: {{image: {apps.IMAGE}}}\nop: =\n",
        "templates/helmChart.yaml": apps.obj("ConfigMap", "a"),
    }
    apps.project(tmp_path, {"web": chart}, {"values/web.yaml": "metrics: null\n"})
    found = {(f.edit.file, f.edit.line) for f in apps.findings(tmp_path, "bundle")}
    assert found == {
        ("charts/web/values.yaml", 3),
        ("charts/web/templates/helmChart.yaml", None),
        ("values/web.yaml", 1),
    }


def test_a_second_document_would_be_lost(bundle):
    text = (
        bundle.files[RELEASE].data + b"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}}\n"
    )
    assert messages(repacked(bundle, {RELEASE: text})) == [
        "StarlingX keeps only the first document of helmrelease.yaml"
    ]


def test_the_archive_itself_must_have_starlingxs_shape(bundle):
    assert "must start with ./" in messages(repacked(bundle, {}, prefix=""))[0]
    assert any("in the folder app/" in m for m in messages(repacked(bundle, {}, prefix="./app/")))
    assert "must end in .tgz" in messages(repacked(bundle, {}), name="demo.tar")[0]
    assert "unquoted" in messages(repacked(bundle, {}), name="my demo.tgz")[0]


def test_checksums_are_verified(bundle):
    changed = repacked(bundle, {"metadata.yaml": METADATA}, checksums=True)
    assert messages(changed) == ["the checksum of ./metadata.yaml does not match checksum.md5"]
    (unlisted,) = findings_in(repacked(bundle, {"extra": "x"}, checksums=True))
    assert (unlisted.severity, unlisted.message) == ("warning", "checksum.md5 does not cover extra")


@pytest.mark.parametrize(
    ("chart", "cause"),
    [
        ({"values.yaml": "image: nginx\n"}, "it needs a tag"),
        ({"Chart.yaml": apps.chart_yaml("web", version="1.0.0+1")}, "1.0.0+1 is no plain X.Y.Z"),
    ],
)
def test_an_image_that_starlingx_overlooks_is_explained(tmp_path, chart, cause):
    apps.project(tmp_path, {"web": chart}, releases={"site": {"chart": "web"}})
    (found,) = apps.findings(tmp_path, "bundle")
    assert cause in found.message


def test_manifests_without_a_release_are_told_so(bundle):
    (found,) = messages(repacked(bundle, {ROOT: "resources: [base]\n"}))
    assert "lists no release" in found
