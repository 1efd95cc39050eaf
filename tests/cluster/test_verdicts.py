"""Faults that no dry run shows, against real Helm and a real control plane.

Each case is one release. It has a finding exactly where the rehearsal fails or stalls.
"""

import pytest

from chartquilt.cluster.rehearse import rehearse
from chartquilt.rules.collision import collision
from chartquilt.rules.install_deadlock import install_deadlock
from chartquilt.rules.missing_kind import missing_kind
from chartquilt.rules.missing_namespace import missing_namespace
from chartquilt.rules.pod_start import pod_start
from support import apps
from support.apps import obj, workload
from support.order import (
    POST,
    PRE,
    crd,
    custom,
    hook,
    in_namespace,
    job,
    mounts,
    node_port,
    upgrade_findings,
)

RULES = install_deadlock, missing_kind, missing_namespace, collision, pod_start
SPARE = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
BOTH = "post-install,post-upgrade"


def namespace(name, level=None):
    body = obj("Namespace", name)
    body["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": level or "privileged"}
    return body


def under(name, level, *objects):
    return [namespace(name, level), *(in_namespace(name, one) for one in objects)]


def priority(name, **more):
    return obj("PriorityClass", name, "scheduling.k8s.io/v1", value=1, **more)


def behind_hook(name):
    needs = {"env": [{"name": "DEPENDENCY_JOBS", "value": name}]}
    return [workload("Deployment", name, container=needs, **SPARE), job(name, hook(POST))]


