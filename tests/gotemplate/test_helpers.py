"""Leaving unused helpers out of a fixed render changes no result."""

import pytest

from chartquilt.base import settings
from chartquilt.base.tree import Tree
from chartquilt.gotemplate.helpers import unused_helpers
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
    ],
)
def test_a_helper_is_found_however_it_is_named(tmp_path, use):
    (rendered,) = apps.rendered(project(tmp_path, use), fixed=True).renders
    assert rendered.resources[0].body["data"] == {"key": "found"}


@pytest.mark.parametrize("name", ['printf "kit.db.%s" .Values.x', 'print "kit.db." .Values.x'])
def test_what_a_computed_name_may_reach_is_kept(name):
    helper = "charts/kit/templates/_{}.tpl".format
    files = {helper(one): f'{{{{ define "kit.{one}" }}}}{{{{ end }}}}' for one in ("db.a", "web")}
    files["templates/a.yaml"] = f"{{{{ include ({name}) . }}}}"
    assert list(unused_helpers(Tree.of(files), b"")) == [helper("web")]


def test_a_broken_helper_fails_the_chart_though_nothing_uses_it(tmp_path):
    (rendered,) = apps.rendered(project(tmp_path, "x", "{{ nonsense }}"), fixed=True).renders
    assert 'function "nonsense" not defined' in rendered.error


def test_a_change_to_an_unused_helper_renders_no_release_again(tmp_path, capsys):
    apps.rendered(project(tmp_path, "x", "one"), fixed=True)
    with settings.override(verbose=True):
        (rendered,) = apps.rendered(project(tmp_path, "x", "two"), fixed=True).renders
    assert rendered.resources
    assert "-- web ./chart.tgz" not in capsys.readouterr().err
