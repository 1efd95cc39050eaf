import io
import zipfile

import pytest

from chartquilt.rules.unused_value import unused_value
from chartquilt.yaml import read as yamlread, write as yamlwrite
from chartquilt.yaml.data import dig
from support import apps

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}\n"
OVERRIDES = "a: {x: p, z: q}\nb: {x: r, z: s}\n"
EACH = '{{ define "each" }}{{ range .items }}{{ .x }}{{ end }}{{ end }}'

# What a template does with OVERRIDES, and the paths that it leaves unread.
CASES = {
    "field": ("{{ .Values.a.x }}", "a.z b"),
    "whole-map": ("{{ toJson .Values.a }}", "b"),
    "all-values": ("{{ toJson .Values }}", ""),
    "values-method": ("{{ .Values.YAML | b64enc }}", ""),
    "comment": ("{{/* .Values.b */}}{{ .Values.a.x }} .Values.b", "a.z b"),
    "string": ('{{ print ".Values.b }}" .Values.a.x }}', "a.z b"),
    "variable": ("{{ $v := .Values }}{{ $a := $v.a }}{{ $a.x }}", "a.z b"),
    "shadowed": ("{{ $v := .Values.a }}{{ if 1 }}{{ $v := 1 }}{{ end }}{{ $v.x }}", "a.z b"),
    "reassigned": (
        "{{ $v := .Values.a }}{{ if 0 }}{{ $v = .Values.b }}{{ end }}{{ $v.x }}",
        "a.z b.z",
    ),
    "with": ("{{ with .Values.a }}{{ .x }}{{ $.Values.b.z }}{{ end }}", "a.z b.x"),
    "else": ("{{ with .Values.c }}{{ .x }}{{ else }}{{ .Values.a.z }}{{ end }}", "a.x b"),
    "else-if": ("{{ if 1 }}{{ else if .Values.a.x }}{{ .Values.b.x }}{{ end }}", "a.z b.z"),
    "only-tested": ("{{ if .Values.a }}on{{ end }}", "b"),
    "range": ('{{ range $k, $v := omit .Values "image" }}{{ $k }}{{ $v.x }}{{ end }}', "a.z b.z"),
    "range-keys": ("{{ range keys .Values.a | sortAlpha }}{{ . }}{{ end }}", "b"),
    "range-names": ('{{ range list "a" }}{{ index $.Values . "x" }}{{ end }}', "a.z b"),
    "index": ('{{ index .Values "a" "x" }}', "a.z b"),
    "index-computed": ('{{ index .Values (printf "%s" "A" | lower) "x" }}', "a.z b"),
    "index-unknown": ('{{ index .Values (trunc 1 "ab") "x" }}', "a.z b.z"),
    "brackets": ("{{ (.Values.a).x }}{{ print (.Values.b.x) .Values.b.z }}", "a.z"),
    "has-key": ('{{ hasKey .Values.a "x" }}', "a.z b"),
    "get-and-dig": ('{{ get .Values.a "x" }}{{ dig "b" "z" "" .Values.AsMap }}', "a.z b.x"),
    "default": ("{{ (.Values.a | default .Values.b).x }}", "a.z b.z"),
    "ternary": ("{{ (ternary .Values.a .Values.b true).x }}", "a.z b.z"),
    "pick": ('{{ pick .Values.a "x" | toJson }}', "a.z b"),
    "merge": ("{{ (merge (dict) .Values.a .Values.b).x }}", "a.z b.z"),
    "merge-in-place": ("{{ $_ := merge .Values.a .Values.b }}{{ .Values.a.x }}", "a.z b.z"),
    "round-trip": ("{{ (.Values | toYaml | fromYaml).a.x }}", "a.z b"),
    "set": ('{{ $d := dict }}{{ $_ := set $d "k" .Values.a }}{{ $d.k.x }}', "a.z b"),
    "set-then-printed": ('{{ $d := dict }}{{ $_ := set $d "k" .Values.a }}{{ toJson $d }}', "b"),
    "set-in-values": ('{{ $_ := set .Values "c" .Values.a }}{{ .Values.c.x }}', "a.z b"),
    "set-between-calls": (
        '{{ define "late" }}{{ with .k }}{{ .x }}{{ end }}{{ end }}{{ $d := dict }}'
        '{{ include "late" $d }}{{ $_ := set $d "k" .Values.a }}{{ include "late" $d }}',
        "a.z b",
    ),
    "append": (
        "{{ $l := list }}{{ range until 2 }}{{ $l = append $l $.Values.a }}{{ end }}"
        "{{ (last $l).x }}",
        "a.z b",
    ),
    "path-walked": (
        '{{ $v := .Values }}{{ range splitList "." "a.x" }}{{ $v = index $v . }}{{ end }}{{ $v }}',
        "",
    ),
    "helper-dict": (EACH + '{{ include "each" (dict "items" (list .Values.a)) }}', "a.z b"),
    "helper-tuple": (
        '{{ define "at" }}{{ index (index . 1).Values (index . 0) "x" }}{{ end }}'
        '{{ tuple "b" . | include "at" }}',
        "a b.z",
    ),
    "helper-unused": ('{{ define "idle" }}{{ .Values.b }}{{ end }}{{ .Values.a.x }}', "a.z b"),
    "helper-unknown": (EACH + '{{ include (trunc 4 "each!") .Values.a }}', "b"),
    "helper-recursive": (
        '{{ define "deep" }}{{ range . }}{{ if kindIs "map" . }}{{ include "deep" . }}'
        '{{ else }}{{ . }}{{ end }}{{ end }}{{ end }}{{ include "deep" .Values.a }}',
        "b",
    ),
    "template": ('{{ define "t" }}{{ .x }}{{ end }}{{ template "t" .Values.a }}', "a.z b"),
    "file": ('{{ include (print $.Template.BasePath "/_part.txt") . }}', "a.x b"),
    "tpl-spelt": ('{{ tpl "{{ .Values.a.x }}" . }}', "a.z b"),
    "tpl-default": ("{{ tpl .Values.text . }}", "a b.x"),
    "tpl-file": ('{{ tpl (.Files.Get "files/conf") . }}', "a b.z"),
    "tpl-built": ('{{ tpl (printf "{{ .Values.%s.x }}" (trunc 1 "ab")) . }}', ""),
}
FILES = {
    "file": {"templates/_part.txt": "{{ .Values.a.z }}"},
    "tpl-default": {"values.yaml": "text: '{{ .Values.b.z }}'\n"},
    "tpl-file": {"files/conf": "{{ .Values.b.x }}"},
}


