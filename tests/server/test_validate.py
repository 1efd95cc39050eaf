"""``validate --server``, with one project for all the objects."""

import json
import os

import pytest

from chartquilt import api
from chartquilt.server import programs
from chartquilt.yaml.data import merge
from support import apps
from support.apps import obj, workload
from support.cli import chartquilt, write
from support.clusters import crd
from support.objects import ACCEPTED, REFUSED, service

POLICY = "admissionregistration.k8s.io/v1"
SIZE = {
    "type": "integer",
    "x-kubernetes-validations": [{"rule": "self < 10", "message": "too big"}],
}
RESTRICTED = {
    "securityContext": {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
}
TOLERATING = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: patched}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers: [{name: main, image: registry.example/demo/app:1.0}]
      tolerations:
      - key: a
        value: b
        operator: Equal
"""


def placed(namespace, body):
    return merge(body, {"metadata": {"namespace": namespace}})


def namespace(name, mode):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted"}
    return merge(obj("Namespace", name), {"metadata": {"labels": labels}})


def shelf(name, **spec):
    return obj("Shelf", name, "a.example/v1", spec=spec)


def secret_volume(name):
    return {"volumes": [{"name": "v", "secret": {"secretName": name}}]}


CASES = [
    (shelf("small", size=1), None),
    (shelf("large", size=10), "spec.size: Invalid value"),
    (placed("locked", workload("Deployment", "safe", container=RESTRICTED)), None),
    (placed("locked", workload("Deployment", "root")), "refuse its pods: violates PodSecurity"),
    (placed("locked", workload("Pod", "bare")), "refuses it: violates PodSecurity"),
    (placed("watched", workload("Deployment", "only-warned")), None),
    (
        placed("small", workload("Job", "greedy", container={"resources": {"limits": {"cpu": 2}}})),
        "maximum cpu usage per Container is 1",
    ),
    (workload("StatefulSet", "set", pod=secret_volume("")), "secretName: Required value"),
    (workload("Pod", "alone", pod={"serviceAccountName": "a", "priorityClassName": "b"}), None),
    (service({"port": 53}, name="fixed", clusterIP="10.43.0.10"), None),
    (service({"port": 1}, name="dual", ipFamilyPolicy="RequireDualStack"), None),
    (service({"port": 1}, name="local", externalTrafficPolicy="Local"), "externalTrafficPolicy"),
    (obj("ConfigMap", "forbidden"), "the cluster's policy says no"),
    (
        obj("Secret", "auth", type="kubernetes.io/dockercfg", stringData={".dockercfg": "hunter2"}),
        "data",
    ),
]
CLUSTER = [
    namespace("locked", "enforce"),
    obj(
        "ValidatingAdmissionPolicy",
        "names",
        POLICY,
        spec={
            "matchConstraints": {
                "resourceRules": [
                    {key: ["*"] for key in ("apiGroups", "apiVersions", "operations")}
                    | {"resources": ["configmaps"]}
                ]
            },
            "validations": [
                {
                    "expression": "object.metadata.name != 'forbidden'",
                    "message": "the cluster's policy says no",
                }
            ],
        },
    ),
    obj(
        "ValidatingAdmissionPolicyBinding",
        "names",
        POLICY,
        spec={"policyName": "names", "validationActions": ["Deny"]},
    ),
    obj("CustomResourceDefinition", "things.b.example", "apiextensions.k8s.io/v1"),
]


def table(prefix, bodies):
    """Each in a namespace and a file of its own, by which its findings are known."""
    return {
        f"templates/{prefix}{number}.yaml": placed(f"{prefix}{number}", body)
        for number, body in enumerate(bodies)
    }


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    limits = obj("LimitRange", "a", spec={"limits": [{"type": "Container", "max": {"cpu": 1}}]})
    around = [namespace("watched", "warn"), placed("small", limits)]
    metric = {"metric": {"name": "a"}, "target": {"type": "Value", "value": 1}}
    scaling = {
        "minReplicas": 0,
        "maxReplicas": 1,
        "metrics": [{"type": "External", "external": metric}],
    }
    scaling["scaleTargetRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "patched"}
    around += [obj("HorizontalPodAutoscaler", "zero", "autoscaling/v2", spec=scaling)]
    charts = {
        "first": {"crds/a.yaml": crd({"size": SIZE}), "templates/a.yaml": around},
        "cases": {"templates/a.yaml": [body for body, _ in CASES], "templates/b.yaml": TOLERATING},
        "tables": table("r", [body for _, body in REFUSED]) | table("a", ACCEPTED),
    }
    patch = apps.patch("cases/templates/b.yaml", TOLERATING, TOLERATING.replace("Equal", "Exists"))
    files = {"cluster.yaml": CLUSTER, "patches/1.patch": patch}
    folder = tmp_path_factory.mktemp("app")
    apps.project(folder, charts, files, target={"objects": ["cluster.yaml"]})
    everything = api.validate(folder / "chartquilt.yaml", server=True)
    return [one for one in everything if one.rule in ("server", "schema", "object")]


@pytest.mark.parametrize(("body", "said"), CASES, ids=[b["metadata"]["name"] for b, _ in CASES])
def test_the_server_judges_each_object_in_its_surroundings(found, body, said):
    own = [one for one in found if one.object == f"{body['kind']}/{body['metadata']['name']}"]
    assert [(one.rule, one.severity) for one in own] == [("server", "error")] * bool(said)
    assert all(said in one.message and "hunter2" not in one.message for one in own)


def test_what_only_a_feature_gate_allows_is_a_warning(found):
    (one,) = [one for one in found if one.object == "HorizontalPodAutoscaler/zero"]
    assert (one.severity, "feature gate" in one.message) == ("warning", True)


def test_a_refusal_has_its_line_and_its_patch(found):
    (one,) = [one for one in found if one.object == "Deployment/patched"]
    assert (one.file, one.line, list(one.patches)) == ("cases/templates/b.yaml", 13, ["1.patch"])


@pytest.mark.parametrize("number", range(len(REFUSED)), ids=[path for path, _ in REFUSED])
def test_a_fault_that_our_rule_knows_too_is_reported_once(found, number):
    own = [one for one in found if one.file == f"tables/templates/r{number}.yaml"]
    assert [one.rule for one in own] == ["object"]


def test_what_the_server_accepts_passes(found):
    assert [one for one in found if (one.file or "").startswith("tables/templates/a")] == []


def test_a_crd_of_the_target_that_could_not_be_put_in_place_is_named(found):
    (one,) = [one for one in found if one.object == "CustomResourceDefinition/things.b.example"]
    assert (one.severity, "judged without it" in one.message) == ("warning", True)


def logging_programs(folder, version):
    """A folder for CHARTQUILT_CONTROL_PLANE whose etcd notes each start in `folder`/starts."""
    etcd, server = (programs.program(name, version) for name in ("etcd", "kube-apiserver"))
    write(folder, {"etcd": f'#!/bin/sh\necho >> "{folder}/starts"\nexec "{etcd}" "$@"\n'})
    (folder / "etcd").chmod(0o755)
    os.symlink(server, folder / "kube-apiserver")
    return {"CHARTQUILT_CONTROL_PLANE": folder, "KUBECONFIG": folder / "etcd"}


def test_another_version_is_named_leaves_the_fields_to_us_and_starts_once(tmp_path):
    version = programs.server_version("1.32")
    env = logging_programs(tmp_path / "bin", version)
    objects = [
        workload("Pod", "newer", container={"lifecycle": {"stopSignal": "SIGINT"}}),
        workload("Pod", "typo", pod={"hostname_": "a"}),
        service({"port": 1}, name="1st"),
        service({"port": 1}, name="local", externalTrafficPolicy="Local"),
    ]
    folder = apps.project(
        tmp_path / "app",
        {"web": {"templates/a.yaml": objects}},
        target={"kubernetes": "1.36"},
        checks={"server": True},
    )
    results = [chartquilt(folder, "validate", "--format=json", env=env, status=1)]
    write(folder, {"charts/web/README.md": "No object changes."})
    results += [chartquilt(folder, "validate", "--format=json", env=env, status=1) for _ in "12"]

    for result in results:
        errors = [
            one for one in json.loads(result.stdout)["findings"] if one["severity"] == "error"
        ]
        assert {(one["rule"], one["object"]) for one in errors} == {
            ("schema", "Pod/typo"),
            ("server", "Service/local"),
        }
        assert f"Kubernetes {version}, the nearest available to the target's 1.36" in result.stderr
    assert (tmp_path / "bin/starts").read_text() == "\n"


def test_a_server_that_cannot_start_is_an_error(tmp_path):
    env = logging_programs(tmp_path / "bin", programs.server_version("1.32"))
    write(tmp_path, {"bin/etcd": "#!/bin/sh\necho no disk >&2\nexit 3\n"})
    folder = apps.project(tmp_path / "app", {"web": {"templates/a.yaml": obj("ConfigMap", "a")}})
    result = chartquilt(folder, "validate", "--server", env=env, status=1)
    assert "etcd ended with status 3\n  no disk" in result.stderr
    assert "0 errors" not in result.stdout
