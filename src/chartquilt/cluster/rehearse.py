"""Install, upgrade and remove an application on a throw-away control plane."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from chartquilt.base.errors import ChartquiltError, together
from chartquilt.base.text import count
from chartquilt.cluster import needs, readiness
from chartquilt.cluster.apply import Installer, enabled
from chartquilt.cluster.companions import submit
from chartquilt.cluster.dependencies import by_label
from chartquilt.cluster.helm import Helm, helm_for
from chartquilt.cluster.kubelet import StandIn, standing_in
from chartquilt.cluster.prepare import prepare_cluster, taken_as_present
from chartquilt.cluster.schedule import ReleaseOutcome
from chartquilt.cluster.stall import WORKLOADS, Standstill
from chartquilt.cluster.survival import Survivors
from chartquilt.install.upgrade import Upgrade
from chartquilt.kube.apis import Object
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.server import client
from chartquilt.server.plane import Plane, control_plane
from chartquilt.server.programs import server_version
from chartquilt.server.surroundings import defines, group_and_kind
from chartquilt.yaml.data import dig_text


def rehearse(
    app: Installation, old: Installation | None, write: Callable[[str], None]
) -> list[ReleaseOutcome]:
    """Install `old`, if given, then `app`, then remove it.

    The timeline goes to `write`. It stops at the first step that goes wrong, and returns why.
    """
    # Helm renders for itself. This render tells which nodes to make, and who makes what.
    apps = [_rendered(one) for one in (old, app) if one]
    width = max((len(label) for one in apps for label in by_label(enabled(one))), default=0)
    timeline = Timeline(write, width)
    kubernetes, present = app.target.kubernetes, taken_as_present(app)
    with control_plane(kubernetes) as plane, standing_in(plane.cluster, present) as stand_in:
        prepare_cluster(plane.cluster, stand_in, apps)
        nodes = count(len(plane.cluster.find(client.NODE)), "node")
        setting = f"Kubernetes {server_version(kubernetes)}, {nodes}"
        timeline.note("", f"control plane ready: {setting}, Helm {app.target.helm}")
        accepted = [_check_manifests(plane.cluster, one) for one in apps]
        timeline.note("", f"the server accepts the {count(accepted[-1], 'manifest')}")
        for skipped in app.flux.skipped:
            timeline.note("", f"not rehearsed: {skipped.message}")
        run = Run(plane, stand_in, timeline, apps)
        bad = run.apply(apps[0]) or (run.upgrade(*apps) if old else [])
        return bad or run.remove(enabled(apps[-1]), apps[-1])


def _rendered(app: Installation) -> Installation:
    """Render it. A release that needs what only the real cluster has is marked as unavailable."""
    app = render_app(app)
    releases = [
        replace(one.release, chart=None, unavailable=one.error or "")
        if one.unchecked
        else one.release
        for one in app.renders
    ]
    return replace(app, releases=tuple(releases))


def _check_manifests(cluster: client.Cluster, app: Installation) -> int:
    """Send the manifests as a dry run, and return how many the server accepts.

    A HelmRelease that existed would make its release Flux's. An object of a group that the server
    does not have yet is judged when it is created.
    """
    off = {release.manifest.member for release in app.releases if release.disabled}
    groups = {defines(crd)[0] for crd in cluster.find(client.CRD)}
    problems, accepted = [], 0
    for found in app.flux.objects:
        group = group_and_kind(found.body)[0]
        is_later = "." in group and group not in groups and cluster.kind_of(found.body) is None
        if found.member in off or found.is_encrypted or found.unknown or is_later:
            continue
        try:
            submit(cluster, found, dry_run=True)
            accepted += 1
        except ChartquiltError as error:
            problems.append(error)
    if problems:
        raise together(problems)
    return accepted


class Timeline:
    """Writes a line for each event, with the seconds since the start."""

    def __init__(self, write: Callable[[str], None], width: int) -> None:
        self._write = write
        self._width = width
        self._start = time.monotonic()
        self._guard = threading.Lock()

    def note(self, release: str, text: str, details: Sequence[str] = ()) -> None:
        """Write one event, with its `details` indented below it."""
        with self._guard:
            head = f"{time.monotonic() - self._start:6.1f} s  {release:{self._width}}  "
            self._write("".join([f"{head}{text}\n", *(f"{'':10}  {d}\n" for d in details)]))

    def outcome(self, outcome: ReleaseOutcome) -> None:
        """Write how the work on a release ended."""
        self.note(outcome.release, outcome.state, outcome.details)


class Run:
    """The steps of a rehearsal. Each returns the releases that failed or stalled."""

    def __init__(
        self, plane: Plane, stand_in: StandIn, timeline: Timeline, apps: Sequence[Installation]
    ) -> None:
        self._plane = plane
        self._stand_in = stand_in
        self._timeline = timeline
        self._major = apps[-1].target.helm
        self._releases: dict[str, Release] = {}
        """Those of the present step, by label."""
        self._labels: dict[tuple[str, str], str] = {}
        self._makers = {
            (resource.namespace or "", resource.label): (rendered.release, resource)
            for app in apps
            for rendered, resource in sorted(
                app.resources(), key=lambda p: not p[0].release.disabled
            )
        }
        self._ready: set[tuple[str, int]] = set()

    def apply(self, app: Installation) -> list[ReleaseOutcome]:
        """Install or upgrade `app`, and wait until its pods have settled."""
        self._timeline.note("", f"applying {app.application.name}")
        with self._installer(enabled(app)) as installer:
            bad = [outcome for outcome in installer.apply(app) if not outcome.ok]
            still = self._settle()
        judged = {outcome.release for outcome in bad}
        for name in sorted(set(map(self._release_of, still.unready)) - judged):
            lines = ("Helm succeeds, but these never start:", *self._waits(name, still))
            bad.append(ReleaseOutcome(name, "stalled", lines))
            self._timeline.outcome(bad[-1])
        return bad

    def upgrade(self, old: Installation, new: Installation) -> list[ReleaseOutcome]:
        """Upgrade from `old`, which is installed. Both are rendered."""
        survivors = Survivors(self._plane.cluster, old)
        later = {(one.namespace, one.name): one for one in enabled(new)}
        pairs = [(one, later.get((one.namespace, one.name))) for one in enabled(old)]
        # Flux uninstalls a release that moves first. Those that an update drops go last.
        upgrade = Upgrade(old, new)
        moved = [one for one, twin in pairs if twin and upgrade.reinstall_cause(twin)]
        kept = {(one.target_namespace, one.helm_name) for one in later.values()}
        dropped = [one for one, _ in pairs if (one.target_namespace, one.helm_name) not in kept]
        dropped = [one for one in dropped if all(one is not other for other in moved)]
        bad = self.remove(moved, old) or self.apply(new) or self.remove(dropped, old)
        lost: dict[str, list[str]] = {}
        for release, what, should_stay in survivors.deleted(new):
            if should_stay:
                lost.setdefault(release, []).append(what)
            else:
                self._timeline.note(release, f"  {what}")
        for release, lines in lost.items():
            first = "the upgrade has lost what the new version still has:"
            bad.append(ReleaseOutcome(release, "failed", (first, *lines)))
            self._timeline.outcome(bad[-1])
        return bad

    def remove(
        self, releases: Sequence[Release], app: Installation | None = None
    ) -> list[ReleaseOutcome]:
        """Uninstall `releases`."""
        with self._installer(releases) as installer:
            return [outcome for outcome in installer.remove(releases, app) if not outcome.ok]

    @contextmanager
    def _installer(self, releases: Sequence[Release]) -> Iterator[Installer]:
        self._releases = by_label(releases)
        self._labels = {(r.namespace, r.name): label for label, r in self._releases.items()}
        cluster, timeline = self._plane.cluster, self._timeline

        def stalls(helm: Helm, names: Collection[str]) -> list[ReleaseOutcome]:
            running = [self._releases[name] for name in names]
            logs = [helm.logs.get(f"{r.target_namespace}/{r.helm_name}") for r in running]
            still = self._look()
            if not still.is_final(logs):
                return []
            awaited = [still.awaited(log) if log else None for log in logs]
            return [self._stalled(*pair, still) for pair in zip(names, awaited, strict=True)]

        with (
            helm_for(cluster.access, self._major, rehearsing=True) as helm,
            self._stand_in.mirror.listening(self._seen),
        ):
            yield Installer(cluster, helm, timeline.note, self._report, partial(stalls, helm), True)

    def _report(self, outcome: ReleaseOutcome) -> None:
        if outcome.state == "skipped":
            outcome = replace(outcome, details=(self._releases[outcome.release].unavailable,))
        self._timeline.outcome(outcome)

    def _settle(self) -> Standstill:
        """Helm may be done before the pods are, and some of them may never start."""
        while True:
            still = self._look()
            is_settled = still.is_final([]) if still.unready else not self._any_unready()
            if is_settled:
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
            return self._labels.get((maker[0].namespace, maker[0].name), maker[0].name)
        # A name with a random part differs from the one that we rendered.
        owner = dig_text(obj, "metadata", "annotations", "meta.helm.sh/release-name")
        return next((n for n, r in self._releases.items() if r.helm_name == owner), "manifests")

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
