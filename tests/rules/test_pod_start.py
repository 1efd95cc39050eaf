"""Each case is a release in a namespace of its own, so that one project renders them all."""

from dataclasses import replace

import pytest

from chartquilt.rules.pod_start import pod_start
from support.apps import IMAGE, findings, obj, rendered, workload
from support.order import POST, apart, app_of, assert_one, claim, hook, job, mounts, summary

CLAIM = "PersistentVolumeClaim"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SCRIPTS = obj("ConfigMap", "bin", data={"run.sh": "true"})
WEB = {"ports": [{"name": "web", "containerPort": 80}]}
LATE = obj(
    "StorageClass",
    "late",
    "storage.k8s.io/v1",
    provisioner="shop.example/disk",
    volumeBindingMode="WaitForFirstConsumer",
)
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def api(container=None, pod=None, **spec):
    return workload("Deployment", "api", container=container, pod=pod, **spec)


def probe(kind, port, **more):
    return WEB | {kind: {"httpGet": {"port": port}, **more}}


def script(command, mount, **volume):
    container = {"command": [command], "volumeMounts": [{"name": "data", **mount}]}
    return [SCRIPTS, api(container, mounts("ConfigMap", "bin", **volume))]


def spread():
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"app": "api"}},
    }
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def on_nodes(selector, *values):
    terms = [{"matchExpressions": [{"key": "os", "operator": "In", "values": [v]}]} for v in values]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    return {"nodeSelector": {"os": selector}, "affinity": affinity}


def level(namespace, name):
    body = obj("Namespace", namespace)
    body["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": name}
    return body


def quota(**hard):
    return obj(
        "ResourceQuota", "most", spec={"hard": {k.replace("_", "."): v for k, v in hard.items()}}
    )


def limits(**limit):
    return obj("LimitRange", "range", spec={"limits": [{"type": "Container", **limit}]})


def memory(**fields):
    return {"resources": {field: {"memory": amount} for field, amount in fields.items()}}


def volume(name, size):
    spec = {
        "capacity": {"storage": size},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/a"},
    }
    return [obj("PersistentVolume", name, spec=spec), claim(volumeName=name)]


