import json
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from chartquilt.base.errors import UsageError
from chartquilt.project.project import parse_project
from chartquilt.project.schema import schema_text
from support.cli import ROOT, chartquilt

SCHEMA = json.loads(schema_text())
VALID = {"app": {"name": "a", "version": 1.1}, "sources": {"up": {"path": "a"}}, "manifests": "m"}


def test_the_published_schema_is_what_the_task_prints(tmp_path):
    published = (ROOT / "docs/chartquilt.schema.json").read_text()
    assert chartquilt(tmp_path, "schema").stdout == published, "run ./inv docs"
    jsonschema_rs.meta.validate(SCHEMA)


def test_an_editor_and_the_reference_describe_every_key_alike():
    rows = (ROOT / "docs/configuration.md").read_text().splitlines()
    for section in SCHEMA, *SCHEMA["definitions"].values():
        for key, setting in section["properties"].items():
            if "#/definitions/" in json.dumps(setting) and "description" not in setting:
                continue  # The key holds a section, which describes itself.
            meaning = f"| {setting['description']} |"
            assert any(f"`{key}`" in row and row.endswith(meaning) for row in rows), key


@pytest.mark.parametrize(
    ("valid", "changes"),
    [
        (True, "{}"),
        (True, (ROOT / "chartquilt.yaml").read_text()),
        (True, "{tokens: , target: , waivers: , releases: {a: }}"),
        (True, "target: {kubernetes: 1.32, helm: 3}"),
        (True, "releases: {a: {podLabels: {b: true}, spec: {c: [1]}}}"),
        (True, "sources: {a: {helm: b, chart: c, chartVersion: 1}}"),
        (False, "unknown: 1"),
        (False, "app: {name: a}"),
        (False, "app:"),
        (False, "sources: {}"),
        (False, "sources:"),
        (False, "sources: {a: }"),
        (False, "sources: {a: {git: b}}"),
        (False, "sources: {a: {path: b, ref: c}}"),
        (False, "sources: {a: {path: b, git: c, ref: d}}"),
        (False, "sources: {a: {archive: b, sha256: abc}}"),
        (False, "target: {helm: 2}"),
        (False, "releases: {a: {dependsOn: b}}"),
        (False, "waivers: [{rule: a}]"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_editor_and_the_reader_agree(valid, changes):
    data = VALID | yaml.safe_load(changes)
    try:
        read = bool(parse_project(yaml.safe_dump(data).encode(), Path("chartquilt.yaml")))
    except UsageError:
        read = False
    assert jsonschema_rs.is_valid(SCHEMA, data) == read == valid
