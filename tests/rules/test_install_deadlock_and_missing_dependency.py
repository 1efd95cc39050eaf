"""Each case is a release in a namespace of its own, so that one project renders them all."""

import pytest

from chartquilt.rules.install_deadlock import install_deadlock
from chartquilt.rules.missing_dependency import missing_dependency
from support.apps import obj, rendered
from support.order import (
    NO_WAIT,
    POST,
    PRE,
    app_of,
    deployment,
    hook,
    job,
    mounts,
    rights,
    service,
    waiting,
)

SYNC = job("sync", hook(POST, -4))
ACCOUNT = {"serviceAccountName": "setup"}
GONE = "hook-succeeded"
API = {"SERVICE": "api"}
WAIT_OFF = "set install.disableWait: true in the HelmRelease {}"
KEEP = "take hook-succeeded out of the helm.sh/hook-delete-policy of "


def twin(body, name):
    """Another object whose pods have the same labels."""
    return body | {"metadata": body["metadata"] | {"name": name}}


def writer(verb, account=ACCOUNT):
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": [verb]}
    group = "rbac.authorization.k8s.io/v1"
    subjects = [{"kind": "ServiceAccount", "name": "setup"}]
    return [
        obj("ServiceAccount", "setup"),
        obj("Role", "r", group, rules=[rule]),
        obj("RoleBinding", "r", group, roleRef={"kind": "Role", "name": "r"}, subjects=subjects),
        job("setup", pod=account, container={"args": ["--secret=key"]}),
        deployment("api", pod=mounts("Secret", "key")),
    ]


# name: objects, HelmRelease spec, the object at fault, its cures
DEADLOCKS = {
    "init-container-waits-for-hook": (
        [deployment("api", after="sync"), SYNC],
        {},
        "Deployment/api",
        [WAIT_OFF, "take the helm.sh/hook annotation off Job/sync"],
    ),
    "plain-jobs-wait-for-hook": (
        [job("a", after="b"), job("b", after="sync"), SYNC],
        {},
        "Job/b",
        [
            "make Job/a a post-install hook of weight -2 "
            "and Job/b a post-install hook of weight -3",
            "set install.disableWaitForJobs: true in the HelmRelease {}",
            "take the helm.sh/hook annotation off Job/sync",
        ],
    ),
    "hook-runs-as-ordinary-account": (
        [
            job("a", hook(PRE), pod=ACCOUNT),
            job("b", hook(PRE), pod=ACCOUNT),
            obj("ServiceAccount", "setup"),
        ],
        NO_WAIT,
        "Job/a",
        [
            "make ServiceAccount/setup a pre-install hook of weight -1",
            "make Job/a a post-install hook of weight 0 and Job/b a post-install hook of weight 0",
        ],
    ),
    "hook-waits-for-service": (
        [job("a", hook(PRE), needs=API), deployment("api"), service("api")],
        {},
        "Job/a",
        ["make Job/a a post-install hook of weight 0"],
    ),
    "hook-waits-for-heavier-hook": (
        [job("a", hook(POST, -10), after="sync"), SYNC],
        NO_WAIT,
        "Job/a",
        ["give Job/sync the hook weight -11", "give Job/a the hook weight -3"],
    ),
    "bad-weight-is-zero-and-names-decide": (
        [job("a", hook(POST, "1.5"), after="b"), job("b", hook(POST))],
        {},
        "Job/a",
        ["give Job/b the hook weight -1", "give Job/a the hook weight 1"],
    ),
    "pods-wait-for-each-other": (
        [deployment("api", after="a"), service("api"), job("a", needs=API)],
        NO_WAIT,
        "Deployment/api",
        ["let Deployment/api start without Job/a", "let Job/a start without Service/api"],
    ),
    "job-waits-for-itself": (
        [job("a", after="a")],
        NO_WAIT,
        "Job/a",
        ["let Job/a start without Job/a"],
    ),
    "test-pod-is-no-endpoint": (
        [
            deployment("api", after="a"),
            service("api"),
            job("a", hook(POST), needs=API),
            twin(waiting("Pod", "api", hook("test-success")), "check"),
        ],
        NO_WAIT,
        "Deployment/api",
        ["let Deployment/api start without Job/a", "let Job/a start without Service/api"],
    ),
    "all-labelled-jobs-count": (
        [
            deployment("api", needs={"JOBS_JSON": [{"labels": {"app": "sync"}}]}),
            SYNC,
            twin(job("sync"), "early"),
        ],
        {},
        "Deployment/api",
        [WAIT_OFF, "take the helm.sh/hook annotation off Job/sync"],
    ),
    "deleted-before-apply": (
        [obj("Secret", "key", annotations=hook(PRE, 0, GONE))]
        + [deployment(name, pod=mounts("Secret", "key")) for name in ("api", "web")],
        NO_WAIT,
        "Deployment/api",
        [KEEP + "Secret/key"],
    ),
    "deleted-while-a-pod-polls": (
        [
            job("sync", hook(POST, 0, f"before-hook-creation, {GONE}")),
            deployment("api", after="sync"),
        ],
        NO_WAIT,
        "Deployment/api",
        [KEEP + "Job/sync"],
    ),
    "no-waiting-would-lose-the-hook": (
        [job("sync", hook(POST, 0, GONE)), deployment("api", after="sync")],
        {},
        "Deployment/api",
        ["take the helm.sh/hook annotation off Job/sync"],
    ),
}

