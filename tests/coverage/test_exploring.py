"""Exploring reaches lines behind each kind of condition, and reports only true faults."""

import json

import pytest

from chartquilt import api
from support import apps
from support.cli import chartquilt

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  a: b\n"
POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: %s
spec:
  containers:
    - name: main
      image: {{ .Values.image }}
"""
VALUES = f"""\
image: {apps.IMAGE}
flag: false
other: false
on_by_default: true
mode: plain
kind: plain
sizes: []
drivers: []
shares: []
count: 1
names: []
labels: {{}}
full: {{a: 1}}
text: ""
backends: {{one: {{driver: lvm}}}}
enabled: one
nfs: {{enabled: false}}
"""
HELPERS = """\
{{- define "is.nfs" -}}{{- if eq .Values.mode "nfs" -}}true{{- end -}}{{- end -}}
{{- define "first" }}{{ index . 0 }}{{ end }}
"""


def project(folder, cases, head=MAP, **config):
    """One chart with a template for each case, and a patch for each that appends its lines."""
    chart = {"values.yaml": VALUES, "templates/_helpers.tpl": HELPERS}
    patches = {}
    for name, added in cases.items():
        chart[f"templates/{name}.yaml"] = before = head % name
        after = before + added.strip("\n") + "\n"
        patches[f"patches/{name}.patch"] = apps.patch(f"web/templates/{name}.yaml", before, after)
    return apps.project(folder, {"web": chart}, patches, **config) / "chartquilt.yaml"


def gated(condition, line="  k: v"):
    return f"{{{{- {condition} }}}}\n{line}\n{{{{- end }}}}"


REACHED = {
    "if": (gated("if .Values.flag"), {"flag": True}),
    "not": (gated("if not .Values.on_by_default"), {"on_by_default": False}),
    "else": ("{{- if .Values.full }}\n{{- else }}\n  k: v\n{{- end }}", {"full": None}),
    "else-if": (
        '{{- if .Values.on_by_default }}\n{{- else if eq .Values.mode "x" }}\n  k: v\n{{- end }}',
        {"on_by_default": False, "mode": "x"},
    ),
    "and": (gated("if and .Values.flag .Values.other"), {"flag": True, "other": True}),
    "or": (gated('if or (eq .Release.Name "x") .Values.other'), {"other": True}),
    "ne": (gated('if ne .Values.kind "plain"'), {"kind": "explored"}),
    "gt": (gated("if gt (int .Values.count) 2"), {"count": 3}),
    "len": (gated("if gt (len .Values.sizes) 1"), {"sizes": ["explored", "explored"]}),
    "has": (gated('if has "ovn" .Values.drivers'), {"drivers": ["ovn"]}),
    "has-key": (gated('if hasKey .Values.labels "tier"'), {"labels": {"tier": True}}),
    "default": (gated("if (.Values.tls | default dict).on"), {"tls": {"on": True}}),
    "dig": (gated('if dig "a" "b" false .Values.labels'), {"labels": {"a": {"b": True}}}),
    "with": (gated("with .Values.text", "  k: {{ . | upper }}"), {"text": "explored"}),
    "with-map": (gated("with .Values.db", "  k: {{ .host }}"), {"db": {"host": "explored"}}),
    "range": (
        gated("range .Values.names", "  {{ .name }}: {{ .at.path | quote }}"),
        {"names": [{"name": "explored", "at": {"path": "explored"}}]},
    ),
    "range-map": (
        gated("range $key, $value := .Values.extra", "  {{ $key }}: {{ $value | quote }}"),
        {"extra": {"explored": "explored"}},
    ),
    "if-then-range": (
        gated("if .Values.hosts", gated("range .Values.hosts", "  {{ . }}: v")),
        {"hosts": ["explored"]},
    ),
    "variable": (
        "{{- $found := false }}\n{{- range .Values.backends }}"
        '{{- if eq .driver "rbd" }}{{ $found = true }}{{ end }}{{ end }}\n' + gated("if $found"),
        {"backends": {"one": {"driver": "rbd"}}},
    ),
    "helper": (gated('if include "is.nfs" .'), {"mode": "nfs"}),
    "split": (gated('if has "two" (splitList "," .Values.enabled)'), {"enabled": "two"}),
    "required": (
        gated("if .Values.nfs.enabled", '  k: {{ required "give it" .Values.nfs.server.host }}'),
        {"nfs": {"enabled": True, "server": {"host": "explored"}}},
    ),
    "avoids-fail": (
        gated(
            "if .Values.guarded",
            '{{- if not .Values.token }}{{ fail "needs a token" }}{{ end }}\n  k: v',
        ),
        {"guarded": True, "token": True},
    ),
    "fail": (gated("if .Values.old", '{{ fail "old is gone" }}'), {"old": True}),
    "yaml": (
        gated("with .Values.more", "{{ toYaml . | indent 2 }}"),
        {"more": {"explored": "explored"}},
    ),
    "api": (gated('if .Capabilities.APIVersions.Has "example.com/v1"'), {}),
    "lookup": (
        gated('with lookup "v1" "Secret" "a" "b"', "  k: {{ .data.word | b64dec }}"),
        {},
    ),
    "upgrade": (gated("if .Release.IsUpgrade"), {}),
}
UNREACHED = {
    "two-types": (
        gated('if has "a" .Values.shares') + "{{ range .Values.shares }}{{ $_ := .name }}{{ end }}",
        "can't evaluate field name",
    ),
    "never": (gated("if false"), "no values were found that make `false` hold"),
    "contradiction": (gated("if and .Values.flag (not .Values.flag)"), "no values were found"),
    "old-cluster": (
        gated('if semverCompare "<1.19-0" .Capabilities.KubeVersion.Version'),
        "no values were found",
    ),
}


@pytest.fixture(scope="module", params=[3, 4])
def explored(request, tmp_path_factory):
    cases = {name: case[0] for name, case in (REACHED | UNREACHED).items()}
    config = project(tmp_path_factory.mktemp("gates"), cases, target={"helm": request.param})
    return api.coverage(config, explore=True)


def patch_of(report, name):
    return next(patch for patch in report.coverage.patches if patch.patch == f"{name}.patch")


@pytest.mark.parametrize("name", REACHED)
def test_a_line_is_reached_with_the_fewest_values(explored, name):
    patch = patch_of(explored, name)
    assert patch.run == patch.lines
    assert any(line.explored for line in patch.added)
    assert patch.gates[-1].scenario.values == REACHED[name][1]


@pytest.mark.parametrize("name", UNREACHED)
def test_a_line_that_cannot_be_reached_has_its_reason(explored, name):
    patch = patch_of(explored, name)
    assert patch.run == patch.lines - 1
    assert UNREACHED[name][1] in patch.gates[0].reason


def test_sound_lines_give_no_finding(explored):
    assert explored.findings == ()


def flagged(name, lines):
    return gated(f"if .Values.{name}", lines)


FAULTS = {
    "field": (flagged("a", "      workingDri: /"), "schema", "workingDri is an unknown field"),
    "type": (flagged("b", "      tty: 'yes'"), "schema", "tty"),
    "missing": (flagged("c", "      env:\n        - value: x"), "schema", "name is required"),
    "protocol": (
        flagged("d", "      ports:\n        - {containerPort: 1, protocol: TPC}"),
        "object",
        "protocol",
    ),
    "twice": (flagged("e", "      image: again"), "duplicate-key", "twice"),
    "indent": (flagged("f", "     tty: true"), "render", "YAML parse error"),
    "argument": (
        flagged("g", '      workingDir: {{ dict "a" "b" | include "first" }}'),
        "render",
        "error calling index",
    ),
    "dot": (gated("with .Values.h", "      workingDir: {{ .Values.image }}"), "render", ".Values"),
    "one-line": (
        '      workingDir: /{{ with .Values.n }}{{ . }}{{ trunc "a" "b" }}{{ end }}',
        "render",
        "expected integer",
    ),
    "in-item": (
        "      env:\n"
        + gated("range .Values.i", "        - name: {{ .name }}\n          vaule: x"),
        "schema",
        "vaule is an unknown field",
    ),
    "beside-include": (
        flagged("j", '      stdni: {{ include "no.such" . }}'),
        "schema",
        "stdni is an unknown field",
    ),
}
INNOCENT = {
    "part": gated(
        "with .Values.near",
        "{{- $_ := .term.labels }}\n  affinity:\n    podAffinity:\n"
        "      requiredDuringSchedulingIgnoredDuringExecution: [{{ toJson .term }}]",
    ),
    "text-or-map": "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: notes\n"
    + gated('if kindIs "string" .Values.notes', "  annotations:\n    {{ tpl .Values.notes . }}"),
    "port": gated("with .Values.port", "      ports:\n        - containerPort: {{ . }}"),
    "policy": flagged("k", "      imagePullPolicy: {{ .Values.text }}"),
    "copied": gated("with .Values.env", "      env: {{ toYaml . | nindent 8 }}"),
    "appended": "      args:\n        - a\n"
    + gated("with .Values.args", "{{ toYaml . | indent 8 }}"),
    "raw": "      args:\n        - a\n" + gated("with .Values.raw", "{{ . | indent 8 }}"),
    "rivals": flagged("l", "      tty: true") + "\n" + flagged("m", "      tty: false"),
    "mount": "      volumeMounts:\n"
    + gated("range .Values.mounts", "        - {name: {{ .name }}, mountPath: {{ .at }} }"),
}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    cases = {name: case[0] for name, case in FAULTS.items()} | INNOCENT
    cases["no-default"] = flagged("nfs.enabled", "      workingDir: {{ .Values.nfs.at.path }}")
    config = project(tmp_path_factory.mktemp("faults"), cases, POD)
    return config, api.validate(config, explore=True)


def explored_in(findings, name):
    return [f for f in findings if f.values is not None and f"{name}.patch" in f.patches]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_behind_a_condition_is_an_error_with_its_values(faulty, name):
    (found,) = explored_in(faulty[1], name)
    assert (found.rule, found.severity) == (FAULTS[name][1], "error")
    assert FAULTS[name][2] in found.message
    assert len(found.values) == 1


def test_nothing_else_is_found(faulty):
    files = {f.file for f in faulty[1] if f.values is not None}
    assert files == {f"web/templates/{name}.yaml" for name in (*FAULTS, "no-default")}
    report = api.coverage(faulty[0], explore=True)
    assert report.coverage.run == report.coverage.lines


def test_a_switch_that_needs_a_value_without_a_default_is_a_warning(faulty):
    (found,) = explored_in(faulty[1], "no-default")
    assert (found.severity, found.values) == ("warning", {"nfs": {"enabled": True}})


def test_without_exploring_only_wrong_names_and_scopes_are_found(faulty):
    assert [f.rule for f in api.validate(faulty[0])] == ["undefined-template", "undefined-value"]


def test_the_values_of_a_finding_give_it_again_as_a_profile(tmp_path):
    config = project(tmp_path, {"a": FAULTS["in-item"][0]}, POD, checks={"explore": True})
    output = chartquilt(tmp_path, "validate", "--format", "json", status=1).stdout
    (found,) = json.loads(output)["findings"]
    (tmp_path / "lab.yaml").write_text(json.dumps(found["values"]))
    project(tmp_path, {"a": FAULTS["in-item"][0]}, POD, profiles={"lab": {"web": "lab.yaml"}})
    (again,) = api.validate(config, explore=True)
    assert (again.message, again.profile, again.values) == (found["message"], "lab", None)


def test_upstream_faults_under_the_same_switch_are_not_reported(tmp_path):
    head = POD + "{{- if .Values.flag }}\n      workingDri: /\n{{- end }}\n  restartPolicy: Never\n"
    config = project(tmp_path, {"a": flagged("flag", "  hostPID: true")}, head)
    assert api.validate(config, explore=True) == []


def test_independent_switches_share_one_render(tmp_path, empty_cache):
    project(tmp_path, {f"t{n}": flagged(f"flag{n}", "  k: v") for n in range(10)})
    first, second = (chartquilt(tmp_path, "coverage", "--explore", "--verbose") for _ in range(2))
    assert "30 of 30" in first.stdout
    assert first.stderr.count("helm template") == first.stderr.count("helm lint") == 2
    assert second.stdout == first.stdout
    assert "helm template" not in second.stderr
    assert "helm lint" not in second.stderr


def test_helpers_libraries_files_and_subcharts_are_reached(tmp_path):
    helper = '{{- define "kit.more" }}\n%s{{- end }}\n'
    script = "#!/bin/sh\n"
    kit = {
        "Chart.yaml": apps.chart_yaml("kit", type="library"),
        "templates/_more.tpl": helper % "",
    }
    db = {"templates/map.yaml": MAP % "db", "values.yaml": "backup: false\n"}
    needs = [
        {"name": "kit", "version": "1.0.0"},
        {"name": "db", "version": "1.0.0", "alias": "store", "condition": "store.enabled"},
    ]
    web = {
        "Chart.yaml": apps.chart_yaml("web", dependencies=needs),
        "values.yaml": "store: {enabled: false}\n",
        "templates/bin/_run.sh": script,
        "templates/map.yaml": MAP % "web"
        + gated("if .Values.more", '{{- dict "root" . | include "kit.more" }}')
        + '\n  run: {{ include (print .Template.BasePath "/bin/_run.sh") . | quote }}\n',
    }
    edits = {
        "kit/templates/_more.tpl": (helper % "", helper % (gated("if .root.Values.x") + "\n")),
        "web/templates/bin/_run.sh": (script, script + flagged("debug", "set -x") + "\n"),
        "db/templates/map.yaml": (MAP % "db", MAP % "db" + flagged("backup", "  k: v") + "\n"),
    }
    files = {f"patches/{p.split('/')[0]}.patch": apps.patch(p, *pair) for p, pair in edits.items()}
    apps.project(tmp_path, {"kit": kit, "db": db, "web": web}, files, releases={"web": {}})
    report = api.coverage(tmp_path / "chartquilt.yaml", explore=True)
    gates = {name: patch_of(report, name).gates[-1] for name in ("kit", "web", "db")}
    assert {name: (g.condition, g.file, g.scenario.values) for name, g in gates.items()} == {
        "kit": (".Values.more", "web/templates/map.yaml", {"more": True, "x": True}),
        "web": (".Values.debug", "web/templates/bin/_run.sh", {"debug": True}),
        "db": (
            ".Values.store.enabled",
            "web/Chart.yaml",
            {"store": {"enabled": True, "backup": True}},
        ),
    }
    assert gates["db"].paths[0] == ("store", "enabled")
