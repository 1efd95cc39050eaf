"""Install, upgrade and remove an application on a throw-away control plane."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from chartquilt.base.errors import ChartquiltError, together
from chartquilt.base.text import count
from chartquilt.cluster import needs, readiness
from chartquilt.cluster.apply import Installer, enabled, submit
from chartquilt.cluster.helm import Helm, helm_for
from chartquilt.cluster.kubelet import StandIn, standing_in
from chartquilt.cluster.prepare import prepare_cluster
from chartquilt.cluster.schedule import ReleaseOutcome
from chartquilt.cluster.stall import WORKLOADS, Standstill
from chartquilt.kube.apis import Object
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.server import client
from chartquilt.server.plane import Plane, control_plane
from chartquilt.server.programs import server_version
from chartquilt.yaml.data import dig_text


def rehearse(
    app: Installation, old: Installation | None, write: Callable[[str], None]
) -> list[ReleaseOutcome]:
    """Install `old`, if given, then `app`, then remove it.

    The timeline goes to `write`. The result is what went wrong; the first such step is the last.
    """
    # Helm renders for itself. This render tells which nodes to make, and who makes what.
    apps = [render_app(one) for one in (old, app) if one]
    width = max((len(r.name) for one in apps for r in enabled(one)), default=0)
    timeline = Timeline(write, width)
    kubernetes = app.target.kubernetes
    with control_plane(kubernetes) as plane, standing_in(plane.cluster, app.external) as stand_in:
        prepare_cluster(plane.cluster, stand_in, apps)
        nodes = count(len(plane.cluster.find(client.NODE)), "node")
        setting = f"Kubernetes {server_version(kubernetes)}, {nodes}"
        timeline.note("", f"control plane ready: {setting}, Helm {app.target.helm}")
        for one in apps:
            _check_manifests(plane.cluster, one)
        timeline.note("", f"the server accepts the {count(len(app.flux.objects), 'manifest')}")
        kept = {(r.target_namespace, r.helm_name) for r in enabled(app)}
        earlier = enabled(old) if old else []
        dropped = [r for r in earlier if (r.target_namespace, r.helm_name) not in kept]
        run = Run(plane, stand_in, timeline, apps)
        # StarlingX removes the releases that an update drops once the new ones are in.
        return (
            (run.apply(old) if old else [])
            or run.apply(app)
            or run.remove(dropped)
            or run.remove(enabled(app))
        )


def _check_manifests(cluster: client.Cluster, app: Installation) -> None:
    """A dry run: a HelmRelease that really existed would make its release Flux's."""
    off = {release.manifest.member for release in app.releases if release.disabled}
    problems = []
    for found in app.flux.objects:
        try:
            if found.member not in off:
                submit(cluster, found, dry_run=True)
        except ChartquiltError as error:
            problems.append(error)
    if problems:
        raise together(problems)


class Timeline:
    def __init__(self, write: Callable[[str], None], width: int) -> None:
        self._write = write
        self._width = width
        self._start = time.monotonic()
        self._guard = threading.Lock()

    def note(self, release: str, text: str, details: Sequence[str] = ()) -> None:
        with self._guard:
            head = f"{time.monotonic() - self._start:6.1f} s  {release:{self._width}}  "
            self._write("".join([f"{head}{text}\n", *(f"{'':10}  {d}\n" for d in details)]))

    def outcome(self, outcome: ReleaseOutcome) -> None:
        self.note(outcome.release, outcome.state, outcome.details)


