"""A throw-away control plane on loopback: real etcd, API server and controller manager."""

from __future__ import annotations

import json
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from chartquilt.base import disk, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.server import client as api, keys
from chartquilt.server.kubeconfig import find_access
from chartquilt.server.programs import KUBERNETES_VERSION, program, server_version
from chartquilt.tools.children import Children, tail
from chartquilt.tools.process import Child

SERVICE_RANGES = "10.96.0.0/16", "fd00:10:96::/112"

_HOST = "127.0.0.1"
_START_SECONDS = 300
_START_ATTEMPTS = 3
_CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,job,daemonset,statefulset,endpoint,disruption,"
    "serviceaccount,namespace,garbagecollector,root-ca-cert-publisher"
)
# Webhooks have no pod to answer them, and nothing here lifts a taint or a claim's finalizer.
_NO_ADMISSION = (
    "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,"
    "TaintNodesByCondition,StorageObjectInUseProtection"
)
# These judge an object by other objects, which a real cluster has or a controller keeps up.
_NEED_A_CLUSTER = (
    "ServiceAccount,Priority,RuntimeClass,ResourceQuota,PersistentVolumeClaimResize,"
    "DefaultStorageClass,DefaultIngressClass"
)


@dataclass(frozen=True)
class Plane:
    """A running control plane, with a client for its API server."""

    cluster: api.Cluster
    servers: dict[Path, Child]
    """Each server by its log."""

    def check(self) -> None:
        """Fail if a server has ended."""
        for log, server in self.servers.items():
            if server.poll() is not None:
                raise ChartquiltError(
                    f"the throw-away {log.stem} ended with status {server.returncode}",
                    details=tail(log, 5),
                )


@contextmanager
def control_plane(
    kubernetes: str = KUBERNETES_VERSION, *, controllers: bool = True
) -> Iterator[Plane]:
    """Start etcd and the API server nearest to `kubernetes` on loopback, and stop them on exit.

    With `controllers`, a controller manager runs too. Their files go on exit, whatever its cause.
    """
    version = server_version(kubernetes)
    names = ["etcd", "kube-apiserver"]
    if controllers:
        names.append("kube-controller-manager")
    programs = {name: program(name, version) for name in names}
    for attempts_left in reversed(range(_START_ATTEMPTS)):
        stack = ExitStack()
        try:
            try:
                with progress.bar("starting a control plane"):
                    plane = _start(programs, stack)
            except ChartquiltError as error:
                # Another program may take a port between our choice and the server's start.
                if attempts_left and "address already in use" in str(error):
                    continue
                raise
            yield plane
            return
        finally:
            with _uninterrupted():
                stack.close()


def _start(programs: dict[str, Path], stack: ExitStack) -> Plane:
    with _uninterrupted():
        folder = stack.enter_context(disk.scratch())
        children = Children(folder, {"TMPDIR": str(folder), "GOGC": "400", "GOMEMLIMIT": "800MiB"})
        # The reaper has its work to do once we are gone, so it gets a signal that does no harm.
        reapers = Children(folder, {}, if_orphaned=signal.SIGCONT)
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        stack.callback(reapers.end)
        stack.callback(children.end)
        reaper: list[str | Path] = [sys.executable, "-IS", Path(__file__).with_name("reaper.py")]
        reapers.start([*reaper, folder], folder / "reaper.log", stdin=reader)
    client, peer, port = _free_ports(3)
    _write_credentials(folder, port)
    cluster = stack.enter_context(api.Cluster(find_access(str(folder / "config"), None)))
    plane = Plane(cluster, {})

    def start(name: str, flags: list[str]) -> None:
        log = folder / f"{name}.log"
        with _uninterrupted():
            plane.servers[log] = children.start([programs[name], *flags], log)

    start("etcd", _etcd_flags(client, peer))
    controllers = "kube-controller-manager" in programs
    start("kube-apiserver", _server_flags(client, port, controllers))
    _await(plane, lambda: cluster.send("GET", "/readyz").ok)
    if controllers:
        start("kube-controller-manager", _manager_flags())
        _await(plane, lambda: plane.cluster.find(api.SERVICE_ACCOUNT, "default"))
    return plane


