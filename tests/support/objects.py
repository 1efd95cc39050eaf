"""Objects that the API server refuses, with the field at fault, and ones that it accepts."""

from chartquilt.yaml.data import merge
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
