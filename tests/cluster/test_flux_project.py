"""The cluster tasks on a Flux repository that is read where it lies."""

import re

import pytest

from chartquilt.server import client
from support import apps
from support.apps import obj
from support.cli import chartquilt
from support.clusters import crd, helm_release, mounting, waiting

REPOSITORY = "oci://registry.example/charts"
SOURCE = "source.toolkit.fluxcd.io/v1"


def placed(namespace, *bodies):
    return [body | {"metadata": body["metadata"] | {"namespace": namespace}} for body in bodies]


def kustomization(name, **spec):
    source = {"kind": "GitRepository", "name": "flux-system"}
    spec = {"interval": "1m", "path": f"./{name}", "prune": True, "sourceRef": source, **spec}
    return obj("Kustomization", name, client.KUSTOMIZATION.api_version, spec=spec)


def by_reference(name, chart, **spec):
    """A HelmRelease with a chartRef, and its source."""
    where = {"interval": "1m", "url": f"{REPOSITORY}/{chart}", "ref": {"tag": "1.0.0"}}
    spec = {"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": name}, **spec}
    return [
        obj("OCIRepository", name, SOURCE, spec=where),
        obj("HelmRelease", name, client.HELM_RELEASE.api_version, spec=spec),
    ]


def repository(folder, *more, **settings):
    """An operator, then its custom resource and two releases of one name that need it."""
    shelf = obj("Shelf", "own", "a.example/v1", spec={})
    web = waiting("Deployment", "web", pod=mounting("{{ .Values.secret | default `given` }}"))
    charts = {
        "operator": {"templates/a.yaml": crd({})},
        "web": {"templates/a.yaml": [web, shelf, obj("Secret", "given")]},
    }
    first, second = (by_reference("web", "web", storageNamespace="flux-system") for _ in "12")
    steps = kustomization("base", wait=True), kustomization("apps", dependsOn=[{"name": "base"}])
    files = {
        "cluster/all.yaml": placed("flux-system", *steps),
        "base/all.yaml": [
            *(obj("Namespace", name) for name in ("one", "two")),
            *placed("one", *by_reference("operator", "operator")),
        ],
        "apps/all.yaml": [
            *placed("one", *first, shelf | {"metadata": {"name": "listed"}}, *more),
            *placed("two", *second),
        ],
    }
    own = {"output": "flux", "repository": REPOSITORY, "manifests": "cluster", "releases": {}}
    return apps.project(folder, charts, files, **own | settings)


@pytest.fixture
def elsewhere():
    source = {"interval": "1m", "url": "https://charts.example"}
    return obj("HelmRepository", "charts", SOURCE, spec=source), helm_release("foreign")


def test_a_repository_is_rehearsed_with_what_the_cluster_has(tmp_path, elsewhere):
    uses = waiting("Deployment", "uses", pod=mounting("theirs") | {"priorityClassName": "high"})
    theirs = [
        obj("Secret", "theirs"),
        obj("PriorityClass", "high", "scheduling.k8s.io/v1", value=1),
    ]
    (tmp_path / "has.yaml").write_bytes(apps.as_text(theirs))
    unknown = obj("Thing", "of-foreign", "b.example/v1")
    folder = repository(tmp_path, *elsewhere, uses, unknown, target={"objects": ["has.yaml"]})

    output = chartquilt(folder, "cluster.rehearse", "--offline").stdout

    steps = re.findall(r"(?m)^ *[\d.]+ s +(\S+) +(installed|removed|skipped)$", output)
    order = [step for step in steps if "foreign" not in step]
    assert (order[0], order[-1]) == (("operator", "installed"), ("operator", "removed"))
    assert {("one/web", "installed"), ("two/web", "removed"), ("foreign", "skipped")} <= set(steps)
    assert re.search(r"manifests +Deployment/uses ready", output)


def test_a_repository_is_applied_awaited_and_removed(lab, tmp_path):
    folder = repository(tmp_path)

    lab.run(folder, "cluster.apply", "--offline")
    lab.run(folder, "cluster.wait", "--offline", "--timeout=200")

    shelves = client.Kind("a.example/v1", "Shelf", "shelves")
    made = {(client.namespace_of(one), client.name_of(one)) for one in lab.cluster.find(shelves)}
    assert made == {("one", "own"), ("two", "own"), ("one", "listed")}
    lab.run(folder, "cluster.remove", "--offline", "--yes")
    assert lab.revisions("one") == lab.revisions("two") == {}


def test_a_real_cluster_gets_nothing_while_a_chart_is_not_at_hand(lab, tmp_path, elsewhere):
    result = lab.run(repository(tmp_path, *elsewhere), "cluster.apply", "--offline", status=1)
    assert "foreign: " in result.stderr
    assert "installing" not in result.stderr
