import base64
import select
import socket
import subprocess

import pytest

from chartquilt.cluster import records
from chartquilt.server import client as api
from support import apps
from support.cli import CHARTQUILT
from support.clusters import app_in, helm_release, until, waiting

SHOWS_VALUES = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}}
    data:
      colour: {{ .Values.colour | quote }}
      size: {{ .Values.size | quote }}
      random: {{ randAlphaNum 8 | quote }}
      unquoted: on
"""


def plain(*names):
    return {name: [apps.obj("ConfigMap", name)] for name in names}


def test_flux_s_names_and_values_are_used_and_a_second_apply_changes_nothing(lab, tmp_path):
    stored = base64.b64encode(b"colour: red\nsize: 1\n").decode()
    lab.put("names", apps.obj("Secret", "site", data={"values.yaml": stored}))
    spec = {
        "releaseName": "other",
        "targetNamespace": "names-target",
        "valuesFrom": [{"kind": "Secret", "name": "site"}],
        "values": {"size": 2},
    }
    folder = app_in(tmp_path, "names", {"web": SHOWS_VALUES}, releases={"web": {"spec": spec}})

    # Helm's own variables must not lead it to other credentials or another store.
    env = {"HELM_KUBETOKEN": "wrong", "HELM_DRIVER": "memory", "KUBECONFIG": lab.kubeconfig}
    assert lab.run(folder, "cluster.apply", env=env).stdout == "web: installed\n"
    first = lab.get(api.CONFIG_MAP, "names-target", "other")
    assert lab.run(folder, "cluster.apply").stdout == "web: unchanged\n"

    assert first["data"].items() >= {"colour": "red", "size": "2", "unquoted": "on"}.items()
    assert lab.get(api.CONFIG_MAP, "names-target", "other") == first
    assert lab.revisions("names-target") == {"other": 1}


@pytest.mark.parametrize(("flux", "label"), [("2.8.8", None), ("2.8.4", "compute")])
def test_hooks_are_post_rendered_only_where_flux_does_so(lab, tmp_path, flux, label):
    namespace = f"hooks-{flux[-1]}"
    objects = {"web": [waiting("Pod", "step", hook="post-install")]}
    releases = {"web": {"podLabels": {"team": "compute"}}}
    folder = app_in(tmp_path, namespace, objects, releases=releases, target={"flux": flux})
    lab.run(folder, "cluster.apply")
    assert lab.get(api.POD, namespace, "step")["metadata"]["labels"].get("team") == label


def test_releases_that_wait_for_each_other_s_pods_install_side_by_side(lab, tmp_path):
    objects = {
        own: [waiting("Job", own), waiting("Deployment", own, JOBS=other)]
        for own, other in (("left", "right"), ("right", "left"))
    }
    lab.run(app_in(tmp_path, "mutual", objects), "cluster.apply", "--jobs", "1")
    assert lab.revisions("mutual") == {"left": 1, "right": 1}


def test_a_failure_holds_back_only_what_depends_on_it(lab, tmp_path):
    objects = plain("after", "apart", "off", "orphan") | {
        "slow": [waiting("Job", "a", JOBS="none")]
    }
    releases = {name: {} for name in objects} | {
        "slow": {"spec": {"timeout": "1s"}},
        "after": {"dependsOn": ["slow"]},
        "orphan": {"dependsOn": ["off"]},
    }
    folder = app_in(tmp_path, "failing", objects, releases=releases)
    (folder / "metadata.yaml").write_text("disabled_charts: ['off']\n")
    settings = folder / "chartquilt.yaml"
    settings.write_text(settings.read_text().replace("app:\n", "app:\n  metadata: metadata.yaml\n"))

    result = lab.run(folder, "cluster.apply", status=1)

    assert "after: not started\n  it waits for slow\n" in result.stdout
    assert "orphan: not started\n  it waits for off (disabled)\n" in result.stdout
    assert "error: failed: slow; not started: after, orphan" in result.stderr
    statuses = {r.name: r.status for r in records.latest_records(lab.cluster, "failing")}
    assert statuses == {"apart": "deployed", "slow": "failed"}


def test_missing_values_stop_it_before_any_change(lab, tmp_path):
    releases = {"a": {}, "b": {"spec": {"valuesFrom": [{"kind": "Secret", "name": "lost"}]}}}
    folder = app_in(tmp_path, "incomplete", plain("a", "b"), releases=releases)
    assert "Secret/lost" in lab.run(folder, "cluster.apply", status=1).stderr
    assert lab.get(api.NAMESPACE, None, "incomplete") is None


@pytest.mark.parametrize("task", [["cluster.apply"], ["cluster.remove", "--yes"]])
def test_a_release_that_flux_manages_is_refused(lab, tmp_path, task):
    lab.put("elsewhere", helm_release("any", releaseName="b", targetNamespace="managed"))
    result = lab.run(app_in(tmp_path, "managed", plain("a", "b")), *task, status=1)
    assert "b: HelmRelease elsewhere/any" in result.stderr
    assert lab.revisions("managed") == {}


def test_removal_asks_first(lab, tmp_path):
    folder = app_in(tmp_path, "asking", plain("a"))
    lab.run(folder, "cluster.apply")

    assert "--yes" in lab.run(folder, "cluster.remove", status=2).stderr
    asked = lab.run(folder, "cluster.remove", input="n\n", status=1).stderr
    assert f"context rehearsal ({lab.cluster.access.server}): a" in asked
    assert lab.revisions("asking") == {"a": 1}

    assert lab.run(folder, "cluster.remove", input="y\n").stdout == "a: removed\n"
    assert lab.run(folder, "cluster.remove").stdout == "a: absent\n"


@pytest.mark.parametrize("helm", [3, 4])
def test_an_interrupted_apply_leaves_no_release_pending(lab, tmp_path, helm):
    namespace = f"interrupted-{helm}"
    objects = {"slow": [waiting("Job", "slow", JOBS="none")]}
    folder = app_in(tmp_path, namespace, objects, target={"helm": helm})
    command = [CHARTQUILT, "cluster.apply", "--kubeconfig", lab.kubeconfig]
    with subprocess.Popen(command, cwd=folder) as process:
        until(lambda: lab.get(api.JOB, namespace, "slow") or process.poll() is not None)
        process.terminate()
    assert process.returncode == 130
    assert [r.status for r in records.latest_records(lab.cluster, namespace)] == ["failed"]


def test_the_control_plane_dials_no_address_that_an_object_names(lab):
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1", "schema": schema}
        for name in ("v1", "v2")
    ]
    names = {"kind": "Thing", "plural": "things"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = {"url": f"https://127.0.0.1:{listener.getsockname()[1]}/"}
        webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
        spec = {"group": "x.example", "scope": "Namespaced", "names": names, "versions": versions}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        lab.cluster.apply(api.CRD, {"metadata": {"name": "things.x.example"}, "spec": spec})
        until(lambda: api.holds(lab.get(api.CRD, None, "things.x.example"), "Established"))

        with pytest.raises(api.Unreachable, match="no-egress"):
            lab.put("default", apps.obj("Thing", "a", "x.example/v2"))
        assert select.select([listener], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        (api.CLAIM, {"spec": {"resources": {"requests": {"storage": "1GB"}}}}, "quantities must"),
        (api.SECRET, {"data": {"a": "no base64!"}}, "illegal base64"),
        (api.SECRET, {"dta": {}}, "field not declared"),
        (api.CONFIG_MAP, {"data": {"a": 1}}, "expected string"),
    ],
)
def test_a_value_that_the_server_cannot_read_is_refused_and_is_no_outage(lab, kind, body, cause):
    with pytest.raises(api.Refused, match=cause):
        lab.cluster.apply(kind, {"metadata": {"name": "unreadable"}, **body})


def test_a_release_may_turn_its_values_schema_off(lab, tmp_path):
    chart = {"templates/a.yaml": plain("a")["a"], "values.schema.json": '{"required": ["size"]}'}
    spec = {"install": {"disableSchemaValidation": True}}
    app = {"name": "demo", "version": "1.0-0", "namespace": "lenient"}
    apps.project(tmp_path, {"web": chart}, app=app)
    refused = lab.run(tmp_path, "cluster.apply", status=1)
    assert "size" in refused.stdout + refused.stderr
    apps.project(tmp_path, {"web": chart}, app=app, releases={"web": {"spec": spec}})
    assert lab.run(tmp_path, "cluster.apply").stdout == "web: installed\n"


def test_a_helm_release_without_a_namespace_finds_its_values_in_default(lab, tmp_path):
    stored = base64.b64encode(b"colour: red\n").decode()
    lab.put("default", apps.obj("Secret", "site", data={"values.yaml": stored}))
    spec = {"chart": {"spec": {"chart": "web"}}, "valuesFrom": [{"kind": "Secret", "name": "site"}]}
    files = {
        "own/kustomization.yaml": "resources: [bare.yaml]\n",
        "own/bare.yaml": apps.obj("HelmRelease", "bare", "helm.toolkit.fluxcd.io/v2", spec=spec),
    }
    app_in(tmp_path, "default", {"web": SHOWS_VALUES}, files, releases={}, manifests="own")
    lab.run(tmp_path, "cluster.apply")
    assert lab.get(api.CONFIG_MAP, "default", "bare")["data"]["colour"] == "red"
