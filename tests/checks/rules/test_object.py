import re

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.kube.admission.objects import refusals
from chartquilt.server.plane import control_plane
from chartquilt.server.programs import KUBERNETES_VERSION
from chartquilt.yaml.data import merge, spell_path
from support import apps
from support.apps import obj, workload

MAIN = "spec.template.spec.containers[0]"
POD = "spec.template.spec"
EMPTY = {"name": "v", "emptyDir": {}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def deployment(**container):
    return workload("Deployment", "a", container=container, pod={"volumes": [EMPTY]})


def pod(**spec):
    return workload("Deployment", "a", pod=spec)


def service(*ports, name="a", **spec):
    return obj("Service", name, spec={"ports": list(ports), **spec})


def labelled(**labels):
    return merge(obj("ConfigMap", "a"), {"metadata": {"labels": labels}})


def cron(name="a", schedule="*/5 * * * MON-FRI"):
    job = {"spec": workload("Job", "a")["spec"]}
    return obj("CronJob", name, "batch/v1", spec={"schedule": schedule, "jobTemplate": job})


def mount(path, name="v", **more):
    return {"name": name, "mountPath": path, **more}


def requests(**wanted):
    return deployment(resources={"requests": wanted, "limits": {"memory": "1Gi"}})


REFUSED = [
    ("metadata.name", obj("ConfigMap", "Big_Name")),
    ("metadata.name", obj("Namespace", "a.b")),
    ("metadata.name", service({"port": 1}, name="1a")),
    ("metadata.name", workload("StatefulSet", "a.b")),
    ("metadata.name", merge(workload("Job", "a"), {"metadata": {"name": "a" * 64}})),
    ("metadata.name", cron("a" * 53)),
    ("metadata.labels.chart", labelled(chart="a-1.0+STX.1")),
    ("metadata.labels.long", labelled(long="a" * 64)),
    ('metadata.labels["a/b/c"]', labelled(**{"a/b/c": "x"})),
    ('metadata.annotations["a b"]', obj("ConfigMap", "a", annotations={"a b": ""})),
    ("metadata.annotations.a", obj("ConfigMap", "a", annotations={"a": "x" * 256 * 1024})),
    ("data.k", obj("Secret", "a", data={"k": "hunter2!"})),
    ("data.k", obj("Secret", "a", data={"k": "YQ"})),
    ('data["a/b"]', obj("ConfigMap", "a", data={"a/b": ""})),
    ("type", obj("Secret", "a", type="kubernetes.io/tls", data={"tls.crt": ""})),
    (f"{MAIN}.resources.requests.cpu", requests(cpu="100mm")),
    (f"{MAIN}.resources.requests.cpu", requests(cpu="")),
    (f"{MAIN}.resources.requests.cpu", requests(cpu=-1)),
    (f"{MAIN}.resources.requests.memory", requests(memory="128MB")),
    (f"{MAIN}.resources.requests.memory", requests(memory="1K")),
    (f"{MAIN}.resources.requests.memory", requests(memory="1025Mi")),
    (f"{MAIN}.name", deployment(name="a_b")),
    (f"{MAIN}.image", deployment(image="")),
    (f"{MAIN}.imagePullPolicy", deployment(imagePullPolicy="always")),
    (f"{MAIN}.volumeMounts[0].name", deployment(volumeMounts=[mount("/a", "w")])),
    (f"{MAIN}.volumeMounts[1].mountPath", deployment(volumeMounts=[mount("/a"), mount("/a")])),
    (f"{MAIN}.volumeMounts[0].subPath", deployment(volumeMounts=[mount("/a", subPath="/b")])),
    (f"{MAIN}.ports[0].containerPort", deployment(ports=[{"containerPort": 65536}])),
    (f"{MAIN}.ports[0].name", deployment(ports=[{"containerPort": 1, "name": "a" * 16}])),
    (f"{MAIN}.ports[0].protocol", deployment(ports=[{"containerPort": 1, "protocol": "tcp"}])),
    (
        f"{MAIN}.ports[1].name",
        deployment(ports=[{"containerPort": n, "name": "a"} for n in (1, 2)]),
    ),
    (f"{MAIN}.livenessProbe", deployment(livenessProbe={"periodSeconds": 1})),
    (f"{MAIN}.startupProbe.tcpSocket.port", deployment(startupProbe={"tcpSocket": {"port": "80"}})),
    (
        f"{MAIN}.env[0].valueFrom",
        deployment(
            env=[
                {
                    "name": "A",
                    "value": "a",
                    "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}},
                }
            ]
        ),
    ),
    (f"{MAIN}.name", pod(initContainers=[{"name": "main", "image": "a"}])),
    (f"{POD}.containers", pod(containers=[])),
    (f"{POD}.volumes[1].name", pod(volumes=[EMPTY, EMPTY])),
    (f"{POD}.volumes[0].name", pod(volumes=[EMPTY | {"name": "a.b"}])),
    (f"{POD}.volumes[0].hostPath", pod(volumes=[EMPTY | {"hostPath": {"path": "/"}}])),
    (
        f"{POD}.volumes[0].secret.defaultMode",
        pod(volumes=[{"name": "v", "secret": {"secretName": "a", "defaultMode": 644}}]),
    ),
    (f"{POD}.nodeSelector.a", pod(nodeSelector={"a": "b c"})),
    (f"{POD}.restartPolicy", pod(restartPolicy="Never")),
    (f"{POD}.restartPolicy", workload("Job", "a", pod={"restartPolicy": None})),
    (f"{POD}.restartPolicy", workload("Job", "a", pod={"restartPolicy": "Always"})),
    ("spec.selector", workload("Deployment", "a", selector={})),
    (
        "spec.selector.matchLabels.app",
        workload("DaemonSet", "a", selector={"matchLabels": {"app": "b"}}),
    ),
    (
        "spec.strategy.rollingUpdate",
        workload(
            "Deployment", "a", strategy={"type": "Recreate", "rollingUpdate": {"maxSurge": 1}}
        ),
    ),
    ("spec.schedule", cron(schedule="0 0 * * * *")),
    (
        "spec.resources.requests.storage",
        obj(
            "PersistentVolumeClaim",
            "a",
            spec=CLAIM | {"resources": {"requests": {"storage": "1GB"}}},
        ),
    ),
    (
        "spec.maxUnavailable",
        obj("PodDisruptionBudget", "a", "policy/v1", spec={"minAvailable": 1, "maxUnavailable": 1}),
    ),
    ("spec.ports", service()),
    ("spec.type", service({"port": 1}, type="Nodeport")),
    ("spec.ports[0].port", service({"port": 70000})),
    ("spec.ports[0].targetPort", service({"port": 1, "targetPort": "80"})),
    ("spec.ports[0].nodePort", service({"port": 1, "nodePort": 30001})),
    ("spec.ports[1].name", service({"port": 1, "name": "a"}, {"port": 2})),
    ("spec.ports[1].port", service({"port": 1, "name": "a"}, {"port": 1, "name": "b"})),
]
ACCEPTED = [
    obj("ConfigMap", "a.b", data={".a_B": ""}, annotations={"Example.com/A": "b c"}),
    obj("ClusterRole", "system:Reader_1", "rbac.authorization.k8s.io/v1"),
    obj("Secret", "a", data={"k": "YWJj\nYQ==\n", "e": ""}, stringData={"s": "hunter2!"}),
    labelled(**{"example.com/A_b": "1.0_STX.1", "empty": ""}),
    cron("a" * 52),
    cron(schedule="@hourly"),
    requests(cpu=0.5, memory="1024Mi"),
    requests(cpu=".5", memory="1e9"),
    deployment(volumeMounts=[mount("/a"), mount("/b", subPath="a..b")]),
    deployment(readinessProbe={"httpGet": {"port": "http"}}, ports=[{"containerPort": 65535}]),
    workload("Pod", "a"),
    workload(
        "StatefulSet",
        "a",
        container={"volumeMounts": [mount("/a")]},
        volumeClaimTemplates=[{"metadata": {"name": "v"}, "spec": CLAIM}],
    ),
    service(clusterIP="None"),
    service(type="ExternalName", externalName="a.example"),
    service({"port": 53, "name": "a"}, {"port": 53, "name": "b", "protocol": "UDP"}),
    service({"port": 1, "nodePort": 30001, "targetPort": "http"}, type="NodePort"),
]


@pytest.fixture(scope="module")
def server():
    """Why the real API server refuses an object; empty if it does not."""

    def refusal(body):
        try:
            plane.cluster.apply(plane.cluster.kind_of(body), body, dry_run=True)
        except ChartquiltError as error:
            return error.message
        return ""

    with control_plane() as plane:
        yield refusal


def paths(body, kubernetes=KUBERNETES_VERSION):
    return [spell_path(one.path) for one in refusals(body, kubernetes)]


@pytest.mark.parametrize(("path", "body"), REFUSED, ids=[path for path, _ in REFUSED])
def test_what_the_api_server_refuses_is_reported_once(server, path, body):
    assert paths(body) == [path]
    assert re.search("is invalid|failed to (convert|create typed)", server(body))


@pytest.mark.parametrize("body", ACCEPTED, ids=lambda body: body["kind"])
def test_what_the_api_server_accepts_passes(server, body):
    assert (paths(body), server(body)) == ([], "")


@pytest.mark.parametrize("junk", [None, 1, True, "x", [], [None, "x", {}], {}, {"x": [1]}])
def test_a_value_of_any_type_anywhere_is_survived(junk):
    def variants(data):
        yield junk
        if isinstance(data, dict):
            yield from (data | {key: one} for key in data for one in variants(data[key]))
        elif isinstance(data, list):
            yield from ([one, *data[1:]] for item in data[:1] for one in variants(item))

    bodies = [body for _, body in REFUSED] + ACCEPTED
    results = [paths(one) for body in bodies for one in variants(body) if isinstance(one, dict)]
    assert any(results)


def check(folder, *objects, **files):
    chart = {"templates/all.yaml": list(objects)} if objects else {}
    return apps.findings(apps.project(folder, {"web": chart | files}))


def test_a_removed_api_version_is_reported_with_its_successor(tmp_path):
    everything = check(tmp_path, cron() | {"apiVersion": "batch/v1beta1"})
    (found,) = [one for one in everything if one.rule != "lint"]
    assert (found.rule, found.line) == ("object", 1)
    assert found.message.endswith("Kubernetes 1.32 no longer serves; use batch/v1")


def test_a_chart_version_with_a_build_used_raw_as_a_label_is_one_error(tmp_path):
    body = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\n  labels:\n"
        '{{ include "labels" . | indent 4 }}\n'
    )
    files = {f"templates/{name}.yaml": body.replace("NAME", name) for name in "ab"}
    files["Chart.yaml"] = "apiVersion: v2\nname: web\nversion: 1.0.0+STX.1\n"
    files["templates/_helpers.tpl"] = (
        '{{ define "labels" }}\nhelm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}\n{{ end }}'
    )
    (found,) = check(tmp_path, **files)
    assert (found.rule, found.severity) == ("object", "error")
    assert (found.file, found.line) == ("web/templates/_helpers.tpl", 2)
    assert 'replace "+" "_"' in found.message
    assert found.message.endswith("the same holds for ConfigMap/b")


