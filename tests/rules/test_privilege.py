import pytest

from chartquilt.application import Application
from chartquilt.checks.run import run_upgrade_checks
from chartquilt.install.upgrade import ReleaseUpgrade, Upgrade
from chartquilt.kube.resource import namespace_of
from chartquilt.kube.shape import Key, shape_object
from chartquilt.render.installation import Installation
from chartquilt.render.kustomize import FluxTree
from chartquilt.render.target import project_targets
from chartquilt.rules.privilege import privilege
from support.apps import obj, workload
from support.order import rights

RBAC = "rbac.authorization.k8s.io/v1"
DROP_ALL = {"drop": ["ALL"]}


def gains(old, new):
    sides = (
        {Key(o["kind"], namespace_of(o, "n"), o["metadata"]["name"]): shape_object(o) for o in side}
        for side in (old, new)
    )
    app = Installation(Application("a"), project_targets(None, {})[0], None, FluxTree(), (), ())
    found = run_upgrade_checks(Upgrade(app, app, [ReleaseUpgrade("r", *sides)]), [privilege])
    assert all(one.finding.severity == "warning" for one in found)
    return [f"{one.finding.object}: {one.finding.message}" for one in found]


def agent(name="agent", container=None, pod=None, **context):
    container = {"securityContext": context} | (container or {})
    return workload("DaemonSet", name, container=container, pod=pod)


def mounting(path, **mount):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v", **mount}]}
    return agent(container=mounts, pod={"volumes": [{"name": "v", "hostPath": {"path": path}}]})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (agent(), agent(pod={"hostPID": True}), "the host's processes"),
        (
            agent(),
            agent(pod={"hostNetwork": True}, privileged=True),
            "the host's network and privileged mode in container main",
        ),
        (agent(), agent(container={"ports": [{"hostPort": 80}]}), "the host's port 80/TCP"),
        (mounting("/var/log"), mounting("/var"), "write access to the host's /var"),
        (mounting("/a", readOnly=True), mounting("/a"), "write access to the host's /a"),
        (mounting("/var/"), mounting("/var/log", readOnly=True), None),
        (agent(allowPrivilegeEscalation=False), agent(), "privilege escalation in container main"),
        (agent(), agent(allowPrivilegeEscalation=True), None),
        (
            agent(),
            agent(capabilities={"add": ["CAP_NET_ADMIN", "CHOWN"]}),
            "the capability NET_ADMIN in container main",
        ),
        (agent(), agent(capabilities=DROP_ALL | {"add": ["CHOWN"]}), None),
        (agent(capabilities={"drop": ["KILL"]}), agent(), "the capability KILL in container main"),
        (agent(privileged=True), agent(capabilities={"add": ["SYS_ADMIN"]}), None),
        (agent("old", privileged=True), agent(container={"name": "new"}, privileged=True), None),
        (
            agent("other", container={"image": "registry.example/other:1"}, privileged=True),
            agent(privileged=True),
            "privileged mode in container main",
        ),
    ],
)
def test_a_pod_is_reported_for_what_it_could_not_do_before(old, new, expected):
    assert gains([old], [new]) == ([f"DaemonSet/agent: newly gets {expected}"] if expected else [])


def bound(role, kind="ClusterRoleBinding", account="a"):
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "n"}]
    return obj(kind, "b", RBAC, roleRef={"kind": "ClusterRole", "name": role}, subjects=subjects)


def cluster_role(*verbs, name="r"):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]} for verb in verbs]
    return obj("ClusterRole", name, RBAC, rules=rules)


def test_a_wider_role_is_one_finding_that_names_only_what_is_new():
    found = gains(rights("a", "pods", "get"), rights("a", "pods", "get", "list", "delete"))
    assert found == [
        "Role/a: newly grants ServiceAccount/a delete/list on pods, in the namespace n"
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (rights("a", "*", "*"), rights("a", "pods", "get"), []),
        (rights("a", "pods", "get"), rights("a", "pods", "get", resourceNames=["x"]), []),
        (rights("a", "pods", "get", resourceNames=["x"]), rights("a", "pods", "get"), ["Role/a"]),
        (rights("a", "pods", "get"), rights("renamed", "pods", "get"), []),
        (rights("a", "pods", "get"), rights("renamed", "pods", "list"), ["RoleBinding/renamed"]),
        ([cluster_role("get", "list"), bound("r")], rights("a", "pods", "list", "get"), []),
        (rights("a", "pods", "get"), [cluster_role("get"), bound("r")], ["ClusterRoleBinding/b"]),
        ([bound("admin")], [bound("view")], []),
        ([bound("view")], [bound("cluster-admin")], ["ClusterRoleBinding/b"]),
        ([bound("cluster-admin")], [bound("elsewhere")], []),
        ([], [cluster_role("get")], []),
        ([cluster_role("get")], [cluster_role("get", "list")], ["ClusterRole/r"]),
    ],
)
def test_rights_are_compared_and_not_their_spelling(old, new, expected):
    assert [one.partition(":")[0] for one in gains(old, new)] == expected


def test_a_role_that_joins_an_aggregate_grants_its_rules():
    role = cluster_role("get")
    role["metadata"]["labels"] = {"rbac.authorization.k8s.io/aggregate-to-view": "true"}
    assert gains([], [role]) == ["ClusterRole/r: newly grants ClusterRole/view get on pods"]


def test_a_pod_that_takes_a_stronger_account_gains_its_rights():
    admin = bound("cluster-admin")
    assert gains([admin, agent()], [admin, agent(pod={"serviceAccountName": "a"})]) == [
        "DaemonSet/agent: newly gets through ServiceAccount/a every right, in the whole cluster"
    ]
