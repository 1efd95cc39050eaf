import pytest

from chartquilt.install.waiter import holds_wait
from chartquilt.render.target import Target


def rolling(**limits):
    return {"strategy": {"rollingUpdate": limits}}


@pytest.mark.parametrize(
    ("kind", "spec", "nodes", "helm3", "helm4"),
    [
        ("Deployment", {}, 1, True, True),
        ("Deployment", {"replicas": 0}, 1, False, False),
        ("Deployment", rolling(maxUnavailable=1), 1, False, True),
        ("Deployment", {"replicas": 2, **rolling(maxUnavailable=1)}, 1, True, True),
        ("Deployment", rolling(maxUnavailable="99%"), 1, True, True),
        ("Deployment", {"replicas": 3, **rolling(maxUnavailable="100%")}, 1, False, True),
        ("Deployment", rolling(maxSurge=0), 1, False, True),
        ("Deployment", {"strategy": {"type": "Recreate"}}, 1, True, True),
        ("Deployment", {"replicas": "two", **rolling(maxUnavailable=[])}, 1, True, True),
        ("DaemonSet", {}, 1, False, True),
        ("DaemonSet", {}, 2, True, True),
        (
            "DaemonSet",
            {"updateStrategy": rolling(maxUnavailable="51%")["strategy"]},
            2,
            False,
            True,
        ),
        ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}, 2, False, True),
        ("StatefulSet", {}, 1, True, True),
        ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, 1, False, False),
        ("Job", {}, 1, True, True),
        ("Job", {"parallelism": 2}, 1, False, True),
        ("Pod", {}, 1, True, True),
        ("CronJob", {}, 1, False, False),
    ],
)
def test_each_helm_waits_by_its_own_rules(kind, spec, nodes, helm3, helm4):
    targets = [Target("1.32", helm, "2.8.8", nodes) for helm in (3, 4)]
    assert [holds_wait({"kind": kind, "spec": spec}, t) for t in targets] == [helm3, helm4]
