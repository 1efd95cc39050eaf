"""What ``diff`` says of an upgrade, against what real Helm then does."""

import re

import pytest

from chartquilt import api
from support import apps
from support.apps import obj, workload
from support.cli import chartquilt, commit_all, write
from support.clusters import crd

KEEP = {"helm.sh/resource-policy": "keep"}


def config(name, hook=None, **annotations):
    return obj(
        "ConfigMap", name, annotations=annotations | ({"helm.sh/hook": hook} if hook else {})
    )


def upgraded(folder, old, new, **settings):
    """The findings of diff --server, and the rehearsal's output."""
    apps.project(folder, old, **settings)
    commit_all(folder)
    write(folder, {f"charts/{name}/{path}": None for name in old for path in old[name]})
    apps.project(folder, new, **settings)
    findings = api.diff(folder / "chartquilt.yaml", old="HEAD", server=True).findings
    return findings, chartquilt(folder, "cluster.rehearse", "--from", "HEAD", status=1).stdout


def test_what_leaves_the_templates_is_deleted_though_it_is_still_rendered(tmp_path):
    stays = [config("stays"), config("kept", **KEEP)]
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    always = {"helm.sh/hook": "pre-install,pre-upgrade"}
    claim = obj("PersistentVolumeClaim", "hooked", annotations=always | KEEP, spec=spec)
    leaving = [config(name) for name in ("before", "after", "moves", "removed")]
    old = {
        "one": {"templates/a.yaml": [*stays, *leaving, claim, crd({})]},
        "two": {"templates/a.yaml": config("other")},
    }
    hooks = [config("before", "pre-upgrade"), config("after", "post-upgrade")]
    new = {
        "one": {"templates/a.yaml": [stays[0], claim, *hooks], "crds/a.yaml": crd({})},
        "two": {"templates/a.yaml": [config("other"), config("moves")]},
    }
    releases = {"one": {"spec": {"dependsOn": [{"name": "two"}]}}, "two": {}}

    findings, output = upgraded(tmp_path, old, new, releases=releases)

    shelves = "CustomResourceDefinition/shelves.a.example"
    said = {
        one.object: one.severity for one in findings if one.rule in ("deleted", "claim-removed")
    }
    moved = {f"ConfigMap/{name}": "warning" for name in ("before", "after", "moves")}
    assert said == moved | {shelves: "error", "PersistentVolumeClaim/hooked": "error"}
    assert set(re.findall(r"(\S+) was deleted", output)) == {*said, "ConfigMap/removed"}
    lost = output.partition("has lost what the new version still has:")[2]
    assert set(re.findall(r"(\S+) was deleted", lost)) == set(said) - {"ConfigMap/after"}


@pytest.mark.parametrize("helm", [3, 4])
def test_the_updates_that_the_server_refuses_are_those_that_fail_with_helm(tmp_path, helm):
    twice = {"env": [{"name": "A", "value": "a"}, {"name": "A", "value": "b"}]}
    pairs = {
        "recreate": ("Deployment", {"strategy": {"type": "Recreate"}}),
        "twice": ("Deployment", {"container": twice}),
        "unknown": ("Deployment", {"replica": 2}),
        "default": ("Job", {"container": {"imagePullPolicy": "IfNotPresent"}}),
        "job": ("Job", {"container": {"args": ["a"]}}),
    }
    old = {n: {"templates/a.yaml": workload(kind, n)} for n, (kind, _) in pairs.items()}
    new = {n: {"templates/a.yaml": workload(kind, n, **more)} for n, (kind, more) in pairs.items()}

    findings, output = upgraded(tmp_path, old, new, target={"helm": helm})

    failed = set(re.findall(r"(?m)^ *[\d.]+ s +(\S+) +failed$", output))
    assert failed == ({"job"} if helm == 3 else {"job", "recreate", "twice", "unknown"})
    assert {one.release for one in findings if one.severity == "error"} == failed


def test_an_uninstall_deletes_claims_and_a_claim_cannot_shrink(tmp_path):
    def chart(name, size="2Gi"):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        kept = obj("PersistentVolumeClaim", f"{name}-kept", annotations=KEEP, spec=spec)
        return {"templates/a.yaml": [obj("PersistentVolumeClaim", name, spec=spec), kept]}

    moved = {"templates/a.yaml": [chart("moved")["templates/a.yaml"][0], config("moved")]}
    apps.project(tmp_path / "gone", {"dropped": chart("dropped"), "moved": moved})
    commit_all(tmp_path / "gone")
    releases = {"moved": {"spec": {"releaseName": "other"}}}
    apps.project(tmp_path / "gone", {"moved": moved}, releases=releases)

    findings = api.diff(tmp_path / "gone/chartquilt.yaml", old="HEAD").findings
    output = chartquilt(tmp_path / "gone", "cluster.rehearse", "--from", "HEAD", status=1).stdout

    claims = {one.object for one in findings if one.rule == "claim-removed"}
    assert claims == {"PersistentVolumeClaim/dropped", "PersistentVolumeClaim/moved"}
    (anew,) = [one for one in findings if one.rule == "deleted"]
    named = set(re.findall(r"\w+/\w+", anew.message))
    assert set(re.findall(r"(\S+) was deleted", output)) == claims | named

    old, new = ({"small": chart("small", size)} for size in ("2Gi", "1Gi"))
    findings, output = upgraded(tmp_path / "shrinks", old, new)

    assert [one.rule for one in findings if one.severity == "error"] == ["immutable-field"] * 2
    assert re.search(r"small +failed", output)
