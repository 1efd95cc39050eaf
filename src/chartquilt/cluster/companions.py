"""What Flux applies beside Helm's work: the manifests' other objects, and the CRDs of ``crds/``."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Collection

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError, together
from chartquilt.install.applying import updates_crds
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.kustomize import FluxObject
from chartquilt.render.release import Action, Release
from chartquilt.render.template import mentions_crds
from chartquilt.server import client
from chartquilt.yaml.data import dig, dig_text

_FLUX_GROUP = re.compile(r"fluxcd\.(controlplane\.)?io/")
_CRD_SECONDS = 120


class Companions:
    """The manifests' objects that are neither Flux's own nor values.

    One whose kind a release brings is put off until the cluster takes it.
    """

    def __init__(self, cluster: client.Cluster, app: Installation, *, rehearsing: bool) -> None:
        self._cluster = cluster
        self._guard = threading.Lock()
        values = {one for release in app.releases for one in release.values_from}
        self._left = [
            found
            for found in app.flux.objects
            if not belongs_to_flux(found)
            and (
                app.application.repository
                or (found.kind, found.namespace, found.name) not in values
            )
        ]
        for found in self._left:
            if found.is_encrypted and not rehearsing:
                progress.warn(f"{found.kind}/{found.name} is encrypted, and is not applied")
        self._left = [found for found in self._left if not found.is_encrypted]
        self._left.sort(key=lambda one: one.kind not in (client.CRD.name, client.NAMESPACE.name))

    def create_first(self) -> None:
        """Create those whose kind the cluster has."""
        later = []
        for found in self._left:
            if self._cluster.kind_of(found.body) is None:
                later.append(found)
            else:
                self._submit(found)
                if found.kind == client.CRD.name:
                    await_crds(self._cluster, [found.name])
        self._left = later

    def create_more(self) -> list[ChartquiltError]:
        """Try those that were put off, and say why any are left."""
        with self._guard:
            errors = {}
            for found in self._left:
                try:
                    self._submit(found)
                except ChartquiltError as error:
                    errors[id(found)] = error
            self._left = [found for found in self._left if id(found) in errors]
        return list(errors.values())

    def create_rest(self) -> None:
        """Create those that are still left, or raise the errors that say why not."""
        if errors := self.create_more():
            raise together(errors)

    def _submit(self, found: FluxObject) -> None:
        try:
            submit(self._cluster, found)
        except ChartquiltError:
            # Only a rehearsal gets here with stand-ins for variables, and those may be the fault.
            if not found.unknown:
                raise


def belongs_to_flux(found: FluxObject) -> bool:
    """Return whether an object is one of Flux's custom resources, or a part of Flux itself."""
    is_part = dig(found.body, "metadata", "labels", "app.kubernetes.io/part-of") == "flux"
    is_custom = _FLUX_GROUP.search(dig_text(found.body, "apiVersion")) is not None
    return is_custom or (is_part and found.kind != client.NAMESPACE.name)


def submit(cluster: client.Cluster, found: FluxObject, *, dry_run: bool = False) -> None:
    """Give the server an object of the manifests."""
    label = f"{found.kind}/{found.name}"
    kind = cluster.kind_of(found.body)
    try:
        if kind is None or not found.name:
            raise client.Refused("it has no name" if kind else "it has no such kind", code=404)
        cluster.apply(kind, found.body, dry_run=dry_run)
    except client.Refused as refusal:
        unserved = kind and found.name and "could not find the requested" in refusal.message
        reason = f"it does not serve {found.body['apiVersion']}" if unserved else refusal.message
        message = f"the API server refuses {label}: {' '.join(reason.split())}"
        raise ChartquiltError(message, file=found.member) from None


def apply_crds(
    cluster: client.Cluster, release: Release, app: Installation, action: Action
) -> None:
    """Apply the CRDs of the chart's ``crds/`` where Flux would and Helm would not.

    Helm looks at ``crds/`` only on a first install, and replaces nothing. Flux does both.
    """
    assert release.chart is not None
    policy = release.crds_policy(action)
    helm_suffices = policy == "Skip" or (action, policy) == ("install", "Create")
    if helm_suffices or not release.chart.cached(mentions_crds, bool):
        return
    crds = [
        resource
        for rendered in render_app(app, [release.name]).renders
        if rendered.release.namespace == release.namespace
        for resource in rendered.resources
        if not resource.is_templated and resource.kind == client.CRD.name
    ]
    present = set(map(client.name_of, cluster.find(client.CRD))) if crds else set()
    for crd in crds:
        if action == "install" or updates_crds(release, app.target) or crd.name not in present:
            submit(cluster, FluxObject(crd.body, f"{release.chart.name}/{crd.template}"))
    await_crds(cluster, [crd.name for crd in crds])


def await_crds(cluster: client.Cluster, names: Collection[str]) -> None:
    """Return once the server serves the kinds of these CRDs."""
    deadline = time.monotonic() + _CRD_SECONDS
    for name in names:
        while not client.holds(cluster.get(client.CRD, name), "Established"):
            if time.monotonic() > deadline:
                raise ChartquiltError(f"the API server did not take up {name} in {_CRD_SECONDS} s")
            time.sleep(0.1)
