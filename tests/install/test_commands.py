import pytest

from chartquilt.install.needs import declared

WAIT = "kubectl wait --for=condition=complete job/setup"
OWN_NAMESPACE = {"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}


def needs(container, field="initContainers", **pod):
    spec = {field: [{"name": "wait", "image": "registry.example/tools:1"} | container], **pod}
    return [f"{one.need.namespace}/{one.need.name}" for one in declared(spec, "shop")]


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"command": WAIT.split()}, ["shop/setup"]),
        ({"image": "registry.example/kubectl:1", "args": WAIT.split()[1:]}, ["shop/setup"]),
        ({"image": "registry.example/k8s-wait-for:2", "args": ["job-wr", "a"]}, ["shop/a"]),
        ({"image": "registry.example/k8s-wait-for:2", "args": ["job", "-lapp=a"]}, []),
        ({"args": ["job", "setup"]}, []),
        ({"command": [*WAIT.split(), "-n", "$(NS)"], "env": [OWN_NAMESPACE]}, ["shop/setup"]),
        ({"command": [*WAIT.split(), "-n", "$(NS)"]}, []),
        ({"command": WAIT.split(), "restartPolicy": "Always"}, []),
    ],
)
def test_a_command_names_the_job_that_it_waits_for(container, expected):
    assert needs(container) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("kubectl -n db wait --for condition=Complete --timeout 5m job a b", ["db/a", "db/b"]),
        (f"echo waiting\n{WAIT} \\\n  --timeout=1h 2>&1\n", ["shop/setup"]),
        (f"{WAIT} && echo done", ["shop/setup"]),
        (f"set -eu\n{WAIT}\necho done", ["shop/setup"]),
        (f"until {WAIT}; do sleep 1; done; echo done", ["shop/setup"]),
        (
            "until kubectl get job a -o jsonpath='{.status.succeeded}' | grep 1; do :; done",
            ["shop/a"],
        ),
        (f"{WAIT}; echo done", []),
        (f"{WAIT} || true", []),
        (f"# {WAIT}", []),
        (f"echo '{WAIT}'", []),
        (f"if kubectl get job setup; then\n{WAIT}\nfi", []),
        (f"kubectl create job setup --from=cronjob/a && {WAIT}", []),
        ("kubectl wait --for=delete job/setup", []),
        (f"{WAIT} 'unclosed", []),
    ],
)
def test_a_wait_in_a_script_counts_if_the_script_cannot_succeed_without_it(script, expected):
    assert needs({"command": ["/bin/sh", "-c"], "args": [script]}) == expected


def test_a_main_container_holds_up_only_a_pod_that_must_finish():
    container = {"command": WAIT.split()}
    assert needs(container, "containers") == []
    assert needs(container, "containers", restartPolicy="Never") == ["shop/setup"]
