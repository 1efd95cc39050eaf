"""The source map names the line and the value that gave each field, with real Helm 3 and 4."""

import random

import pytest

from chartquilt.checks import locator
from chartquilt.render.sourcemap.traced import source_map
from chartquilt.yaml.data import dig, leaves
from support import apps
from support.cli import write

# Each field holds a word w<number>, which stands in one line of the chart or the overrides.
HELPERS = """\
{{- define "name" -}}
w1
{{- end }}
{{- define "empty" }}{{ end }}
{{- define "block" }}
{{- if false }}
never: w90
{{- else if .Values.flag }}
inner: w2
{{- end }}
passed: {{ .Values.passed | quote }}
{{- end }}
{{- define "item" }}{{ .held }}{{ end }}
{{- define "parsed" }}
first: w3
second: {{ .Values.second }}
{{- end }}
{{- define "nothing" }}{{ .field }}w4{{ end }}
"""
TEMPLATE = """\
{{/* A comment
*/ -}}
{{- $kept := .Values.kept -}}
{{- $name := include "name" . -}}
apiVersion: example.com/v1
kind: Thing
metadata:
  name: thing
spec:
  plain: w5 {{/* between */}}
  included: {{ include "name" . | quote }}
  variable: {{ $name }}
  called: {{ template "name" }}
  empty: w6{{ include "empty" . }}
  block: {{- include "block" . | nindent 4 }}
  kept: "{{ $kept }}"
  fallback: {{ .Values.absent | default .Values.fallback }}
  guarded: {{ and .Values.absent .Values.absent.deeper | default "w7" }}
  overridden: {{ index .Values "over" "ridden" }}
  argument: {{ include "item" .Values.holder }}
  nothing: {{ include "nothing" nil }}
  library: {{ include "kit.word" . }}
  {{- with .Values.tree }}
  tree: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key, $value := .Values.pairs }}
  {{ $key }}: {{ $value }}
  {{- end }}
  {{- range .Values.words }}
  {{- if eq . "stop" }}{{ break }}{{ end }}
  word: {{ . }}
  {{- end }}
  {{- range until 1 }}
  counted: w8
  {{- end }}
  again: {{- include "parsed" . | fromYaml | toYaml | nindent 4 }}
  tpl: {{ tpl "{{ include \\"name\\" . }}" . }}
  {{ block "own" . }}blocked: w9{{ end }}
"""
VALUES = """\
flag: true
passed: w10
second: w11
kept: w12
fallback: w13
over: {ridden: w91}
holder:
  held: w14
tree:
  a:
    b: w15
  c: w92
pairs:
  one: w16
  two: w17
words:
- w18
- stop
global:
  shared: w19
store:
  above: w20
"""
SUBCHART = """\
apiVersion: example.com/v1
kind: Part
metadata: {name: part}
spec:
  text: w21
  own: {{ .Values.own }}
  above: {{ .Values.above }}
  shared: {{ .Values.global.shared }}
"""
DEPENDENCIES = [
    {"name": "kit", "version": "1.0.0"},
    {"name": "db", "version": "1.0.0", "alias": "store"},
]
CHART = {
    "Chart.yaml": apps.chart_yaml("web", dependencies=DEPENDENCIES),
    "values.yaml": VALUES,
    "templates/_helpers.tpl": HELPERS,
    "templates/thing.yaml": TEMPLATE,
    "charts/kit/Chart.yaml": apps.chart_yaml("kit", type="library"),
    "charts/kit/templates/_kit.tpl": '{{ define "kit.word" }}w22{{ end }}',
    "charts/db/Chart.yaml": apps.chart_yaml("db"),
    "charts/db/values.yaml": "above: w93\nown: w23\n",
    "charts/db/templates/part.yaml": SUBCHART,
    "crds/crd.yaml": "apiVersion: a.example/v1\nkind: A\nmetadata: {name: a}\nspec: {a: w24}\n",
}
OVERRIDES = {"values/web.yaml": "over:\n  ridden: w25\ntree:\n  c: w26\n"}


def project(folder, chart=CHART, files=OVERRIDES, **config):
    return apps.project(folder, {"web": chart}, files, **config)


def fields(folder):
    """Each word in the objects by its kind and path, with the project's file and line for it."""
    (rendered,) = apps.rendered(folder).renders
    assert not rendered.error
    found = {}
    for resource in rendered.resources:
        for path, word in leaves(resource.body["spec"], ("spec",)):
            (at,) = locator.in_templates(rendered.release, rendered.request, resource, path)
            file = f"charts/web/{at.path}" if at.path else "values/web.yaml"
            found[resource.kind, *path] = word, file, at.line
    return found


def line_in(folder, file, number):
    return (folder / file).read_text().split("\n")[number - 1]


@pytest.mark.parametrize("helm", [3, 4])
def test_each_field_is_laid_to_the_line_that_holds_its_word(tmp_path, helm):
    found = fields(project(tmp_path, target={"helm": helm}))
    assert {word for word, _, _ in found.values()} == {f"w{n}" for n in range(1, 27)}
    for path, (word, file, number) in found.items():
        assert word in line_in(tmp_path, file, number), path


def test_a_field_follows_a_change_to_the_line_that_is_named(tmp_path):
    found = fields(project(tmp_path))
    for path in random.Random(1).sample(sorted(found), 8):
        word, file, number = found[path]
        lines = (tmp_path / file).read_text().split("\n")
        lines[number - 1] = lines[number - 1].replace(word, "changed")
        write(project(tmp_path), {file: "\n".join(lines).encode()})
        (rendered,) = apps.rendered(tmp_path).renders
        (body,) = [one.body for one in rendered.resources if one.kind == path[0]]
        assert dig(body, *path[1:]) == "changed", path
        project(tmp_path)


def test_windows_line_ends_move_no_line(tmp_path):
    chart = {path: text.replace("\n", "\r\n").encode() for path, text in CHART.items()}
    assert fields(project(tmp_path / "crlf", chart)) == fields(project(tmp_path / "lf"))


def only_origin(folder, text):
    template = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  a: {text}\n"
    (rendered,) = apps.rendered(project(folder, {"templates/a.yaml": template}, {})).renders
    traced = source_map(rendered.release, rendered.request)
    return traced.origins(rendered.resources[0], ("data", "a"))


def test_a_random_value_keeps_its_line(tmp_path):
    (origin,) = only_origin(tmp_path, "x{{ randAlpha 12 }}")
    assert (origin.lines[0].line, origin.key) == (5, None)


def test_where_the_traced_render_differs_there_is_no_line(tmp_path):
    assert only_origin(tmp_path, '"{{ printf "%T" .Values }}"')
    # An address is another in each run, and no function that is known to vary gives it.
    assert only_origin(tmp_path, '"{{ printf "%p" .Values }}"') == []
