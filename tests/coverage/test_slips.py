"""Exploring finds everyday slips behind a switch, and nothing in their sound twins."""

import pytest

from chartquilt import api
from chartquilt.rules.explore.bench import Bench
from support import apps

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: %s
spec:
  containers:
    - name: main
      image: registry.example/demo/app:1.0
"""
VALUES = {"on": False, "map": {}, "list": [], "number": 0, "text": "", "named": "given-by-user"}
SECRET = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: NAME}\n"
MOUNT = "      volumeMounts:\n        - {name: data, mountPath: /data}\n"
ENV = "      env:\n        - name: A\n          value: "


def within(condition, text):
    return f"{{{{- {condition} }}}}\n{text}\n{{{{- end }}}}\n"


# Each has its rule, its lines, and a part of them that is faulty, then sound. In the lines, @
# stands for the values of that one case, and NAME for its name.
SLIPS = {
    "map-indented": (
        "render",
        within("if @.map", "      resources:\n{{ ? | indent 8 }}"),
        ("@.map", "toYaml @.map"),
    ),
    "map-printed": (
        "go-value",
        within("with @.map", ENV + "{{ ? | quote }}"),
        (".", "toJson ."),
    ),
    "undeclared-map-printed": (
        "go-value",
        within("with @.free", "  nodeSelector: {{ ? }}"),
        (".", "toJson ."),
    ),
    "list-printed": ("go-value", within("with @.list", "      args: {{ ? }}"), (".", "toJson .")),
    "map-too-shallow": (
        "schema",
        within("with @.map", "      resources:\n        {{- toYaml . | nindent ? }}"),
        ("6", "8"),
    ),
    "list-too-shallow": (
        "schema",
        within("with @.free", "  tolerations:\n    {{- toYaml . | nindent ? }}"),
        ("0", "2"),
    ),
    "no-indent": (
        "schema",
        within("with @.map", "  nodeSelector:\n    {{ toYaml .? }}"),
        ("", " | nindent 4"),
    ),
    "no-width": (
        "render",
        within("with @.map", "  nodeSelector: {{ toYaml . | nindent ? }}"),
        ("", "4"),
    ),
    "loop-trimmed": (
        "render",
        "      args:\n        {{ range @.list ?}}\n        - {{ . | quote }}\n        {{- end }}\n",
        ("-", ""),
    ),
    "list-glued-to-line-above": (
        "render",
        ENV + "b\n" + within("with @.list", "        {{- toYaml . | ? 8 }}"),
        ("indent", "nindent"),
    ),
    "key-in-loop": (
        "duplicate-key",
        within("range ?", "      args: [{{ . | quote }}]"),
        ("@.list", "compact (list @.text)"),
    ),
    "one-name-in-loop": (
        "collision",
        within("range @.list", SECRET.replace("NAME", '"NAME?"')),
        ("", "-{{ . }}"),
    ),
    "unquoted-number": ("schema", within("with @.number", ENV + "{{ .? }}"), ("", " | quote")),
    "quoted-number": (
        "schema",
        within("with @.free", "      ports:\n        - containerPort: {{ .? }}"),
        (" | quote", ""),
    ),
    "plain-secret": (
        "object",
        within("with @.text", SECRET + "data:\n  password: {{ .? }}"),
        ("", " | b64enc"),
    ),
    "no-volume": (
        "object",
        within("if @.on", MOUNT) + within("if @.?", "  volumes: [{name: data, emptyDir: {} }]"),
        ("no", "on"),
    ),
    "volume-misnamed": (
        "object",
        "      volumeMounts:\n"
        + within("range @.list", "        - name: a-{{ .name }}\n          mountPath: {{ .at }}")
        + "  volumes:\n"
        + within("range @.list", "    - name: ?-{{ .name }}\n      emptyDir: {}"),
        ("b", "a"),
    ),
    "name-spoilt": (
        "object",
        within("with @.text", SECRET.replace("NAME", '"NAME?{{ . }}"')),
        ("_", "-"),
    ),
    "constant": (
        "server",
        within("with @.free", "  dnsPolicy: ?\n  {{- toYaml . | nindent 2 }}"),
        ("Defualt", "Default"),
    ),
    "secret-misnamed": (
        "missing-dependency",
        within("if @.on", "      envFrom: [{secretRef: {name: NAME?} }]\n" + SECRET),
        ("s", ""),
    ),
    "key-of-other-release": (
        "reference",
        within("if @.on", "      env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: ?}}}]"),
        ("usr", "user"),
    ),
    "probe-port": (
        "pod-start",
        within(
            "if @.on",
            "      ports: [{name: web, containerPort: 80}]\n"
            "      readinessProbe: {tcpSocket: {port: ?} }",
        ),
        ("http", "web"),
    ),
}
SOUND = {
    "joined": within("with @.list", '      args:\n        - {{ join " " . | quote }}'),
    "defaults-in-loop": "      ports:\n"
    + within(
        "range @.list",
        "        - name: {{ .name }}\n          containerPort: {{ or .n 80 }}",
    ),
    "users-secret": within(
        "if @.on", "      envFrom:\n        - secretRef:\n            name: {{ @.named }}"
    ),
    "encoded": within("with @.keyBase64", SECRET + "data:\n  key: {{ . }}"),
    "whole-probe": within("with @.map", "      livenessProbe: {{ toYaml . | nindent 8 }}"),
    "affinity": within("with @.map", "  affinity: {{ toYaml . | nindent 4 }}"),
    "volumes": within("with @.list", "  volumes: {{ toYaml . | nindent 4 }}"),
    "sidecars": within("with @.list", "{{ toYaml . | indent 4 }}"),
    "limit": within(
        "with @.text",
        "      resources:\n        requests: {memory: 1Gi}\n"
        "        limits:\n          memory: {{ . }}",
    ),
    "whole-objects": within("range @.list", "---\n{{ toYaml . }}"),
    "whole-objects-as-text": within(
        "range @.list",
        '---\n{{ if kindIs "string" . }}{{ tpl . $ }}{{ else }}{{ toYaml . }}{{ end }}',
    ),
    "yaml-as-text": within("with @.text", "      resources: {{ . | nindent 8 }}"),
    "list-with-map-default": within("with @.map", "  tolerations:\n{{ toYaml . | indent 2 }}"),
}


def validate(folder, cases):
    """Check one chart with a template, a patch and a map of values for each case."""
    keys = {name: name.replace("-", "_") for name in cases}
    chart = {"values.yaml": {key: dict(VALUES, map={}, list=[]) for key in keys.values()}}
    patches = {}
    for name, lines in cases.items():
        chart[f"templates/{name}.yaml"] = before = POD % name
        after = before + lines.replace("@", f".Values.{keys[name]}").replace("NAME", name)
        patches[f"patches/{name}.patch"] = apps.patch(f"web/templates/{name}.yaml", before, after)
    db = {"templates/secret.yaml": apps.obj("Secret", "db", stringData={"user": "a"})}
    apps.project(folder, {"web": chart, "db": db}, patches)
    return api.validate(folder / "chartquilt.yaml", explore=True, server=True)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    cases = {name: lines.replace("?", parts[0]) for name, (_, lines, parts) in SLIPS.items()}
    return validate(tmp_path_factory.mktemp("slips"), cases)


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_found_with_its_patch_and_only_its_own_values(found, name):
    own = [one for one in found if one.patches == (f"{name}.patch",) and one.values]
    assert SLIPS[name][0] in {one.rule for one in own}
    assert all(list(one.values) == [name.replace("-", "_")] for one in own)


def test_sound_lines_give_no_finding(tmp_path):
    twins = {name: lines.replace("?", parts[1]) for name, (_, lines, parts) in SLIPS.items()}
    found = validate(tmp_path, twins | SOUND)
    assert [(one.file, one.message) for one in found if one.values] == []


def patched(folder, lines, files=None, more=None, **config):
    patch = apps.patch("web/templates/pod.yaml", POD % "web", POD % "web" + lines)
    chart = {"templates/pod.yaml": POD % "web"} | (files or {})
    apps.project(folder, {"web": chart}, {"patches/a.patch": patch} | (more or {}), **config)
    return [one for one in api.validate(folder / "chartquilt.yaml", explore=True) if one.values]


def test_a_value_that_the_schema_forbids_is_a_warning_at_the_line_that_reads_it(tmp_path):
    schema = '{"additionalProperties": false, "properties": {"image": {}, "global": {}}}'
    lines = within("with .Values.host", "  hostname: {{ . }}")
    (one,) = patched(tmp_path, lines, {"values.schema.json": schema})
    assert (one.severity, one.line, one.patches) == ("warning", 9, ("a.patch",))


def test_a_value_takes_its_shape_from_the_schema(tmp_path):
    schema = """{"properties": {"db": {"type": "object", "additionalProperties": false,
        "required": ["port"], "properties": {"port": {"type": "integer", "minimum": 1024}}}}}"""
    lines = within("with .Values.db", "  nodeSelector: {{ toJson . }}")
    (one,) = patched(tmp_path, lines, {"values.schema.json": schema})
    assert (one.rule, one.values) == ("schema", {"db": {"port": 1024}})


@pytest.mark.parametrize(("given", "rules"), [("made", []), ("other", ["missing-dependency"])])
def test_a_missing_object_is_reported_unless_a_profile_makes_it(tmp_path, given, rules):
    files = {"templates/secret.yaml": within("if .Values.made", SECRET.replace("NAME", "db"))}
    lines = within("if .Values.db", "      envFrom: [{secretRef: {name: db} }]")
    more, profiles = {"lab.yaml": {given: True}}, {"lab": {"web": "lab.yaml"}}
    assert [one.rule for one in patched(tmp_path, lines, files, more, profiles=profiles)] == rules


def test_a_helper_that_is_given_a_loops_item_for_the_root_is_found(tmp_path):
    helper = '{{- define "host" }}{{ $root := index . 0 }}{{ $root.Values.image }}{{ end }}'
    lines = within("range .Values.hosts", '  hostname: {{ tuple . | include "host" | quote }}')
    (one,) = patched(tmp_path, lines, {"templates/_host.tpl": helper})
    assert (one.rule, one.severity, one.patches) == ("render", "error", ("a.patch",))


def test_lines_are_reached_though_upstream_needs_a_map_under_the_same_switch(tmp_path):
    upstream = within("if .Values.sdn", "# {{ .Values.plugins.sdn.address }}")
    lines = within("if .Values.sdn", "  hostNetwrok: true")
    (one,) = patched(tmp_path, lines, {"templates/sdn.yaml": upstream})
    assert (one.rule, one.patches) == ("schema", ("a.patch",))


def test_broken_output_is_found_where_a_helper_parses_it(tmp_path):
    chart = {"templates/pod.yaml": '# {{ (include "pod" . | fromYaml).metadata.name }}'}
    chart["templates/_pod.tpl"] = before = '{{- define "pod" }}\n' + POD % "web" + "{{- end }}\n"
    slip = within("if .Values.dns", "  dnsPolicy: None\n    hostname: a")
    after = before.replace("{{- end }}", slip + "{{- end }}")
    patch = apps.patch("web/templates/_pod.tpl", before, after)
    apps.project(tmp_path, {"web": chart}, {"patches/a.patch": patch})
    (one,) = [f for f in api.validate(tmp_path / "chartquilt.yaml", explore=True) if f.values]
    assert (one.rule, one.values, one.patches) == ("render", {"dns": True}, ("a.patch",))


def test_a_name_that_a_helper_looks_up_in_the_values_is_checked_for_spelling(tmp_path):
    files = {
        "values.yaml": {"hosts": {"gateway": "a"}, "named": False},
        "templates/_host.tpl": '{{- define "host" }}'
        "{{ index (first .).Values.hosts (last .) }}{{ end }}",
    }
    lines = within("if .Values.named", '  hostname: {{ tuple . "gatewya" | include "host" }}')
    patched(tmp_path, lines, files)
    found = api.validate(tmp_path / "chartquilt.yaml", explore=True)
    (one,) = [one for one in found if one.rule == "undefined-value"]
    assert one.message == "nothing defines .Values.hosts.gatewya; did you mean hosts.gateway?"
    assert (one.line, one.patches) == (10, ("a.patch",))


def test_missing_quotes_are_laid_to_the_line_that_prints_the_projects_value(tmp_path):
    lines = within("if .Values.sized", ENV + "{{ .Values.size }}")
    config = {"releases": {"web": {"values": "web.yaml"}}}
    (one,) = patched(tmp_path, lines, None, {"web.yaml": {"size": 64}}, **config)
    assert (one.rule, one.patches, one.edit.file) == ("schema", ("a.patch",), "patches/a.patch")


@pytest.mark.parametrize("beside_all", [False, True])
def test_the_objects_of_another_release_that_bear_give_what_all_give(
    tmp_path, monkeypatch, empty_cache, beside_all
):
    if beside_all:
        monkeypatch.setattr(Bench, "_bearing_on", lambda bench, _: bench._others)
    reads = "      env:\n        - name: A\n          valueFrom:\n"
    reads += "            configMapKeyRef: {name: shared.v1, key: absent}"
    before = POD % "web"
    after = before + within("if .Values.reads", reads) + within("if .Values.twin", SECRET)
    after = after.replace("NAME", "twin")
    others = [apps.obj("ConfigMap", "shared.v1", data={"a": "b"}), apps.obj("Secret", "twin")]
    charts = {
        "web": {"templates/a.yaml": before, "values.yaml": {"reads": False, "twin": False}},
        "db": {"templates/a.yaml": [*others, apps.obj("Secret", "unrelated")]},
    }
    patch = apps.patch("web/templates/a.yaml", before, after)
    apps.project(tmp_path, charts, {"patches/a.patch": patch})
    found = api.validate(tmp_path / "chartquilt.yaml", explore=True)
    assert {(one.rule, one.object, one.patches) for one in found} == {
        ("reference", "Pod/web", ("a.patch",)),
        ("collision", "Secret/twin", ("a.patch",)),
    }
