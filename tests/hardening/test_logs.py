"""What a chart or its values hold reaches a log neither as a password nor as a command."""

import json
import re
from xml.etree import ElementTree

import pytest

from chartquilt import api
from chartquilt.base import limits
from chartquilt.checks import formats
from support import apps, flux
from support.cli import chartquilt, commit_all, write

WORD = "Zq8xW2mK9pLr4Tv"
SECRET = (
    "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a: {{ .Values.password }}\n"
)


def test_no_task_or_format_prints_a_password(tmp_path):
    schema = '{"properties": {"password": {"pattern": "^[a-z]+$"}}}'
    charts = {
        "broken": {"templates/s.yaml": SECRET},
        "number": {"templates/s.yaml": SECRET},
        "schema": {"values.schema.json": schema},
        "fails": {"templates/a.yaml": '{{ fail (print "bad " .Values.password) }}'},
    }
    passwords = {
        "broken": f'"{WORD}: x"',
        "number": "0839217465123",
        "schema": f"{WORD}1",
        "fails": f"{WORD}2",
    }
    files = {f"values/{name}.yaml": f"password: {text}\n" for name, text in passwords.items()}
    apps.project(tmp_path, charts, files)
    commands = [("validate", f"--format={format}") for format in formats.FORMATS]
    for command in (*commands, ["build-helm-charts"], ["plan"], ["images"], ["sbom"]):
        result = chartquilt(tmp_path, *command, status=1)
        printed = result.stdout + result.stderr
        assert "(masked)" in printed, command
        assert WORD not in printed, command
        assert "39217465123" not in printed, command
    assert WORD not in repr(api.validate(tmp_path / "chartquilt.yaml"))


def test_values_that_set_the_kind_secret_keep_their_passwords_hidden(tmp_path):
    chart = {"templates/a.yaml": '{{ fail (print "bad " .Values.db.password) }}'}
    files = {"values/web.yaml": f"kind: Secret\ndb: {{password: {WORD}}}\n"}
    apps.project(tmp_path, {"web": chart}, files)
    printed = chartquilt(tmp_path, "validate", status=1).stdout
    assert "bad (masked)" in printed
    assert WORD not in printed


def test_a_patch_that_fails_does_not_quote_a_password(tmp_path):
    files = {
        "patches/a.patch": apps.patch("web/values.yaml", "a: 1\nb: 1\nc: 1\n", "a: 1\nb: 2\nc: 1\n")
    }
    apps.project(tmp_path, {"web": {"values.yaml": f"a: 1\npassword: {WORD}\nc: 1\n"}}, files)
    with pytest.raises(api.ChartquiltError, match=r"password: \(masked\)"):
        api.validate(tmp_path / "chartquilt.yaml")


def test_a_name_starts_no_line(tmp_path):
    chart = {"templates/a.yaml": apps.obj("ConfigMap", "a\n::error::injected\ninjected")}
    result = chartquilt(apps.project(tmp_path, {"web": chart}), "build-helm-charts", status=1)
    assert "injected" in result.stderr
    assert not [
        line
        for line in result.stderr.splitlines()
        if line.lstrip().startswith("::") or line.startswith("injected")
    ]


@pytest.mark.parametrize("helm", [3, 4])
@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ('{{ define "r" }}{{ include "r" . }}{{ end }}{{ include "r" . }}', "nested reference"),
        ('{{ range until 100000 }}{{ repeat 100000 "x" }}{{ end }}', "more memory than the limit"),
    ],
)
def test_a_runaway_chart_gets_a_short_finding(tmp_path, monkeypatch, helm, template, cause):
    monkeypatch.setattr(limits, "TOOL_MEMORY_BYTES", 300 * limits.MIB)
    apps.project(tmp_path, {"web": {"templates/a.yaml": template}}, target={"helm": helm})
    found = [one for one in apps.findings(tmp_path) if one.severity == "error"]
    assert [cause in one.message for one in found if one.release == "web"] == [True]
    assert sum(len(one.message) for one in found) < 2000


def test_data_reports_hold_a_command_only_as_data(tmp_path):
    name = "a\n::error::forged\n##[group]b\x85c"
    apps.project(tmp_path, {"web": {"templates/a.yaml": apps.obj("ConfigMap", name)}})
    report = apps.workspace(tmp_path).report()
    texts = {format: formats.write(report, format) for format in ("json", "sarif", "junit")}
    for text in texts.values():
        assert not re.search(r"::error|##\[|\x85", text)
    assert f"ConfigMap/{name}" in [one["object"] for one in json.loads(texts["json"])["findings"]]
    assert repr(name)[1:-1] in repr(json.loads(texts["sarif"]))
    assert "##[group]b" in "".join(ElementTree.fromstring(texts["junit"]).itertext())


def test_a_diff_as_json_holds_a_command_only_as_data(tmp_path):
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: '##[group]b'}\n"
    files = {"patches/a.patch": apps.patch("web/templates/a.yaml", "", template)}
    apps.project(tmp_path, {"web": {}}, files)
    text = chartquilt(tmp_path, "diff", "--format=json").stdout
    assert "##[" not in text
    assert "##[group]b" in repr(json.loads(text))


def test_a_secret_among_the_manifests_is_hidden_however_it_arrives(tmp_path):
    words = {"DB_PASSWORD": "first-word", "password": "second-word", "other": "Third word!"}
    secret = flux.placed(apps.obj("Secret", "db", stringData=words), "flux-system")
    release = flux.release(
        valuesFrom=[{"kind": "Secret", "name": "db", "valuesKey": "password", "targetPath": "b"}],
        values={"a": "app/${DB_PASSWORD}@db"},
    )
    variables = {"substituteFrom": [{"kind": "Secret", "name": "db"}]}
    applies = flux.kustomization(
        "apps", "./apps", targetNamespace="flux-system", postBuild=variables
    )
    files = {"cluster/all.yaml": [applies, secret], "apps/all.yaml": release}
    commit_all(flux.repository(tmp_path, files, {"templates/a.yaml": ""}))
    template = """
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: c
          labels:
            a: {{ .Values.a }}
            b: {{ .Values.b }}@db
            c: {{ (lookup "v1" "Secret" "flux-system" "db").data.other | b64dec }}
    """
    write(tmp_path, {"charts/web/templates/a.yaml": template})
    for command in (["validate"], ["diff", "--old=HEAD", "--format=markdown"]):
        result = chartquilt(tmp_path, *command, "--offline", status=None)
        assert "app/(masked)@db" in result.stdout
        assert not [word for word in words.values() if word in result.stdout + result.stderr]


@pytest.mark.parametrize("written", ["*hunter-two", "!!int hunter-two"])
def test_a_yaml_error_quotes_no_password(tmp_path, written):
    secret = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  a: {written}\n"
    (found,) = flux.reported(flux.repository(tmp_path, {"cluster/secret.yaml": secret}))
    assert "(masked)" in found.message
    assert "hunter" not in found.message
