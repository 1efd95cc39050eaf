"""Kinds, namespaces and webhooks. One project holds the cases, each as releases of its own."""

import pytest

from chartquilt.rules.missing_kind import missing_kind
from chartquilt.rules.missing_namespace import missing_namespace
from chartquilt.rules.webhook import webhook_rule
from chartquilt.yaml import write as yamlwrite
from support.apps import obj, project, rendered
from support.clusters import helm_release
from support.order import (
    NO_WAIT,
    POST,
    PRE,
    assert_one,
    crd,
    custom,
    deployment,
    hook,
    in_namespace,
    service,
    summary,
    webhook,
)

PLAIN = obj("ConfigMap", "a")
CREATES = {"install": {"createNamespace": True}}


def release(*objects, crds=None, after=(), **spec):
    chart = {"templates/all.yaml": list(objects) or [PLAIN]} | (
        {"crds/a.yaml": crds} if crds else {}
    )
    return chart, {"spec": spec | {"dependsOn": [{"name": name} for name in after]}}


def guarded(body):
    text = '{{ if .Capabilities.APIVersions.Has "shop.example/v1" }}\n' + yamlwrite.dump(body)
    return {"templates/all.yaml": text + "{{ end }}\n"}, {}


def served(name, *objects, resource="pods", group="", spec=None, **more):
    guard = webhook(name, "demo", resource, group, **more)
    return release(deployment(name), service(name), guard, *objects, **(spec or {}))


def for_kind(name, kind, events=None, **more):
    """A webhook for a kind of crds/, with an object of that kind."""
    body = custom(kind, events and hook(events))
    chart, settings = served(name, body, resource=f"{kind.lower()}s", group="shop.example", **more)
    return chart | {"crds/a.yaml": crd(kind)}, settings


def exempt(key, value):
    return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]}


