"""The example application's whole life on one cluster."""

import pytest

from chartquilt.project.project import load_project
from chartquilt.server import client
from support import apps
from support.cli import ROOT
from support.clusters import until
from support.example import copy_example

NAMESPACE = "openstack"
RELEASES = load_project(str(ROOT)).config.releases


def states(result):
    return dict(line.split(": ") for line in result.stdout.splitlines())


@pytest.mark.parametrize("helm", [3, 4])
def test_it_installs_upgrades_migrates_and_is_removed(lab, tmp_path, helm):
    folder = copy_example(tmp_path, helm)

    installed = states(lab.run(folder, "cluster.apply"))
    assert installed == dict.fromkeys(RELEASES, "installed")
    order = list(installed)
    assert order.index("openvswitch") < order.index("neutron") < order.index("nova")
    proxy = lab.get(client.DEPLOYMENT, NAMESPACE, "nova-api-proxy")["spec"]["template"]
    assert proxy["metadata"]["labels"]["team"] == "compute"
    assert proxy["spec"]["nodeSelector"] == {"openstack-control-plane": "enabled"}

    old_test = {"helm.sh/hook": "test"}
    never = {"nodeSelector": {"no": "node"}}
    test_pod = apps.workload("Pod", f"nova-test-{helm}", annotations=old_test, pod=never)
    lab.put(NAMESPACE, test_pod, {"phase": "Failed"})
    assert lab.run(folder, "cluster.wait").stdout.startswith("ready: ")

    upgraded = states(lab.run(folder, "cluster.apply", "--profile", "tls"))
    assert upgraded == dict.fromkeys(RELEASES, "unchanged") | {"nova": "upgraded"}
    assert lab.revisions(NAMESPACE) == dict.fromkeys(RELEASES, 1) | {"nova": 2}
    assert lab.get(client.SECRET, NAMESPACE, "nova-tls")

    assert lab.nodes_of(NAMESPACE, application="placement", component="api") == {"node-a", "node-b"}
    job = lab.get(client.JOB, NAMESPACE, "placement-db-sync")
    lab.run(folder, "cluster.migrate", "--release", "placement", "--node-selector", "rack=b")
    until(lambda: lab.nodes_of(NAMESPACE, application="placement", component="api") == {"node-b"})
    assert lab.get(client.JOB, NAMESPACE, "placement-db-sync")["spec"] == job["spec"]

    removed = states(lab.run(folder, "cluster.remove", "--yes"))
    assert removed == dict.fromkeys(RELEASES, "removed")
    order = list(removed)
    assert order.index("nova") < order.index("neutron") < order.index("openvswitch")
    assert lab.revisions(NAMESPACE) == {}
    assert not lab.cluster.find(client.DEPLOYMENT, NAMESPACE)
