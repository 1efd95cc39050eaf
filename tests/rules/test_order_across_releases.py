"""Faults across releases, and the lines that findings point at."""

import pytest

from chartquilt.checks.provenance import trace_to_source
from chartquilt.rules.install_deadlock import install_deadlock
from chartquilt.rules.missing_dependency import missing_dependency
from chartquilt.yaml import write as yamlwrite
from support.apps import findings, obj, patch, project, rendered, workload, workspace
from support.cli import ROOT, write
from support.example import copy_example
from support.order import POST, PRE, app_of, deployment, hook, job, mounts, service


def checked(folder):
    app, known = rendered(folder), workspace(folder).provenance()
    every = [*install_deadlock.check(app), *missing_dependency.check(app)]
    return [trace_to_source(finding, app.application, known) for finding in every]


def serving(name, needs=None, after=None):
    needs = {"SERVICE": needs or "", "JOBS": after or ""}
    return [deployment(name, needs=needs), service(name)]


def looping(name, needs=None):
    return [*serving(name, needs, f"{name}-sync"), job(f"{name}-sync", hook(POST))]


def after(objects, *releases, **spec):
    return objects, {"dependsOn": list(releases), "spec": spec}


def test_releases_stuck_behind_a_fault_get_no_finding_unless_they_have_their_own(tmp_path):
    releases = {
        "a": looping("a"),
        "b": after(serving("b"), "a"),
        "c": serving("c", "a"),
        "d": after(looping("d", "c"), "b"),
    }
    assert [found.release for found in checked(app_of(tmp_path, releases))] == ["a", "d"]


def test_releases_that_wait_for_each_other_keep_their_own_faults(tmp_path):
    releases = {
        "a": [*looping("a"), deployment("a-agent", needs={"SERVICE": "b"})],
        "b": [*looping("b"), deployment("b-agent", needs={"SERVICE": "a"})],
        "c": [*serving("c"), deployment("c-agent", needs={"SERVICE": "d"})],
        "d": [*serving("d"), deployment("d-agent", needs={"SERVICE": "c"})],
    }
    found = checked(app_of(tmp_path, releases))
    assert [one.object for one in found] == ["Deployment/a", "Deployment/b"]


def test_a_wait_against_depends_on_is_one_loop(tmp_path):
    releases = {
        "a": serving("a", "c"),
        "b": after(serving("b"), "a"),
        "c": after(serving("c"), "b"),
    }
    [found] = checked(app_of(tmp_path, releases))
    assert found.message.split("\n")[1:] == [
        "1. Deployment/a waits for Service/c (DEPENDENCY_SERVICE)",
        "2. Service/c belongs to c, which depends on a through b",
        "3. a is not ready while Helm waits for Deployment/a",
        "cure: set install.disableWait: true in the HelmRelease a",
        "or: take b out of the dependsOn of c",
        "or: take a out of the dependsOn of b",
    ]
    assert "fluxcd-manifests/c/helmrelease.yaml" in [
        location.member for location in found.locations
    ]


def test_a_cure_that_would_stall_another_release_is_not_offered(tmp_path):
    releases = {
        "a": [job("a", after="sync"), job("sync", hook(POST)), deployment("x", after="b")],
        "b": [job("b", after="a")],
    }
    [found] = checked(app_of(tmp_path, releases))
    assert "cure: set install.disableWait: true" in found.message
    assert "hook of weight" not in found.message


def test_a_hook_deleted_by_an_earlier_release_is_one_finding(tmp_path):
    releases = {
        "a": [job("sync", hook(POST, 0, "hook-succeeded"))],
        "b": after([job("b", after="sync")], "a"),
        "c": after([job("c", after="sync")], "a"),
    }
    [found] = checked(app_of(tmp_path, releases, disabled=["b"]))
    assert (found.release, found.severity) == ("c", "error")
    assert "the same holds up Job/b" in found.message


def test_a_disabled_release_is_checked_but_makes_nothing_for_others(tmp_path):
    releases = {
        "on": serving("on", "off"),
        "off": looping("off", "on"),
        "child": after(serving("child", "off"), "off"),
    }
    every = findings(app_of(tmp_path, releases, disabled=["off", "child"]))
    own = [one for one in every if one.rule in ("install-deadlock", "missing-dependency")]
    assert [(one.rule, one.release, one.severity) for one in own] == [
        ("install-deadlock", "off", "warning"),
        ("missing-dependency", "on", "warning"),
    ]
    assert "Service/off belongs to off, which is disabled" in own[1].message


@pytest.mark.parametrize(("disabled", "left"), [([], ["c", "a"]), (["a"], ["c", "b"])])
def test_a_release_that_does_not_render_may_make_anything(tmp_path, disabled, left):
    releases = {"a": '{{ fail "no" }}', "b": serving("b", "a"), "c": looping("c")}
    assert [f.release for f in checked(app_of(tmp_path, releases, disabled=disabled))] == left


