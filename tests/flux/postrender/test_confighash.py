import pytest

from chartquilt.flux.postrender.confighash import config_hashes
from chartquilt.yaml.read import load_all

OBJECTS = """
kind: Deployment
metadata: {name: api}
spec:
  template:
    spec:
      imagePullSecrets: [{name: pull}]
      volumes: [{configMap: {name: etc}}, {secret: {secretName: shared}}]
      containers: [{env: [{valueFrom: {secretKeyRef: {name: db, key: password}}}]}]
---
{kind: ConfigMap, metadata: {name: etc, labels: {chart: v1}}, data: {a: one, b: two}}
---
{kind: Secret, metadata: {name: db}, stringData: {password: hunter, user: nova}}
---
{kind: Secret, metadata: {name: pull}, stringData: {token: abc}}
---
{kind: Secret, metadata: {name: etc}, stringData: {a: namesake}}
---
{kind: ConfigMap, metadata: {name: etc, namespace: far}, data: {a: elsewhere}}
---
{kind: Secret, metadata: {name: shared, namespace: home}, stringData: {a: another release's}}
"""


def hashes(text):
    *own, shared = (document.data for document in load_all(text, "objects"))
    return config_hashes(own, [shared], "home").workloads


@pytest.mark.parametrize(
    ("old", "new", "restarts"),
    [
        ("a: one", "a: uno", True),
        ("b: two", "c: two", True),
        ("hunter", "hunter2", True),
        ("another release's", "changed", True),
        ("user: nova", "user: neutron", False),
        ("chart: v1", "chart: v2", False),
        ("a: one, b: two", "b: two, a: one", False),
        ("stringData: {password: hunter,", "data: {password: aHVudGVy,", False),
        ("token: abc", "token: def", False),
        ("namesake", "changed", False),
        ("elsewhere", "changed", False),
    ],
)
def test_the_hash_changes_with_exactly_what_the_pod_reads(old, new, restarts):
    assert old in OBJECTS
    [before], [after] = hashes(OBJECTS), hashes(OBJECTS.replace(old, new))
    assert (before.digest != after.digest) == restarts


def test_only_a_hook_job_is_hashed():
    job = OBJECTS.replace("Deployment", "Job")
    hook = job.replace("name: api", "name: api, annotations: {helm.sh/hook: post-install}")
    assert hashes(job) == ()
    assert [(one.kind, one.name) for one in hashes(hook)] == [("Job", "api")]


def test_a_pod_that_reads_nothing_known_gets_no_hash():
    assert hashes(OBJECTS.replace("name: api", "name: api, namespace: empty")) == ()
