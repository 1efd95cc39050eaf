import pytest
from hypothesis import given, strategies as st

from chartquilt.kube import workloads as w
from chartquilt.kube.hooks import HOOK, hook_events
from chartquilt.yaml.data import dig
from chartquilt.yaml.read import load

POD = """
serviceAccountName: nova
imagePullSecrets: [{name: registry}]
initContainers:
  - envFrom: [{configMapRef: {name: env}}, {secretRef: {name: more, optional: true}}]
containers:
  - env:
      - {name: A, value: a}
      - {name: B, valueFrom: {secretKeyRef: {name: db, key: password}}}
      - {name: C, valueFrom: {configMapKeyRef: {name: env, key: c, optional: true}}}
    volumeMounts: [{name: etc}, {name: bin}, {name: tls}]
volumes:
  - {emptyDir: {}}
  - {name: etc, secret: {secretName: etc}}
  - {name: idle, secret: {secretName: idle}}
  - {name: bin, configMap: {name: bin, items: [{key: a.sh}, {key: b.sh}]}}
  - {name: data, persistentVolumeClaim: {claimName: data}}
  - name: tls
    projected: {sources: [{secret: {name: tls, items: [{key: crt}]}}, {configMap: {name: ca}}]}
"""


@pytest.mark.parametrize(
    ("version", "kinds", "path"),
    [
        ("v1", "Pod", ()),
        ("v1", "PodTemplate", ("template",)),
        ("v1", "ReplicationController", ("spec", "template")),
        ("apps/v1", "Deployment StatefulSet DaemonSet ReplicaSet", ("spec", "template")),
        ("batch/v1", "Job", ("spec", "template")),
        ("batch/v1", "CronJob", ("spec", "jobTemplate", "spec", "template")),
    ],
)
def test_the_pod_of_every_kind_is_found(version, kinds, path):
    body = {"metadata": {"labels": {"app": "on"}}, "spec": {"nodeSelector": {"disk": "ssd"}}}
    for key in reversed(path):
        body = {key: body}
    for obj in ({"apiVersion": version, "kind": kind} | body for kind in kinds.split()):
        assert w.pod_template_path(obj) == path
        assert w.pod_spec(obj)["nodeSelector"] == {"disk": "ssd"}
        assert w.pod_labels(obj)["app"] == "on"


@pytest.mark.parametrize(("version", "kind"), [("v1", "Service"), ("batch.example/v1", "Job")])
def test_other_kinds_have_no_pod(version, kind):
    assert w.pod_template_path({"apiVersion": version, "kind": kind}) is None


def test_every_way_to_name_an_object_is_a_use():
    spec = load(POD, "pod")
    uses = w.uses(spec)
    assert [(u.via, u.kind, u.name, u.key, u.optional) for u in uses] == [
        ("volume", "Secret", "etc", None, False),
        ("volume", "Secret", "idle", None, True),
        ("volume", "ConfigMap", "bin", "a.sh", False),
        ("volume", "ConfigMap", "bin", "b.sh", False),
        ("volume", "PersistentVolumeClaim", "data", None, False),
        ("volume", "Secret", "tls", "crt", False),
        ("volume", "ConfigMap", "ca", None, False),
        ("env", "ConfigMap", "env", None, False),
        ("env", "Secret", "more", None, True),
        ("env", "Secret", "db", "password", False),
        ("env", "ConfigMap", "env", "c", True),
        ("pull", "Secret", "registry", None, True),
        ("account", "ServiceAccount", "nova", None, False),
    ]
    assert all((use.key or use.name) in str(dig(spec, *use.path)) for use in uses)
    assert [path for path, _ in w.containers(spec)] == [("initContainers", 0), ("containers", 0)]


@pytest.mark.parametrize(
    ("annotations", "events"),
    [
        ({}, None),
        ({HOOK: " Post-Install , post-upgrade"}, ("post-install", "post-upgrade")),
        ({HOOK: "test,"}, ("test", "")),
        ({HOOK: None}, ("",)),
    ],
)
def test_hook_events_are_read_as_helm_reads_them(annotations, events):
    assert hook_events({"metadata": {"annotations": annotations}}) == events


KEYS = st.sampled_from(["volumes", "containers", "env", "secret", "items", "name", "metadata"])
ANY = st.recursive(
    st.none() | st.integers() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


@given(ANY)
def test_any_shape_gives_an_answer(junk):
    pod = {"kind": "Pod", "metadata": junk, "spec": junk}
    assert all(use.name for use in w.uses(w.pod_spec(pod)))
    assert (w.pod_labels(pod), hook_events(pod), w.pod_spec(junk)) == ({}, None, {})
