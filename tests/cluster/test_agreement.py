"""The install-deadlock rule against real Helm. Each case is one release of one application."""

import pytest

from chartquilt.cluster.rehearse import rehearse
from support import apps
from support.clusters import app_in, mounting, waiting

POST, PRE = "post-install", "pre-install"
NO_WAIT = {"install": {"disableWait": True}}
SPARE = {"replicas": 1, "strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
ALL_SPARE = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


def behind_hook(kind, spec=None):
    return lambda n: [
        waiting(kind, n, spec=spec, JOBS=f"{n}-hook"),
        waiting("Job", f"{n}-hook", hook=POST),
    ]


def two_hooks(first, second):
    return lambda n: [
        waiting("Job", f"{n}-a", hook=POST, weight=first, JOBS=f"{n}-b"),
        waiting("Job", f"{n}-b", hook=POST, weight=second),
    ]


def behind_command(hook):
    def objects(n):
        command = ["kubectl", "wait", "--for=condition=complete", f"job/{n}-setup"]
        init = {"initContainers": [{"name": "wait", "image": apps.IMAGE, "command": command}]}
        return [apps.workload("Deployment", n, pod=init), waiting("Job", f"{n}-setup", hook=hook)]

    return objects


def served(n):
    return apps.obj("Service", n, spec={"selector": {"app": n}, "ports": [{"port": 80}]})


def hook_and_service(event):
    return lambda n: [
        waiting("Job", f"{n}-hook", hook=event, SERVICE=n),
        waiting("Deployment", n),
        served(n),
    ]


# name: (objects, HelmRelease spec, the versions of Helm under which it stalls)
CASES = {
    "job": (behind_hook("Job"), {}, {3, 4}),
    "job-unawaited": (behind_hook("Job"), {"install": {"disableWaitForJobs": True}}, set()),
    "deployment": (behind_hook("Deployment"), {}, {3, 4}),
    "deployment-unawaited": (behind_hook("Deployment"), NO_WAIT, set()),
    "deployment-spare": (behind_hook("Deployment", SPARE), {}, {4}),
    "deployment-empty": (behind_hook("Deployment", {"replicas": 0}), {}, set()),
    "daemonset": (behind_hook("DaemonSet"), {}, {3, 4}),
    "daemonset-spare": (behind_hook("DaemonSet", ALL_SPARE), {}, {4}),
    "statefulset": (behind_hook("StatefulSet"), {}, {3, 4}),
    "statefulset-on-delete": (behind_hook("StatefulSet", ON_DELETE), {}, set()),
    "command-for-hook": (behind_command(POST), {}, {3, 4}),
    "command-for-job": (behind_command(None), {}, set()),
    "hooks-in-order": (two_hooks(2, 1), {}, set()),
    "hooks-by-name": (two_hooks(0, 0), NO_WAIT, {3, 4}),
    "service-before": (hook_and_service(POST), {}, set()),
    "service-after": (hook_and_service(PRE), {}, {3, 4}),
    "account-after": (
        lambda n: [
            waiting("Job", n, hook=PRE, pod={"serviceAccountName": n}),
            apps.obj("ServiceAccount", n),
        ],
        {},
        {3, 4},
    ),
    "secret-after": (
        lambda n: [waiting("Job", n, hook=PRE, pod=mounting(n)), apps.obj("Secret", n)],
        {},
        {3, 4},
    ),
    "hook-deleted": (
        lambda n: [
            waiting("Job", f"{n}-hook", hook=PRE, delete="hook-succeeded"),
            waiting("Deployment", n, JOBS=f"{n}-hook"),
        ],
        NO_WAIT,
        {3, 4},
    ),
    "pods-in-a-ring": (
        lambda n: [
            waiting("DaemonSet", f"{n}-a", POD_JSON=[{"labels": {"app": f"{n}-b"}}]),
            waiting("DaemonSet", f"{n}-b", DAEMONSET=f"{n}-a"),
        ],
        {},
        {3, 4},
    ),
}


@pytest.mark.parametrize("helm", [3, 4])
def test_the_rule_and_real_helm_give_the_same_verdicts(tmp_path, helm):
    objects = {name: make(name) for name, (make, _, _) in CASES.items()}
    releases = {name: {"spec": spec} for name, (_, spec, _) in CASES.items()}
    folder = app_in(tmp_path, "demo", objects, releases=releases, target={"helm": helm})

    predicted = {found.release for found in apps.findings(folder, "install-deadlock")}
    outcomes = rehearse(apps.workspace(folder).app(), None, print)

    assert {one.release: one.state for one in outcomes} == dict.fromkeys(predicted, "stalled")
    assert predicted == {name for name, (_, _, stalls) in CASES.items() if helm in stalls}
    # Helm's own words were understood, and each stall has its cause.
    for one in outcomes:
        assert one.details[0].startswith(("Helm waits for ", "Helm succeeds, but ")), one
        assert " waits for " in one.details[1], one