def test_a_cycle_of_depends_on_is_left_to_the_flux_rule(tmp_path):
    folder = app_of(tmp_path, {"a": serving("a"), "b": after(looping("b"), "a")})
    text = (folder / "chartquilt.yaml").read_text()
    cyclic = text.replace("  a: {}", "  a: {spec: {dependsOn: [{name: b}]}}")
    assert cyclic != text
    write(folder, {"chartquilt.yaml": cyclic})
    assert [found.object for found in checked(folder)] == ["Deployment/b"]


def test_objects_in_the_manifests_exist_from_the_start(tmp_path):
    overrides = mounts("Secret", "a-static-overrides")
    assert checked(app_of(tmp_path, {"a": [job("a", hook(PRE), pod=overrides)]})) == []


def test_a_profile_that_makes_the_object_quiets_the_warning(tmp_path):
    secret = "{{ if .Values.key }}\n" + yamlwrite.dump(obj("Secret", "key")) + "{{ end }}\n"
    objects = [job("a", pod=mounts("Secret", "key")), job("b", pod=mounts("Secret", "other"))]
    chart = {"templates/jobs.yaml": objects, "templates/key.yaml": secret}
    folder = project(
        tmp_path, {"a": chart}, {"key.yaml": {"key": True}}, profiles={"key": {"a": "key.yaml"}}
    )
    assert [found.object for found in findings(folder, "missing-dependency")] == ["Job/b"]
    (cured,) = workspace(folder).report().waived
    assert (cured.finding.object, cured.reason) == ("Job/a", "the profile key cures it")


def test_a_profile_that_takes_the_object_away_does_not_cure_its_missing_key(tmp_path):
    secret = yamlwrite.dump(obj("Secret", "key", stringData={"a": "b"}))
    secret = "{{ if not .Values.off }}\n" + secret + "{{ end }}\n"
    env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "absent"}}}]
    pod = workload("Pod", "a", container={"env": env})
    chart = {"templates/pod.yaml": pod, "templates/key.yaml": secret}
    files = {"off.yaml": {"off": True}}
    folder = project(tmp_path, {"a": chart}, files, profiles={"p": {"a": "off.yaml"}})
    assert [found.severity for found in findings(folder, "reference")] == ["error"]


API = yamlwrite.dump(deployment("api", after="JOBS")).replace(
    "value: JOBS", 'value: {{ join "," .Values.needs.api.jobs | quote }}'
)
VALUES = "needs:\n  web:\n    jobs:\n      - sync\n  api:\n    jobs:\n      - sync\n"
SYNC = yamlwrite.dump(job("sync", hook(POST)))
LITERAL = yamlwrite.dump(deployment("api", after="sync"))


@pytest.mark.parametrize(
    ("path", "before", "now", "line"),
    [
        ("templates/sync.yaml", yamlwrite.dump(job("sync")), SYNC, "helm.sh/hook: post-install"),
        ("templates/api.yaml", yamlwrite.dump(deployment("api")), LITERAL, "value: sync"),
        ("values.yaml", VALUES.removesuffix("sync\n") + "api\n", VALUES, "- sync"),
    ],
    ids=["annotation", "variable", "values"],
)
def test_the_patch_that_closes_the_loop_is_named(tmp_path, path, before, now, line):
    chart = {"templates/api.yaml": API, "templates/sync.yaml": SYNC, "values.yaml": VALUES}
    files = {"patches/1.patch": patch(f"a/{path}", before, now)}
    [found] = checked(project(tmp_path, {"a": chart | {path: before}}, files))
    assert (found.patches, found.file) == (("1.patch",), f"a/{path}")
    written = files[found.edit.file].decode().split("\n")[found.edit.line - 1]
    assert written.removeprefix("+").strip() == line


def test_a_patch_to_another_pods_list_is_not_named(tmp_path):
    before = VALUES.replace("sync", "other", 1)
    chart = {"templates/api.yaml": API, "templates/sync.yaml": SYNC, "values.yaml": before}
    files = {"patches/1.patch": patch("a/values.yaml", before, VALUES)}
    [found] = checked(project(tmp_path, {"a": chart}, files))
    assert (found.patches, found.file, found.line) == ((), "a/values.yaml", 7)


@pytest.mark.parametrize("helm", [3, 4])
def test_the_example_installs_only_with_its_hooks_patch(tmp_path, helm):
    copy_example(tmp_path, helm)
    assert checked(tmp_path) == []

    series = (ROOT / "patches/series").read_text().replace("0002-nova-hooks.patch\n", "")
    write(tmp_path, {"patches/series": series, "patches/0002-nova-hooks.patch": None})
    [found] = [one for one in findings(tmp_path) if one.severity == "error"]
    assert (found.rule, found.release) == ("install-deadlock", "nova")
    for name in ("nova-cell-setup", "nova-bootstrap"):
        assert f"Job/{name} a post-install hook of weight -3" in found.message
