"""A render sees all of a library's helpers, however it names them."""

import pytest

from support import apps

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {key: %s }\n"


def project(folder, use, unused="never"):
    library = {
        "Chart.yaml": apps.chart_yaml("kit", type="library"),
        "templates/_a.tpl": '{{ define "kit.a" }}{{ include "kit.b" . }}{{ end }}',
        "templates/_b.tpl": '{{ define "kit.b" }}found{{ end }}',
        "templates/_c.tpl": '{{ define "kit.c" }}' + unused + "{{ end }}",
    }
    web = {"Chart.yaml": apps.chart_yaml("web", "kit"), "templates/a.yaml": MAP % use}
    files = {"values/web.yaml": """name: kit.a\ntext: '{{ include "kit.b" . }}'\n"""}
    releases = {"web": {"values": "values/web.yaml"}}
    return apps.project(folder, {"kit": library, "web": web}, files, releases=releases)


@pytest.mark.parametrize(
    "use",
    [
        '{{ include "kit.a" . }}',
        '{{ include (print "kit." "a") . }}',
        "{{ include .Values.name . }}",
        "{{ tpl .Values.text . }}",
        '{{ $name := list "kit" "b" | join "." }}{{ tpl (printf "{{ include %q . }}" $name) . }}',
    ],
)
def test_a_helper_is_found_however_it_is_named(tmp_path, use):
    (rendered,) = apps.rendered(project(tmp_path, use), fixed=True).renders
    assert rendered.resources[0].body["data"] == {"key": "found"}


def test_a_broken_helper_fails_the_chart_though_nothing_uses_it(tmp_path):
    (rendered,) = apps.rendered(project(tmp_path, "x", "{{ nonsense }}"), fixed=True).renders
    assert 'function "nonsense" not defined' in rendered.error
