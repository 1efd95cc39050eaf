"""What a patch takes away, and its values against its reads. Each slip has a sound twin."""

import json

import pytest

from support import apps
from support.cli import chartquilt

VALUES = """\
extra: false
hosts: [a]
store: {claim: {enabled: false}}
ingress: {annotations: {}}
tls:
  port: 443
debug: false
"""
HELPERS = """\
{{- define "web.tier" -}}{{ .Release.Name }}{{- end -}}
{{- define "web.first" -}}{{ $root := index . 0 }}{{ $root.Release.Name }}{{- end -}}
{{- define "web.top" -}}{{ .top.Release.Name }}{{- end -}}
{{- define "web.either" -}}{{ if .top }}{{ .top.Release.Name }}{{ end }}{{- end -}}
"""
EXTRA = """\
{{- if .Values.extra }}
apiVersion: v1
kind: Service
metadata: {name: extra}
# {{ include "web.tier" . }} {{ include (print $.Template.BasePath "/_note.txt") . }}
# {{ .Values.tls.port }}{{ if .Values.debug }}!{{ end }}
spec:
  selector: {tier: front}
  ports:
  - {port: 80, targetPort: http}
{{- end }}
"""
POD = f"""\
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    tier: front
spec:
  volumes: [{{name: settings, configMap: {{name: settings}}}}]
  containers:
  - name: main
    image: {apps.IMAGE}
    volumeMounts: [{{name: settings, mountPath: /etc/web}}]
    ports:
    - name: http
      containerPort: 80
"""
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
CHART = {
    "values.yaml": VALUES,
    "templates/_helpers.tpl": HELPERS,
    "templates/_note.txt": "note\n",
    "templates/extra.yaml": EXTRA,
    "templates/pod.yaml": POD,
    "templates/map.yaml": MAP,
}


def patch_of(chart, edits):
    """A patch with each (end of a file's path, old, new). Without `new`, the file is deleted."""
    text = b""
    for end, old, new in edits:
        (path,) = (path for path in CHART if path.endswith(end))
        after = "" if new is None else CHART[path].replace(old, new)
        own = apps.patch(f"{chart}/{path}", CHART[path], after)
        text += own if after else own.replace(f"b/{chart}/{path}".encode(), b"/dev/null")
    return text


def adding(line):
    return [("extra.yaml", "spec:\n", f"# {line}\nspec:\n")]


RENAMES_HELPER = ("helpers.tpl", "web.tier", "web.layer")
DELETES_NOTE = ("note.txt", "", None)
DROPS_TLS = ("values.yaml", "tls:\n  port: 443\n", "")
RENAMES_DEBUG = ("values.yaml", "debug:", "verbose:")
RENAMES_PORT = ("pod.yaml", "name: http", "name: web")
RELABELS = ("pod.yaml", "tier: front", "tier: edge")
DELETES_MAP = ("map.yaml", "", None)
ADDS_DEFAULT = ("values.yaml", "extra:", "retry: {count: 2}\nextra:")
UNMOUNTS = ("pod.yaml", "    volumeMounts: [{name: settings, mountPath: /etc/web}]\n", "")
# By name: the slip, its twin, and the rule, some words and the start of the line to edit.
CASES = {
    "helper": (
        [RENAMES_HELPER],
        [RENAMES_HELPER, ("extra.yaml", "web.tier", "web.layer")],
        ("undefined-template", "did you mean web.layer?", '-{{- define "web.tier"'),
    ),
    "file": (
        [DELETES_NOTE],
        [DELETES_NOTE, ("extra.yaml", '(print $.Template.BasePath "/_note.txt")', '"web.tier"')],
        ("undefined-template", '"_note.txt"', "---"),
    ),
    "default": (
        [DROPS_TLS],
        [DROPS_TLS, ("extra.yaml", ".Values.tls.port", "(.Values.tls).port | default 1")],
        ("undefined-value", ".Values.tls, as a patch removes its default", "-tls:"),
    ),
    "switch": (
        [RENAMES_DEBUG, *adding("{{ .Values.verbose }}")],
        [("values.yaml", "debug: false\n", "")],
        ("undefined-value", "did you mean verbose?", "-debug:"),
    ),
    "port": (
        [RENAMES_PORT],
        [RENAMES_PORT, ("extra.yaml", "http", "web")],
        ("reference", "the port http", "-    - name: http"),
    ),
    "label": (
        [RELABELS],
        [RELABELS, ("extra.yaml", "front", "edge")],
        ("reference", "the label tier=front", "-    tier: front"),
    ),
    "unread": (
        [ADDS_DEFAULT],
        [ADDS_DEFAULT, *adding("{{ .Values.retry.count }}")],
        ("unused-value", "never reads its default retry", "+retry:"),
    ),
    "level": (
        adding("{{ if .Values.store.enabled }}!{{ end }}"),
        adding("{{ with .Values.annotations }}!{{ end }}{{ .Values.store.claim.enabled }}"),
        ("undefined-value", "did you mean store.claim.enabled?", "+#"),
    ),
    "range": (
        adding("{{ range .Values.hosts }}{{ .Values.debug }}{{ end }}"),
        adding("{{ range .Values.hosts }}{{ $.Values.debug }}{{ end }}"),
        ("undefined-value", ".Values.debug is read from a scope that has no Values", "+#"),
    ),
    "include": (
        adding('{{ with .Values.tls }}{{ include "web.tier" . }}{{ end }}'),
        adding('{{ with .Values.tls }}{{ include "web.tier" $ }}{{ end }}'),
        ("undefined-value", ".Release.Name in templates/_helpers.tpl:1 is read from", "+#"),
    ),
    "tuple": (
        adding('{{ range .Values.hosts }}{{ tuple . 1 | include "web.first" }}{{ end }}'),
        adding('{{ range .Values.hosts }}{{ tuple $ . | include "web.first" }}{{ end }}'),
        ("undefined-value", "$root.Release.Name in", "+#"),
    ),
    "dict": (
        adding('{{ include "web.top" (dict "root" .) }}'),
        adding('{{ include "web.top" (dict "top" .) }}{{ include "web.either" (dict "a" 1) }}'),
        ("undefined-value", "has no top", "+#"),
    ),
}


