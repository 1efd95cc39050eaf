import pytest

from chartquilt.history.blame import blame_on
from chartquilt.kube.shape import Key, shape_object
from chartquilt.review import upgrade
from chartquilt.review.model import Restart
from chartquilt.review.upgrade_deletions import deletions
from support import apps
from support.apps import obj, workload
from support.cli import chartquilt

HOOK = {"helm.sh/hook": "post-upgrade"}
OTHER = {"image": "registry.example/other:1"}
VOLUME = {"volumes": [{"name": "v", "configMap": {"name": "c"}}]}
ENV = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]


def foreseen(old, new, rehashed=False):
    sides = (
        {Key(o["kind"], "n", o["metadata"]["name"]): shape_object(o) for o in side}
        for side in (old, new)
    )
    one = upgrade.Upgrade("r", *sides, blame_on(()), False)
    found = [*(f for *_, f in upgrade.immutable_changes(one)), *deletions([one])]
    found += upgrade.rollouts(one, upgrade.changed_configuration([one]), rehashed=rehashed)
    return ["restart" if isinstance(f, Restart) else f"{f.severity} {f.rule}" for f in found]


def claims(size):
    spec = {"resources": {"requests": {"storage": size}}}
    return workload(
        "StatefulSet", "w", volumeClaimTemplates=[{"metadata": {"name": "d"}, "spec": spec}]
    )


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


FRESH = [
    "randAlphaNum 5 | lower",
    "randAlpha 5 | lower",
    "randNumeric 5",
    "uuidv4",
    'now | date "20060102150405"',
    "now | unixEpoch",
]


def after_patch(folder, diff, text):
    """The diff of a chart in which a patch turns OLD into NEW."""
    patch = apps.patch("web/templates/a.yaml", text, text.replace("OLD", "NEW"))
    charts = {"web": {"templates/a.yaml": text}}
    return diff(apps.project(folder, charts, {"patches/1.patch": patch}))


def test_a_job_that_each_upgrade_names_anew_may_change(tmp_path, diff):
    names = [f"j{i}-{{{{ {call} }}}}" for i, call in enumerate([*FRESH, ".Release.Revision"])]
    text = "".join(
        f"---\napiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\n"
        "spec: {template: {spec: {containers: [{name: a, image: OLD}]}}}\n"
        for name in [*names, "plain"]
    )
    result = after_patch(tmp_path, diff, text)
    assert len(result["changes"]) == len(names) + 1
    assert [finding["object"] for finding in result["findings"]] == ["Job/plain"]


def test_a_pod_with_a_random_annotation_gets_its_new_configuration(tmp_path, diff):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: OLD}\n" + "".join(
        f"---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: w{i}}}\nspec:\n"
        f"  template:\n    metadata:\n      annotations:\n        roll: {{{{ {call} | quote }}}}\n"
        "    spec: {containers: [{name: a, envFrom: [{configMapRef: {name: c}}]}]}\n"
        for i, call in enumerate(['"same"', *FRESH])
    )
    result = after_patch(tmp_path, diff, text)
    assert len(result["restarts"]) == len(FRESH)
    assert [finding["object"] for finding in result["findings"]] == ["Deployment/w0"]


def test_a_restart_alone_is_a_difference(tmp_path):
    old, new = (
        apps.as_text(workload("Deployment", "w", container={"env": env})).decode()
        for env in (ENV, ENV[::-1])
    )
    files = {"patches/1.patch": apps.patch("web/templates/a.yaml", old, new)}
    apps.project(tmp_path, {"web": {"templates/a.yaml": old}}, files)
    assert "1 restart" in chartquilt(tmp_path, "diff", "--exit-code", status=1).stdout