USES_DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
SIDECAR = {"name": "side", "image": IMAGE}
FAULTS = {
    "readiness-port": ([api(probe("readinessProbe", "wev"))], "error", "did you mean 'web'?"),
    "startup-port": ([api(probe("startupProbe", "x"))], "error", "never counts as started"),
    "liveness-port": ([api(probe("livenessProbe", "x"))], "warning", "the probe never runs"),
    "port-of-a-sidecar": (
        [
            api(
                pod={
                    "containers": [
                        SIDECAR | WEB,
                        {
                            "name": "b",
                            "image": IMAGE,
                            "readinessProbe": {"tcpSocket": {"port": "web"}},
                        },
                    ]
                }
            )
        ],
        "error",
        "container b has no port called web",
    ),
    "root": (
        [api({"securityContext": {"runAsUser": 0}}, {"securityContext": {"runAsNonRoot": True}})],
        "error",
        "runAsUser 0",
    ),
    "probe-of-the-node": (
        [api({"readinessProbe": {"tcpSocket": {"host": "127.0.0.1", "port": 80}}})],
        "error",
        "the node and not the pod",
    ),
    "relative-folder": ([api({"workingDir": "app"})], "error", "relative workingDir"),
    "medium": (
        [api(pod={"volumes": [{"name": "a", "emptyDir": {"medium": "memory"}}]})],
        "error",
        "did you mean 'Memory'?",
    ),
    "vanishing-job": ([job("a", ttlSecondsAfterFinished=0)], "warning", "fail to find it"),
    "no-such-file": (script("sh", {"mountPath": "/a", "subPath": "b"}), "warning", "empty folder"),
    "over-the-token": (script("sh", {"mountPath": "/run/secrets"}), "warning", "token"),
    "millibytes": ([api(memory(limits="128m"))], "error", "did you mean 128Mi?"),
    "cores": ([api({"resources": {"requests": {"cpu": 500}}})], "warning", "500 whole CPUs"),
    "one-word": ([api({"command": ["/bin/sh -c", "true"]})], "error", "name of one file"),
    "one-word-probe": (
        [api({"readinessProbe": {"exec": {"command": ["cat /ready"]}}})],
        "error",
        "the probe always fails",
    ),
    "huge-variable": ([api({"env": [{"name": "A", "value": "a" * 2**17}]})], "error", "128 KiB"),
    "sub-path-variable": (
        [api({"volumeMounts": [{"name": "data", "mountPath": "/a", "subPathExpr": "$(POD)"}]})],
        "error",
        "no value for POD",
    ),
    "sysctl": (
        [api(pod={"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "9"}]}})],
        "warning",
        "is unsafe",
    ),
    "one-port-twice": (
        [api(pod={"containers": [SIDECAR | WEB, SIDECAR | WEB | {"name": "b"}]})],
        "warning",
        "both listen on port 80",
    ),
    "slow-probe": (
        [api(probe("readinessProbe", "web", initialDelaySeconds=1800))],
        "warning",
        "Helm waits only 30m",
    ),
    "endless-hook": (
        [workload("Pod", "a", annotations=hook(POST), pod={"restartPolicy": "Always"})],
        "error",
        "never does",
    ),
    "suspended-hook": ([job("a", hook(POST), suspend=True)], "warning", "runs no pod"),
    "not-executable": (script("/s/run.sh", {"mountPath": "/s/"}), "error", "not executable"),
    "file-not-executable": (
        script("/run.sh", {"mountPath": "/run.sh", "subPath": "run.sh"}, defaultMode=0o444),
        "error",
        "not executable",
    ),
    "no-such-script": (
        script("/s/rum.sh", {"mountPath": "/s"}, defaultMode=0o555),
        "error",
        "did you mean 'run.sh'?",
    ),
    "file-in-a-config-map": (
        [
            SCRIPTS,
            api(
                {
                    "volumeMounts": [
                        {"name": "data", "mountPath": "/s"},
                        {"name": "data", "mountPath": "/s/b", "subPath": "run.sh"},
                    ]
                },
                mounts("ConfigMap", "bin"),
            ),
        ],
        "warning",
        "mounted whole",
    ),
    "block-as-folder": (
        [claim(volumeMode="Block"), api(USES_DATA, mounts(CLAIM, "data"))],
        "error",
        "volumeMode Block",
    ),
    "claim-template": (
        [
            workload(
                "StatefulSet",
                "db",
                volumeClaimTemplates=[
                    {"metadata": {"name": "a"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
                ],
            )
        ],
        "error",
        "no resources.requests.storage",
    ),
    "small-volume": (volume("small", "1Mi"), "error", "holds 1Mi"),
    "bound-for-a-later-hook": (
        [LATE, claim(storageClassName="late"), job("a", hook(POST), pod=mounts(CLAIM, "data"))],
        "error",
        "none mounts it by then",
    ),
    "one-pod-claim": (
        [claim(mode="ReadWriteOncePod"), api(pod=mounts(CLAIM, "data"), replicas=2)],
        "error",
        "only one pod can use",
    ),
    "one-node-claim": (
        [claim(), api(pod=mounts(CLAIM, "data"), replicas=2)],
        "warning",
        "only one node can mount",
    ),
    "too-few-nodes": ([api(pod=spread(), replicas=4)], "error", "on 3 nodes not all 4"),
    "host-port-on-one-node": (
        [api(WEB, {"hostNetwork": True, "nodeName": "a"}, replicas=2)],
        "error",
        "the host port 80 allows one pod",
    ),
    "no-node-fits": ([api(pod=on_nodes("a", "b", "c"))], "error", "disagree on os"),
    "baseline": ([level("baseline", "baseline"), api(pod={"hostPID": True})], "error", "hostPID"),
    "restricted": ([level("restricted", "restricted"), api()], "error", "no seccompProfile"),
    "quota-wants-limits": ([quota(limits_memory="1Gi"), api()], "error", "no limits.memory"),
    "over-quota": (
        [quota(memory="1Gi"), api(memory(limits="600Mi"), replicas=2)],
        "error",
        "than the 1Gi",
    ),
    "over-range": ([limits(max={"memory": "1Gi"}), api(memory(limits="2Gi"))], "error", "over 1Gi"),
    "over-default": (
        [limits(default={"memory": "1Gi"}), api(memory(requests="2Gi"))],
        "error",
        "over the default limit 1Gi",
    ),
}
SOUND = {
    "ports": [api(probe("readinessProbe", "web") | probe("livenessProbe", 81))],
    "root-allowed": [
        api(
            {"securityContext": {"runAsUser": 0, "runAsNonRoot": False}},
            {"securityContext": {"runAsNonRoot": True}},
        )
    ],
    "probe-on-the-host": [
        api({"readinessProbe": {"tcpSocket": {"host": "::1", "port": 80}}}, {"hostNetwork": True})
    ],
    "no-replicas": [api(probe("readinessProbe", "x"), replicas=0)],
    "test-pod": [workload("Pod", "a", annotations=hook("test"), pod={"restartPolicy": "Always"})],
    "executable": script("/s/run.sh", {"mountPath": "/s"}, defaultMode=0o555),
    "executable-item": script(
        "/s/b/go", {"mountPath": "/s"}, items=[{"key": "run.sh", "path": "b/go", "mode": 0o555}]
    ),
    "optional-file": [
        SCRIPTS,
        api(
            {
                "volumeMounts": [
                    {"name": "data", "mountPath": f"/{n}", "subPath": n}
                    for n in ("run.sh", "extra")
                ]
            },
            mounts("ConfigMap", "bin"),
        ),
    ],
    "read-by-a-shell": script("sh", {"mountPath": "/s"}),
    "beside-the-mount": script("/sbin/a", {"mountPath": "/s"}),
    "large-volume": volume("large", "2Gi"),
    "bound-for-a-pod": [claim(storageClassName="late"), api(pod=mounts(CLAIM, "data"))],
    "shared-claim": [claim(mode="ReadWriteMany"), api(pod=mounts(CLAIM, "data"), replicas=2)],
    "enough-nodes": [api(pod=spread(), replicas=3)],
    "one-term-fits": [api(pod=on_nodes("a", "b", "a"))],
    "hardened": [level("hardened", "restricted"), api({"securityContext": RESTRICTED})],
    "defaulted": [quota(limits_memory="1Gi"), limits(default={"memory": "1Gi"}), api()],
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    objects = {name: case[0] for name, case in FAULTS.items()} | SOUND
    releases = apart({name: (own, {}) for name, own in objects.items()})
    app = rendered(app_of(tmp_path_factory.mktemp("cases"), releases, target={"nodes": 3}))
    assert [one.error for one in app.renders if one.error] == []
    return app


@pytest.fixture(scope="module")
def found(app):
    return list(pod_start.check(app))


@pytest.mark.parametrize("name", FAULTS)
def test_a_pod_that_never_runs_is_one_finding(found, name):
    assert_one([one for one in found if one.release == name], *FAULTS[name][1:])


@pytest.mark.parametrize("name", SOUND)
def test_a_pod_that_runs_raises_no_alarm(found, name):
    assert summary(one for one in found if one.release == name) == []


def test_a_real_server_judges_pod_security_and_limit_ranges_itself(app, found):
    left = {one.release for one in pod_start.check(replace(app, server=True))}
    gone = {"baseline", "restricted", "over-range", "over-default"}
    assert {one.release for one in found} - left == gone


def test_nodes_count_only_where_the_target_states_them_and_the_line_is_the_port_s(tmp_path):
    folder = app_of(tmp_path, {"a": [api(probe("readinessProbe", "x"), spread(), replicas=4)]})
    [one] = findings(folder)
    assert (tmp_path / one.edit.file).read_text().splitlines()[
        one.edit.line - 1
    ].strip() == "port: x"
