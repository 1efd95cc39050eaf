import pytest

from chartquilt.cluster import readiness


def conditions(*found):
    return {"conditions": [{"type": kind, "status": "True", **more} for kind, more in found]}


def deployment(available, updated, total):
    return {"availableReplicas": available, "updatedReplicas": updated, "replicas": total}


def daemons(available, updated):
    status = {"numberAvailable": available, "updatedNumberScheduled": updated}
    return status | {"desiredNumberScheduled": 2}


TWO = {"replicas": 2}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
OLD = {"observedGeneration": 1}
UNPLACED = {"status": "False", "reason": "Unschedulable"}

CASES = [
    ("Deployment", TWO, deployment(2, 2, 2), None),
    ("Deployment", {"replicas": 0}, {}, None),
    ("Deployment", TWO, deployment(1, 2, 2), "1 of 2 pods available"),
    ("Deployment", TWO, deployment(2, 1, 3), "1 of 2 pods updated"),
    ("Deployment", TWO, deployment(2, 2, 3), "1 of its old pods still run"),
    ("Deployment", TWO, deployment(2, 2, 2) | OLD, "not yet acted"),
    ("Deployment", TWO, conditions(("ReplicaFailure", {"message": "no quota"})), "no quota"),
    ("StatefulSet", TWO, {"readyReplicas": 1, "updatedReplicas": 2}, "1 of 2 pods ready"),
    ("StatefulSet", TWO, {"readyReplicas": 2, "updatedReplicas": 1}, "1 of 2 pods updated"),
    ("StatefulSet", TWO | PARTITION, {"readyReplicas": 2, "updatedReplicas": 1}, None),
    ("StatefulSet", TWO | ON_DELETE, {"readyReplicas": 2}, None),
    ("DaemonSet", {}, daemons(2, 2), None),
    ("DaemonSet", {}, daemons(1, 2), "1 of 2 pods available"),
    ("DaemonSet", {}, daemons(2, 0), "0 of 2 pods updated"),
    ("DaemonSet", ON_DELETE, daemons(2, 0), None),
    ("Job", {}, conditions(("Complete", {})), None),
    ("Job", {}, {"failed": 1, "active": 1}, "has not finished"),
    ("Job", {}, conditions(("Failed", {"reason": "DeadlineExceeded"})), "failed: DeadlineExceeded"),
    ("Pod", {}, {"phase": "Succeeded"}, None),
    ("Pod", {}, {"phase": "Running", **conditions(("Ready", {}))}, None),
    ("Pod", {}, {"phase": "Pending", **conditions(("PodScheduled", UNPLACED))}, "Unschedulable"),
    ("Pod", {}, {"phase": "Failed", "reason": "Evicted"}, "failed: Evicted"),
    ("HelmRelease", {}, conditions(("Ready", {})), None),
    ("HelmRelease", {}, {}, "has not reported"),
    ("HelmRelease", {}, conditions(("Ready", OLD)), "not yet acted"),
    ("HelmRelease", {}, conditions(("Stalled", {"message": "gave up"})), "stalled: gave up"),
    ("HelmRelease", {}, conditions(("Stalled", {})) | OLD, "not yet acted"),
    ("HelmRelease", {}, conditions(("Stalled", {"observedGeneration": 2})) | OLD, "stalled: "),
    ("Kustomization", {}, conditions(("Ready", {})) | OLD, "not yet acted"),
]


@pytest.mark.parametrize(("kind", "spec", "status", "reason"), CASES)
def test_each_kind_says_why_it_is_not_ready(kind, spec, status, reason):
    status = {"observedGeneration": 2} | status
    found = readiness.unready(
        {"kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status}
    )
    if reason is None:
        assert found is None
    else:
        assert reason in found.reason
        assert found.failed == reason.startswith(("failed: ", "stalled: "))
