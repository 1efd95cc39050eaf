"""output: charts."""

import json

import pytest

from support import apps
from support.cli import chartquilt, write

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
ROLE = apps.obj("ClusterRole", "shared", "rbac.authorization.k8s.io/v1")
CONFIG = "output: charts\nsources: {up: {path: charts}}\n"


def project(folder, charts, more="", files=None):
    apps.project(folder, charts, files)
    return write(folder, {"chartquilt.yaml": CONFIG + more})


def rules(folder, status):
    output = chartquilt(folder, "validate", "--format=json", status=status).stdout
    return [(found["rule"], found["severity"]) for found in json.loads(output)["findings"]]


def test_the_archives_are_written_and_nothing_of_starlingx_applies(tmp_path):
    bare = {"values.yaml": "mode: on\n", "templates/a.yaml": ROLE}
    library = {"Chart.yaml": apps.chart_yaml("lib", type="library"), "templates/_a.tpl": ""}
    project(
        tmp_path, {"web": bare, "db": bare, "lib": library}, files={"build/charts/db-0.9.0.tgz": ""}
    )
    result = chartquilt(tmp_path, "build-helm-charts", "--strict")
    assert result.stdout == "build/charts\n"
    written = sorted(path.name for path in (tmp_path / "build/charts").iterdir())
    assert written == ["db-1.0.0.tgz", "lib-1.0.0.tgz", "web-1.0.0.tgz"]


def test_without_releases_each_chart_is_checked_with_its_defaults(tmp_path):
    project(tmp_path, {"web": {"templates/a.yaml": MAP + "datum: {}\n"}})
    assert rules(tmp_path, 1) == [("schema", "error")]
    assert "build/rejected/charts" in chartquilt(tmp_path, "build-helm-charts", status=1).stderr
    assert not (tmp_path / "build/charts").exists()


@pytest.mark.parametrize("output", ["charts", "flux"])
def test_lint_takes_the_releases_values_and_leaves_subcharts_in_their_parent(tmp_path, output):
    chart = {
        "Chart.yaml": apps.chart_yaml("web", "db"),
        "values.yaml": "global: {a: {b: c}}\n",
        "templates/a.yaml": MAP + "data: {a: {{ .Values.store.bucket }} }\n",
        "charts/db/Chart.yaml": apps.chart_yaml("db"),
        "charts/db/templates/b.yaml": MAP.replace(": a", ": {{ .Values.global.a.b }}"),
    }
    more = "repository: oci://registry.example/charts\nreleases: {web: {values: v.yaml}}\n"
    project(tmp_path, {"web": chart}, files={"v.yaml": "store: {bucket: logs}\n"})
    write(tmp_path, {"chartquilt.yaml": CONFIG.replace("charts\n", f"{output}\n", 1) + more})
    assert [found for found in rules(tmp_path, 0) if found[0] == "lint"] == []


def test_lint_still_finds_what_a_render_does_not(tmp_path):
    maintainers = [{"name": "chartquilt maintainers", "email": "none"}]
    project(tmp_path, {"web": {"Chart.yaml": apps.chart_yaml("web", maintainers=maintainers)}})
    assert ("lint", "error") in rules(tmp_path, 1)


@pytest.mark.parametrize(
    ("config", "shown"),
    [
        ("output: helm\n", "must be charts or flux or starlingx"),
        ("output: charts\n", "sources: {upstream: {path: FOLDER}}"),
        ("output: flux\nreleases: {web: {}}\n", "repository: oci://HOST/PATH"),
        ("sources: {up: {path: .}}\n", "app: {name: my-app, version: 1.0-0}"),
    ],
)
def test_a_missing_setting_says_what_to_write(tmp_path, config, shown):
    write(tmp_path, {"chartquilt.yaml": config})
    assert shown in chartquilt(tmp_path, "build-helm-charts", status=2).stderr


