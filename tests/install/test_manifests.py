"""The expectations follow kustomize-controller's source, and sysinv's."""

import pytest

from chartquilt import api
from chartquilt.application import Application
from chartquilt.checks.run import run_upgrade_checks
from chartquilt.install.upgrade import Upgrade
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxObject, FluxTree
from chartquilt.render.target import project_targets
from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from chartquilt.rules import common_rules
from chartquilt.yaml.data import merge
from support import apps, flux
from support.apps import obj, workload
from support.cli import commit_all, write
from support.order import claim

CLAIM = claim()
HELM_KEEPS = merge(CLAIM, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
LOST, AT_RISK = ["error claim-removed"], ["warning claim-removed"]
WEB = workload("Deployment", "web")
RESELECTED = workload("Deployment", "web", selector={"matchLabels": {"app": "web", "a": "b"}})


def marked(body, name, value, field="annotations"):
    return merge(body, {"metadata": {field: {f"kustomize.toolkit.fluxcd.io/{name}": value}}})


def owning(name, *objects, by=None, **spec):
    """A Kustomization that `by` applies, and its objects."""
    own = FluxObject(flux.kustomization(name, name, **spec), "k.yaml", by and ("flux-system", by))
    return [own, *(FluxObject(body, "a.yaml", ("flux-system", name)) for body in objects)]


def judged(old, new):
    application, target = Application("a", installer="flux"), project_targets(None, {})[0]
    sides = (Installation(application, target, None, FluxTree((*s,)), (), ()) for s in (old, new))
    found = run_upgrade_checks(Upgrade(*sides), common_rules())
    return [f"{one.finding.severity} {one.finding.rule}" for one in found]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (owning("a", CLAIM), owning("a"), LOST),
        (owning("a", obj("Namespace", "n")), owning("a"), ["error deleted"]),
        (owning("a", WEB), owning("a"), []),
        (owning("a", CLAIM, prune=False), owning("a", prune=False), []),
        (owning("a", CLAIM), owning("a", prune=False), AT_RISK),
        (owning("a", marked(CLAIM, "prune", "disabled")), owning("a"), []),
        (owning("a", marked(CLAIM, "reconcile", "Disabled", "labels")), owning("a"), []),
        (owning("a", HELM_KEEPS), owning("a"), LOST),
        ([FluxObject(CLAIM, "a.yaml")], [], LOST),
    ],
)
def test_a_kustomization_prunes_what_it_no_longer_has(old, new, expected):
    assert judged(old, new) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, LOST),
        ({"prune": False}, []),
        ({"prune": False, "deletionPolicy": "Delete"}, LOST),
        ({"deletionPolicy": "Orphan"}, []),
        ({"suspend": True}, []),
    ],
)
def test_a_kustomization_that_is_pruned_takes_its_objects_along(spec, expected):
    assert judged(owning("a", CLAIM, **spec), []) == expected


@pytest.mark.parametrize(("prune", "expected"), [(True, LOST), (False, [])])
def test_a_kustomization_goes_only_if_the_one_above_it_prunes(prune, expected):
    top = owning("top", prune=prune)
    assert judged(top + owning("a", CLAIM, by="top"), top) == expected


def test_an_object_that_moves_is_pruned_unless_its_new_kustomization_comes_first():
    def moved(a, b):
        old = owning("a", CLAIM, **a) + owning("b", **b)
        return judged(old, owning("a", **a) + owning("b", CLAIM, **b))

    assert moved({}, {}) == AT_RISK
    assert moved({"dependsOn": [{"name": "b"}]}, {}) == []
    assert moved({}, {"dependsOn": [{"name": "a"}]}) == LOST
    assert moved({"prune": False}, {}) == []
    assert judged(owning("a", CLAIM, WEB), owning("b", CLAIM, WEB)) == [*LOST, "warning deleted"]


@pytest.mark.parametrize(
    ("old", "new", "spec", "expected"),
    [
        (WEB, RESELECTED, {}, ["error immutable-field"]),
        (WEB, RESELECTED, {"force": True}, []),
        (WEB, marked(RESELECTED, "force", "enabled"), {}, []),
        (WEB, marked(RESELECTED, "ssa", "IfNotPresent"), {}, []),
        (CLAIM, claim(mode="ReadWriteMany"), {"force": True}, LOST),
        (CLAIM, claim(resources={"requests": {"storage": "1Mi"}}), {}, ["error immutable-field"]),
    ],
)
def test_a_fixed_field_fails_the_apply_unless_it_is_forced(old, new, spec, expected):
    assert judged(owning("a", old, **spec), owning("a", new, **spec)) == expected


