"""`blame` says why a field has its value."""

import json

import pytest

from chartquilt import api
from support import apps
from support.cli import chartquilt

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: main
    image: {{ .Values.image }}
    resources: {{- toYaml .Values.resources | nindent 6 }}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ .Values.password }}
"""
PATCHED = POD.replace("  - name: main\n", "  - name: main\n    workingDir: /srv\n")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {
        "patches/1.patch": apps.patch("web/templates/pod.yaml", POD, PATCHED),
        "values/web.yaml": "password: Tr0ub4dor-Horse\nresources:\n  limits:\n    cpu: 2\n",
        "big.yaml": "resources: {limits: {cpu: 8}}\n",
    }
    release = {"values": "values/web.yaml", "podLabels": {"team": "shop"}}
    return apps.project(
        tmp_path_factory.mktemp("blame"),
        {"web": {"templates/pod.yaml": POD}},
        files,
        releases={"web": release},
        profiles={"big": {"web": "big.yaml"}},
    )


def fields(project, *flags):
    printed = chartquilt(project, "blame", "--format=json", *flags).stdout
    return {one["path"]: one for one in json.loads(printed)["fields"]}


def test_each_scalar_has_its_line_its_key_its_patches_and_the_place_to_edit(project):
    found = fields(project, "--object=Pod/web")
    assert found["spec.containers[name=main].resources.limits.cpu"] == {
        "release": "web",
        "namespace": "demo",
        "object": "Pod/web",
        "path": "spec.containers[name=main].resources.limits.cpu",
        "value": 2,
        "source": "upstream",
        "file": "web/templates/pod.yaml",
        "line": 10,
        "key": "resources.limits.cpu",
        "patches": [],
        "edit": {"file": "values/web.yaml", "line": 4},
    }
    added = found["spec.containers[name=main].workingDir"]
    assert (added["patches"], added["edit"]["file"]) == (["1.patch"], "patches/1.patch")
    assert found["spec.containers[name=main].image"]["edit"]["file"] == "charts/web/values.yaml"
    assert found["metadata.labels.team"]["edit"]["file"] == "chartquilt.yaml"


def test_a_profile_s_value_wins(project):
    found = fields(project, "--profile=big")["spec.containers[name=main].resources.limits.cpu"]
    assert (found["value"], found["edit"]) == (8, {"file": "big.yaml", "line": 1})


def test_the_text_has_an_origin_beside_each_line_and_no_password(project):
    text = chartquilt(project, "blame").stdout
    rows = [[part.strip() for part in line.split("|")] for line in text.splitlines()]
    assert ["1.patch:7", "workingDir: /srv"] in rows
    assert ["web.yaml:1", "password: (masked)  # .Values.password"] in rows
    assert "Tr0ub4dor" not in text + repr(fields(project))


@pytest.mark.parametrize(
    ("flag", "hint"), [({"release": "wbe"}, "'web'"), ({"object": "Pod/wbe"}, "'Pod/web'")]
)
def test_an_unknown_name_suggests_the_nearest(project, flag, hint):
    with pytest.raises(api.UsageError, match=f"did you mean {hint}"):
        api.blame(project / "chartquilt.yaml", **flag)


def test_the_html_report_shows_the_patch_s_line_beside_the_field(project):
    page = chartquilt(project, "diff", "--format=html").stdout
    assert "<code>1.patch:7</code> <code>+ workingDir: /srv</code>" in page


def test_an_item_keeps_its_line_when_a_post_renderer_puts_another_before_it(tmp_path):
    added = [{"op": "add", "path": "/spec/containers/0", "value": {"name": "side", "image": "a:1"}}]
    patch = {"target": {"kind": "Pod"}, "patch": json.dumps(added)}
    release = {"spec": {"postRenderers": [{"kustomize": {"patches": [patch]}}]}}
    chart = {"templates/pod.yaml": PATCHED}
    project = apps.project(tmp_path, {"web": chart}, releases={"web": release})
    found = fields(project, "--object=Pod/web")
    assert found["spec.containers[name=main].workingDir"]["line"] == 8
