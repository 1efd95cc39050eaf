"""Check that an upgrade has kept what the new version still has.

The evidence is the cluster's own: each object's UID before the upgrade, and after it.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.install.applying import is_kept
from chartquilt.kube.hooks import delete_policies
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation
from chartquilt.server import client
from chartquilt.server.surroundings import group_and_kind
from chartquilt.yaml.data import dig

_Identity = tuple[tuple[str, str], str, str]
"""An object's group and kind, its namespace and its name."""

# Making one of these anew does not bring back what it held.
_HOLDERS = "CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"


class Survivors:
    """The objects of the old version, as they stand in the cluster before the upgrade."""

    def __init__(self, cluster: client.Cluster, old: Installation) -> None:
        self._cluster = cluster
        self._old = [
            (rendered.release.name, resource)
            for rendered, resource in old.resources()
            if not rendered.release.disabled
            and (resource.hooks is None or resource.kind in _HOLDERS)
        ]
        self._before = self._uids()

    def deleted(self, new: Installation) -> Iterator[tuple[str, str, bool]]:
        """Yield each deleted object's release, what became of it, and whether it had to stay."""
        after = self._uids()
        wanted = {
            _identity(resource): resource
            for rendered, resource in new.resources()
            if not rendered.release.disabled
        }
        for release, old in self._old:
            identity = _identity(old)
            if identity in self._before and self._before[identity] != after.get(identity):
                is_back = identity in after
                what = f"{old.label} was deleted"
                if is_back:
                    what += " and made anew"
                still = wanted.get(identity)
                lost = is_kept(old.body) or (still is not None and _is_lost(still, is_back))
                yield release, what, lost

    def _uids(self) -> dict[_Identity, str]:
        """One that is being deleted counts as gone."""
        samples = {group_and_kind(resource.body): resource.body for _, resource in self._old}
        uids = {}
        for name, body in samples.items():
            kind = self._cluster.kind_of(body, any_version=True)
            if kind is None:
                continue
            for obj in self._cluster.find(kind):
                if not dig(obj, "metadata", "deletionTimestamp"):
                    namespace = client.namespace_of(obj)
                    uids[name, namespace, client.name_of(obj)] = obj["metadata"]["uid"]
        # A custom resource's scope is not known from the render, so each fits its release's.
        wide = {(kind, name): uid for (kind, namespace, name), uid in uids.items() if not namespace}
        found = {}
        for _, resource in self._old:
            identity = _identity(resource)
            if uid := uids.get(identity) or wide.get((identity[0], resource.name)):
                found[identity] = uid
        return found


def _identity(resource: Resource) -> _Identity:
    return group_and_kind(resource.body), resource.namespace or "", resource.name


def _is_lost(new: Resource, is_back: bool) -> bool:
    if new.kind in _HOLDERS:
        return True
    is_passing = new.kind in ("Job", "Pod") or "hook-succeeded" in delete_policies(new.body)
    return not is_back and not (new.hooks is not None and is_passing)
