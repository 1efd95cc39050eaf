import random

import pytest

from support import apps

MIB = 1024 * 1024
SECRET = (
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\ndata:\n  small: YQ==\n"
    '  big: {{ repeat SIZE "x" | b64enc }}\n'
)


def check(folder, chart, files=None):
    return apps.findings(apps.project(folder, {"web": chart}, files))


def test_a_secret_of_one_mebibyte_passes(tmp_path):
    assert check(tmp_path, {"templates/a.yaml": SECRET.replace("SIZE", str(MIB - 1))}) == []


def test_one_byte_more_is_an_error_at_the_largest_key(tmp_path):
    (found,) = check(tmp_path, {"templates/a.yaml": SECRET.replace("SIZE", str(MIB))})
    assert (found.rule, found.severity, found.object, found.line) == (
        "size",
        "error",
        "Secret/a",
        7,
    )


@pytest.mark.parametrize(("kib", "files"), [(185, []), (195, ["values/web.yaml"])])
def test_overrides_must_fit_the_annotation_of_a_client_side_apply(tmp_path, kib, files):
    chart = {"templates/NOTES.txt": "{{ .Values.text }}"}
    found = check(tmp_path, chart, {"values/web.yaml": f"text: {'x' * kib * 1024}\n"})
    assert [(one.rule, one.edit.file) for one in found] == [("size", file) for file in files]


@pytest.mark.parametrize(
    ("path", "kib", "severities"),
    [
        ("files/blob", 600, []),
        ("files/blob", 720, ["warning"]),
        ("files/blob", 800, ["error"]),
        ("charts/db/files/blob", 800, []),
    ],
)
def test_the_release_record_holds_the_chart_but_no_subchart(tmp_path, path, kib, severities):
    chart = {
        "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"
        "dependencies: [{name: db, version: 1.0.0}]\n",
        "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
        path: random.Random(0).randbytes(kib * 1024),
    }
    found = [(one.severity, one.file) for one in check(tmp_path, chart) if one.rule == "size"]
    assert found == [(severity, "web/files/blob") for severity in severities]
