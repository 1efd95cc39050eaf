import os
import subprocess
import sys

import pytest

from chartquilt.base.errors import ChartquiltError
from chartquilt.server.client import Cluster
from chartquilt.server.kubeconfig import find_access
from support.cli import chartquilt, write

CONFIG = """
    current-context: one
    contexts:
      - {name: one, context: {cluster: one, user: me}}
      - {name: two, context: {cluster: two, user: me}}
    clusters:
      - {name: one, cluster: {server: "https://127.0.0.1:1"}}
    users:
      - {name: me, user: {token: secret}}
"""
MORE = (
    'clusters: [{name: two, cluster: {server: "https://127.0.0.1:2", certificate-authority: ca}}]'
)
MIGRATE = ["cluster.migrate", "--release", "a", "--node-selector", "a=b"]


@pytest.mark.parametrize("task", [["cluster.apply"], ["cluster.remove"], ["cluster.wait"], MIGRATE])
def test_the_current_cluster_is_never_assumed(tmp_path, task):
    env = {"KUBECONFIG": write(tmp_path, {"config": CONFIG}) / "config"}
    result = chartquilt(tmp_path, *task, env=env, status=2)
    assert "--kubeconfig FILE or --context NAME" in result.stderr


def test_a_context_is_looked_up_in_all_the_files_of_kubeconfig(tmp_path, monkeypatch):
    write(tmp_path, {"config": CONFIG, "other/more": MORE})
    names = [tmp_path / name for name in ("absent", "config", "other/more")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, names)))
    access = find_access(None, "two")
    assert access.server == "https://127.0.0.1:2"
    assert access.config.cluster.certificate_auth == str(tmp_path / "other/ca")
    assert "secret" not in repr(access)


@pytest.mark.parametrize(
    ("old", "new", "context", "message"),
    [
        ("", "", "tow", "no context 'tow'; did you mean 'two'"),
        ("", "", "two", "no cluster 'two'"),
        ("current-context: one", "", None, "has no current-context"),
        ("server", "host", None, "has no server URL"),
        ("token: secret", "exec: 1", None, "malformed"),
        ('1"}', '1", certificate-authority: lost}', None, "cannot be used"),
        ("users:", "users: [", None, r"config:\d+"),
    ],
)
def test_a_faulty_kubeconfig_is_explained(tmp_path, old, new, context, message):
    file = write(tmp_path, {"config": CONFIG.replace(old, new)}) / "config"
    with pytest.raises(ChartquiltError, match=message):
        Cluster(find_access(str(file), context))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["cluster.wait", "--timeout", "soon"], "--timeout takes"),
        (["cluster.wait", "--namespace", "a", "--tarball", "b"], "give one"),
        (["cluster.migrate", "--release", "a"], "needs --release R and --node-selector"),
        ([*MIGRATE, "--namespace", "a/b"], "--namespace takes"),
        (["cluster.apply", "--kubeconfig", "lost"], "no kubeconfig file at lost"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, flags, message):
    assert message in chartquilt(tmp_path, *flags, status=2).stderr


def test_a_build_loads_nothing_of_the_cluster_parts():
    code = "import sys, chartquilt.workspace; from chartquilt.tasks import ns; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "chartquilt.tasks.cluster" in loaded.split()
    assert not {"chartquilt.cluster", "lightkube", "cryptography"} & set(loaded.split())
