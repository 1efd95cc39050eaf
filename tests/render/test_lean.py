"""A chart without its needless helpers gives what the whole one gives."""

import pytest

from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import all_files, describe_chart
from chartquilt.charts.read import pack
from chartquilt.checks import lasting_apis
from chartquilt.checks.linting import LintJob, LintSettings, parts_of, run_lint
from chartquilt.render import lean
from support import apps

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: %s\n"
HELPERS = {
    f"templates/_{n}.tpl": f'{{{{ define "kit.h{n}" }}}}word{n}{{{{ end }}}}' for n in range(12)
}
FAILING = {"templates/_x.tpl": '\n\n{{ define "kit.x" }}{{ .Values.a.b }}{{ end }}'}
CASES = {
    "named": ('{{ include "kit.h1" . }}', {}, "word1"),
    "computed": ('{{ $name := print "kit." "h2" }}{{ include $name . }}', {}, "word2"),
    "through tpl": ("{{ tpl .Values.text . }}", {}, "word3"),
    "missing": ('{{ include "kit.absent" . }}', {}, None),
    "failing": ('{{ include "kit.x" . }}', FAILING, None),
    "unreadable": ("plain", {"templates/_x.tpl": '{{ define "kit.x" }}{{ no }}{{ end }}'}, None),
}


def outcome(folder):
    (rendered,) = apps.rendered(folder).renders
    return [one.body for one in rendered.resources], rendered.error, apps.findings(folder)


@pytest.mark.parametrize(("text", "more", "word"), CASES.values(), ids=CASES)
def test_lean_and_whole_agree(tmp_path, monkeypatch, text, more, word):
    kit = {"Chart.yaml": apps.chart_yaml("kit", type="library"), **HELPERS, **more}
    web = {
        "Chart.yaml": apps.chart_yaml("web", "kit"),
        "values.yaml": "text: '{{ include \"kit.h3\" . }}'\n",
        "templates/a.yaml": MAP % text,
    }
    folder = apps.project(tmp_path / "project", {"kit": kit, "web": web}, releases={"web": {}})
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "lean"))
    (release,) = apps.workspace(folder).app().releases
    files = all_files(release.chart.loaded)
    assert (lean.lean_files(files, b"", 4) is files) == (text == "plain")
    objects, error, findings = outcome(folder)
    assert [one["data"]["a"] for one in objects] == ([word] if word else [])
    assert any(one.rule == "render" for one in findings) == (word is None)

    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "whole"))
    monkeypatch.setattr(lean, "_WORTHWHILE", 1000)
    assert outcome(folder) == (objects, error, findings)


def lint_messages(tmp_path, templates, helm, *flags):
    files = {"Chart.yaml": apps.chart_yaml("web"), "values.yaml": ""} | templates
    data = pack("web", Tree.of(files))
    chart = describe_chart(f"charts/{tmp_path.name}.tgz", data)
    job = LintJob(chart, parts_of(chart)[0], LintSettings(flags))
    return [one.message for one in run_lint([job], helm)[0]]


def objects(apis):
    text = "apiVersion: %s\nkind: %s\nmetadata: {name: a}\n# matchLabels\n"
    return {f"templates/{kind}.yaml": text % (api, kind) for api in apis for kind in apis[api]}


@pytest.mark.parametrize("helm", [3, 4])
def test_helm_deprecates_no_lasting_api_in_any_version(tmp_path, monkeypatch, helm):
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path))
    monkeypatch.setattr(lasting_apis, "_WORTHWHILE", 1000)
    templates = objects(lasting_apis.LASTING_APIS) | objects({"v1": ["ComponentStatus"]})
    (message,) = lint_messages(tmp_path, templates, helm, "--kube-version=1.99")
    assert "ComponentStatus is deprecated" in message


LINT_FAULTS = {
    "a deprecated API": "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\n",
    "a bad name": "apiVersion: v1\nkind: Service\nmetadata: {name: a.b}\n",
    "no selector": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\n",
    "bad YAML": "apiVersion: v1\nkind: Secret\nmetadata: [\n",
    "a template that reads the key": (
        '{{ $map := include "web/templates/ConfigMap.yaml" . | fromYaml }}\n'
        "{{ if $map.apiVersion }}{{ .Values.a.b }}{{ end }}"
    ),
}


@pytest.mark.parametrize("helm", [3, 4])
@pytest.mark.parametrize("text", LINT_FAULTS.values(), ids=LINT_FAULTS)
def test_lint_finds_the_same_without_lasting_apis(tmp_path, monkeypatch, text, helm):
    templates = objects(lasting_apis.LASTING_APIS) | {"templates/z.yaml": text}
    files = Tree.of(templates)
    assert (lasting_apis.without_lasting_apis(files, b"") == files) == (".apiVersion" in text)
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "lean"))
    messages = lint_messages(tmp_path, templates, helm, "--kube-version=1.32")
    assert messages

    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "whole"))
    monkeypatch.setattr(lasting_apis, "_WORTHWHILE", 1000)
    assert lint_messages(tmp_path, templates, helm, "--kube-version=1.32") == messages
