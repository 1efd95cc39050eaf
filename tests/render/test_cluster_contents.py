"""``target.objects`` and ``external`` answer a template's questions about the cluster."""

import json
import re

import pytest

from chartquilt.base.errors import UsageError
from support import apps
from support.apps import obj
from support.flux import placed

CRD = obj(
    "CustomResourceDefinition",
    "widgets.demo.example",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "demo.example",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v2", "served": True}],
    },
)
QUESTIONS = {
    '.Capabilities.APIVersions.Has "demo.example/v2/Widget"': True,
    '.Capabilities.APIVersions.Has "demo.example/v1"': False,
    '.Capabilities.APIVersions.Has "net.example/v1beta1"': True,
    '.Capabilities.APIVersions.Has "net.example/v1beta1/TrafficPolicy"': True,
    '.Capabilities.APIVersions.Has "net.example/v1beta1/Route"': False,
    '(lookup "v1" "Secret" "demo" "db").data.word | b64dec': "}}{{ é",
    'lookup "v1" "Secret" "other" "db"': {},
    'len (lookup "v1" "ConfigMap" "" "").items': 2,
    'len (lookup "v1" "ConfigMap" "a" "").items': 1,
    '("sso" | lookup "v1" "Secret" .Release.Namespace).metadata.namespace': "demo",
    'empty (lookup "v1" "Namespace" "" "a")': False,
    'empty (lookup "other.example/v1" "Secret" "demo" "db")': True,
}


@pytest.mark.parametrize(("helm", "output"), [(3, "starlingx"), (4, "charts")])
def test_capabilities_and_lookups(tmp_path, helm, output):
    lines = [f"  q{n:02}: {{{{ {one} | toJson | quote }}}}\n" for n, one in enumerate(QUESTIONS)]
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n" + "".join(lines)
    cluster = [
        CRD,
        obj("Namespace", "a"),
        placed(obj("Secret", "db", stringData={"word": "}}{{ é"}), "demo"),
        *(placed(obj("ConfigMap", "c"), namespace) for namespace in "ab"),
    ]
    apps.project(
        tmp_path,
        {"web": {"templates/a.yaml": template}},
        {"cluster.yaml": cluster},
        output=output,
        target={"helm": helm, "objects": ["cluster.yaml"]},
        external=["Secret/sso", "CustomResourceDefinition/trafficpolicies.net.example"],
    )
    app = apps.rendered(tmp_path)
    assert app.renders[0].error is None
    answers = map(json.loads, app.renders[0].resources[0].body["data"].values())
    assert dict(zip(QUESTIONS, answers, strict=True)) == QUESTIONS
    assert app.crds == [CRD]


@pytest.mark.parametrize(
    ("otherwise", "expected"), [("", []), ('{{ fail "none" }}', [("not-checked", "warning")])]
)
def test_the_unknown_content_of_an_external_object_is_no_error(tmp_path, otherwise, expected):
    template = (
        '{{ with lookup "v1" "Secret" "demo" "db" }}{{ $_ := required "no word" .data.word }}'
        f"{{{{ else }}}}{otherwise}{{{{ end }}}}"
    )
    charts = {"web": {"templates/a.yaml": template}}
    found = apps.findings(apps.project(tmp_path, charts, external=["Secret/db"], output="charts"))
    assert [(f.rule, f.severity) for f in found if f.rule != "unused-value"] == expected


def test_a_folder_of_objects_holds_yaml_and_json(tmp_path):
    files = {
        "have/a.yml": apps.obj("Namespace", "a"),
        "have/more/b.json": '{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "b"}}',
        "have/README.md": "Exported by hand.",
    }
    folder = apps.project(tmp_path, {"web": {}}, files, target={"objects": ["have"]})
    assert [one["metadata"]["name"] for one in apps.workspace(folder).target.objects] == ["a", "b"]


@pytest.mark.parametrize(
    ("api", "kind", "meant"),
    [
        ("v1", "Secert", "Secret"),
        ("v1", "configmap", "ConfigMap"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefiniton", "CustomResourceDefinition"),
    ],
)
def test_a_misspelt_kind_of_kubernetes_is_refused(tmp_path, api, kind, meant):
    files = {"have.yaml": obj(kind, "a", api)}
    apps.project(tmp_path, {"web": {}}, files, target={"objects": ["have.yaml"]})
    with pytest.raises(UsageError, match=f"have.yaml:1: .*did you mean '{meant}'"):
        apps.workspace(tmp_path).app()


def test_of_custom_kinds_only_one_close_to_a_known_one_is_warned_of(tmp_path, capsys):
    have = [
        CRD,
        obj("Widget", "a", "demo.example/v2"),
        obj("Widgit", "a", "demo.example/v2"),
        obj("Gadget", "a", "other.example/v1"),
        obj("HelmRepositry", "a", "source.toolkit.fluxcd.io/v1"),
        obj("PodSecurityPolicy", "a", "policy/v1beta1"),
    ]
    apps.project(tmp_path, {"web": {}}, {"have.yaml": have}, target={"objects": ["have.yaml"]})
    assert len(apps.workspace(tmp_path).target.objects) == len(have)
    assert re.findall(r"did you mean '(\w+)'", capsys.readouterr().err) == [
        "Widget",
        "HelmRepository",
    ]


@pytest.mark.parametrize(
    ("asked", "warnings"),
    [
        ('"ConfigMap" "demo" "site"', 1),
        ('"ConfigMap" .Release.Namespace ""', 1),
        ('"ConfigMap" "demo" "other"', 0),
        ('"Secret" "demo" "site"', 0),
    ],
)
def test_a_lookup_in_a_value_that_lacks_its_answer_is_named(tmp_path, asked, warnings):
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    template += "data: {a: {{ tpl .Values.a . | quote }}}\n"
    values = {"a": f'{{{{ lookup "v1" {asked} }}}}'}
    files = {"cluster.yaml": placed(obj("ConfigMap", "site"), "demo"), "values/web.yaml": values}
    chart = {"templates/a.yaml": template}
    apps.project(tmp_path, {"web": chart}, files, target={"objects": ["cluster.yaml"]})
    found = apps.findings(tmp_path, "not-checked")
    assert ["a lookup in its values" in one.message for one in found] == [True] * warnings


@pytest.mark.parametrize(("values", "warnings"), [({}, 1), ({"db": {"a": "plain"}}, 0)])
def test_a_lookup_in_a_subchart_s_default_is_named(tmp_path, values, warnings):
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    template += "data: {a: {{ tpl .Values.a . | quote }}}\n"
    chart = {
        "charts/db/Chart.yaml": apps.chart_yaml("db"),
        "charts/db/values.yaml": {"a": '{{ lookup "v1" "ConfigMap" "demo" "site" }}'},
        "charts/db/templates/a.yaml": template,
    }
    files = {"cluster.yaml": placed(obj("ConfigMap", "site"), "demo"), "values/web.yaml": values}
    apps.project(tmp_path, {"web": chart}, files, target={"objects": ["cluster.yaml"]})
    found = apps.findings(tmp_path, "not-checked")
    assert ["a lookup in its values" in one.message for one in found] == [True] * warnings
