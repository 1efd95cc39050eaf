"""Compare two sides: render what differs, name each change's cause, and foresee the upgrade."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from chartquilt.base import cache, parallel
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.charts.packaged import with_subcharts
from chartquilt.history import effects
from chartquilt.history.blame import blame_along, blame_on, patches_of
from chartquilt.history.broken import ComparedStates, compared_states
from chartquilt.history.causes import Cause, series_steps
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep, render_states
from chartquilt.history.release_state import ReleaseState
from chartquilt.kube import workloads
from chartquilt.kube.shape import plain
from chartquilt.render.release import require_releases
from chartquilt.render.secrets import manifest_credentials
from chartquilt.review import inventory
from chartquilt.review.changes import changes_between
from chartquilt.review.foresight import Foresight, upgrade_of
from chartquilt.review.mask import Masker, credentials_in, credentials_of, mask_error
from chartquilt.review.model import BOTH_SIDES, NOT_COMPARED, Change, Folded, Review, Unrendered
from chartquilt.review.patch_reviews import PatchReviews
from chartquilt.review.side import open_workspaces, sides_around, sides_of
from chartquilt.review.upgrade import Upgrade
from chartquilt.yaml.data import dig_text


@dataclass(frozen=True)
class DiffRequest:
    """The flags of ``diff``."""

    old: str | None = None
    new: str | None = None
    patch: str | None = None
    releases: Sequence[str] = ()
    profile: str | None = None
    files: bool = False
    show_secrets: bool = False
    source: str | None = None
    server: bool = False


def review(config: str | None, request: DiffRequest) -> Review:
    """Compare the two sides that `request` names. `config` is a task's ``--config``."""
    try:
        return _review(config, request)
    except ChartquiltError as error:
        if not request.show_secrets:
            raise mask_error(error) from None
        error.masked = True
        raise


def _review(config: str | None, request: DiffRequest) -> Review:
    if request.source is not None and request.patch is None:
        raise UsageError("--source goes only with --patch")
    if request.patch is not None and (request.old is not None or request.new is not None):
        raise UsageError("--patch chooses both sides, and goes with neither --old nor --new")
    with ExitStack() as stack:
        opened = open_workspaces(config, request.old, request.new, stack)

        def compare() -> Review:
            if request.patch is None:
                old, new = sides_of(opened, request.old, request.new)
            else:
                old, new = sides_around(opened[None], request.patch, request.source)
            return _Comparison(old, new, request).review()

        # The server's verdicts have a cache of their own, which knows the server's version.
        projects = (one.project for one in opened.values() if one.project)
        if request.server or any(project.config.checks.server for project in projects):
            return compare()
        inputs = [(one.application.digest, one.key(), one.gaps) for one in opened.values()]
        names = ascii(replace(request, releases=tuple(request.releases)))
        return cache.memo(cache.key("review", names, inputs), Review, compare)


