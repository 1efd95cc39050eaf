"""The task `coverage`, and the probes behind it, with real Helm."""

import json

import pytest

from chartquilt import api
from chartquilt.coverage.probe import probe
from chartquilt.gotemplate.arms import arms_of
from support import apps
from support.cli import chartquilt

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: b\n"
ADDED = """\
  always: here
{{- if .Values.nfs.enabled }}
  nfs: "on"
{{- end }}
{{- if .Values.lab }}
  lab: "on"
{{- else }}
  lab: "off"
{{- end }}
"""
PATH = "web/templates/map.yaml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    chart = {"templates/map.yaml": MAP, "values.yaml": "nfs: {enabled: false}\n"}
    files = {
        "patches/1.patch": apps.patch(PATH, MAP, MAP + "  gone: soon\n" + ADDED),
        "patches/2.patch": apps.patch(PATH, MAP + "  gone: soon\n" + ADDED, MAP + ADDED),
        "lab.yaml": "lab: true\n",
    }
    profiles = {"lab": {"web": "lab.yaml"}}
    return apps.project(tmp_path_factory.mktemp("p"), {"web": chart}, files, profiles=profiles)


def test_json_counts_the_lines_that_the_series_keeps_over_every_profile(folder):
    found = json.loads(chartquilt(folder, "coverage", "--format", "json").stdout)
    assert (found["format"], found["lines"], found["run"]) == (1, 9, 8)
    unrun = [{"file": PATH, "line": 8, "condition": ".Values.nfs.enabled"}]
    assert found["patches"] == [
        {"source": "upstream", "patch": "1.patch", "lines": 9, "run": 8, "unrun": unrun},
        {"source": "upstream", "patch": "2.patch", "lines": 0, "run": 0, "unrun": []},
    ]


def test_lcov_points_at_the_lines_of_the_patch_file(folder):
    rows = chartquilt(folder, "coverage", "--format", "lcov").stdout.splitlines()
    (number,) = [int(row[3:-2]) for row in rows if row.startswith("DA:") and row.endswith(",0")]
    assert (folder / "patches/1.patch").read_text().split("\n")[number - 1] == '+  nfs: "on"'
    assert rows[1:2] + rows[-3:] == ["SF:patches/1.patch", "LF:9", "LH:8", "end_of_record"]


@pytest.mark.parametrize(("least", "status"), [("88", 0), ("88.9", 1), ("101", 2), ("nan", 2)])
def test_fail_under(folder, least, status):
    result = chartquilt(folder, "coverage", "--fail-under", least, status=status)
    assert (f"1 line off at {PATH}:7: .Values.nfs.enabled" in result.stdout) == (status < 2)


def test_measuring_does_not_change_what_is_packaged(folder):
    before = apps.tarball(folder)
    assert api.coverage(folder / "chartquilt.yaml", explore=True).coverage.percent == 100
    assert apps.tarball(folder) == before


CONDITIONS = [
    'eq .Release.Name "web"',
    ".Release.IsInstall",
    ".Values.deleted",
    'hasKey .Values "deleted"',
    ".Values.nested.kept",
    'hasKey .Values.nested "deleted"',
    '.Capabilities.APIVersions.Has "batch/v1/Job"',
    '(.Capabilities.APIVersions).Has "policy/v1beta1"',
    'has "apps/v1" .Capabilities.APIVersions',
    'semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version',
    'eq (include "trimmed" .) "ab"',
    'eq (include "twice" .) "full"',
]


@pytest.mark.parametrize("helm", [3, 4])
def test_the_probes_run_just_the_lines_that_a_render_prints(tmp_path, helm):
    blocks = [
        f"{{{{- if {one} }}}}\n  k{n}: v\n{{{{- end }}}}\n" for n, one in enumerate(CONDITIONS)
    ]
    chart = {
        "values.yaml": "deleted: true\nnested: {kept: true, deleted: 1}\n",
        "templates/map.yaml": MAP + "".join(blocks),
        "templates/_a.tpl": '{{ define "twice" }}{{ end }}\n'
        '{{ define "trimmed" -}}\n a {{- if true -}}\n b {{- end -}}\n{{ end }}',
        "templates/_b.tpl": '{{ define "twice" }}full{{ end }}',
    }
    files = {"values/web.yaml": "deleted: null\nnested: {deleted: null}\n"}
    app = apps.rendered(apps.project(tmp_path, {"web": chart}, files, target={"helm": helm}))
    (rendered,) = app.renders
    rows = chart["templates/map.yaml"].split("\n")
    taken = {number for path, number in probe(app, rendered.release).arms if "map.yaml" in path}
    text = rendered.release.chart.files["templates/map.yaml"].data.decode()
    ran = [rows[n - 1] for n, arms in sorted(arms_of(text).by_line.items()) if arms[0] in taken]
    printed = rendered.resources[0].body["data"]
    assert {row.strip().partition(":")[0] for row in ran if row.startswith("  ")} == set(printed)
    assert 4 < len(printed) < len(CONDITIONS)