def _await(plane: Plane, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        plane.check()
        with suppress(ChartquiltError):
            if condition():
                return
        time.sleep(0.1)
    raise ChartquiltError(
        f"the control plane did not start in {_START_SECONDS} s",
        details=tail(list(plane.servers)[-1], 5),
    )


def _free_ports(number: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(number)]
        return [one.getsockname()[1] for one in sockets]


def _write_credentials(folder: Path, port: int) -> None:
    """Write the servers' key and settings, and a kubeconfig for the one user."""
    token = secrets.token_hex(24)
    key, certificate = keys.self_signed(_HOST)
    server = {"server": f"https://{_HOST}:{port}", "certificate-authority": "cert.pem"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "rehearsal",
        "contexts": [{"name": "rehearsal", "context": {"cluster": "rehearsal", "user": "admin"}}],
        "clusters": [{"name": "rehearsal", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    # An APIService or a conversion webhook would make the server dial an address from a chart.
    # All such calls are sent to a socket that does not exist.
    nowhere = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-egress"}}}
    egress = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": n, "connection": nowhere} for n in ("cluster", "controlplane")
        ],
    }
    (folder / "key.pem").write_bytes(key)
    (folder / "cert.pem").write_bytes(certificate)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "config").write_text(json.dumps(config))
    (folder / "egress.json").write_text(json.dumps(egress))


def _etcd_flags(client: int, peer: int) -> list[str]:
    return [
        "--data-dir=etcd",
        f"--listen-client-urls=https://{_HOST}:{client}",
        f"--advertise-client-urls=https://{_HOST}:{client}",
        f"--listen-peer-urls=https://{_HOST}:{peer}",
        f"--initial-advertise-peer-urls=https://{_HOST}:{peer}",
        f"--initial-cluster=default=https://{_HOST}:{peer}",
        "--unsafe-no-fsync",
        # The machine's other users can reach loopback too, and the values may hold passwords.
        *(
            f"--{side}{flag}"
            for side in ("", "peer-")
            for flag in (
                "cert-file=cert.pem",
                "key-file=key.pem",
                "trusted-ca-file=cert.pem",
                "client-cert-auth",
            )
        ),
    ]


def _server_flags(etcd: int, port: int, controllers: bool) -> list[str]:
    disabled = _NO_ADMISSION if controllers else f"{_NO_ADMISSION},{_NEED_A_CLUSTER}"
    return [
        f"--etcd-servers=https://{_HOST}:{etcd}",
        "--etcd-cafile=cert.pem",
        "--etcd-certfile=cert.pem",
        "--etcd-keyfile=key.pem",
        f"--bind-address={_HOST}",
        f"--advertise-address={_HOST}",
        f"--secure-port={port}",
        "--tls-cert-file=cert.pem",
        "--tls-private-key-file=key.pem",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        # Only we hold a token, and RBAC's default roles take long to make.
        f"--authorization-mode={'RBAC' if controllers else 'AlwaysAllow'}",
        "--service-account-key-file=key.pem",
        "--service-account-signing-key-file=key.pem",
        "--service-account-issuer=chartquilt",
        f"--service-cluster-ip-range={','.join(SERVICE_RANGES)}",
        "--endpoint-reconciler-type=none",
        "--egress-selector-config-file=egress.json",
        f"--disable-admission-plugins={disabled}",
        "--enable-priority-and-fairness=false",
        # This etcd cannot tell the cache that it is up to date, so a watch on it may time out.
        "--watch-cache=false",
        "--allow-privileged",
    ]


def _manager_flags() -> list[str]:
    return [
        "--kubeconfig=config",
        "--secure-port=0",
        "--leader-elect=false",
        f"--controllers={_CONTROLLERS}",
        "--root-ca-file=cert.pem",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
    ]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is over, so that nothing is left half started or ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {one: signal.signal(one, lambda number, _: held.append(number)) for one in endings}
    try:
        yield
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)
        if held:
            signal.raise_signal(held[0])
