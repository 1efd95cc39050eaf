"""Wait until an application is ready."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from chartquilt.base import progress
from chartquilt.cluster import readiness, records
from chartquilt.kube.apis import Object
from chartquilt.render.release import Release
from chartquilt.server import client
from chartquilt.yaml.data import dig_text

_POLL_SECONDS = 1.0
_NAMED = 3


@dataclass(frozen=True)
class Item:
    """An object that is not ready."""

    namespace: str
    object: str
    reason: str
    failed: bool


@dataclass(frozen=True)
class Survey:
    """The result of one look at the cluster."""

    total: int = 0
    unready: tuple[Item, ...] = ()
    error: str | None = None
    """Why the last look failed. The rest is then from the one before."""

    @property
    def state(self) -> Literal["ready", "failed", "waiting"]:
        """Whether all is ready, something has failed for good, or waiting may help."""
        if any(item.failed for item in self.unready):
            return "failed"
        return "waiting" if self.unready or self.error else "ready"

    @property
    def summary(self) -> str:
        """How many objects are ready, or why that is not known."""
        return self.error or f"{self.total - len(self.unready)} of {self.total} ready"


@dataclass(frozen=True)
class Scope:
    """An application's releases, or else all that one namespace holds."""

    releases: Sequence[Release] = ()
    namespace: str | None = None

    @property
    def namespaces(self) -> list[str]:
        """The namespaces to look in."""
        named = {name for r in self.releases for name in (r.namespace, r.target_namespace)}
        return [self.namespace] if self.namespace else sorted(named)

    def has(self, obj: Object) -> bool:
        """Return whether `obj` is one of those to wait for.

        A namespace may be shared; what shows that it is another release's is left out.
        """
        if self.namespace:
            return True
        if obj["kind"] == "HelmRelease":
            identity = client.namespace_of(obj), client.name_of(obj)
            return any((r.namespace, r.name) == identity for r in self.releases)
        owner = dig_text(obj, "metadata", "annotations", "meta.helm.sh/release-name")
        return not owner or any(r.helm_name == owner for r in self.releases)


def wait(
    cluster: client.Cluster, scope: Scope, seconds: float, show: Callable[[Survey], None]
) -> Survey:
    """Look until all is ready, something has failed for good, or `seconds` are over."""
    deadline = time.monotonic() + seconds
    last = Survey()
    while True:
        try:
            last = survey(cluster, scope)
        except client.Unreachable as error:
            last = replace(last, error=error.message)
        left = deadline - time.monotonic()
        if last.state != "waiting" or left <= 0:
            return last
        show(last)
        time.sleep(min(left, _POLL_SECONDS))


def live_progress() -> Callable[[Survey], None]:
    """Return a function that prints a line whenever the list of unready objects changes."""
    said = ""

    def show(found: Survey) -> None:
        nonlocal said
        names = [item.object for item in found.unready]
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        rest = "trying again" if found.error else f"waiting for {', '.join(names[:_NAMED])}{more}"
        if (line := f"{found.summary}; {rest}") != said:
            progress.say(said := line)

    return show


def survey(cluster: client.Cluster, scope: Scope) -> Survey:
    """Look at the cluster once, and return what is not ready."""
    # Releases are read first: all that a finished one has made is then in the lists that follow.
    flux = [r for name in scope.namespaces for r in records.flux_releases(cluster, name)]
    plain = list(_plain_releases(cluster, scope, flux))
    found = [release.manifest.body for release in flux]
    for kind in readiness.CHECKS:
        if kind is not client.HELM_RELEASE:
            found += [obj for name in scope.namespaces for obj in cluster.find(kind, name)]
    pods = [obj for obj in found if obj["kind"] == "Pod"]
    judged = [_judge(obj, pods) for obj in found if scope.has(obj) and readiness.counts(obj)]
    items = [item for item in (*plain, *judged) if item]
    if not plain and not judged:
        where = ", ".join(scope.namespaces)
        return Survey(1, (Item(where, f"Namespace/{where}", "holds no workload", False),))
    if any(_is_release(item) and not item.failed for item in items):
        # A release that is under way may yet replace a failed Job or Pod.
        items = [item if _is_release(item) else replace(item, failed=False) for item in items]
    return Survey(len(plain) + len(judged), tuple(items))


def _is_release(item: Item) -> bool:
    return item.object.partition("/")[0] in ("HelmRelease", "Kustomization", "release")


def _judge(obj: Object, pods: list[Object]) -> Item | None:
    unready = readiness.unready(obj)
    if unready is None:
        return None
    reason = "; ".join(filter(None, [unready.reason, readiness.troubled_pod(obj, pods)]))
    return Item(client.namespace_of(obj), client.label_of(obj), reason, unready.failed)


def _plain_releases(
    cluster: client.Cluster, scope: Scope, flux: Sequence[Release]
) -> Iterator[Item | None]:
    """For each release that Flux does not manage, what Helm's record says; None if it is ready."""
    managed = {(release.namespace, release.name) for release in flux}
    wanted = [r for r in scope.releases if (r.namespace, r.name) not in managed]
    statuses = {
        (namespace, record.name): record.status
        for namespace in {release.target_namespace for release in wanted}
        for record in records.latest_records(cluster, namespace)
    }
    for release in wanted:
        status = statuses.get((release.target_namespace, release.helm_name))
        reason = f"Helm's status is {status}" if status else "is not installed"
        item = Item(release.target_namespace, f"release/{release.name}", reason, status == "failed")
        yield None if status == "deployed" else item
