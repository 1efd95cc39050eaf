import pytest

from chartquilt.application import Application
from chartquilt.checks.run import run_upgrade_checks
from chartquilt.install.rollouts import rollouts
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade
from chartquilt.kube.shape import Key, shape_object
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxTree
from chartquilt.render.target import project_targets
from chartquilt.rules import common_rules
from support.apps import obj, workload

HOOK = {"helm.sh/hook": "post-upgrade"}
OTHER = {"image": "registry.example/other:1"}
VOLUME = {"volumes": [{"name": "v", "configMap": {"name": "c"}}]}
ENV = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]


def foreseen(old, new, rehashed=False):
    sides = (
        {Key(o["kind"], "n", o["metadata"]["name"]): shape_object(o) for o in side}
        for side in (old, new)
    )
    app = Installation(Application("a"), project_targets(None, {})[0], None, FluxTree(), (), ())
    upgrade = Upgrade(app, app, [ReleaseUpgrade("r", *sides)], rehashed=rehashed)
    found = [one.finding for one in run_upgrade_checks(upgrade, common_rules())]
    restarts = ["restart" for one in rollouts(upgrade) if one.reason]
    return [f"{one.severity} {one.rule}" for one in found] + restarts


def claims(size):
    spec = {"resources": {"requests": {"storage": size}}}
    return workload(
        "StatefulSet", "w", volumeClaimTemplates=[{"metadata": {"name": "d"}, "spec": spec}]
    )


def sized(size):
    return obj("PersistentVolumeClaim", "d", spec={"resources": {"requests": {"storage": size}}})


def config(**data):
    return obj("ConfigMap", "c", data=data)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (workload("Deployment", "w"), workload("Deployment", "w", replicas=2), []),
        (workload("Deployment", "w"), workload("Deployment", "w", container=OTHER), ["restart"]),
        (
            workload("DaemonSet", "w", container={"env": ENV}),
            workload("DaemonSet", "w", container={"env": ENV[::-1]}),
            ["restart"],
        ),
        (
            workload("DaemonSet", "w"),
            workload("DaemonSet", "w", container=OTHER, updateStrategy={"type": "OnDelete"}),
            [],
        ),
        (
            workload("Deployment", "w"),
            workload("Deployment", "w", selector={"matchLabels": {"app": "w", "b": "c"}}),
            ["error immutable-field"],
        ),
        (workload("Job", "w"), workload("Job", "w", container=OTHER), ["error immutable-field"]),
        (workload("Job", "w"), workload("Job", "w", backoffLimit=3), []),
        (workload("Job", "w"), workload("Job", "w", container=OTHER, annotations=HOOK), []),
        (
            workload("Job", "w", ttlSecondsAfterFinished=1),
            workload("Job", "w", container=OTHER),
            ["warning immutable-field"],
        ),
        (claims("1Gi"), claims("2Gi"), ["error immutable-field"]),
        (claims("1Gi"), claims("1Gi") | {"kind": "Other"}, ["warning claim-removed"]),
        (
            workload("StatefulSet", "w"),
            workload("StatefulSet", "w", podManagementPolicy="OrderedReady"),
            [],
        ),
        (config(a="1") | {"immutable": True}, config(a="2"), ["error immutable-field"]),
        (claims("1Gi"), claims("1024Mi"), []),
        (sized("2Gi"), sized("1Gi"), ["error immutable-field"]),
        (sized("1Gi"), sized("2Gi"), []),
        (sized("1Gi"), sized("1024Mi"), []),
        (obj("Namespace", "d"), config(), ["error deleted"]),
        (obj("Secret", "d"), config(), []),
        (
            config(),
            config() | {"metadata": {"name": "c", "annotations": HOOK}},
            ["warning deleted"],
        ),
        (obj("PersistentVolumeClaim", "d"), config(), ["error claim-removed"]),
        (
            obj("PersistentVolumeClaim", "d", annotations={"helm.sh/resource-policy": "keep"}),
            config(),
            [],
        ),
    ],
)
def test_what_an_upgrade_does_to_one_object(old, new, expected):
    assert foreseen([old], [new]) == expected


@pytest.mark.parametrize(
    ("mount", "expected"),
    [
        ({}, ["warning stale-config"]),
        ({"subPath": "a"}, ["warning stale-config"]),
        ({"subPath": "b"}, []),
    ],
)
def test_configuration_is_stale_where_a_pod_reads_the_key_that_changed(mount, expected):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/etc/x", **mount}]}
    reader = workload("Deployment", "w", container=mounts, pod=VOLUME)
    assert foreseen([reader, config(a="1", b="1")], [reader, config(a="2", b="1")]) == expected


def test_a_config_hash_that_a_build_would_renew_restarts_the_pod():
    reader = workload("Deployment", "w", pod=VOLUME)
    reader["spec"]["template"]["metadata"]["annotations"] = {"chartquilt/config-hash": "ab" * 32}
    sides = [reader, config(a="1")], [reader, config(a="2")]
    assert foreseen(*sides, rehashed=True) == ["restart"]
    assert foreseen(*sides) == ["warning stale-config"]
