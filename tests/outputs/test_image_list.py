"""Images outside containers and values, in `images` and `sbom`."""

import json

import pytest

from support import apps
from support.cli import chartquilt

R = "registry.example"


@pytest.fixture
def folder(tmp_path):
    own = {"artifacthub.io/images": f"- {{name: a, image: {R}/hub:1}}", "images": "- [broken"}
    inner = {"helm.sh/images": f"- image: {R}/helm:1", "images": f"- {R}/plain:1"}
    chart = {
        "Chart.yaml": apps.chart_yaml("web", "db", annotations=own),
        "values.yaml": "",
        "charts/db/Chart.yaml": apps.chart_yaml("db", annotations=inner),
        "templates/a.yaml": apps.obj("Shelf", "a", "shop.example/v1", spec={"image": f"{R}/a:1"}),
    }
    return apps.project(tmp_path, {"web": chart}, output="charts")


def test_each_image_is_listed_with_its_place(folder):
    result = chartquilt(folder, "images", "--format=json")
    use = {"release": "web", "object": None, "value": None}
    assert {one["image"]: one["uses"] for one in json.loads(result.stdout)["images"]} == {
        f"{R}/a:1": [use | {"object": "Shelf/a", "field": "spec.image"}],
        f"{R}/hub:1": [use | {"annotation": "Chart.yaml: artifacthub.io/images"}],
        f"{R}/helm:1": [use | {"annotation": "charts/db/Chart.yaml: helm.sh/images"}],
        f"{R}/plain:1": [use | {"annotation": "charts/db/Chart.yaml: images"}],
    }
    assert "web/Chart.yaml: images has an entry that is no image" in result.stderr


def test_the_bill_of_materials_has_them_with_their_places(folder):
    parts = {
        one["name"]: one for one in json.loads(chartquilt(folder, "sbom").stdout)["components"]
    }
    assert [(parts[name]["scope"], parts[name]["evidence"]) for name in (f"{R}/a", f"{R}/hub")] == [
        ("required", {"occurrences": [{"location": "web, Shelf/a spec.image"}]}),
        ("optional", {"occurrences": [{"location": "web, Chart.yaml: artifacthub.io/images"}]}),
    ]