def ranged(name, limit):
    most = {"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]}
    container = {"resources": {"limits": {"memory": limit}}}
    bound = obj("LimitRange", name, annotations=hook(PRE), spec=most)
    space = namespace(name) | {"metadata": {"name": name, "annotations": hook(PRE, -1)}}
    return [
        space,
        *(
            in_namespace(name, o)
            for o in (bound, workload("Deployment", name, container=container))
        ),
    ]


def secret(name, *keys, annotations=None):
    return obj("Secret", name, annotations=annotations, stringData=dict.fromkeys(keys or "a", "1"))


def migrate(name, key="a", events="pre-upgrade"):
    return job(name, hook(events), pod=mounts("Secret", name, items=[{"key": key, "path": key}]))


def kept_hook(name, word):
    return workload(
        "Job", name, annotations=hook(BOTH, 0, "hook-failed"), container={"args": [word]}
    )


# name: (its objects or chart, its HelmRelease's spec, whether it fails)
INSTALLS = {
    "crd-beside": ([crd("Aa"), custom("Aa")], {}, True),
    "crd-as-hook": ([crd("Ab", annotations=hook(PRE)), custom("Ab")], {}, True),
    "crd-after-hook": ([crd("Ac"), custom("Ac", hook(PRE))], {}, True),
    # A CRD for a later hook is left out: whether Helm finds it in time depends on the load.
    "crd-in-crds": ({"crds/a.yaml": crd("Ae"), "templates/a.yaml": custom("Ae")}, {}, False),
    "crd-skipped": (
        {"crds/a.yaml": crd("Ah"), "templates/a.yaml": custom("Ah")},
        {"install": {"crds": "Skip"}},
        True,
    ),
    "crd-too-late": ([custom("Ai")], {}, True),
    "crd-owner": ([crd("Ai")], {"dependsOn": [{"name": "crd-too-late"}]}, False),
    "no-namespace": ([in_namespace("nowhere", secret("a"))], {}, True),
    "no-target": ([secret("a")], {"targetNamespace": "elsewhere"}, True),
    "made-target": (
        [secret("a")],
        {"targetNamespace": "made", "install": {"createNamespace": True}},
        False,
    ),
    "default": ([priority("a", globalDefault=True)], {}, False),
    "default-again": (
        [priority("b", globalDefault=True)],
        {"dependsOn": [{"name": "default"}]},
        True,
    ),
    "restricted": (under("strict", "restricted", workload("Deployment", "plain")), {}, True),
    "claim-template": (
        [workload("StatefulSet", "db", volumeClaimTemplates=[{"metadata": {"name": "a"}}])],
        {},
        True,
    ),
    "endless-hook": (
        [workload("Pod", "endless", annotations=hook(POST), pod={"restartPolicy": "Always"})],
        {"timeout": "2s"},
        True,
    ),
    "namespace-late": (under("late", None, secret("a", annotations=hook(PRE))), {}, True),
    "namespace-first": (under("first", None, secret("a")), {}, False),
    "node-port-twice": ([node_port("a", 30500), node_port("b", 30500)], {}, True),
    "node-ports": ([node_port("c", 30501), node_port("d", 30502)], {}, False),
    "class-late": (
        [priority("late"), job("a", hook(PRE), pod={"priorityClassName": "late"})],
        {},
        True,
    ),
    "class-first": (
        [priority("first"), job("b", hook(POST), pod={"priorityClassName": "first"})],
        {},
        False,
    ),
    "host-pid": (
        under("closed", "baseline", workload("Deployment", "pid", pod={"hostPID": True})),
        {},
        True,
    ),
    "baseline": (under("open", "baseline", workload("Deployment", "tame")), {}, False),
    "over-range": (ranged("over", "2Gi"), {}, True),
    "in-range": (ranged("within", "1Gi"), {}, False),
    "legacy-wait": (behind_hook("legacy"), {"waitStrategy": {"name": "legacy"}}, False),
}
# name: (old objects, new objects, whether the upgrade fails)
UPGRADES = {
    "new-secret": ([secret("s0")], [secret("s1"), migrate("s1")], True),
    "new-key": ([secret("s2")], [secret("s2", "a", "b"), migrate("s2", "b")], True),
    "old-secret": ([secret("s3")], [secret("s3", "a", "b"), migrate("s3")], False),
    "deleted-first": ([secret("s4")], [migrate("s4", events="post-upgrade")], True),
    "deleted-later": ([secret("s5")], [migrate("s5")], False),
    "install-hook": ([secret("s6")], [secret("s7", annotations=hook(PRE)), migrate("s7")], True),
    "hook-left": ([kept_hook("left", "old")], [kept_hook("left", "new")], True),
    "port-moves": ([node_port("e", 30503)], [node_port("f", 30503)], True),
    "crd-with-object": ([secret("s8")], [crd("Af"), custom("Af")], True),
    "crd-not-upgraded": (
        {"crds/a.yaml": crd("Aj"), "templates/a.yaml": custom("Aj")},
        {"crds/a.yaml": crd("Aj", ("v1", "v2")), "templates/a.yaml": custom("Aj", version="v2")},
        True,
    ),
    "crd-came-first": ([crd("Ag")], [crd("Ag"), custom("Ag")], False),
}


def app_in(folder, helm, contents, specs=None):
    charts = {
        n: c if isinstance(c, dict) else {"templates/all.yaml": c} for n, c in contents.items()
    }
    releases = {name: {"spec": (specs or {}).get(name, {})} for name in charts}
    app = {"name": "demo", "version": "1.0-0", "namespace": "demo"}
    return apps.project(folder, charts, app=app, releases=releases, target={"helm": helm})


# The API server decides the other cases, so one version of Helm is enough for them.
BY_HELM = """crd-beside crd-as-hook new-secret old-secret deleted-first hook-left
    port-moves crd-not-upgraded""".split()  # noqa: SIM905


@pytest.mark.parametrize(("helm", "names"), [(3, BY_HELM), (4, [*INSTALLS, *UPGRADES])])
def test_a_finding_is_given_exactly_where_the_rehearsal_fails(tmp_path, helm, names):
    """One rehearsal: the upgrade of some releases, beside the first install of the others."""
    installs = {name: INSTALLS[name] for name in names if name in INSTALLS}
    upgrades = {name: UPGRADES[name] for name in names if name in UPGRADES}
    contents = {name: case[1] for name, case in upgrades.items()}
    contents |= {name: case[0] for name, case in installs.items()}
    specs = {name: case[1] for name, case in installs.items()}
    specs["crd-not-upgraded"] = {"upgrade": {"crds": "Skip"}}
    old = apps.rendered(app_in(tmp_path / "old", helm, {n: c[0] for n, c in upgrades.items()}))
    new = apps.rendered(app_in(tmp_path / "new", helm, contents, specs))

    predicted = {one.release for one in upgrade_findings(old, new)}
    predicted |= {one.release for rule in RULES for one in rule.check(new)} & set(installs)
    outcomes = rehearse(new, old, print)

    assert {one.release for one in outcomes if one.state != "not started"} == predicted
    assert predicted == {name for name, case in (installs | upgrades).items() if case[2]}