def printing(template):
    """A ConfigMap that holds what `template` prints."""
    return f"{HEAD}data:\n  out: |\n    ={template}\n"


def table(folder, overrides):
    charts = {
        name: {"templates/out.yaml": printing(template), **FILES.get(name, {})}
        for name, (template, _) in CASES.items()
    }
    return apps.project(folder, charts, {f"values/{name}.yaml": overrides(name) for name in CASES})


def unread(found):
    return [one.message.partition("never reads ")[2].partition(";")[0] for one in found]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return table(tmp_path_factory.mktemp("whole"), lambda name: OVERRIDES)


@pytest.fixture(scope="module")
def found(whole):
    return list(unused_value.check(apps.rendered(whole)))


@pytest.mark.parametrize("name", CASES)
def test_the_unread_paths_are_reported(found, name):
    assert sorted(unread(f for f in found if f.release == name)) == CASES[name][1].split()


def test_helm_prints_the_same_without_the_unread_paths(whole, tmp_path):
    def pruned(name):
        values = yamlread.load(OVERRIDES, "")
        for *parents, key in (path.split(".") for path in CASES[name][1].split()):
            del dig(values, *parents)[key]
        return yamlwrite.dump(values)

    before, after = (apps.rendered(one).renders for one in (whole, table(tmp_path, pruned)))
    assert [one.error for one in before] == [None] * len(CASES)
    assert [one.resources for one in after] == [one.resources for one in before]


def check(folder, template, overrides, chart=None, files=None, **config):
    own = {"templates/out.yaml": printing(template), **(chart or {})}
    files = {"values/web.yaml": overrides, **(files or {})}
    return apps.findings(apps.project(folder, {"web": own}, files, **config), "unused-value")


def test_a_finding_names_the_line_and_the_nearest_key(tmp_path):
    template = "{{ .Values.pod.replicas }}{{ .Values.pod.debug }}"
    typo, misplaced = check(tmp_path, template, "pod:\n  replicsa: 2\ndebug: true\n")
    assert typo.message == "the chart web never reads pod.replicsa; did you mean pod.replicas?"
    assert (typo.severity, typo.edit.file, typo.edit.line) == ("warning", "values/web.yaml", 2)
    assert misplaced.message.endswith("debug; did you mean pod.debug?")


