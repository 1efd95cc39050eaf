"""checks.severity, several targets, profiles as folders, --since, and one finding for one cause."""

import pytest

from chartquilt import api
from chartquilt.base.errors import UsageError
from support import apps
from support.cli import chartquilt, commit_all, write

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
BAD = MAP + "datum: {}\n"
CHART = {"web": {"templates/a.yaml": BAD}}
UNREAD = {"values/web.yaml": "unread: 1\n"}


def said(folder):
    return sorted((found.rule, found.severity) for found in apps.findings(folder))


def test_a_rule_counts_as_the_project_says(tmp_path):
    severity = {"schema": "warning", "unused-value": "error"}
    apps.project(tmp_path, CHART, UNREAD, checks={"severity": severity})
    assert said(tmp_path) == sorted(severity.items())
    waivers = [{"rule": "schema", "reason": "known"}]
    severity = {"schema": "ignore", "immutable-field": "warning"}
    apps.project(tmp_path, CHART, UNREAD, checks={"severity": severity}, waivers=waivers)
    assert said(tmp_path) == [("unused-value", "warning")]


@pytest.mark.parametrize(
    ("severity", "message"),
    [({"shcema": "error"}, "did you mean 'schema'"), ({"schema": "off"}, "ignore or warning")],
)
def test_a_wrong_severity_is_refused(tmp_path, severity, message):
    with pytest.raises(UsageError, match=message):
        said(apps.project(tmp_path, CHART, checks={"severity": severity}))


def test_each_version_of_kubernetes_is_checked(tmp_path):
    late = '{{ if semverCompare ">=1.34-0" .Capabilities.KubeVersion.Version }}late: 1{{ end }}\n'
    chart = {"web": {"templates/a.yaml": BAD + late}}
    apps.project(tmp_path, chart, target={"kubernetes": ["1.34", "1.32"]})
    assert [found.message.splitlines()[1:] for found in apps.findings(tmp_path)] == [
        [],
        ["on Kubernetes 1.34"],
    ]
    metadata = apps.workspace(tmp_path).application.metadata
    assert metadata["supported_k8s_version"] == {"minimum": "1.32"}


@pytest.mark.parametrize("file", ["web.yaml", "demo-web.yaml"])
def test_the_targets_profile_lies_under_every_other(tmp_path, file):
    data = 'data: {a: {{ required "a" .Values.a }}, b: {{ .Values.b | default "none" }} }\n'
    files = {f"lab/{file}": "a: lab\n", "lab/stray.yaml": "{}", "more.yaml": "b: more\n"}
    profiles = {"lab": "lab", "more": {"web": "more.yaml"}}
    chart = {"web": {"templates/a.yaml": MAP + data}}
    apps.project(tmp_path, chart, files, profiles=profiles, target={"profile": "lab"})
    assert said(tmp_path) == []
    (rendered,) = apps.rendered(tmp_path, "more").renders
    assert rendered.resources[0].body["data"] == {"a": "lab", "b": "more"}
    for _ in ("anew", "cached"):
        assert "lab/stray.yaml is named for no release" in chartquilt(tmp_path, "validate").stderr


def test_a_profile_that_breaks_another_release_cures_nothing(tmp_path):
    pod = apps.workload("Pod", "a", container={"envFrom": [{"secretRef": {"name": "absent"}}]})
    failing = '{{ if .Values.sso }}{{ fail "no" }}{{ end }}'
    charts = {"web": {"templates/a.yaml": pod}, "other": {"templates/a.yaml": failing}}
    apps.project(tmp_path, charts, {"p.yaml": "sso: true"}, profiles={"p": {"other": "p.yaml"}})
    assert "Secret/absent" in "".join(found.message for found in apps.findings(tmp_path))


def test_since_leaves_out_what_a_revision_had_wherever_it_moved(tmp_path):
    config = apps.project(tmp_path, CHART, UNREAD) / "chartquilt.yaml"
    commit_all(tmp_path)
    write(tmp_path, {"charts/web/templates/a.yaml": f"# One.\n{BAD}"})
    assert "2 findings that HEAD had too" in chartquilt(tmp_path, "validate", "--since=HEAD").stderr
    write(tmp_path, {"charts/web/templates/a.yaml": f"{BAD}other: 1\n"})
    found = api.validate(config, since="HEAD")
    assert [one.message.split()[0] for one in found if one.rule == "schema"] == ["other"]
    with pytest.raises(UsageError, match="--since names 'absent'"):
        api.validate(config, since="absent")


@pytest.mark.parametrize(
    ("chart", "overrides"),
    [
        ({"values.yaml": "image: @REGISTRY@/app:1\n"}, "{}"),
        ({"values.yaml": "image: registry.example/app:@TAG@\n"}, "{}"),
        ({}, "image: @REGISTRY@/app:1\n"),
        ({}, "image: registry.example/app:@TAG@\n"),
    ],
)
def test_a_token_that_is_left_is_one_finding(tmp_path, chart, overrides):
    pod = apps.workload("Pod", "a", container={"image": "{{ .Values.image }}"})
    apps.project(
        tmp_path, {"web": chart | {"templates/a.yaml": pod}}, {"values/web.yaml": overrides}
    )
    assert said(tmp_path) == [("token", "error")]


def test_a_stamp_is_laid_to_the_setting_and_not_to_a_patch_beside_it(tmp_path):
    before = apps.chart_yaml("web")
    files = {"patches/1.patch": apps.patch("web/Chart.yaml", before, before + "home: a\n")}
    source = {"path": "charts", "patches": "patches", "version": "{version}03"}
    apps.project(tmp_path, {"web": {"templates/a.yaml": MAP}}, files, sources={"up": source})
    (found,) = (one for one in apps.findings(tmp_path, "lint") if "SemVer" in one.message)
    assert (found.patches, found.edit.file) == ((), "chartquilt.yaml")


def test_many_objects_in_one_template_each_get_their_own_line(tmp_path):
    text = "".join(f"---\n{BAD.replace('name: a', f'name: a{n}')}" for n in range(80))
    found = apps.findings(apps.project(tmp_path, {"web": {"templates/a.yaml": text}}), "schema")
    assert [(one.object, one.line) for one in found] == [
        (f"ConfigMap/a{n}", 6 * n + 6) for n in range(80)
    ]


def test_a_revision_before_the_first_patch_has_none(tmp_path):
    good = MAP + "data: {}\n"
    sources = {"upstream": {"path": "charts", "patches": "patches"}}
    apps.project(tmp_path, {"web": {"templates/a.yaml": good}}, sources=sources)
    commit_all(tmp_path)
    write(tmp_path, {"patches/1.patch": apps.patch("web/templates/a.yaml", good, good + "b: 1\n")})
    found = chartquilt(tmp_path, "validate", "--since=HEAD", status=1)
    assert "patches/1.patch" in found.stdout
