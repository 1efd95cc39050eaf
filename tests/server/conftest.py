import pytest

from chartquilt.kube.apis import DEFAULT_KUBERNETES
from chartquilt.server.plane import control_plane


@pytest.fixture(scope="module")
def plane():
    """An API server without controllers, as ``--server`` starts it for the default target."""
    with control_plane(DEFAULT_KUBERNETES, controllers=False) as started:
        yield started
