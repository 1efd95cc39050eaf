"""Who manages a release on a cluster: Helm's record of it, and Flux's HelmRelease."""

from __future__ import annotations

import base64
import binascii
import gzip
import json
from dataclasses import dataclass, field, replace

from lightkube.operators import not_equal

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import lazy
from chartquilt.kube.apis import Object
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Release
from chartquilt.render.values import Values
from chartquilt.server import client
from chartquilt.yaml.data import dig_map, dig_text

_FLUX_VERSIONS = ("v2", "v2beta2", "v2beta1")


@dataclass(frozen=True)
class HelmRecord:
    """One revision of a Helm release."""

    name: str
    namespace: str
    revision: int
    status: str
    secret: Object = field(repr=False)

    @lazy
    def body(self) -> Object:
        """Its chart without subcharts, its values as `config`, its `manifest` and its `info`."""
        try:
            packed = base64.b64decode(base64.b64decode(dig_text(self.secret, "data", "release")))
            return dig_map(json.loads(gzip.decompress(packed)))
        except (binascii.Error, OSError, EOFError, ValueError):
            raise ChartquiltError(
                f"Helm's record {self.namespace}/{client.name_of(self.secret)} cannot be read"
            ) from None


def latest_records(
    cluster: client.Cluster, namespace: str | None, name: str | None = None
) -> list[HelmRecord]:
    """Return the last revision of each release that is not uninstalled."""
    wanted = {"owner": "helm", "status": not_equal("superseded")} | ({"name": name} if name else {})
    records = []
    for secret in cluster.find(client.SECRET, namespace, wanted):
        labels = dig_map(secret, "metadata", "labels")
        if dig_text(labels, "version").isdecimal():
            release, status = dig_text(labels, "name"), dig_text(labels, "status")
            where = client.namespace_of(secret)
            records.append(HelmRecord(release, where, int(labels["version"]), status, secret))
    latest = {(r.namespace, r.name): r for r in sorted(records, key=lambda r: r.revision)}
    return [record for record in latest.values() if record.status != "uninstalled"]


def record_of(cluster: client.Cluster, release: Release) -> HelmRecord | None:
    """Return Helm's last record of `release`; None if it is not installed."""
    return next(iter(latest_records(cluster, release.target_namespace, release.helm_name)), None)


def flux_releases(cluster: client.Cluster, namespace: str | None = None) -> list[Release]:
    """Return the cluster's HelmReleases, in the newest version that it serves.

    They have no chart.
    """
    for version in _FLUX_VERSIONS:
        kind = replace(client.HELM_RELEASE, api_version=f"helm.toolkit.fluxcd.io/{version}")
        if found := cluster.find(kind, namespace):
            return [Release(FluxObject(one, ""), None, Values({}, (), ()), False) for one in found]
    return []
