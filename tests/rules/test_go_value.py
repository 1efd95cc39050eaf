"""A map or list that a template prints as it is gives a warning, and a look-alike gives none."""

import pytest

from support import apps

VALUES = {"limits": {"cpu": 1, "on": True}, "hosts": ["a", "b"], "none": {}}
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: main
      image: registry.example/demo/app:1.0
      %s
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata:\n  a: {{ %s | b64enc }}\n"
PRINTED = {
    "list": (POD % "args: {{ .Values.hosts }}", 8, "the list hosts"),
    "empty": (POD % "workingDir: {{ .Values.none | quote }}", 8, "a map"),
    "script": (
        POD % "args:\n      - |\n        cd /\n        run {{ .Values.limits }}",
        11,
        "the map",
    ),
    "in-text": (POD % "args: [a, 'to={{ .Values.hosts }}']", 8, "the list hosts"),
    "secret": (SECRET % "toString .Values.limits", 5, "the map limits"),
}
SOUND = {
    "joined": POD % "args: [{{ join ` ` .Values.hosts }}]",
    "item": POD % "args:\n      - a b",
    "code": POD % "args: [a, 'x = map[a:b]; var m map[string]int; [ a b ]']",
    "json": POD % "args: {{ toJson .Values.hosts }}",
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    texts = {name: case[0] for name, case in PRINTED.items()} | SOUND
    chart = {f"templates/{n}.yaml": text.replace("web", n) for n, text in texts.items()}
    folder = apps.project(tmp_path_factory.mktemp("go"), {"web": chart | {"values.yaml": VALUES}})
    return {one.object.partition("/")[2]: one for one in apps.findings(folder, "go-value")}


@pytest.mark.parametrize("name", PRINTED)
def test_a_printed_value_is_named_at_the_line_that_prints_it(found, name):
    _, line, what = PRINTED[name]
    assert (found[name].file, found[name].line) == (f"web/templates/{name}.yaml", line)
    assert f"holds {what}" in found[name].message


def test_text_that_only_looks_like_one_passes(found):
    assert found.keys() == PRINTED.keys()
