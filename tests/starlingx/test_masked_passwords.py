"""A password that YAML takes for something other than text stays out of the findings."""

import pytest

from support.charts import chart
from support.cli import chartquilt, write

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  pw: {{ .Values.password }}\n"


@pytest.mark.parametrize(
    ("written", "telling", "finding"),
    [
        ("*Tr0ub4dor", "Tr0ub4dor", "no anchor"),
        ('"*troubadour"', "troubadour", "unknown anchor"),
        ("!Tr0ub4dor", "Tr0ub4dor", "starts with !"),
        ("0123456", "123456", "rewrites static overrides"),
    ],
)
def test_no_part_of_a_misread_password_is_printed(tmp_path, written, telling, finding):
    config = "app: {name: a, version: 1.0-1}\nsources: {up: {path: web}}\n"
    files = {
        **chart("web"),
        "web/templates/pw.yaml": MAP,
        "chartquilt.yaml": config + "releases: {web: {values: own.yaml}}\n",
        "own.yaml": f"password: {written}\n",
    }
    output = chartquilt(write(tmp_path, files), "validate", status=1).stdout
    assert finding in output
    assert telling not in output