# name: the release, and the severity and words of its one finding
CASES = {
    "beside": (release(crd("Aa"), custom("Aa"), custom("Aa", name="b")), "error", "holds for Aa/b"),
    "crd-as-hook": (
        release(crd("Ab", annotations=hook(PRE)), custom("Ab")),
        "error",
        "same release",
    ),
    "hook-too-early": (release(crd("Ac"), custom("Ac", hook(PRE))), "error", "after this hook"),
    "hook-later": (release(crd("Ad"), custom("Ad", hook(POST))),),
    "in-crds": (release(custom("Ae"), crds=crd("Ae")),),
    "skipped": (
        release(custom("Af"), crds=crd("Af"), install={"crds": "Skip"}),
        "warning",
        "skips",
    ),
    "operator": (release(crd("Ag"), after=["too-early", "asks"]),),
    "too-early": (release(custom("Ag")), "error", "operator, which waits for too-early"),
    "asks": (guarded(custom("Ag")), "warning", "may leave the object out"),
    "unordered": (release(custom("Ag")), "warning", "add operator to the dependsOn of unordered"),
    "middle": (release(after=["operator"]),),
    "ordered": (release(custom("Ag"), after=["middle"]),),
    "hen": (release(crd("Ah"), custom("Ai")), "error", "egg, which waits for hen"),
    "egg": (release(crd("Ai"), custom("Ah")), "error", "hen, which waits for egg"),
    "listed": (release(crd("Aj"), custom("Aj")),),
    "in-the-cluster": (release(crd("Ak"), custom("Ak")),),
    "no-target": (release(targetNamespace="na"), "warning", "set install.createNamespace: true"),
    "no-namespace": (release(in_namespace("nb", PLAIN)), "warning", "list Namespace/nb under"),
    "created": (release(targetNamespace="nc", **CREATES),),
    "created-earlier": (release(targetNamespace="nc", after=["created"]),),
    "created-beside": (release(targetNamespace="nc"), "warning", "add created to the dependsOn"),
    "own-namespace": (release(obj("Namespace", "nd"), PLAIN, targetNamespace="nd"),),
    "hook-before-namespace": (
        release(
            obj("Namespace", "ne"), obj("Secret", "a", annotations=hook(PRE)), targetNamespace="ne"
        ),
        "error",
        "needed before it is made",
    ),
    "record-before-namespace": (
        release(obj("Namespace", "nf"), storageNamespace="nf"),
        "error",
        "needed before it is made",
    ),
    "known-namespaces": (
        release(*(in_namespace(name, PLAIN) for name in ("kube-system", "listed", "present"))),
    ),
    "no-scope": (release(in_namespace("ng", custom("Al")), crds=crd("Al", scope="Cluster")),),
    "own-pods": (served("own-pods"), "warning", "none can be created"),
    "own-pods-later": (served("own-pods-later", annotations=hook(PRE)), "error", "ever created"),
    "open": (served("open", failurePolicy="Ignore"),),
    "by-label": (served("by-label", objectSelector=exempt("app", "by-label")),),
    "by-name": (
        served("by-name", namespaceSelector=exempt("kubernetes.io/metadata.name", "demo")),
    ),
    "opt-in": (served("opt-in", namespaceSelector={"matchLabels": {"inject": "on"}}),),
    "unlabelled": (
        served("unlabelled", namespaceSelector=exempt("name", "demo")),
        "warning",
        "serve it",
    ),
    "own-object": (for_kind("own-object", "Am"), "warning", "before Deployment/own-object"),
    "object-after-wait": (for_kind("object-after-wait", "An", POST),),
    "object-without-wait": (
        for_kind("object-without-wait", "Ao", POST, spec=NO_WAIT),
        "warning",
        "admit it",
    ),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = project(
        tmp_path_factory.mktemp("cases"),
        {name: case[0][0] for name, case in CASES.items()},
        {"cluster.yaml": [crd("Ak"), obj("Namespace", "present")]},
        releases={name: case[0][1] for name, case in CASES.items()},
        app={"name": "demo", "version": "1.0-0", "namespace": "demo"},
        target={"objects": ["cluster.yaml"], "helm": 4},
        external=["CustomResourceDefinition/ajs.shop.example", "Namespace/listed"],
    )
    app = rendered(folder)
    assert [one.error for one in app.renders if one.error] == []
    return [f for rule in (missing_kind, missing_namespace, webhook_rule) for f in rule.check(app)]


def test_flux_makes_no_namespace_and_its_kustomizations_order_releases(tmp_path):
    def kustomization(name, *after):
        source = {"kind": "GitRepository", "name": "flux-system"}
        spec = {
            "interval": "1h",
            "prune": True,
            "wait": True,
            "path": f"./{name}",
            "sourceRef": source,
        }
        spec["dependsOn"] = [{"name": other} for other in after]
        body = obj("Kustomization", name, "kustomize.toolkit.fluxcd.io/v1", spec=spec)
        return in_namespace("flux-system", body)

    charts = {"a": release(crd())[0], "b": release(custom())[0], "c": release(custom(name="c"))[0]}
    files = {f"{name}/all.yaml": [in_namespace("shop", helm_release(name))] for name in "abc"}
    files["a/all.yaml"].append(in_namespace("shop", custom(name="early")))
    files["b/all.yaml"].append(in_namespace("shop", custom(name="late")))
    files["cluster/all.yaml"] = [kustomization("a"), kustomization("b", "a"), kustomization("c")]
    app = rendered(
        project(tmp_path, charts, files, output="flux", manifests="cluster", releases={})
    )

    assert [one.object for one in missing_kind.check(app)] == ["Shelf/c", "Shelf/early"]
    assert_one(list(missing_namespace.check(app)), "warning", "the same holds for b, c")


@pytest.mark.parametrize("name", CASES)
def test_what_helm_needs_must_be_there_in_time(found, name):
    own = [one for one in found if one.release == name]
    if expected := CASES[name][1:]:
        assert_one(own, *expected)
    else:
        assert summary(own) == []
