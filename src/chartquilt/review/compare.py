"""Compare two sides, and gather all that a review shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from chartquilt.base import cache, parallel, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.mask import mask_error
from chartquilt.charts.packaged import with_subcharts
from chartquilt.checks.findings import Finding
from chartquilt.checks.installed import installed_rules
from chartquilt.history.blame import blame_along, blame_on, patches_of
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import ReleaseState
from chartquilt.masking.masker import Masker
from chartquilt.review import inventory
from chartquilt.review.changes import changes_between
from chartquilt.review.comparison import Comparison
from chartquilt.review.foresight import BlamedUpgrade
from chartquilt.review.gate import findings_of_review
from chartquilt.review.model import BOTH_SIDES, NOT_COMPARED, Change, Folded, Review, Unrendered
from chartquilt.review.patch_lines import with_patch_lines
from chartquilt.review.patch_reviews import PatchReviews
from chartquilt.review.sides import open_workspaces, sides_around, sides_of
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
    patch_lines: bool = False


def review(config: str | None, request: DiffRequest) -> Review:
    """Compare the two sides that `request` names. `config` is a task's ``--config``."""
    with settings.override():  # This begins a run, with its masker, unless one is under way.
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
            comparison = Comparison(
                old,
                new,
                request.profile,
                request.releases,
                server=request.server,
                show_secrets=request.show_secrets,
            )
            findings = findings_of_review(comparison, validates=request.patch is None)
            result = _Reviewer(comparison, request).review(findings)
            if not (request.patch_lines and new.workspace.build):
                return result
            app = replace(new.app(request.profile), provenance=new.workspace.build.provenance)
            return with_patch_lines(result, app, comparison.masker)

        # The server's verdicts have a cache of their own, which knows the server's version.
        projects = (one.project for one in opened.values() if one.project)
        has_server = request.server or any(project.config.checks.server for project in projects)
        if has_server or installed_rules():
            return compare()
        inputs = [(one.application.digest, one.key(), one.gaps) for one in opened.values()]
        names = ascii(replace(request, releases=tuple(request.releases)))
        return cache.memo(cache.key("review", names, inputs), Review, compare)


class _Reviewer:
    """Turns a comparison into a review."""

    def __init__(self, comparison: Comparison, request: DiffRequest) -> None:
        self.comparison, self.request = comparison, request
        self.old, self.new, self.profile = comparison.old, comparison.new, comparison.profile
        self.histories, self.changed_histories = comparison.histories, comparison.changed_histories
        self.upgrades, self.masker = comparison.upgrades, comparison.masker

    def review(self, findings: Sequence[Finding]) -> Review:
        changes, folded = self._changes()
        future = self.comparison.future
        pairs = self._chart_pairs()
        causes = [step.cause for step in self.comparison.series_steps]
        files = inventory.file_changes(pairs, causes, self.masker) if self.request.files else ()
        changed = {one.release or "" for one in changes} | {one.release for one in folded}
        by_patch = PatchReviews(
            self.new,
            self.changed_histories,
            self.comparison.steps,
            self.comparison.verdicts,
            self.masker,
        )
        skipped = (one for s in (self.old, self.new) for one in s.app(self.profile).flux.skipped)
        application = self.new.workspace.application
        return Review(
            application=dig_text(application.metadata, "app_name") or application.name,
            old=self.old.label,
            new=self.new.label,
            profile=self.profile,
            changes=tuple(changes),
            findings=tuple(findings),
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

    def _changes(self) -> tuple[list[Change], list[Folded]]:
        """Return the changes to the application's own objects, and then to each release's."""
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
        pairs = zip(self.changed_histories, self.upgrades, strict=True)
        found = parallel.in_processes(compare, pairs, "comparing objects")
        for history, (own, counts) in zip(self.changed_histories, found, strict=True):
            changes += own
            if counts:
                folded.append(Folded(history.name, counts["version"], counts["checksum"]))
        return changes, folded

    def _changes_of(
        self, masker: Masker, release: tuple[ReleaseHistory, BlamedUpgrade]
    ) -> tuple[list[Change], Counter[str]]:
        """Return the changes to one release's manifests and objects, and what was folded."""
        history, upgrade = release
        rendered = [history.rendered(state) for state in history.states]
        steps = [
            RenderedStep(step.causes, rendered[i], rendered[i + 1])
            for i, step in enumerate(history.steps)
        ]
        manifests = rendered[0].manifests, rendered[-1].manifests, blame_along(history, steps)
        written = filter(self._is_written, changes_between(history.name, *manifests, masker)[0])
        own, counts = changes_between(history.name, upgrade.old, upgrade.new, upgrade.blame, masker)
        return [*written, *own], counts

    def _is_written(self, change: Change) -> bool:
        """Return False for a HelmRelease that exists only so that its chart can be rendered."""
        is_release = change.object.startswith("HelmRelease/")
        return self.new.workspace.output.writes_manifests or not is_release

    def _unrendered(self, history: ReleaseHistory) -> Iterator[Unrendered]:
        """Yield each side on which the release does not render, with the patches that matter."""
        missing = history.end.chart
        if isinstance(missing, str) and history.start.chart == missing:
            # Nothing is known of a chart that is not at hand, so it is not known to be the same.
            yield Unrendered(
                history.name,
                side="old" if history.gap else "new",
                reason=self.masker.text(missing),
                patches=(),
                compared=False,
                note=NOT_COMPARED if history.gap else BOTH_SIDES,
                unchecked=_lacks_chart(history.end),
            )
            return
        if not history.steps:
            return
        old_error = history.rendered(history.start).error
        new_error = history.rendered(history.end).error
        note, rendered_steps = (
            self.comparison.compared[history.name].note,
            self.comparison.compared[history.name].steps,
        )
        is_compared = bool(note or (rendered_steps and not new_error))
        good = [index for index, step in enumerate(history.steps) if history.renders(step.state)]
        if old_error:
            mending = patches_of(history.steps[good[0]].causes) if good else ()
            reason, unchecked = self.masker.text(old_error), _lacks_chart(history.start)
            yield Unrendered(history.name, "old", reason, mending, is_compared, note, unchecked)
        if new_error:
            if good:
                breaking = patches_of(history.steps[good[-1] + 1].causes)
            else:
                breaking = () if old_error else patches_of(history.steps[0].causes)
            reason, unchecked = self.masker.text(new_error), _lacks_chart(history.end)
            yield Unrendered(history.name, "new", reason, breaking, is_compared, note, unchecked)

    def _chart_pairs(self) -> list[inventory.ChartPair]:
        """Return the charts of both sides; with ``--release``, only those of these releases."""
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