def test_a_bad_cpu_quantity_in_a_deployment_with_a_service_is_the_only_finding(tmp_path):
    (found,) = check(tmp_path, requests(cpu="1 core"), service({"port": 1}, selector={"app": "a"}))
    lines = (tmp_path / found.edit.file).read_text().splitlines()
    assert (found.rule, found.object) == ("object", "Deployment/a")
    assert "1 core" in lines[found.edit.line - 1]


def test_a_secret_that_is_not_base64_is_not_shown(tmp_path):
    (found,) = check(tmp_path, obj("Secret", "a", data={"password": "hunter2!"}))
    assert found.message == "data.password is not base64; pipe it through b64enc"


@pytest.mark.parametrize(("enable", "rules"), [(False, []), (True, ["object"])])
def test_a_test_pod_counts_only_where_flux_runs_tests(tmp_path, enable, rules):
    test = workload("Pod", "a", annotations={"helm.sh/hook": "test"}, container={"image": ""})
    releases = {"web": {"spec": {"test": {"enable": enable}}}}
    apps.project(tmp_path, {"web": {"templates/a.yaml": test}}, releases=releases)
    assert [found.rule for found in apps.findings(tmp_path)] == rules


@pytest.mark.parametrize("metadata", ["", "metadata:\n", "metadata: {}\n"])
def test_an_object_without_metadata_lacks_its_name(tmp_path, metadata):
    (found,) = check(tmp_path, **{"templates/a.yaml": f"apiVersion: v1\nkind: Secret\n{metadata}"})
    assert (found.rule, found.message) == ("object", "metadata.name is required")
