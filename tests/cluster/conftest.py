import pytest

from chartquilt.cluster.kubelet import standing_in
from chartquilt.flux.crds import flux_crds
from chartquilt.kube.apis import DEFAULT_KUBERNETES
from chartquilt.server import client
from chartquilt.server.plane import control_plane
from support.clusters import Lab, until

ROLES = {"openstack-control-plane": "enabled", "openstack-compute-node": "enabled"}


@pytest.fixture(scope="module")
def lab():
    """A cluster with Flux's CRDs, and two nodes that differ in their rack."""
    with control_plane(DEFAULT_KUBERNETES) as plane, standing_in(plane.cluster, ()) as stand_in:
        stand_in.add_nodes({f"node-{rack}": ROLES | {"rack": rack} for rack in "ab"})
        for crd in flux_crds("2.8.8"):
            plane.cluster.apply(client.CRD, crd)
        until(
            lambda: all(client.holds(crd, "Established") for crd in plane.cluster.find(client.CRD))
        )
        yield Lab(plane.cluster)
        stand_in.check()
