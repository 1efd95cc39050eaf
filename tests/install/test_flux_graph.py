"""The expectations follow checkDependencies and checkHealth in kustomize-controller."""

import pytest

from chartquilt.cluster.dependencies import awaited_releases
from chartquilt.install.flux_graph import FluxGraph
from chartquilt.rules.missing_kind import missing_kind
from support.apps import obj, project, rendered
from support.clusters import helm_release
from support.flux import kustomization
from support.order import assert_one, crd, custom, deployment, in_namespace


def checks(kind, name, namespace="shop"):
    return {"healthChecks": [{"kind": kind, "name": name, "namespace": namespace}]}


def repository(folder, base, inner=None):
    """The Kustomization apps depends on base, which brings an operator, its CRD and a log."""
    charts = {
        "operator": {"templates/a.yaml": [crd(), deployment("manager")]},
        "log": {"templates/a.yaml": obj("ConfigMap", "log")},
        "web": {"templates/a.yaml": custom()},
    }
    releases = {name: in_namespace("shop", helm_release(name)) for name in charts}
    files = {
        "cluster/all.yaml": [
            kustomization("base", "./base", **base),
            kustomization("apps", "./apps", dependsOn=[{"name": "base"}]),
        ],
        "base/all.yaml": [releases["operator"], releases["log"], obj("Namespace", "shop")],
        "apps/all.yaml": [releases["web"]],
    }
    if inner is not None:
        files["inner/all.yaml"] = files["base/all.yaml"]
        files["base/all.yaml"] = [kustomization("inner", "./inner", **inner)]
    return rendered(project(folder, charts, files, output="flux", manifests="cluster", releases={}))


@pytest.mark.parametrize(
    ("base", "inner", "awaited"),
    [
        ({}, None, []),
        ({"wait": True}, None, ["log", "operator"]),
        (checks("HelmRelease", "log"), None, ["log"]),
        (checks("Deployment", "manager"), None, ["operator"]),
        (checks("Namespace", "shop"), None, []),
        (checks("HelmRelease", "log") | {"wait": True}, None, ["log", "operator"]),
        ({"wait": True}, {}, []),
        ({"wait": True}, {"wait": True}, ["log", "operator"]),
    ],
)
def test_a_kustomization_holds_back_others_only_for_what_it_awaits(tmp_path, base, inner, awaited):
    app = repository(tmp_path, base, inner)
    flux = FluxGraph(app)

    before_web = [n for n in ("log", "operator") if flux.waits_for(("shop", "web"), ("shop", n))]
    assert before_web == awaited
    assert sorted(awaited_releases(app.releases, app)["web"]) == awaited
    found = list(missing_kind.check(app))
    if "operator" in awaited:
        assert found == []
    else:
        assert_one(found, "warning", "comes from operator, which web does not wait for")
