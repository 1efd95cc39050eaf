"""Values reach Helm as Flux merges them."""

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.render import setvalues
from chartquilt.tools import binaries, process
from chartquilt.yaml import read as yamlread
from support import apps
from support.cli import write

ECHO = """
apiVersion: v1
kind: ConfigMap
metadata: {name: echo}
data:
  values: {{ omit .Values "image" | toJson | quote }}
  printed: {{ print .Values.count | quote }}
"""


def echoed(tmp_path, spec, stores=(), files=None, defaults="", **config):
    """What the chart sees, with `stores` among the manifests."""
    chart = {"templates/echo.yaml": ECHO, "values.yaml": defaults, "big.yaml": "size: big\n"}
    files = {"values/web.yaml": "", **(files or {})}
    if stores:
        files["flux/kustomization.yaml"] = {"namespace": "demo", "resources": ["stores.yaml"]}
        files["flux/stores.yaml"] = list(stores)
        config["manifests"] = "flux"
    releases = {"web": {"values": "values/web.yaml", "spec": spec}}
    apps.project(tmp_path, {"web": chart}, files, releases=releases, **config)
    (rendered,) = apps.rendered(tmp_path, next(iter(config.get("profiles", [None])))).renders
    assert rendered.error is None
    data = rendered.resources[0].body["data"]
    return yamlread.load(data["values"], "values"), data["printed"]


def source(name, **more):
    return {"kind": "ConfigMap", "name": name, **more}


def store(name, text):
    return apps.obj("ConfigMap", name, data={"values.yaml": text})


def test_inline_values_win_over_profile_over_values_from_over_defaults(tmp_path):
    files = {"values/web.yaml": "a: static\nb: static\nc: static\n", "p.yaml": "a: p\nb: p\n"}
    values, _ = echoed(
        tmp_path,
        {"values": {"a": "inline"}},
        files=files,
        defaults="a: 0\nb: 0\nc: 0\nd: default\n",
        profiles={"site": {"web": "p.yaml"}},
    )
    assert values == {"a": "inline", "b": "p", "c": "static", "d": "default"}


def test_maps_merge_lists_replace_and_a_later_layer_undoes_a_null(tmp_path):
    stores = [
        store("one", "m: {a: 1}\nl: [1, 2]\nx: null\ngone: null"),
        store("two", "m: {b: 2}\nl: [3]\nx: 1"),
    ]
    spec = {"valuesFrom": [source("one"), source("two"), source("absent", optional=True)]}
    values, _ = echoed(tmp_path, spec, stores, defaults="gone: 1\n")
    assert values == {"m": {"a": 1, "b": 2}, "l": [3], "x": 1}


def test_a_target_path_sets_inside_a_list_element(tmp_path):
    stores = [
        store("base", "hosts: [{name: a}, {name: b}]"),
        store("v", "text"),
        store("n", "1000000"),
    ]
    targets = [
        source("v", targetPath=r"hosts[1].example\.org/key"),
        source("n", targetPath="count"),
    ]
    values, printed = echoed(tmp_path, {"valuesFrom": [source("base"), *targets]}, stores)
    assert values["hosts"] == [{"name": "a"}, {"name": "b", "example.org/key": "text"}]
    assert printed == "1000000"  # From a file it would be a float, and print as 1e+06.


def test_values_files_replace_the_charts_defaults(tmp_path):
    spec = {"chart": {"spec": {"valuesFiles": ["big.yaml"]}}}
    assert echoed(tmp_path, spec, defaults="other: 1\n")[0] == {"size": "big"}


def test_odd_characters_reach_helm_unchanged(tmp_path):
    files = {"values/web.yaml": r'text: "é😀\N\L\x7f\t"'}
    chart = {"templates/a.yaml": apps.obj("Secret", "a", data={"a": "{{ b64enc .Values.text }}"})}
    apps.project(tmp_path, {"web": chart}, files)
    assert (
        apps.rendered(tmp_path).renders[0].resources[0].body["data"]["a"] == "w6nwn5iAwoXigKh/CQ=="
    )


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.b", "1"),
        ("a", "007"),
        ("a", "-5"),
        ("a", "1.5"),
        ("a", "True"),
        ("a", "x,b.c=y"),
        ("a", r"x\,y"),
        ("a", "{1,two}"),
        ("a[1][0].b", "x"),
        (r"a\.b.c", ""),
    ],
)
def test_a_target_path_reads_as_helms_set_does(tmp_path, path, content):
    files = {
        "Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
        "templates/a.yaml": "v: {{ toJson .Values }}",
    }
    output = process.run(
        [binaries.helm(4).path, "template", write(tmp_path, files), f"--set={path}={content}"]
    )
    assert (
        setvalues.assign({}, path, content, literal=False) == yamlread.load(output.stdout, "")["v"]
    )


def test_quotes_force_text_and_a_stray_comma_is_refused():
    assert setvalues.assign({}, "a", "'1'", literal=False) == {"a": "1"}
    assert setvalues.assign({}, "a", "x,y", literal=True) == {"a": "x,y"}
    with pytest.raises(ChartquiltError, match="comma"):
        setvalues.assign({}, "a", "x,y", literal=False)
