"""Each case is a release in a namespace of its own, so that two projects render them all."""

from dataclasses import replace

import pytest

from support.apps import obj, project, rendered, workload
from support.order import (
    POST,
    PRE,
    apart,
    app_of,
    assert_one,
    claim,
    crd,
    custom,
    deployment,
    hook,
    job,
    mounts,
    node_port,
    service,
    summary,
    upgrade_findings,
    webhook,
)

BEFORE, AFTER, GONE = "pre-upgrade", "post-upgrade", "hook-succeeded"
SECRET = mounts("Secret", "key")
DATA = mounts("PersistentVolumeClaim", "data")
RECREATE = {"strategy": {"type": "Recreate"}}
PORT = {"ports": [{"containerPort": 80, "hostPort": 80}]}


def secret(*keys, annotations=None):
    return obj("Secret", "key", annotations=annotations, stringData=dict.fromkeys(keys or "a", "1"))


def reads(key):
    return mounts("Secret", "key", items=[{"key": key, "path": key}])


def rolled(*others, kind="Deployment", container=None, **more):
    """The old and new objects of a release whose workload gets new pods."""
    return [
        [*others, workload(kind, "api", container={"args": [word]} | (container or {}), **more)]
        for word in ("old", "new")
    ]


def migrate(pod, events=BEFORE):
    return job("migrate", hook(events), pod=pod)