CLEAN = {
    "waiting-off": ([deployment("api", after="sync"), SYNC], NO_WAIT),
    "jobs-not-awaited": ([job("a", after="sync"), SYNC], {"install": {"disableWaitForJobs": True}}),
    "hooks-off": (
        [job("a", hook(PRE), pod=ACCOUNT), obj("ServiceAccount", "setup")],
        {"install": {"disableHooks": True}},
    ),
    "weights-are-numbers": ([job("a", hook(POST, 10), after="b"), job("b", hook(POST, 9))], {}),
    "account-of-the-same-name": (
        [
            job("setup", hook(PRE), pod=ACCOUNT),
            obj("ServiceAccount", "setup", annotations=hook(PRE)),
        ],
        {},
    ),
    "deleted-after-its-phase": (
        [job("a", hook(PRE, 0, GONE)), job("b", hook(PRE, 1)), job("c", hook(PRE, 2), after="a")],
        {},
    ),
    "deleted-after-a-hook-saw-the-pod": (
        [
            job("sync", hook(POST, 0, GONE)),
            deployment("api", after="sync"),
            service("api"),
            job("last", hook(POST, 1), needs=API),
        ],
        NO_WAIT,
    ),
    "one-endpoint-is-enough": (
        [
            deployment("api", after="a"),
            twin(deployment("api"), "spare"),
            service("api"),
            job("a", needs=API),
        ],
        {},
    ),
    "only-jobs-hold-up-hooks": (
        [waiting("Deployment", "a", hook(POST, -5), needs={"JOBS": "sync"}), SYNC],
        {},
    ),
    "other-hooks-are-no-part": (
        [
            job("a", hook("pre-delete"), after="sync,none"),
            job("b", hook("test"), after="sync"),
            SYNC,
        ],
        {},
    ),
    "no-replicas": ([deployment("api", after="sync,none", replicas=0), SYNC], {}),
    "there-from-the-start": (
        [
            job("a", hook(PRE), pod={"serviceAccountName": "default"}),
            job("b", hook(PRE), pod=mounts("ConfigMap", "kube-root-ca.crt")),
            job("c", hook(PRE), needs={"SERVICE": "default:kubernetes"}),
            job("d", pod=mounts("Secret", "none", optional=True)),
        ],
        {},
    ),
    "external": (
        [
            job("a", pod=mounts("Secret", "outside"), needs={"SERVICE": "outside"}),
            job("b", needs={"POD_JSON": [{"labels": {"b": "2", "a": "1"}}]}),
        ],
        {},
    ),
    "claim-templates": (
        [
            waiting(
                "StatefulSet",
                "db",
                replicas=2,
                pod=mounts("PersistentVolumeClaim", "replaced"),
                volumeClaimTemplates=[{"metadata": {"name": "data"}}],
            ),
            job("backup", pod=mounts("PersistentVolumeClaim", "data-db-1")),
        ],
        {},
    ),
    "certificate": (
        [
            obj("Certificate", "c", "cert-manager.io/v1", spec={"secretName": "tls"}),
            deployment("api", pod=mounts("Secret", "tls")),
        ],
        {},
    ),
    "service-without-selector": ([obj("Service", "api", spec={}), job("a", needs=API)], {}),
    "secret-from-a-job": (writer("create"), {}),
    "account-spelt-the-old-way": (writer("create", {"serviceAccount": "setup"}), {}),
    "name-in-the-role": (
        [
            *rights("setup", "secrets", "create", "get", resourceNames=["key"]),
            deployment("api", pod=mounts("Secret", "key")),
            deployment("controller", pod=ACCOUNT),
        ],
        {},
    ),
    "name-built-in": (
        [
            *rights("setup", "secrets", "create"),
            job("setup", pod=ACCOUNT),
            deployment("api", pod=mounts("Secret", "key")),
        ],
        {},
    ),
    "made-by-the-install-for-upgrades": (
        [
            *writer("create")[:3],
            job("setup", hook(POST), pod=ACCOUNT),
            job("a", hook("pre-upgrade"), pod=mounts("Secret", "key")),
        ],
        {},
    ),
    "built-in-class": ([job("a", pod={"priorityClassName": "system-node-critical"})], {}),
    "legacy-wait": (
        [deployment("api", after="sync", strategy={"rollingUpdate": {"maxUnavailable": 1}}), SYNC],
        {"waitStrategy": {"name": "legacy"}},
    ),
    "hook-that-helm-drops": ([job("sync", hook("post-instal")), job("a", after="sync")], {}),
}

