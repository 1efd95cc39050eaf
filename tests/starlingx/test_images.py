import json

import pytest

from chartquilt.outputs.image_list import marked_images
from chartquilt.render.installation import render_app
from chartquilt.starlingx.images import downloads
from chartquilt.workspace import Workspace
from support.cli import chartquilt, write

R = "registry.example"
FILES = {
    "chartquilt.yaml": """
        app: {name: kit, version: 1.0-0}
        sources: {local: {path: charts}}
        releases:
          nova: {values: nova.yaml, spec: {values: {inline: {image: registry.example/inline:1}}}}
          other: {chart: heat}
        profiles: {big: {nova: big.yaml}}
    """,
    "nova.yaml": f"images: {{tags: {{api: {R}/api:2}}}}\nsplit: {{image: {{tag: '2'}}}}",
    "big.yaml": f"images: {{tags: {{api: {R}/api:3}}}}",
    "charts/nova/Chart.yaml": """
        {apiVersion: v2, name: nova, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}
    """,
    "charts/nova/values.yaml": f"""
        images: {{tags: {{api: {R}/api:1, unused: {R}/unused:1, hub: docker.io/library/hub:1}}}}
        split: {{image: {{registry: {R}, repository: split, tag: '1'}}}}
        sidecars: [{{image: {R}/listed:1}}]
        global: {{image: {{registry: {R}}}}}
        backend: {{image: {{image: in-parts, tag: '1'}}}}
        controller: {{image: {{image: replaced, repository: {R}/unused, tag: '1'}}}}
        initImage: {R}/odd-key:1
        short: {{image: short, tag: '1'}}
        guest: {{image: cirros, diskImage: "http://disks.example:80/a:1"}}
    """,
    "charts/nova/templates/pods.yaml": f"""
        apiVersion: batch/v1
        kind: CronJob
        metadata: {{name: clean, annotations: {{helm.sh/hook: post-install}}}}
        spec:
          jobTemplate:
            spec:
              template:
                spec:
                  initContainers: [{{image: {R}/hard-coded:1}}]
                  containers: [{{image: "{{{{ .Values.images.tags.api }}}}"}}, {{image: "hub:1"}}]
    """,
    "charts/nova/charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}",
    "charts/nova/charts/db/values.yaml": f"image: {R}/subchart:1",
    "charts/heat/Chart.yaml": "{apiVersion: v2, name: heat, version: 1.0.0+STX.1}",
    "charts/heat/values.yaml": f"image: {R}/default-under-another-name:1",
}
DOWNLOADED = {f"{R}/api:2", f"{R}/unused:1", f"{R}/split:2", "hub:1", "docker.io/library/hub:1"}
DOWNLOADED |= {"short:1"}
NAMES = "hard-coded listed odd-key in-parts subchart inline default-under-another-name"
MISSED = {f"{R}/{name}:1" for name in NAMES.split()}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, FILES)


def test_every_image_is_listed_and_those_that_starlingx_misses_are_marked(root):
    app = render_app(Workspace.open(str(root)).app())
    images = marked_images(app, downloads(app))
    assert {image.reference for image in images if image.downloaded} == DOWNLOADED
    assert {image.reference for image in images if not image.downloaded} == MISSED


def test_the_text_gives_a_line_for_each_image_and_says_where_a_missed_one_is(root):
    lines = chartquilt(root, "images").stdout.splitlines()
    assert [line.split()[0] for line in lines] == sorted(DOWNLOADED | MISSED)
    assert f"{R}/hard-coded:1  # not found by StarlingX: nova, CronJob/clean" in lines


def test_json_gives_each_use_under_a_profile(root):
    listed = json.loads(chartquilt(root, "images", "--format=json", "--profile=big").stdout)
    uses = [
        {"release": "nova", "object": "CronJob/clean", "value": None},
        {"release": "nova", "object": None, "value": "images.tags.api"},
    ]
    assert {"image": f"{R}/api:3", "downloaded": True, "uses": uses} in listed["images"]


def test_a_release_that_does_not_render_still_gives_its_values_and_fails_the_list(root):
    write(root, {"charts/nova/templates/pods.yaml": '{{ fail "broken" }}'})
    result = chartquilt(root, "images", status=1)
    assert f"{R}/api:2" in result.stdout
    assert "nova does not render" in result.stderr
