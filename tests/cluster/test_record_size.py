"""The size rule's estimate, beside the record that real Helm stores."""

import base64
import random
import re
import subprocess

import pytest

from chartquilt.server import client
from chartquilt.tools import binaries
from support import apps

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  a: {{ b64enc .Values.a }}\n"
NOISE = random.Random(0).randbytes(720 * 1024)
CHARTS = {
    "file": {"files/blob": NOISE},
    "value": {
        "values.yaml": f"a: x{NOISE[: 290 * 1024].hex()}\n",
        "templates/a.yaml": SECRET,
    },
}


@pytest.mark.parametrize("helm", [3, 4])
@pytest.mark.parametrize("case", CHARTS)
def test_the_estimate_is_within_three_percent_of_helms_record(lab, tmp_path, case, helm):
    (found,) = apps.findings(apps.project(tmp_path, {"web": CHARTS[case]}), "size")
    estimate = int(re.search(r"about (\d+) KiB", found.message)[1]) * 1024
    namespace = f"{case}{helm}"
    where = ["--kubeconfig", lab.kubeconfig, "--namespace", namespace, "--create-namespace"]
    chart = tmp_path / "charts/web"
    subprocess.run([binaries.helm(helm).path, "install", "web", chart, *where], check=True)
    record = lab.get(client.SECRET, namespace, "sh.helm.release.v1.web.v1")["data"]["release"]
    assert estimate == pytest.approx(len(base64.b64decode(record)), rel=0.03)
