import pytest

from support import apps
from support.cli import chartquilt
from support.tarballs import findings_in, repacked

RELEASE = "fluxcd-manifests/web/helmrelease.yaml"
KUSTOMIZATION = "fluxcd-manifests/web/kustomization.yaml"
OVERRIDES = "fluxcd-manifests/web/web-static-overrides.yaml"
NAME = "releaseName: web"
CHARTS = {name: {"templates/a.yaml": apps.obj("ConfigMap", name)} for name in ("db", "web")}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    releases = {"db": {"dependsOn": ["web"]}, "web": {}}
    folder = apps.project(tmp_path_factory.mktemp("app"), CHARTS, releases=releases)
    return apps.workspace(folder).application


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        (
            RELEASE,
            (NAME, f"{NAME}\n  timeot: 5m"),
            "spec.timeot is an unknown field; did you mean 'timeout'?",
        ),
        (RELEASE, (NAME, f"{NAME}\n  maxHistory: many"), "spec.maxHistory must be an integer"),
        (RELEASE, (NAME, f"{NAME}\n  test: {{timeout: 1d}}"), "spec.test.timeout: "),
        (RELEASE, ("fluxcd.io/v2", "fluxcd.io/v2beta1"), "use helm.toolkit.fluxcd.io/v2"),
        (RELEASE, ("chart: web", "chart: wbe"), "has no chart wbe; did you mean 'web'?"),
        (RELEASE, ("1.0.0", "1.0.1"), "version 1.0.1 of web is not in the bundle, which has 1.0.0"),
        (RELEASE, ("1.0.0", "1.0.0+STX.3"), "version 1.0.0+STX.3 of web is not in the bundle"),
        (RELEASE, ("name: starlingx", "name: other"), "sourceRef names HelmRepository/other"),
        (RELEASE, ("name: web-system-overrides", "name: nope"), "valuesFrom names Secret/nope"),
        (RELEASE, ("Key: web-system-overrides.yaml", "Key: system-overrides.yaml"), "has no key"),
        (RELEASE, (NAME, f"{NAME}\n  dependsOn: [{{name: bd}}]"), "dependsOn names bd"),
        (RELEASE, (NAME, f"{NAME}\n  dependsOn: [{{name: db}}]"), "dependsOn forms a cycle"),
        (RELEASE, (NAME, "releaseName: db"), "also installs the Helm release db"),
        (OVERRIDES, "a: 1\n b: 2\n", "not valid YAML"),
        (RELEASE, ("metadata:", "metadata:\n  labels: {a: b c}"), "is no valid label value"),
        (OVERRIDES, "- a\n", "values must be a map"),
        (KUSTOMIZATION, ("resources:", "resourcez:"), "kustomize build fails"),
        (
            KUSTOMIZATION,
            ("- helmrelease.yaml", "- https://charts.invalid/a.yaml"),
            "not among the manifests",
        ),
        (KUSTOMIZATION, ("- helmrelease.yaml", "- ../../../etc"), "not among the manifests"),
    ],
)
def test_each_fault_is_one_finding_in_its_file(bundle, member, change, message):
    (found,) = findings_in(repacked(bundle, {member: change}))
    assert (found.rule, found.severity) == ("flux", "error")
    assert message in found.message
    assert found.file == member or "cycle" in message


def test_a_hashed_secret_name_is_explained(bundle):
    change = {KUSTOMIZATION: ("disableNameSuffixHash: true", "disableNameSuffixHash: false")}
    found = [f for f in findings_in(repacked(bundle, change)) if f.rule == "flux"]
    assert len(found) == 2
    assert all("disableNameSuffixHash" in finding.message for finding in found)


def test_other_releases_are_checked_where_one_does_not_build(bundle):
    changes = {OVERRIDES: None, "fluxcd-manifests/db/helmrelease.yaml": ("1.0.0", "2.0.0")}
    found = findings_in(repacked(bundle, changes))
    assert {(f.rule, f.release) for f in found} == {("flux", None), ("flux", "db")}


def test_a_finding_in_a_generated_manifest_points_at_its_setting(tmp_path):
    releases = {"db": {}, "web": {"spec": {"interval": "1m", "timeot": "5m"}}}
    (found,) = apps.findings(apps.project(tmp_path, CHARTS, releases=releases))
    lines = (tmp_path / found.edit.file).read_text().splitlines()
    assert lines[found.edit.line - 1].strip() == "timeot: 5m"


def test_a_key_that_stops_kustomize_is_found_in_its_own_file(bundle):
    found = findings_in(repacked(bundle, {RELEASE: (NAME, f"{NAME}\n  {NAME}")}))
    assert sorted((one.rule, one.file, one.line) for one in found) == [
        ("duplicate-key", RELEASE, 7),
        ("flux", RELEASE, 7),
    ]


def test_a_namespace_that_the_api_server_refuses_is_one_error(tmp_path):
    (found,) = apps.findings(apps.project(tmp_path, CHARTS, app={"name": "My_App", "version": "1"}))
    assert (found.rule, found.severity, found.object) == ("flux", "error", "Namespace/My_App")


def test_a_flux_whose_schemas_are_not_at_hand_is_named(tmp_path):
    apps.project(tmp_path, {"web": CHARTS["web"]}, target={"flux": "2.0.1"})
    result = chartquilt(tmp_path, "validate", "--offline")
    assert "no schemas for Flux 2.0.1; using those of 2.8.8" in result.stderr
    assert "Flux 2.0.1 does not serve HelmRelease in helm.toolkit.fluxcd.io/v2" in result.stdout


def test_a_name_too_long_for_fluxs_label_is_an_error(tmp_path):
    releases = {"a" * 64: {"chart": "web", "spec": {"releaseName": "web"}}}
    (found,) = apps.findings(apps.project(tmp_path, CHARTS, releases=releases), "flux")
    assert (found.severity, "63 characters, not 64" in found.message) == ("error", True)
