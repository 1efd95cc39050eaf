import pytest

from chartquilt.yaml import read as yamlread
from support import apps

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
data:
  all: {{ toJson .Values | quote }}
  printed: "{{ .Values.printed }}"
"""
CHART = {
    "templates/a.yaml": TEMPLATE,
    "values.yaml": f"image: {apps.IMAGE}\nswitch: false\nversion: '1.5'\nratio: 0.5\n",
}
# A line, and what is said of it in static overrides and in a profile.
CASES = {
    "country: no": ("Helm reads no as false", "Helm reads no as false"),
    "switch: yes": (None, None),
    'mode: "Off"': ('"Off" reaches Helm as false', None),
    "y: 1": ("this key as true", "this key as true; quote it"),
    "perm: 0640": ("with 0640 as 640, where Helm would read 416", None),
    "low: 07": (None, None),
    "zip: 089": ("the number 89;", "the number 89;"),
    "tag: 1.10": ("the number 1.1;", "the number 1.1;"),
    "version: 2.0": ("the number 2;", "the number 2;"),
    "factor: 2.0": (None, None),
    "ratio: 0.50": (None, None),
    "commit: 12e34": ("the number 1.2e+35;", "the number 1.2e+35;"),
    "printed: 10485760": ("as 1.048576e+07;", "as 1.048576e+07;"),
    "encoded: 2000000": (None, None),
    "id: 9007199254740993": ("rounds", "rounds"),
    "quoted: '1.10'": (None, None),
    "day: 2024-01-02": (None, None),
    "sentence: turn it off": (None, None),
}
TEXT = "\n".join(CASES) + "\n"
FILES = "values/web.yaml", "profile.yaml"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder, profiles = tmp_path_factory.mktemp("types"), {"p": {"api": FILES[1]}}
    apps.project(
        folder, {"web": CHART, "api": CHART}, dict.fromkeys(FILES, TEXT), profiles=profiles
    )
    return apps.findings(folder)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("line", CASES)
def test_a_scalar_that_changes_is_a_warning_at_its_line(found, file, line):
    place, words = (file, list(CASES).index(line) + 1), CASES[line][FILES.index(file)]
    here = [one for one in found if (one.edit.file, one.edit.line) == place]
    assert [(one.rule, one.severity) for one in here] == [("yaml-type", "warning")] * bool(words)
    assert all(words in one.message for one in here)


def test_helm_reads_the_scalars_as_the_warnings_say(tmp_path):
    apps.project(tmp_path, {"web": CHART}, {FILES[0]: TEXT})
    data = apps.rendered(tmp_path).renders[0].resources[0].body["data"]
    said = {"country": False, "true": 1, "zip": 89, "tag": 1.1, "id": 9007199254740992}
    assert said.items() <= yamlread.load(data["all"], "").items()
    assert data["printed"] == "1.048576e+07"


def test_inline_values_are_read_as_kustomize_reads_them(tmp_path):
    apps.project(tmp_path, {"web": CHART})
    tree = apps.workspace(tmp_path).application.manifests
    files = {f"manifests/{path}": file.data for path, file in tree.items()}
    files["manifests/web/helmrelease.yaml"] += (
        b"  values:\n    switch: off\n    mode: off\n    day: 2024-01-02\n"
    )
    apps.project(tmp_path, {"web": CHART}, files, manifests="manifests", releases={})
    assert [one.message for one in apps.findings(tmp_path, "yaml-type")] == [
        "switch: kustomize makes off text, which counts as true; write false",
        "day: kustomize turns 2024-01-02 into 2024-01-02T00:00:00Z; quote it",
    ]


def test_a_value_that_the_chart_never_reads_is_only_unused(tmp_path):
    apps.project(tmp_path, {"web": {"templates/NOTES.txt": "Done."}}, {FILES[0]: "size: 1.10\n"})
    assert [one.rule for one in apps.findings(tmp_path)] == ["unused-value"]


@pytest.mark.parametrize(
    ("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")]
)
def test_line_ends_and_encodings_change_nothing(tmp_path, end, encoding):
    apps.project(tmp_path, {"web": CHART}, {FILES[0]: f"a: 1{end}tag: 1.10{end}".encode(encoding)})
    assert [one.line for one in apps.findings(tmp_path, "yaml-type")] == [2]
