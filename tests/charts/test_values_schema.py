"""The copy of a values schema that needs nothing outside the chart, as real Helm reads it."""

import json

import pytest

from chartquilt.base.tree import Tree
from chartquilt.charts.read import pack
from chartquilt.charts.values_schema import local_schemas, with_local_schemas
from chartquilt.tools.helm import run_helm
from support import apps

FAR = {"$ref": "file:///absent/far.json#/a"}
TEXT = {"type": "string"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def of(a, **top):
    """A schema for the value `a`, which also wants `b` to be text."""
    return {"properties": {"a": a, "b": TEXT}, **top}


def files(schema):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    return Tree.of({"Chart.yaml": apps.chart_yaml("web"), "values.schema.json": text})


def local(schema):
    return local_schemas(files(schema))["values.schema.json"]


def refusal(folder, schema, values):
    (folder / "web.tgz").write_bytes(pack("web", with_local_schemas(files(schema))))
    (folder / "values.json").write_text(json.dumps(values))
    return run_helm(4, ["template", "web", "./web.tgz", "--values=values.json"], folder).stderr


MAY_ALLOW_A = {
    "a reference": of(FAR),
    "not": of({"not": FAR}),
    "not, through a definition": of({"not": {"$ref": "#/$defs/x"}}, **{"$defs": {"x": FAR}}),
    "oneOf": of({"oneOf": [FAR, {"type": "object"}]}),
    "if": of({"if": FAR, "then": False}),
    "maxContains": of({"properties": {"c": {"contains": FAR, "maxContains": 1}}}),
    "unevaluatedProperties": of({"allOf": [FAR], "unevaluatedProperties": False}),
    "an ignored neighbour": of(FAR | TEXT, **DRAFT_7),
    "an example": of({"examples": [FAR], "default": FAR}),
}


@pytest.mark.parametrize("schema", MAY_ALLOW_A.values(), ids=MAY_ALLOW_A)
def test_only_what_fails_whatever_lies_outside_is_refused(tmp_path, schema):
    said = refusal(tmp_path, schema, {"a": {"c": [1, 2]}, "b": 1})
    assert [line for line in said.splitlines() if "- at" in line] == [
        "- at '/b': got number, want string"
    ]


REFUSES_A = {
    "a neighbour": of(FAR | TEXT),
    "oneOf without a reference": of({"oneOf": [{}, {}], "items": FAR}),
    "unevaluatedProperties": of({"properties": {"d": FAR}, "unevaluatedProperties": False}),
    "an anchor": of({"$ref": "#x", "items": FAR}, **{"$defs": {"a/b c": {"$anchor": "x"} | TEXT}}),
}


@pytest.mark.parametrize("schema", REFUSES_A.values(), ids=REFUSES_A)
def test_what_does_not_depend_on_the_reference_still_applies(tmp_path, schema):
    assert "at '/a" in refusal(tmp_path, schema, {"a": {"c": 1}})


def test_an_address_that_the_schema_itself_holds_is_checked_in_full(tmp_path):
    part = {"$id": "parts/a.json", "items": {"$ref": "#/$defs/x"}, "$defs": {"x": TEXT}}
    top = {"$id": "file:///absent/top.json", "$defs": {"part": part}}
    schema = of({"$ref": "parts/a.json"}, **top)
    assert local(schema).addresses == ()
    assert "at '/a/0'" in refusal(tmp_path, schema, {"a": [1]})


def test_the_unchecked_values_are_found_through_definitions():
    definitions = {"x": {"properties": {"c": FAR}}, "unused": {"$ref": "unused.json"}}
    found = local(of({"items": {"$ref": "#/definitions/x"}}, definitions=definitions))
    assert (found.addresses, found.values) == (("/absent/far.json",), ("a.*.c",))


@pytest.mark.parametrize(
    "schema",
    [
        '{"$ref": "far.json",',
        {"$schema": "file:///absent/own-draft.json"},
        of({"const": FAR}),
        of({"not": FAR, "items": {"$ref": "#/properties/a/not"}}),
    ],
)
def test_a_schema_that_cannot_be_taken_apart_is_left_out(schema):
    assert local(schema).text is None
    assert "values.schema.json" not in with_local_schemas(files(schema))


def test_a_reference_that_is_spelt_with_escapes_is_found():
    assert local('{"\\u0024ref": "far.json"}').text == b"{}"
