"""A place that serves charts: a Helm repository or an OCI registry."""

from __future__ import annotations

from chartquilt.base import settings
from chartquilt.base.errors import ChartquiltError
from chartquilt.sources.registry import Registry
from chartquilt.sources.repository import HelmRepository
from chartquilt.tools.download import public


def connect(address: str, helm: int) -> HelmRepository | Registry:
    """Return the client for `address`. Under ``--offline`` there is none."""
    if settings.current().offline:
        raise ChartquiltError(
            f"--offline forbids asking {public(address)} for a chart that the lock does not pin",
            next="run chartquilt lock without --offline",
        )
    return (
        Registry(address, helm) if address.startswith("oci://") else HelmRepository(address, helm)
    )
