import pytest

from chartquilt.install.needs import Need, declared
from chartquilt.kube.selectors import has_labels, selects

DB = (("app", "db"), ("tier", "1"))


def pod(**env):
    return {"initContainers": [{"env": [{"name": k, "value": v} for k, v in env.items()]}]}


@pytest.mark.parametrize(
    ("env", "needs"),
    [
        ({"DEPENDENCY_JOBS": "a,x:b"}, [Need("Job", "own", "a"), Need("Job", "x", "b")]),
        ({"DEPENDENCY_JOBS": ""}, []),
        ({"DEPENDENCY_JOBS": None}, []),
        ({"DEPENDENCY_JOBS": 7}, [Need("Job", "own", "7")]),
        ({"DEPENDENCY_SERVICE": "a:b:c,:d,,$(X),e"}, [Need("Service", "own", "e")]),
        ({"DEPENDENCY_DAEMONSET": "a", "NAMESPACE": "x"}, [Need("DaemonSet", "x", "a")]),
        (
            {"DEPENDENCY_JOBS": "a", "DEPENDENCY_JOBS_JSON": '[{"name": "b", "namespace": "x"}]'},
            [Need("Job", "x", "b")],
        ),
        (
            {"DEPENDENCY_JOBS_JSON": '[{"labels": {"tier": "1", "app": "db"}}]'},
            [Need("Job", "own", labels=DB)],
        ),
        (
            {"DEPENDENCY_POD_JSON": '[{"labels": {"app": "db", "tier": "1"}}, 3, {}]'},
            [Need("Pod", "own", labels=DB)],
        ),
        ({"DEPENDENCY_POD_JSON": "[{"}, []),
        ({"DEPENDENCY_POD_JSON": '{"labels": {"a": "b"}}'}, []),
        ({"DEPENDENCY_POD_JSON": "[" * 100_000}, []),
        ({"DEPENDENCY_SOCKET": "/run/a"}, []),
    ],
    ids=lambda value: str(value)[:60],
)
def test_variables_are_read_as_kubernetes_entrypoint_reads_them(env, needs):
    assert [found.need for found in declared(pod(**env), "own")] == needs


def test_a_dependency_knows_its_place_and_node():
    spec = pod(A="b", DEPENDENCY_POD_JSON='[{"labels": {"a": "b"}, "requireSameNode": true}]')
    [found] = declared(spec, "own")
    assert found.path == ("initContainers", 0, "env", 1, "value")
    assert (found.same_node, found.need.label) == (True, "Pod/a=b")


@pytest.mark.parametrize(
    "spec", [None, [], {"containers": 3}, {"containers": [{"env": [1, None]}]}]
)
def test_a_pod_of_any_shape_is_read(spec):
    assert declared(spec, "own") == ()


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "taken"),
    [
        (None, False),
        ({}, True),
        ({"matchLabels": {"app": "db", "tier": 1}}, True),
        ({"matchLabels": {"app": "db", "other": ""}}, False),
        (term("app", "In", "web", "db"), True),
        (term("app", "NotIn", "db"), False),
        (term("other", "NotIn", "db"), True),
        (term("other", "In", ""), False),
        (term("app", "Exists"), True),
        (term("app", "DoesNotExist"), False),
        (term("app", "Equals", "db"), False),
        (term("app", "Exists") | {"matchLabels": {"tier": "2"}}, False),
    ],
)
def test_selectors_match_as_in_kubernetes(selector, taken):
    assert selects(selector, dict(DB)) is taken


def test_a_plain_selector_needs_every_pair():
    assert has_labels({"app": "db"}, dict(DB))
    assert not has_labels(dict(DB), {"app": "db"})
