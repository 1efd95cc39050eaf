"""The two rules that read added lines without rendering them."""

import pytest

from support import apps

VALUES = """\
image: {tag: a, pullPolicy: Always}
nfs: {enabled: false, server: a, ipv4: true}
hosts: [a]
# imageTags: {}
imageTag: a
ports: {http: 80}
"""
BEFORE = '{{- if false }}\n{{ .Values.nfs.servers }}{{ include "upstream.gone" . }}\n{{- end }}\n'
CASES = {
    "{{ .Values.nfs.enabeld }}": "nothing defines .Values.nfs.enabeld; did you mean nfs.enabled?",
    "{{ $.Values.imgae.tag }}": "nothing defines .Values.imgae; did you mean image?",
    "{{ .Values.image.pull_policy }}": "did you mean image.pullPolicy?",
    "{{ with .Values.nfs }}{{ .sever }}{{ end }}": "did you mean nfs.server?",
    "{{ $n := .Values.nfs }}{{ $n.sevrer }}": "did you mean nfs.server?",
    '{{ index .Values "image" "tga" }}': "did you mean image.tag?",
    '{{ include "web.nmae" . }}': 'no template is called "web.nmae"',
    '{{ template "other" }}': 'no template is called "other"',
    "{{ .Values.nfs.options }}": None,
    "{{ .Values.nfs.ipv6 }}{{ .Values.ports.https }}": None,
    "{{ .Values.nfs.servers }}": None,
    "{{ .Values.imageTags }}": None,
    "{{ .Values.host }}": None,
    "{{ .Values.nfs.serve }}": None,
    '{{ $_ := set .Values.image "tags" 1 }}{{ .Values.image.tags }}': None,
    "{{ range .Values.nfs }}{{ .sever }}{{ end }}": None,
    '{{ include "web.name" . }}{{ include "web/templates/_name.tpl" . }}': None,
    '{{/* include "in.a.comment" . */}}': None,
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    chart = {
        "values.yaml": VALUES,
        "templates/a.yaml": BEFORE,
        "templates/_name.tpl": '{{ define "web.name" }}a{{ end }}',
    }
    after = BEFORE + "{{- if false }}\n" + "\n".join(CASES) + "\n{{- end }}\n"
    files = {
        "patches/1.patch": apps.patch("web/templates/a.yaml", BEFORE, after),
        "values/web.yaml": "host: a\n",
        "lab.yaml": "nfs: {serve: true}\n",
    }
    folder = tmp_path_factory.mktemp("names")
    apps.project(folder, {"web": chart}, files, profiles={"lab": {"web": "lab.yaml"}})
    findings = [f for f in apps.findings(folder) if f.rule.startswith("undefined-")]
    return {after.split("\n")[finding.line - 1]: finding for finding in findings}


@pytest.mark.parametrize("line", CASES)
def test_a_name_on_an_added_line(found, line):
    if CASES[line] is None:
        assert line not in found
    else:
        assert CASES[line] in found[line].message
        assert (found[line].severity, found[line].patches) == ("warning", ("1.patch",))


def test_upstream_lines_are_left_alone(found):
    assert set(found) <= set(CASES)


def test_a_library_may_include_what_one_of_its_charts_defines(tmp_path):
    after = '{{ define "a" }}{{ include "hook" . }}\n{{ include "nowhere" . }}{{ end }}\n'
    charts = {
        "kit": {"Chart.yaml": apps.chart_yaml("kit", type="library")},
        "one": {
            "Chart.yaml": apps.chart_yaml("one", "kit"),
            "templates/_h.tpl": '{{ define "hook" }}{{ end }}',
        },
        "two": {"Chart.yaml": apps.chart_yaml("two", "kit")},
    }
    files = {"patches/1.patch": apps.patch("kit/templates/_a.tpl", "", after)}
    apps.project(tmp_path, charts, files, releases={"one": {}, "two": {}})
    (found,) = apps.findings(tmp_path, "undefined-template")
    assert (found.file, found.line, found.release) == ("kit/templates/_a.tpl", 2, None)