# name: old objects, new objects, rule, severity, words
FAULTS = {
    "new-secret": (
        [deployment("api")],
        [migrate(SECRET), secret()],
        "upgrade-deadlock",
        "error",
        "cure: make Secret/key a pre-install,pre-upgrade hook of weight -1",
    ),
    "new-key": (
        [secret("a")],
        [migrate(reads("b")), secret("a", "b")],
        "upgrade-deadlock",
        "error",
        "whose key b comes only with the upgrade",
    ),
    "new-job-behind-the-wait": (
        [deployment("api")],
        [deployment("api", after="sync"), job("sync", hook(f"{POST},{AFTER}"))],
        "upgrade-deadlock",
        "error",
        "set upgrade.disableWait: true",
    ),
    "hook-of-the-install-alone": (
        [deployment("api")],
        [deployment("api", pod=SECRET), secret(annotations=hook(PRE))],
        "upgrade-deadlock",
        "error",
        "the old version did not make",
    ),
    "hook-deleted-after-the-install": (
        [secret(annotations=hook(PRE, 0, GONE))],
        [secret(annotations=hook(PRE, 0, GONE)), migrate(SECRET)],
        "upgrade-deadlock",
        "error",
        "Helm deleted after the install",
    ),
    "deleted-by-the-upgrade": (
        [secret()],
        [migrate(SECRET, AFTER)],
        "upgrade-deadlock",
        "error",
        "which the upgrade deletes",
    ),
    "hook-left-behind": (
        *rolled(kind="Job", annotations=hook(f"{POST},{AFTER}", 0, "hook-failed")),
        "upgrade-deadlock",
        "error",
        "still there from the install",
    ),
    "one-node-claim": (*rolled(claim(), pod=DATA), "stuck-rollout", "warning", "only one node"),
    "one-pod-claim": (
        *rolled(claim(mode="ReadWriteOncePod"), pod=DATA),
        "stuck-rollout",
        "error",
        "only one pod",
    ),
    "host-port": (*rolled(container=PORT, replicas=2), "stuck-rollout", "error", "on 2 nodes"),
    "surging-daemons": (
        *rolled(
            kind="DaemonSet",
            container=PORT,
            updateStrategy={"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        ),
        "stuck-rollout",
        "error",
        "maxSurge: 0",
    ),
    "own-webhook": (
        *rolled(service("api"), webhook("api", "own-webhook"), **RECREATE),
        "stuck-rollout",
        "error",
        "refuses the new ones",
    ),
    "renamed-service": (
        [node_port("a", 30001)],
        [node_port("b", 30001)],
        "collision",
        "error",
        "the old Service/a still has the node port 30001",
    ),
    "crd-and-object-at-once": (
        [deployment("api")],
        [crd("Rack"), custom("Rack")],
        "missing-kind",
        "error",
        "same release",
    ),
}
SOUND = {
    "secret-is-there": ([secret("a")], [migrate(reads("a")), secret("a", "b")]),
    "deleted-only-after-the-hook": ([secret()], [migrate(SECRET)]),
    "earlier-hook": ([deployment("api")], [migrate(SECRET), secret(annotations=hook(BEFORE, -1))]),
    "job-has-run": (
        [job("sync", hook(f"{POST},{AFTER}"))],
        [job("sync", hook(f"{POST},{AFTER}")), deployment("api", after="sync")],
    ),
    "old-pods-serve": (
        [deployment("api"), service("api")],
        [deployment("api"), service("api"), job("a", hook(BEFORE), needs={"SERVICE": "api"})],
    ),
    "recreated": rolled(claim(), pod=DATA, **RECREATE),
    "one-may-stop": rolled(claim(), pod=DATA, strategy={"rollingUpdate": {"maxUnavailable": 1}}),
    "same-pods": (rolled(claim(), pod=DATA)[0], [*rolled(claim(), pod=DATA)[0], secret()]),
    "pinned": rolled(claim(), pod=DATA | {"nodeSelector": {"kubernetes.io/hostname": "a"}}),
    "spare-node": rolled(container=PORT),
    "port-freed-first": ([node_port("a", 30002)], [node_port("a", 30003), node_port("b", 30002)]),
    "crd-came-earlier": ([crd("Bin")], [crd("Bin"), custom("Bin")]),
    "not-upgraded": ([migrate(SECRET), secret(annotations=hook(AFTER))],) * 2,
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    def side(index):
        releases = apart({name: (case[index], {}) for name, case in (FAULTS | SOUND).items()})
        return rendered(app_of(tmp_path_factory.mktemp("side"), releases, target={"nodes": 2}))

    return side(0), side(1)


@pytest.fixture(scope="module")
def found(sides):
    return upgrade_findings(*sides)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_upgrade_is_one_finding(found, name):
    own = [one for one in found if one.release == name]
    assert_one(own, *FAULTS[name][3:])
    assert own[0].rule == FAULTS[name][2]


@pytest.mark.parametrize("name", SOUND)
def test_what_the_old_version_provides_raises_no_alarm(found, name):
    assert summary(one for one in found if one.release == name) == []


def test_an_existing_object_is_not_advised_to_become_a_hook(found):
    [one] = [one for one in found if one.release == "new-key"]
    assert "make Secret/key" not in one.message


def test_only_the_releases_that_differ_need_to_be_rendered(sides, found):
    def only(app, name):
        return replace(app, renders=tuple(r for r in app.renders if r.release.name == name))

    for name in FAULTS:
        alone = upgrade_findings(*(only(app, name) for app in sides))
        assert alone == [one for one in found if one.release == name]


@pytest.mark.parametrize(
    ("policy", "helm", "expected"),
    [
        ("Skip", 4, [("missing-kind", "error"), ("stale-crd", "warning")]),
        ("Create", 3, [("missing-kind", "error"), ("stale-crd", "warning")]),
        ("Create", 4, []),
        ("CreateReplace", 3, []),
    ],
)
def test_a_new_version_in_crds_comes_only_by_policy(tmp_path, policy, helm, expected):
    def side(name, *versions):
        chart = {
            "crds/a.yaml": crd(versions=versions),
            "templates/a.yaml": custom(version=versions[-1]),
        }
        releases = {"a": {"spec": {"upgrade": {"crds": policy}}}}
        return rendered(
            project(tmp_path / name, {"a": chart}, releases=releases, target={"helm": helm})
        )

    found = upgrade_findings(side("old", "v1"), side("new", "v1", "v2"))
    assert [(one.rule, one.severity) for one in found] == expected
