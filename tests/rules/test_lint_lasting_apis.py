"""Hiding the lasting APIs from lint changes none of its messages."""

import pytest

from chartquilt.base.tree import Tree
from chartquilt.charts.packaged import describe_chart
from chartquilt.charts.read import pack
from chartquilt.rules.lint import lasting_apis
from chartquilt.rules.lint.helm import LintJob, LintSettings, lintable_parts, run_lint
from support import apps


def lint_messages(tmp_path, templates, helm, *flags):
    files = {"Chart.yaml": apps.chart_yaml("web"), "values.yaml": ""} | templates
    data = pack("web", Tree.of(files))
    chart = describe_chart(f"charts/{tmp_path.name}.tgz", data)
    job = LintJob(chart, lintable_parts(chart)[0], LintSettings(flags))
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
    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "hidden"))
    messages = lint_messages(tmp_path, templates, helm, "--kube-version=1.32")
    assert messages

    monkeypatch.setenv("CHARTQUILT_CACHE", str(tmp_path / "whole"))
    monkeypatch.setattr(lasting_apis, "_WORTHWHILE", 1000)
    assert lint_messages(tmp_path, templates, helm, "--kube-version=1.32") == messages
