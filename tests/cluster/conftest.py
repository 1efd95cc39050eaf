import pytest

from chartquilt.cluster import api
from chartquilt.cluster.kubelet import standing_in
from chartquilt.cluster.plane import control_plane
from chartquilt.render.apis import flux_crds
from support.clusters import Lab, until

ROLES = {"openstack-control-plane": "enabled", "openstack-compute-node": "enabled"}


@pytest.fixture(scope="module")
def lab():
    """A cluster with Flux's CRDs, and two nodes that differ in their rack."""
    with control_plane() as plane, standing_in(plane.cluster, ()) as stand_in:
        stand_in.add_nodes({f"node-{rack}": ROLES | {"rack": rack} for rack in "ab"})
        for crd in flux_crds("2.8.8"):
            plane.cluster.apply(api.CRD, crd)
        until(lambda: all(api.holds(crd, "Established") for crd in plane.cluster.find(api.CRD)))
        yield Lab(plane.cluster)
        stand_in.check()