TEST_POD = apps.workload(
    "Pod",
    "probe",
    annotations={"helm.sh/hook": "test"},
    container={"volumeMounts": [{"name": "absent", "mountPath": "/a"}]},
)
NAMELESS = apps.workload("Job", "a") | {"metadata": {"generateName": "a-"}}
AS_PLAIN_HELM = {
    "a test pod": (TEST_POD, 4, [("object", "error")]),
    "generateName": (NAMELESS, 4, [("lint", "warning")]),
    "a bare yes": (MAP + "data: {a: yes}\n", 4, [("schema", "error")]),
    "keys twice": (MAP + "data: {a: b, a: c, d: e, d: f}\n", 4, [("duplicate-key", "warning")]),
    "an object applied twice": (f"{MAP}---\n{MAP}", 4, [("collision", "warning")]),
    "an object created twice": (f"{MAP}---\n{MAP}", 3, [("collision", "error")]),
}


@pytest.mark.parametrize("releases", [{}, {"web": {}}], ids=["alone", "released"])
@pytest.mark.parametrize(("text", "helm", "expected"), AS_PLAIN_HELM.values(), ids=AS_PLAIN_HELM)
def test_a_chart_is_judged_as_plain_helm_installs_it(tmp_path, releases, text, helm, expected):
    settings = {"output": "charts", "releases": releases, "target": {"helm": helm}}
    apps.project(tmp_path, {"web": {"templates/a.yaml": text}}, **settings)
    found = apps.findings(tmp_path)
    assert [(one.rule, one.severity) for one in found] == expected
    assert all((one.line or one.rule == "lint") and "Flux" not in one.message for one in found)


@pytest.mark.parametrize(("needs", "errors"), [([], []), (["web"], ["install-deadlock"])])
def test_helm_waits_only_for_a_release_that_another_depends_on(tmp_path, needs, errors):
    late = apps.obj("Secret", "late", annotations={"helm.sh/hook": "post-install"})
    pod = {"volumes": [{"name": "late", "secret": {"secretName": "late"}}]}
    web = {"templates/a.yaml": [late, apps.workload("Deployment", "web", pod=pod)]}
    releases = {"web": {}, "db": {"dependsOn": needs}}
    apps.project(tmp_path, {"web": web, "db": {}}, output="charts", releases=releases)
    assert [one.rule for one in apps.findings(tmp_path) if one.severity == "error"] == errors


def binding(name, role_name):
    subject = {"kind": "ServiceAccount", "name": "web", "namespace": "shop"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role_name}
    api = "rbac.authorization.k8s.io/v1"
    return apps.obj("ClusterRoleBinding", name, api, subjects=[subject], roleRef=role)


@pytest.mark.parametrize(
    ("more", "names"), [("", {"slip"}), ("app: {namespace: default}", {"slip", "good", "a"})]
)
def test_what_only_the_namespace_default_brings_is_left_out(tmp_path, more, names):
    own = [apps.obj("ServiceAccount", "web"), binding("good", "view"), binding("slip", "absent")]
    chart = {"templates/a.yaml": own, "templates/b.yaml": MAP + "  namespace: shop\n"}
    project(tmp_path, {"web": chart}, more)
    result = chartquilt(tmp_path, "validate", "--format=json")
    findings = json.loads(result.stdout)["findings"]
    assert {one["object"].partition("/")[2] for one in findings} == names
    assert ("meant for the namespace shop" in result.stderr) == (not more)


@pytest.mark.parametrize(("when", "status"), [('eq .Release.Namespace "default"', 0), ("1", 1)])
def test_a_chart_that_only_refuses_default_is_not_checked(tmp_path, when, status):
    text = f'{{{{ if {when} }}}}{{{{ fail "not here" }}}}{{{{ end }}}}'
    project(tmp_path, {"web": {"templates/a.yaml": text}})
    assert rules(tmp_path, status) == [("render", "error" if status else "warning")]
