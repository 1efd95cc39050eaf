"""Compare two sides: render what differs, lay each change to its cause, and foresee the upgrade."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from chartquilt.base import parallel
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.charts.packaged import with_subcharts
from chartquilt.checks.findings import Finding
from chartquilt.kube import workloads
from chartquilt.order.plan import PlannedRelease, make_plan
from chartquilt.render.release import require_releases
from chartquilt.review import effects, inventory, upgrade
from chartquilt.review.attribute import blame_along, blame_on, changes_between, patches_of
from chartquilt.review.mask import Masker, credentials_in, credentials_of, mask_error
from chartquilt.review.model import Change, Folded, PatchReview, Restart, Review, Unrendered
from chartquilt.review.route import Cause, find_route
from chartquilt.review.shape import Key, plain
from chartquilt.review.side import Side, around_patch, open_sides
from chartquilt.review.track import Track, Transition
from chartquilt.review.upgrade import Upgrade
from chartquilt.yaml.data import dig_text


@dataclass(frozen=True)
class DiffRequest:
    old: str | None = None
    new: str | None = None
    patch: str | None = None
    releases: Sequence[str] = ()
    profile: str | None = None
    files: bool = False
    show_secrets: bool = False
    source: str | None = None


def review(config: str | None, request: DiffRequest) -> Review:
    """`config` is a task's ``--config``."""
    try:
        return _review(config, request)
    except ChartquiltError as error:
        raise (error if request.show_secrets else mask_error(error)) from None


def _review(config: str | None, request: DiffRequest) -> Review:
    if request.source is not None and request.patch is None:
        raise UsageError("--source goes only with --patch")
    with ExitStack() as stack:
        if request.patch is None:
            old, new = open_sides(config, request.old, request.new, stack)
        elif request.old is None and request.new is None:
            old, new = around_patch(config, request.patch, request.source)
        else:
            raise UsageError("--patch chooses both sides, and goes with neither --old nor --new")
        return _Comparison(old, new, request).review()