def findings(folder, **request):
    found = api.diff(folder / "chartquilt.yaml", old="HEAD", **request).findings
    return {(one.rule, one.object) for one in found if one.rule != "version-reuse"}


def test_pods_of_the_manifests_and_of_releases_keep_a_changed_config_map(tmp_path):
    mounts = {"volumes": [{"name": "v", "configMap": {"name": "settings"}}]}
    chart = {"templates/a.yaml": workload("Deployment", "web", pod=mounts)}

    def files(value):
        other = workload("Deployment", "other", container={"args": [value]})
        own = [obj("ConfigMap", "settings", data={"a": value}), other]
        return flux.in_default([*flux.release(), workload("Deployment", "tool", pod=mounts), *own])

    commit_all(flux.repository(tmp_path, files("1"), chart))
    flux.repository(tmp_path, files("2"), chart)

    result = review(str(tmp_path), DiffRequest(old="HEAD"))
    assert {(one.rule, one.object, one.file) for one in result.findings} == {
        ("stale-config", "Deployment/tool", "apps/all.yaml"),
        ("stale-config", "Deployment/web", None),
    }
    assert [one.object for one in result.restarts] == ["Deployment/other"]
    assert all("Deployment/tool" in formats.write(result, one) for one in formats.FORMATS)
    assert findings(tmp_path, release="web") == {("stale-config", "Deployment/web")}


@pytest.mark.parametrize(
    ("applier", "own", "is_lost"),
    [({}, {}, True), ({"prune": False}, {}, False), ({}, {"suspend": True}, False)],
)
def test_flux_uninstalls_a_release_whose_helm_release_it_prunes(tmp_path, applier, own, is_lost):
    chart, stays = {"templates/a.yaml": CLAIM}, obj("ConfigMap", "stays")
    files = flux.in_default([*flux.release(**own), stays], **applier)
    commit_all(flux.repository(tmp_path, files, chart))
    flux.repository(tmp_path, flux.in_default([stays], **applier), chart)

    lost = {("claim-removed", "PersistentVolumeClaim/data")}
    assert findings(tmp_path) == (lost if is_lost else set())


def test_a_release_is_installed_anew_when_its_kustomization_is_renamed(tmp_path):
    files = flux.in_default(flux.release())
    commit_all(flux.repository(tmp_path, files, {"templates/a.yaml": CLAIM}))
    renamed = flux.kustomization("other", "./apps", targetNamespace="default")
    write(tmp_path, {"cluster/apps.yaml": apps.as_text(renamed)})

    assert findings(tmp_path) == {
        ("claim-removed", "PersistentVolumeClaim/data"),
        ("deleted", "HelmRelease/web"),
    }


def test_the_uninstall_of_a_chart_that_is_not_at_hand_is_said_to_be_unchecked(tmp_path):
    _, release = flux.release("far", "far")
    commit_all(flux.repository(tmp_path, flux.in_default([release, obj("ConfigMap", "stays")])))
    flux.repository(tmp_path, flux.in_default([obj("ConfigMap", "stays")]))

    (found,) = api.diff(tmp_path / "chartquilt.yaml", old="HEAD").findings
    assert (found.object, found.severity) == ("HelmRelease/far", "warning")
    assert "was not checked" in found.message


@pytest.mark.parametrize(("output", "is_lost"), [("starlingx", True), ("charts", False)])
def test_a_release_that_leaves_is_uninstalled_unless_only_charts_are_shipped(
    tmp_path, output, is_lost
):
    charts = {"db": {"templates/a.yaml": CLAIM}, "web": {"templates/a.yaml": WEB}}
    commit_all(apps.project(tmp_path, charts, output=output))
    apps.project(tmp_path, charts, output=output, releases={"web": {}})

    lost = {("claim-removed", "PersistentVolumeClaim/data")}
    assert findings(tmp_path) == (lost if is_lost else set())