class _Comparison:
    def __init__(self, old: ProjectState, new: ProjectState, request: DiffRequest) -> None:
        self.old, self.new, self.request = old, new, request
        self.profile = request.profile
        self.profiles = tuple(dict.fromkeys((*old.workspace.profiles, *new.workspace.profiles)))
        if self.profile is not None and self.profile not in self.profiles:
            hint = did_you_mean(self.profile, self.profiles)
            raise UsageError(f"there is no profile {self.profile!r}{hint}")
        self.names = list(new.releases(self.profile) | old.releases(self.profile))
        require_releases(request.releases, self.names)
        self.route = series_steps(old, new)
        self.histories = self._histories(self.profile)
        self.moved = [history for history in self.histories if history.steps]

    def review(self) -> Review:
        render_states(self.moved)
        changes, folded = self._changes()
        future = Foresight(self.old, self.new, self.profile, self.histories, self.upgrades)
        findings = future.findings(server=self.request.server, all=not self.request.releases)
        pairs = self._chart_pairs()
        causes = [stop.cause for stop in self.route]
        files = inventory.file_changes(pairs, causes, self.masker) if self.request.files else ()
        changed = {one.release or "" for one in changes} | {one.release for one in folded}
        by_patch = PatchReviews(self.new, self.moved, self.steps, self.verdicts, self.masker)
        skipped = (one for s in (self.old, self.new) for one in s.app(self.profile).flux.skipped)
        application = self.new.workspace.application
        return Review(
            application=dig_text(application.metadata, "app_name") or application.name,
            old=self.old.label,
            new=self.new.label,
            profile=self.profile,
            changes=tuple(changes),
            findings=tuple(replace(f, message=self.masker.text(f.message)) for f in findings),
            restarts=future.restarts,
            unrendered=tuple(
                one for history in self.histories for one in self._unrendered(history)
            ),
            folded=tuple(folded),
            charts=tuple(inventory.chart_bumps(pairs)),
            images=tuple(inventory.image_bumps(self.upgrades)),
            patches=tuple(by_patch.patches()),
            files=tuple(files),
            order=tuple(inventory.install_order(self.old, self.new, self.profile, changed)),
            stages=future.plan.releases,
            waits=tuple(link for link in future.plan.edges if link.via != "dependsOn"),
            unchecked=tuple(dict.fromkeys(self.masker.text(one.message) for one in skipped)),
            idle_sources=tuple(by_patch.idle_sources()),
        )

    def _histories(self, profile: str | None) -> list[ReleaseHistory]:
        names = [name for name in self.names if name in (self.request.releases or self.names)]
        return [ReleaseHistory(name, self.old, self.new, self.route, profile) for name in names]

    @lazy
    def spans(self) -> dict[str, ComparedStates]:
        found = parallel.in_threads(compared_states, self.moved, "comparing releases", extra=1)
        return {history.name: span for history, span in zip(self.moved, found, strict=True)}

    @lazy
    def verdicts(self) -> dict[Cause, effects.Verdict]:
        causes = [stop.cause for stop in self.route if stop.cause.patch]
        causes = [c for c in causes if not self.request.releases or effects.reached(c, self.moved)]
        others = [
            [
                t
                for t, own in zip(self._histories(name), self.histories, strict=True)
                if _differ(t, own)
            ]
            for name in (None, *self.profiles)
            if causes and name != self.profile
        ]
        seen = {t.name: effects.seen_in(t, self.spans[t.name].steps) for t in self.moved}
        return effects.judge_all(causes, self.moved, others, seen)

    @lazy
    def steps(self) -> dict[str, list[RenderedStep]]:
        """By release: its steps, and what patches do to it that shows only at the series' end."""
        late = [cause for cause, verdict in self.verdicts.items() if verdict.indirect]
        found = {}
        for history in self.moved:
            span = self.spans[history.name]
            own = [cause for cause in late if history.index_of(cause) and not span.note]
            more = (step for cause in own for step in effects.steps_left_out(cause, history))
            steps = [*map(self._narrowed, span.steps), *(s for s in more if not s.before.error)]
            found[history.name] = sorted(
                steps, key=lambda step: step.causes[-1].position or len(self.route)
            )
        return found

    def _narrowed(self, step: RenderedStep) -> RenderedStep:
        """A run of patches, less those that have no effect anywhere."""
        idle = [c for c in step.causes if c in self.verdicts and self.verdicts[c].effect == "none"]
        causes = tuple(cause for cause in step.causes if cause not in idle)
        return replace(step, causes=causes or step.causes)

    @lazy
    def upgrades(self) -> list[Upgrade]:
        """Each release that differs, from the first state that renders."""
        return [
            upgrade_of(
                history, self.spans[history.name], blame_along(history, self.steps[history.name])
            )
            for history in self.moved
        ]

    @lazy
    def masker(self) -> Masker:
        if self.request.show_secrets:
            return Masker(active=False)
        apps = [side.app(self.profile) for side in (self.old, self.new)]
        given = [str(one) for app in apps for _, one in manifest_credentials(app.flux, app.target)]
        return Masker(_known_credentials(self.histories, self.upgrades, given))

    def _changes(self) -> tuple[list[Change], list[Folded]]:
        changes: list[Change] = []
        folded = []
        if not self.request.releases and self.new.workspace.output.writes_manifests:
            plugins = bool(self.old.states) == bool(self.new.states)
            old, new = (
                inventory.application_objects(side, self.profile, plugins=plugins)
                for side in (self.old, self.new)
            )
            changes += changes_between(None, old, new, blame_on(()), self.masker)[0]
        compare = partial(self._changes_of, self.masker)
        pairs = zip(self.moved, self.upgrades, strict=True)
        found = parallel.in_processes(compare, pairs, "comparing objects")
        for history, (own, counts) in zip(self.moved, found, strict=True):
            changes += own
            folded += (
                [Folded(history.name, counts["version"], counts["checksum"])] if counts else []
            )
        return changes, folded

    def _changes_of(
        self, masker: Masker, release: tuple[ReleaseHistory, Upgrade]
    ) -> tuple[list[Change], Counter[str]]:
        history, upgrade = release
        views = [history.rendered(state) for state in history.states]
        steps = [
            RenderedStep(leg.causes, views[i], views[i + 1]) for i, leg in enumerate(history.steps)
        ]
        manifests = views[0].manifests, views[-1].manifests, blame_along(history, steps)
        written = filter(self._is_written, changes_between(history.name, *manifests, masker)[0])
        own, counts = changes_between(history.name, upgrade.old, upgrade.new, upgrade.blame, masker)
        return [*written, *own], counts

    def _is_written(self, change: Change) -> bool:
        """An output without manifests has HelmReleases only so that it can be rendered."""
        is_release = change.object.startswith("HelmRelease/")
        return self.new.workspace.output.writes_manifests or not is_release

    def _unrendered(self, history: ReleaseHistory) -> Iterator[Unrendered]:
        # Nothing is known of a chart that is not at hand, so it is not known to be the same.
        if isinstance(missing := history.end.chart, str) and history.start.chart == missing:
            yield Unrendered(
                history.name,
                "old" if history.gap else "new",
                self.masker.text(missing),
                (),
                False,
                NOT_COMPARED if history.gap else BOTH_SIDES,
                _lacks_chart(history.end),
            )
            return
        if not history.steps:
            return
        first, last, span = (
            history.rendered(history.start),
            history.rendered(history.end),
            self.spans[history.name],
        )
        good = [i for i, leg in enumerate(history.steps) if not history.rendered(leg.state).error]
        compared = bool(span.note or (span.steps and not last.error))
        if first.error:
            patches = patches_of(history.steps[good[0]].causes if good else ())
            reason = self.masker.text(first.error)
            yield Unrendered(
                history.name,
                "old",
                reason,
                patches,
                compared,
                span.note,
                _lacks_chart(history.start),
            )
        if last.error:
            causes = history.steps[good[-1] + 1 if good else 0].causes
            patches = patches_of(causes) if good or not first.error else ()
            reason = self.masker.text(last.error)
            yield Unrendered(
                history.name, "new", reason, patches, compared, span.note, _lacks_chart(history.end)
            )

    def _chart_pairs(self) -> list[inventory.ChartPair]:
        # A chart that one side does not have at hand has neither come nor gone.
        releases = (r for side in (self.old, self.new) for r in side.app(self.profile).releases)
        absent = {release.chart_name for release in releases if release.unavailable}
        pairs = inventory.pair_charts(self.old, self.new)
        pairs = [pair for pair in pairs if (pair.old and pair.new) or pair.name not in absent]
        if not self.request.releases:
            return pairs
        used = (
            state.packaged for history in self.histories for state in (history.start, history.end)
        )
        loaded = (chart.loaded for chart in used if chart and not chart.error)
        names = {part.name for chart in loaded for _, part in with_subcharts(chart)}
        return [pair for pair in pairs if pair.name in names]


def _lacks_chart(state: ReleaseState) -> bool:
    return state.release is not None and bool(state.release.unavailable)


def _differ(one: ReleaseHistory, other: ReleaseHistory) -> bool:
    return (one.start.key, one.end.key) != (other.start.key, other.end.key)


def _known_credentials(
    histories: Sequence[ReleaseHistory], upgrades: Sequence[Upgrade], given: Sequence[str]
) -> set[str]:
    """The credentials in the values and the Secrets. An object's name is never one."""
    known = set(given)
    names: set[str] = set()
    for state in (state for history in histories for state in (history.start, history.end)):
        known.update(credentials_in(state.release and state.release.values.data))
        if state.packaged and not state.packaged.error:
            known.update(credentials_in(state.packaged.defaults))
    for one in upgrades:
        for key, body in (*one.old.items(), *one.new.items()):
            known.update(credentials_of(body) if key.kind == "Secret" else ())
            spec = plain(workloads.pod_spec(body))
            names.update([key.name], (use.name for use in workloads.uses(spec)))
    all_names = " ".join([*names, *(history.name for history in histories)])
    return {secret for secret in known if secret not in all_names}
