import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from chartquilt.cluster.wait import Scope, survey, wait
from chartquilt.server import client
from chartquilt.server.kubeconfig import find_access
from support import apps
from support.cli import chartquilt
from support.clusters import app_in, helm_release, until, waiting

NOWHERE = {"nodeSelector": {"no": "node"}}


def flux_status(kind, status="True", generation=1):
    condition = {"type": kind, "status": status, "reason": "Because", "message": "it is so"}
    condition["lastTransitionTime"] = "2024-01-01T00:00:00Z"
    return {"observedGeneration": generation, "conditions": [condition]}


def waited(lab, namespace, show=print):
    return wait(lab.cluster, Scope(namespace=namespace), 300, show)


def test_failed_test_pods_are_left_out_and_other_failed_pods_are_not(lab):
    lab.put("tests", waiting("Deployment", "web"))
    for number, hook in enumerate(["test", "test-success", "test-failure", "test, test-success"]):
        pod = waiting("Pod", f"test-{number}", hook=hook, pod=NOWHERE)
        lab.put("tests", pod, {"phase": "Failed"})
    assert waited(lab, "tests").state == "ready"

    lab.put(
        "tests", waiting("Pod", "step", hook="post-install,test", pod=NOWHERE), {"phase": "Failed"}
    )
    found = waited(lab, "tests")
    assert (found.state, [item.object for item in found.unready]) == ("failed", ["Pod/step"])


def test_ready_counts_only_for_the_current_generation(lab):
    lab.put("stale", helm_release("web"), flux_status("Ready"))
    lab.put("stale", helm_release("web", timeout="1h"))
    seen = []

    def catch_up(found):
        seen.extend(item.reason for item in found.unready)
        lab.set_status(client.HELM_RELEASE, "stale", "web", flux_status("Ready", generation=2))

    assert waited(lab, "stale", catch_up).state == "ready"
    assert seen == ["its controller has not yet acted on the latest change"]


def test_stalled_fails_at_once(lab, tmp_path):
    source = {"kind": "GitRepository", "name": "git"}
    spec = {"interval": "1m", "prune": True, "sourceRef": source}
    tree = apps.obj("Kustomization", "tree", client.KUSTOMIZATION.api_version, spec=spec)
    lab.put("stalled", tree, flux_status("Ready", "False"))
    lab.put("stalled", helm_release("web"), flux_status("Stalled"))

    result = lab.run(tmp_path, "cluster.wait", "--namespace", "stalled", status=1)

    assert result.stdout == (
        "failed: 0 of 2 ready\n"
        "  stalled/HelmRelease/web: stalled: Because: it is so\n"
        "  stalled/Kustomization/tree: Because: it is so\n"
    )


def test_a_time_out_lists_what_is_not_ready_and_why(lab, tmp_path):
    lab.put("slow", waiting("Job", "sync", JOBS="never"))
    [pod] = until(
        lambda: [p for p in lab.cluster.find(client.POD, "slow") if "nodeName" in p["spec"]]
    )
    state = {"waiting": {"reason": "ImagePullBackOff"}}
    container = {"name": "main", "image": "a", "imageID": "", "restartCount": 0, "ready": False}
    status = {"containerStatuses": [container | {"state": state}]}
    lab.set_status(client.POD, "slow", client.name_of(pod), status)

    result = lab.run(tmp_path, "cluster.wait", "--namespace=slow", "--timeout=0.5s", status=1)

    assert result.stdout == (
        "timed out after 0.5 s: 0 of 1 ready\n"
        f"  slow/Job/sync: has not finished; pod {client.name_of(pod)}: "
        "container main: ImagePullBackOff\n"
    )


def test_an_application_needs_all_its_releases_and_none_of_its_neighbours(lab, tmp_path):
    folder = app_in(tmp_path, "shared", {name: [apps.obj("ConfigMap", name)] for name in "ab"})
    lab.put("shared", helm_release("a"), flux_status("Ready"))
    lab.put("shared", helm_release("neighbour"), flux_status("Stalled"))
    theirs = {"meta.helm.sh/release-name": "neighbour"}
    lab.put("shared", apps.workload("Deployment", "theirs", annotations=theirs, pod=NOWHERE))

    result = lab.run(folder, "cluster.wait", "--once", "--format", "json", status=1)

    missing = {"namespace": "shared", "object": "release/b", "reason": "is not installed"}
    assert json.loads(result.stdout) == {
        "format": 1,
        "state": "waiting",
        "total": 2,
        "unready": [missing | {"failed": False}],
        "error": None,
    }


def test_an_empty_namespace_is_not_ready(lab):
    assert survey(lab.cluster, Scope(namespace="misspelt")).state == "waiting"


@contextmanager
def relay(port, is_open):
    """A way to `port` on loopback that drops its connections while `is_open` is not set."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                other = {self.request: far, far: self.request}
                while (ready := select.select(list(other), [], [])[0][0]) and is_open.is_set():
                    if not (data := ready.recv(65536)):
                        return
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def variant(lab, name, old, new):
    """The lab's kubeconfig with one change."""
    path = lab.kubeconfig.with_name(name)
    path.write_text(lab.kubeconfig.read_text().replace(old, new))
    return path


def test_a_dropped_connection_is_tried_again(lab):
    lab.put("dropped", helm_release("web"))
    port, is_open, errors = urlsplit(lab.cluster.access.server).port, threading.Event(), []
    is_open.set()

    def interfere(found):
        errors.append(found.error)
        if found.error:
            lab.set_status(client.HELM_RELEASE, "dropped", "web", flux_status("Ready"))
            is_open.set()
        else:
            is_open.clear()

    with relay(port, is_open) as near:
        access = find_access(str(variant(lab, "relayed", f":{port}", f":{near}")), None)
        with client.Cluster(access) as cluster:
            assert wait(cluster, Scope(namespace="dropped"), 300, interfere).state == "ready"
    assert errors[0] is None
    assert errors[1].startswith("cannot reach https://127.0.0.1:")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"token": "', '"token": "x', "does not accept the user of context 'rehearsal'"),
        ('"certificate-authority"', '"unused"', "certificate verify failed"),
    ],
)
def test_what_waiting_cannot_cure_ends_it(lab, tmp_path, old, new, message):
    flags = "--context", "rehearsal", "--namespace", "default"
    env = {"KUBECONFIG": variant(lab, "wrong", old, new)}
    assert message in chartquilt(tmp_path, "cluster.wait", *flags, env=env, status=1).stderr
