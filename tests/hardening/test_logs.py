"""What a chart or its values hold reaches a log neither as a password nor as a command."""

import pytest

from chartquilt import api
from chartquilt.base import limits
from chartquilt.checks import formats
from support import apps
from support.cli import chartquilt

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