class Run:
    """The steps of a rehearsal. Each gives the outcomes that are bad."""

    def __init__(
        self, plane: Plane, stand_in: StandIn, timeline: Timeline, apps: Sequence[Installation]
    ) -> None:
        self._plane = plane
        self._stand_in = stand_in
        self._timeline = timeline
        self._major = apps[-1].target.helm
        self._releases = {r.name: r for app in apps for r in enabled(app)}
        self._makers = {
            (resource.namespace or "", resource.label): (rendered.release, resource)
            for app in apps
            for rendered, resource in sorted(
                app.resources(), key=lambda p: not p[0].release.disabled
            )
        }
        self._ready: set[tuple[str, int]] = set()

    def apply(self, app: Installation) -> list[ReleaseOutcome]:
        self._timeline.note("", f"applying {app.application.name}")
        with self._installer() as installer:
            bad = [outcome for outcome in installer.apply(app) if not outcome.ok]
            still = self._settle()
        judged = {outcome.release for outcome in bad}
        for name in sorted(set(map(self._release_of, still.unready)) - judged):
            lines = ("Helm succeeds, but these never start:", *self._waits(name, still))
            bad.append(ReleaseOutcome(name, "stalled", lines))
            self._timeline.outcome(bad[-1])
        return bad

    def remove(self, releases: Sequence[Release]) -> list[ReleaseOutcome]:
        with self._installer() as installer:
            return [outcome for outcome in installer.remove(releases) if not outcome.ok]

    @contextmanager
    def _installer(self) -> Iterator[Installer]:
        cluster, timeline = self._plane.cluster, self._timeline

        def stalls(helm: Helm, names: Collection[str]) -> list[ReleaseOutcome]:
            releases = [self._releases[name] for name in names]
            logs = [helm.logs.get(f"{r.target_namespace}/{r.helm_name}") for r in releases]
            still = self._look()
            if not still.is_final(logs):
                return []
            awaited = [still.awaited(log) if log else None for log in logs]
            return [self._stalled(*pair, still) for pair in zip(names, awaited, strict=True)]

        with (
            helm_for(cluster.access, self._major, rehearsing=True) as helm,
            self._stand_in.mirror.listening(self._seen),
        ):
            yield Installer(cluster, helm, timeline.note, timeline.outcome, partial(stalls, helm))

    def _settle(self) -> Standstill:
        """Helm may be done before the pods are, and some of them may never start."""
        while True:
            still = self._look()
            if still.is_final([]) if still.unready else not self._any_unready():
                return still
            time.sleep(0.2)

    def _any_unready(self) -> bool:
        """Ask the server itself, since the mirror may not yet show what Helm has just made."""
        kinds = [kind for kind in readiness.CHECKS if kind.name in WORKLOADS]
        found = (obj for kind in kinds for obj in self._plane.cluster.find(kind))
        return any(readiness.counts(obj) and readiness.unready(obj) for obj in found)

    def _look(self) -> Standstill:
        self._plane.check()
        self._stand_in.check()
        return Standstill(self._stand_in.mirror.view(), self._stand_in.unmet)

    def _seen(self, obj: Object) -> None:
        if obj["kind"] in WORKLOADS and readiness.counts(obj) and not readiness.unready(obj):
            version = obj["metadata"]["uid"], obj["metadata"].get("generation", 0)
            if version not in self._ready and "deletionTimestamp" not in obj["metadata"]:
                self._ready.add(version)
                state = "finished" if obj["kind"] == "Job" else "ready"
                self._timeline.note(self._release_of(obj), f"  {client.label_of(obj)} {state}")

    def _release_of(self, obj: Object) -> str:
        if maker := self._makers.get((client.namespace_of(obj), client.label_of(obj))):
            return maker[0].name
        # A name with a random part differs from the one that we rendered.
        owner = dig_text(obj, "metadata", "annotations", "meta.helm.sh/release-name")
        return next((r.name for r in self._releases.values() if r.helm_name == owner), "")

    def _stalled(self, release: str, awaited: Object | None, still: Standstill) -> ReleaseOutcome:
        first = f"Helm waits for {client.label_of(awaited)}" if awaited else "Helm does not go on"
        return ReleaseOutcome(release, "stalled", (first, *self._waits(release, still)))

    def _waits(self, release: str, still: Standstill) -> Iterator[str]:
        for obj in sorted(still.unready, key=client.label_of):
            if self._release_of(obj) != release:
                continue
            causes = still.causes(obj)
            for cause in causes:
                origin = self._origin(cause, client.namespace_of(obj))
                yield f"{client.label_of(obj)} waits for {cause.what}, which {cause.why}{origin}"
            if not causes and (unready := readiness.unready(obj)):
                yield f"{client.label_of(obj)}: {unready.reason}"

    def _origin(self, cause: needs.Unmet, namespace: str) -> str:
        if cause.why != needs.ABSENT:
            return ""
        maker = self._makers.get((cause.namespace or namespace, cause.what))
        if maker is None:
            return "; no release makes it"
        release, resource = maker
        if release.disabled:
            return f"; it belongs to {release.name}, which is disabled"
        if resource.hooks:
            return f"; it is a {','.join(resource.hooks)} hook of {release.name}"
        return f"; it belongs to {release.name}"