MISSING = {
    "slip": (
        [job("db-sync"), job("a", after="db-synk"), job("b", after="db-synk")],
        {},
        "Job/a waits for Job/db-synk, which no release makes; did you mean 'db-sync'?\n"
        "the same holds up Job/b\n",
    ),
    "other-namespace": (
        [job("sync"), job("a", after="far:sync")],
        {},
        "Job/a waits for Job/sync in namespace far, which no release makes\n",
    ),
    "upgrade-hook": (
        [job("sync", hook("post-upgrade")), job("a", after="sync")],
        {},
        "does not make: Job/sync is a post-upgrade hook\n",
    ),
    "disabled-hooks": (
        [SYNC, job("a", after="sync")],
        {"install": {"disableHooks": True}},
        "Job/sync is a hook, and disabled-hooks sets install.disableHooks\n",
    ),
    "test-pod": (
        [
            waiting("Pod", "t", hook("test")),
            job("a", needs={"POD_JSON": [{"labels": {"app": "t"}}]}),
        ],
        {},
        "Pod/app=t, which the install does not make: Pod/t is a test hook\n",
    ),
    "scaled-down": (
        [deployment("api", replicas=0), service("api"), job("a", needs=API)],
        {},
        "Service/api, which selects no pod that stays up: Deployment/api has no replicas\n",
    ),
    "daemonset": ([job("a", needs={"DAEMONSET": "agent"})], {}, "list DaemonSet/agent under"),
    "slip-beside-a-writer": (
        [
            *rights("setup", "secrets", "create"),
            job("setup", pod=ACCOUNT),
            obj("Secret", "database"),
            deployment("api", pod=mounts("Secret", "databas")),
        ],
        {},
        "did you mean 'database'?",
    ),
    "class": (
        [job("a", pod={"priorityClassName": "high"})],
        {},
        "has PriorityClass/high, which no",
    ),
    "hook-of-upgrades": (
        [job("a", hook("pre-upgrade"), pod=mounts("Secret", "key"))],
        {},
        "mounts Secret/key, which no release makes\n",
    ),
    "job-may-not-create": (writer("get"), {}, "mounts Secret/key, which no release makes\n"),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    releases = {
        name: (objects, {"spec": spec | {"targetNamespace": name, "releaseName": name}})
        for name, (objects, spec, *_) in (DEADLOCKS | CLEAN | MISSING).items()
    }
    external = ["Secret/outside", "Service/outside", "Pod/a=1,b=2"]
    app = rendered(app_of(tmp_path_factory.mktemp("cases"), releases, external=external))
    assert [one.error for one in app.renders if one.error] == []
    every = [*install_deadlock.check(app), *missing_dependency.check(app)]
    return {name: [one for one in every if one.release == name] for name in releases}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_is_one_error_with_the_cures_that_work(found, name):
    _, _, culprit, cures = DEADLOCKS[name]
    [finding] = found[name]
    assert (finding.severity, finding.object, finding.namespace) == ("error", culprit, name)
    lines = [line.partition(": ") for line in finding.message.split("\n")]
    offered = [text for word, _, text in lines if word in ("cure", "or")]
    assert offered == [cure.format(name) for cure in cures]


@pytest.mark.parametrize("name", CLEAN)
def test_a_sound_order_raises_no_alarm(found, name):
    assert found[name] == []


@pytest.mark.parametrize("name", MISSING)
def test_what_nothing_makes_is_one_warning_that_says_why(found, name):
    [finding] = found[name]
    assert finding.severity == "warning"
    assert MISSING[name][2] in finding.message


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "plain-jobs-wait-for-hook",
            [
                "1. Job/b waits for Job/sync (DEPENDENCY_JOBS)",
                "2. Job/sync is a post-install hook, which Helm creates only when its wait is over",
                "3. Helm's wait is not over until Job/b is complete",
                "the same holds up Job/a",
            ],
        ),
        (
            "hook-runs-as-ordinary-account",
            [
                "1. Job/a runs as ServiceAccount/setup",
                "2. ServiceAccount/setup is an ordinary object, "
                "which Helm creates only after the pre-install hooks",
                "3. Job/a is a pre-install hook, and Helm waits for it to finish",
                "the same holds up Job/b",
            ],
        ),
        (
            "hook-waits-for-heavier-hook",
            [
                "1. Job/a waits for Job/sync (DEPENDENCY_JOBS)",
                "2. Helm creates the hook Job/sync only after Job/a has finished: "
                "weight -4 follows -10",
            ],
        ),
    ],
)
def test_the_shortest_loop_is_told_in_steps(found, name, lines):
    assert found[name][0].message.split("\n")[1 : len(lines) + 1] == lines