def test_a_template_in_an_override_reads_other_overrides(tmp_path):
    overrides = "text: '{{ .Values.host }}'\nhost: a\nport: 1\n"
    assert unread(check(tmp_path, "{{ tpl .Values.text . }}", overrides)) == ["port"]


def test_a_copy_of_a_default_and_an_anchor_are_left_alone(tmp_path):
    defaults = {"values.yaml": "same: {a: 1, b: 2}\nchanged: 1\n"}
    overrides = "same: {a: 1}\nchanged: 2\nshared: &s {k: v}\nused: *s\nidle: *s\n"
    found = check(tmp_path, "{{ .Values.used.k }}", overrides, defaults)
    assert unread(found) == ["changed", "idle"]


def test_subcharts_are_read_through_aliases_globals_conditions_and_tags(tmp_path):
    dependency = {"name": "db", "version": "1.0.0", "alias": "store"}
    dependency |= {"condition": "store.enabled, fallback", "tags": ["back"]}
    chart = {
        "Chart.yaml": {
            "apiVersion": "v2",
            "name": "web",
            "version": "1.0.0",
            "dependencies": [dependency],
        },
        "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
        "charts/db/templates/out.yaml": printing("{{ .Values.size }}{{ .Values.global.zone }}"),
        "values.schema.json": '{"required": ["owner"]}',
        "values.yaml": "owner: nobody\n",
    }
    overrides = {
        "store": {"enabled": True, "size": 1, "user": "a", "colour": "red"},
        "db": {"size": 2},
        "global": {"zone": "a", "region": "b"},
        "tags": {"back": True, "front": True},
        "fallback": True,
        "owner": "me",
    }
    found = check(tmp_path, "{{ .Subcharts.store.Values.user }}", overrides, chart)
    assert unread(found) == ["store.colour", "db", "global.region", "tags.front"]


def test_a_profile_is_checked_in_its_own_file(tmp_path):
    files, profiles = {"tls.yaml": "a: 2\ntls: true\n"}, {"tls": {"web": "tls.yaml"}}
    (found,) = check(tmp_path, "{{ .Values.a }}", "a: 1\n", files=files, profiles=profiles)
    assert (found.profile, found.edit.file, found.edit.line) == ("tls", "tls.yaml", 2)


def test_a_value_that_a_plugin_asks_for_is_used(tmp_path):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("plugin/names.py", "BACKENDS = 'storage.backends'\n")
    app = {"name": "demo", "version": "1.0-0", "plugins": ["plugin.whl"]}
    overrides, files = "storage: {backends: []}\nstore: 1\n", {"plugin.whl": wheel.getvalue()}
    assert unread(check(tmp_path, "", overrides, files=files, app=app)) == ["store"]


def test_a_near_key_that_holds_other_things_is_not_offered(tmp_path):
    (found,) = check(tmp_path, "{{ (.Values.networks).policy }}", "network: {port: 1}\n")
    assert found.message == "the chart web never reads network"


SUBCHART = {
    "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
    "charts/db/templates/a.yaml": "# {{ .Values.other }}",
}
# A chart's file before and after an edit, and what the edit makes the chart read.
EDITS = {
    "text": ("templates/a.yaml", "# old {{ 1 }}", "# new {{ 1 }}", None),
    "an action": ("templates/a.yaml", "# {{ 1 }}", "# {{ .Values.x }}", "x"),
    "a first action": ("templates/a.yaml", "# plain", "# {{ .Values.x }}", "x"),
    "a default for tpl": ("values.yaml", "text: a", "text: '{{ .Values.x }}'", "x"),
    "a file for tpl": ("files/a", "a", "{{ .Values.x }}", "x"),
    "the schema": ("values.schema.json", "{}", '{"required": ["x"]}', "x"),
    "a subchart": ("charts/db/templates/b.yaml", "# {{ 1 }}", "# {{ .Values.x }}", "db.x"),
}


@pytest.mark.parametrize(("path", "old", "new", "read"), EDITS.values(), ids=EDITS)
def test_an_edit_is_seen_through_the_cache(tmp_path, path, old, new, read):
    def after(folder, text):
        template = '{{ tpl (.Values.text | default "") . }}'
        chart = SUBCHART | {"values.yaml": "x: 0\n"} | {path: text}
        found = check(tmp_path / folder, template, "x: 1\ndb: {x: 1}\n", chart)
        return unread(one for one in found if "its default" not in one.message)

    assert after("old", old) == ["x", "db.x"]
    assert after("new", new) == [one for one in ("x", "db.x") if one != read]