class _Comparison:
    def __init__(self, old: Side, new: Side, request: DiffRequest) -> None:
        self.old, self.new, self.request = old, new, request
        self.profile = request.profile
        self.profiles = tuple(dict.fromkeys((*old.workspace.profiles, *new.workspace.profiles)))
        if self.profile is not None and self.profile not in self.profiles:
            hint = did_you_mean(self.profile, self.profiles)
            raise UsageError(f"there is no profile {self.profile!r}{hint}")
        self.names = list(new.releases(self.profile) | old.releases(self.profile))
        require_releases(request.releases, self.names)
        self.route = find_route(old, new)
        self.tracks = self._tracks(self.profile)
        self.moved = [track for track in self.tracks if track.legs]

    def review(self) -> Review:
        longest_first = sorted(self.moved, key=lambda track: -len(track.legs))
        parallel.each(lambda track: track.steps, longest_first, "comparing releases", extra=1)
        changes, folded = self._changes()
        found = list(self._foresight())
        pairs = self._chart_pairs()
        causes = [stop.cause for stop in self.route]
        files = inventory.file_changes(pairs, causes, self.masker) if self.request.files else ()
        changed = {one.release or "" for one in changes} | {one.release for one in folded}
        return Review(
            application=dig_text(self.new.workspace.application.metadata, "app_name"),
            old=self.old.label,
            new=self.new.label,
            profile=self.profile,
            changes=tuple(changes),
            findings=tuple(
                replace(f, profile=self.profile) for f in found if isinstance(f, Finding)
            ),
            restarts=tuple(one for one in found if isinstance(one, Restart)),
            unrendered=tuple(one for track in self.moved for one in self._unrendered(track)),
            folded=tuple(folded),
            charts=tuple(inventory.chart_bumps(pairs)),
            images=tuple(inventory.image_bumps(self.upgrades)),
            patches=tuple(self._patch(cause) for cause in self.verdicts),
            files=tuple(files),
            order=tuple(inventory.install_order(self.old, self.new, self.profile, changed)),
            stages=self._stages(),
        )

    def _tracks(self, profile: str | None) -> list[Track]:
        names = [name for name in self.names if name in (self.request.releases or self.names)]
        return [Track(name, self.old, self.new, self.route, profile) for name in names]

    @lazy
    def verdicts(self) -> dict[Cause, effects.Verdict]:
        causes = [stop.cause for stop in self.route if stop.cause.patch]
        causes = [c for c in causes if not self.request.releases or effects.reached(c, self.moved)]
        others = [
            [t for t, own in zip(self._tracks(name), self.tracks, strict=True) if _differ(t, own)]
            for name in (None, *self.profiles)
            if causes and name != self.profile
        ]
        found = parallel.each(lambda c: effects.judge(c, self.moved, others), causes, "patches")
        return dict(zip(causes, found, strict=True))

    def _steps(self, track: Track) -> list[Transition]:
        """Its steps, and what patches do to it that shows only at the end of the series."""
        late = [cause for cause, verdict in self.verdicts.items() if verdict.indirect]
        late = [cause for cause in late if effects.reached(cause, [track])]
        more = (step for cause in late for step in effects.steps_left_out(cause, track))
        steps = [
            *map(self._narrowed, track.steps),
            *(step for step in more if not step.before.error),
        ]
        return sorted(steps, key=lambda step: step.causes[-1].position or len(self.route))

    def _narrowed(self, step: Transition) -> Transition:
        """A run of patches, less those that change nothing when they are left out."""
        idle = [cause for cause, verdict in self.verdicts.items() if verdict.effect == "none"]
        causes = tuple(cause for cause in step.causes if cause not in idle)
        return replace(step, causes=causes or step.causes)

    @lazy
    def upgrades(self) -> list[Upgrade]:
        """Each release that differs, from the first state that renders."""
        found = []
        for track in self.moved:
            last, steps = track.view(track.end), track.steps
            first = steps[0].before if steps and not last.error else last
            release = track.end.release or track.start.release
            disabled = release is not None and release.disabled
            blame = blame_along(track, self._steps(track))
            numbered = track.end.names_by_revision()
            found.append(
                Upgrade(track.name, first.objects, last.objects, blame, disabled, numbered)
            )
        return found

    @lazy
    def masker(self) -> Masker:
        if self.request.show_secrets:
            return Masker(active=False)
        return Masker(_known_credentials(self.tracks, self.upgrades))

    def _changes(self) -> tuple[list[Change], list[Folded]]:
        changes: list[Change] = []
        folded = []
        if not self.request.releases:
            plugins = not (self.old.states or self.new.states)
            old, new = (
                inventory.application_objects(side, self.profile, plugins=plugins)
                for side in (self.old, self.new)
            )
            changes += changes_between(None, old, new, blame_on(()), self.masker)[0]
        for track, one in zip(self.moved, self.upgrades, strict=True):
            views = [
                track.view(frame) for frame in (track.start, *(leg.frame for leg in track.legs))
            ]
            steps = [Transition(leg.causes, *views[i : i + 2]) for i, leg in enumerate(track.legs)]
            manifests = views[0].manifests, views[-1].manifests, blame_along(track, steps)
            changes += changes_between(track.name, *manifests, self.masker)[0]
            own, counts = changes_between(track.name, one.old, one.new, one.blame, self.masker)
            changes += own
            folded += [Folded(track.name, counts["version"], counts["checksum"])] if counts else []
        return changes, folded

    def _patch(self, cause: Cause) -> PatchReview:
        tracks, verdict = effects.reached(cause, self.moved), self.verdicts[cause]
        changes: list[Change] = []
        for track in tracks:
            for step in self._steps(track):
                if cause in step.causes:
                    sides = step.before.everything, step.after.everything
                    blame = blame_along(track, [step])
                    own = changes_between(track.name, *sides, blame, self.masker)[0]
                    changes += [change for change in own if cause.patch in change.patches]
        return PatchReview(
            source=cause.source or "",
            name=cause.patch or "",
            change=cause.change,
            subject=self.masker.text(cause.subject),
            effect=verdict.effect,
            note=verdict.note,
            releases=tuple(track.name for track in tracks),
            changes=tuple(changes),
        )

    def _unrendered(self, track: Track) -> Iterator[Unrendered]:
        first, last = track.view(track.start), track.view(track.end)
        good = [i for i, leg in enumerate(track.legs) if not track.view(leg.frame).error]
        if first.error:
            causes = track.legs[good[0]].causes if good else ()
            compared = bool(track.steps) and not last.error
            reason = self.masker.text(first.error)
            yield Unrendered(track.name, "old", reason, patches_of(causes), compared)
        if last.error:
            causes = track.legs[good[-1] + 1 if good else 0].causes
            patches = patches_of(causes) if good or not first.error else ()
            yield Unrendered(track.name, "new", self.masker.text(last.error), patches, False)

    def _foresight(self) -> Iterator[Finding | Restart]:
        configuration = upgrade.changed_configuration(self.upgrades)
        rehashed = any(s.states and s.state != s.states.whole for s in (self.old, self.new))
        for one in (*self.upgrades, *self._bystanders(list(configuration))):
            yield from upgrade.immutable_fields(one)
            yield from upgrade.lost_claims(one)
            yield from upgrade.rollouts(one, configuration, rehashed=rehashed)
        if not (self.old.states or self.new.states):
            applications = self.old.workspace.application, self.new.workspace.application
            for chart, finding in upgrade.reused_versions(*applications):
                users = [track.name for track in self.tracks if track.end.packaged == chart]
                if users or not self.request.releases:
                    yield replace(finding, release=users[0] if users else None)

    def _bystanders(self, configuration: list[Key]) -> Iterator[Upgrade]:
        """Releases that are as they were, but name a ConfigMap or Secret that another changes."""
        names = {key.name for key in configuration}
        for track in self.tracks if names else ():
            if not track.legs and track.end.release and track.end.refers_to(names):
                objects = track.view(track.end).objects
                yield Upgrade(
                    track.name, objects, objects, blame_on(()), track.end.release.disabled
                )

    def _stages(self) -> tuple[PlannedRelease, ...]:
        renders = tuple(t.end.render() for t in self.moved if t.view(t.end).objects)
        releases = tuple(rendered.release for rendered in renders)
        app = replace(self.new.app(self.profile), releases=releases, renders=renders)
        return make_plan(app).releases

    def _chart_pairs(self) -> list[inventory.ChartPair]:
        pairs = inventory.pair_charts(self.old, self.new)
        if not self.request.releases:
            return pairs
        used = (frame.packaged for track in self.tracks for frame in (track.start, track.end))
        loaded = (chart.loaded for chart in used if chart and not chart.error)
        names = {part.name for chart in loaded for _, part in with_subcharts(chart)}
        return [pair for pair in pairs if pair.name in names]


def _differ(one: Track, other: Track) -> bool:
    return (one.start.key, one.end.key) != (other.start.key, other.end.key)


def _known_credentials(tracks: Sequence[Track], upgrades: Sequence[Upgrade]) -> set[str]:
    """From the values and the Secrets. The name of an object is none, whatever holds it."""
    known: set[str] = set()
    names: set[str] = set()
    for frame in (frame for track in tracks for frame in (track.start, track.end)):
        known.update(credentials_in(frame.release and frame.release.values.data))
        if frame.packaged and not frame.packaged.error:
            known.update(credentials_in(frame.packaged.defaults))
    for one in upgrades:
        for key, body in (*one.old.items(), *one.new.items()):
            known.update(credentials_of(body) if key.kind == "Secret" else ())
            spec = plain(workloads.pod_spec(body))
            names.update([key.name], (use.name for use in workloads.uses(spec)))
    all_names = " ".join([*names, *(track.name for track in tracks)])
    return {secret for secret in known if secret not in all_names}