def findings_with(folder, edits):
    """The findings of a project that has a chart, and a patch for it, for each {name: edits}."""
    patches = {f"patches/{name}.patch": patch_of(name, own) for name, own in edits.items()}
    # Each chart has its objects, ports and labels in a namespace of its own.
    spec = {"install": {"createNamespace": True}}
    releases = {name: {"spec": spec | {"targetNamespace": name}} for name in edits}
    apps.project(folder, dict.fromkeys(edits, CHART), patches, releases=releases, output="charts")
    return apps.findings(folder)


@pytest.fixture(scope="module")
def slips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slips")
    return folder, findings_with(folder, {name: case[0] for name, case in CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_a_slip_behind_a_switch_is_laid_to_the_line_of_its_patch(slips, name):
    folder, findings = slips
    rule, words, start = CASES[name][2]
    (found,) = (one for one in findings if one.release == name)
    assert (found.rule, found.severity, found.patches) == (rule, "warning", (f"{name}.patch",))
    assert words in found.message
    assert (folder / found.edit.file).read_text().split("\n")[found.edit.line - 1].startswith(start)


def test_the_sound_twins_give_nothing(tmp_path):
    twins = {name: case[1] for name, case in CASES.items()} | {"object": [DELETES_MAP, UNMOUNTS]}
    assert findings_with(tmp_path, twins) == []


def test_removing_an_object_that_a_pod_mounts_is_an_error_in_validate_and_diff(tmp_path):
    (found,) = findings_with(tmp_path, {"web": [DELETES_MAP]})
    assert (found.rule, found.severity) == ("missing-dependency", "error")
    assert found.patches == ("web.patch",)
    assert "cure: keep ConfigMap/settings" in found.message
    result = chartquilt(tmp_path, "diff", "--format", "json", status=None)
    (shown,) = json.loads(result.stdout)["findings"]
    assert (shown["rule"], shown["patches"]) == ("missing-dependency", ["web.patch"])


def test_a_wrapper_must_set_a_dependency_s_key_under_its_name(tmp_path):
    def wrapper(name, values):
        return {
            "Chart.yaml": apps.chart_yaml(name, "sub"),
            "values.yaml": values,
            "charts/sub/Chart.yaml": apps.chart_yaml("sub"),
            "charts/sub/values.yaml": "workers: 1\n",
            "charts/sub/templates/a.yaml": "# {{ .Values.workers }}\n",
        }

    charts = {"bad": wrapper("bad", "workers: 5\n"), "good": wrapper("good", "sub: {workers: 5}\n")}
    (found,) = apps.findings(apps.project(tmp_path, charts), "unused-value")
    assert (found.file, found.line) == ("bad/values.yaml", 1)
    assert found.message.endswith("its default workers; did you mean sub.workers?")
