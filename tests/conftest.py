import os

import pytest
from hypothesis import HealthCheck, settings

from chartquilt.tools import binaries

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Bytes stay out of ids: an archive holds the time, and xdist needs one id in each worker."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The run has a cache of its own, and shares only the installed tools with the user."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHARTQUILT_TOOLS", str(binaries.folder()))
        patch.setenv("CHARTQUILT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for name in ("CHARTQUILT_HELM", "SOURCE_DATE_EPOCH", "KUBECONFIG", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _tools(_own_cache):
    """Install the tools first, or a test's output would depend on whether it is their first use."""
    for major in binaries.HELM_VERSIONS:
        binaries.helm(major)
    binaries.kustomize()
    binaries.flux()


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("empty-cache")
    monkeypatch.setenv("CHARTQUILT_CACHE", str(folder))
    return folder
