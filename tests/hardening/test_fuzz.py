"""Seeded damage to a tarball and to what it renders ends in findings or our error, no traceback."""

import copy
import gzip
import random
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st

from chartquilt.base.errors import ChartquiltError
from chartquilt.checks.provenance import trace_to_source
from chartquilt.outputs.starlingx import StarlingXOutput
from chartquilt.render.installation import render_app
from chartquilt.rules import rules_with
from chartquilt.starlingx.tarball import read_tarball
from chartquilt.yaml import read as yamlread, write as yamlwrite
from chartquilt.yaml.data import dig
from support import apps
from support.cli import ROOT
from support.tarballs import findings_in, repacked

ODD = [None, "", "x", "-", "a/b:c", "{", 0, -1, 1.5, True, [], [None], ["x"], [[]], {}, {"a": None}]


def places(data, path=()):
    yield path
    children = enumerate(data) if isinstance(data, list) else ()
    for step, child in data.items() if isinstance(data, dict) else children:
        yield from places(child, (*path, step))


def damaged(data, chance, times):
    """A copy of `data` with something of another shape in some places."""
    data = copy.deepcopy(data)
    for _ in range(times):
        *parents, last = chance.choice(list(places(data))[1:])
        dig(data, *parents)[last] = copy.deepcopy(chance.choice(ODD))
    return data


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    charts = {"web": {"templates/a.yaml": apps.workload("Deployment", "web")}}
    releases = {
        "web": {"podLabels": {"a": "b"}, "dependsOn": ["web"], "spec": {"values": {"a": 1}}}
    }
    return apps.workspace(
        apps.project(tmp_path_factory.mktemp("app"), charts, releases=releases)
    ).application


@settings(max_examples=300)
@given(st.integers().map(random.Random), st.booleans())
def test_damaged_bytes(bundle, chance, inside):
    whole = repacked(bundle, {})
    data = bytearray(gzip.decompress(whole) if inside else whole)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([1, 1, 600])] = chance.randbytes(chance.choice([0, 1, 1]))
    with suppress(ChartquiltError):
        read = read_tarball(gzip.compress(data) if inside else bytes(data), "demo.tgz").application
        assert all(chart.error or chart.name for chart in read.charts)
        assert isinstance(read.metadata, dict)


def test_damaged_manifests(bundle):
    members = [path for path in bundle.files if path.endswith(("kustomization.yaml", "data.yaml"))]
    known = {finding.message for finding in findings_in(repacked(bundle, {}))}
    noticed = 0
    for seed in range(30):
        chance, changes = random.Random(seed), {}
        for member in ("fluxcd-manifests/web/helmrelease.yaml", *chance.sample(members, seed % 2)):
            data = yamlread.load(bundle.files[member].data, member)
            changes[member] = yamlwrite.dump(damaged(data, chance, chance.randint(1, 3)))
        found = findings_in(repacked(bundle, changes))
        assert all(finding.rule and finding.message for finding in found), seed
        noticed += any(finding.message not in known for finding in found)
    # Some damage is harmless, such as another value among the values.
    assert noticed >= 25


@pytest.fixture(scope="module")
def example():
    workspace = apps.workspace(ROOT)
    app = render_app(workspace.app())
    return replace(app, platform=StarlingXOutput.platform(app)), workspace.provenance()


@pytest.mark.parametrize("seed", range(4))
def test_damaged_objects(example, seed):
    (app, provenance), chance = example, random.Random(seed)

    def damage(rendered):
        resources = [replace(r, body=damaged(r.body, chance, 2)) for r in rendered.resources]
        return replace(rendered, resources=tuple(resources), key=f"{rendered.key} {seed}")

    app = replace(app, renders=tuple(map(damage, app.renders)))
    found = [
        finding
        for rule in rules_with(StarlingXOutput.rules())
        if rule.renders
        for finding in rule.check(app)
    ]
    assert len(found) > 20
    assert all(trace_to_source(finding, app.application, provenance).file for finding in found)
