import pytest

from chartquilt.cluster import nodes

HOST = "kubernetes.io/hostname"


def asking(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ({}, True),
        ({"nodeSelector": {"cores": "8"}}, True),
        ({"nodeSelector": {"cores": "8", "gpu": "yes"}}, False),
        (asking("cores", "In", "4", "8"), True),
        (asking("cores", "NotIn", "8"), False),
        (asking("gpu", "NotIn", "yes"), True),
        (asking("gpu", "Exists"), False),
        (asking("gpu", "DoesNotExist"), True),
        (asking("cores", "Gt", "4"), True),
        (asking("cores", "Lt", "8"), False),
        (asking("gpu", "Lt", "8"), False),
    ],
)
def test_a_node_fits_by_selector_and_affinity(spec, fits):
    assert nodes.fits(spec, {"metadata": {"labels": {"cores": "8"}}}) is fits


def test_nodes_take_the_host_names_and_labels_that_pods_ask_for():
    specs = [
        {"nodeSelector": {"role": "any"}},
        asking(HOST, "In", "compute-0"),
        asking(HOST, "NotIn", "compute-0") | {"nodeSelector": {"default": "yes"}},
    ]
    assert nodes.nodes_for(specs, 2) == {
        "node-0": {HOST: "compute-0", "role": "any"},
        "node-1": {HOST: "node-1", "role": "any", "default": "yes"},
    }


def test_a_pod_that_contradicts_the_others_gets_a_node_of_its_own():
    specs = [{"nodeSelector": {"role": role}} for role in ("control", "compute", "control")]
    assert [one["role"] for one in nodes.nodes_for(specs, 1).values()] == ["control", "compute"]
