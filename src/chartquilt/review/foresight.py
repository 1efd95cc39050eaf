"""What the upgrade from the old side to the new will do: its findings, restarts and order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache as remembered
from itertools import pairwise

from chartquilt.base import progress
from chartquilt.base.once import lazy
from chartquilt.charts.packaged import PackagedChart
from chartquilt.checks.findings import Finding, Place, UpgradeFinding
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.run import run_upgrade_checks
from chartquilt.checks.severity import adjusted, require_known_rules, severities
from chartquilt.history.blame import Attribution, FieldStep, blame_along, patches_of
from chartquilt.history.broken import ComparedStates
from chartquilt.history.causes import Cause
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory, RenderedStep
from chartquilt.history.release_state import ReleaseState
from chartquilt.history.upgrading import Upgrader
from chartquilt.install.plan import Plan, make_plan
from chartquilt.install.rollouts import changed_configuration, rollouts
from chartquilt.install.upgrade import (
    ChangedField,
    Publication,
    ReleaseUpgrade,
    Upgrade,
    manifest_upgrade,
)
from chartquilt.kube.apis import Object
from chartquilt.kube.fields import changed_fields
from chartquilt.kube.shape import FieldPath, Key
from chartquilt.render.installation import Installation, Rendered
from chartquilt.review.model import Restart
from chartquilt.rules import rules_with


@dataclass(frozen=True, eq=False)
class BlamedUpgrade(ReleaseUpgrade):
    """The upgrade of one release, with the way to find the causes of each changed field."""

    blame: Attribution = field(kw_only=True)
    breaking: tuple[Cause, ...] = field(default=(), kw_only=True)
    """The causes of `failure`."""

    def causes(self, key: Key, path: FieldPath) -> list[Cause]:
        """Return the patches and other edits that changed one field."""
        return [cause for step in self.blame(key, path) for cause in step.causes]


def upgrade_of(
    history: ReleaseHistory, compared: ComparedStates, blame: Attribution
) -> BlamedUpgrade:
    """Return one release's objects at the two ends of `compared`."""

    def render(state: ReleaseState) -> Rendered | None:
        return state.render() if state.packaged and not history.rendered(state).error else None

    return BlamedUpgrade(
        history.name,
        history.rendered(compared.first).objects,
        history.rendered(compared.last).objects,
        disabled=history.disabled,
        before=render(compared.first),
        after=render(compared.last),
        blame=blame,
    )


def as_helm_upgrades(
    upgrade: BlamedUpgrade,
    history: ReleaseHistory,
    compared: ComparedStates,
    cluster: Callable[[], list[Object]],
) -> BlamedUpgrade:
    """Return `upgrade`, whose new side is rendered as an install, with it rendered as an upgrade.

    `cluster` gives the objects of the old version.
    """
    before, after = upgrade.before, upgrade.after
    if (
        not before
        or not after
        or upgrade.reinstall_cause
        or compared.first.key == compared.last.key
    ):
        return upgrade
    if before.release.disabled and not after.release.disabled:
        return upgrade
    upgraded = Upgrader(compared.first, cluster).upgraded
    last = upgraded(compared.last)
    if last is compared.last:
        return replace(upgrade, drawn_anew=last.drawn_anew())

    @remembered
    def steps() -> list[RenderedStep]:
        states = [history.rendered(upgraded(one)) for one in history.states]
        pairs = zip(history.steps, pairwise(states), strict=True)
        return [RenderedStep(step.causes, *pair) for step, pair in pairs]

    def blame(key: Key, path: FieldPath) -> list[FieldStep]:
        if found := upgrade.blame(key, path):
            return found
        good = [one for one in steps() if not one.before.error and not one.after.error]
        return blame_along(history, good)(key, path)

    rendered = last.render()
    if not rendered.error:
        new = history.rendered(last).objects
        return replace(upgrade, new=new, after=rendered, blame=blame, drawn_anew=last.drawn_anew())
    if rendered.unchecked:
        progress.warn(f"the upgrade of {history.name} is checked as an install: {rendered.error}")
        return upgrade
    breaking = [one.causes for one in steps() if one.after.error and not one.before.error]
    return replace(upgrade, failure=rendered, breaking=breaking[-1] if breaking else ())


@dataclass(frozen=True)
class Foresight:
    """`histories` are all the releases that are compared, and `upgrades` those that differ."""

    old: ProjectState
    new: ProjectState
    profile: str | None
    histories: Sequence[ReleaseHistory]
    upgrades: Sequence[BlamedUpgrade]
    server: bool
    """Whether ``--server`` was given."""

    @property
    def restarts(self) -> tuple[Restart, ...]:
        """The workloads whose pods the upgrade replaces."""
        return tuple(
            Restart(one.release.release, one.key.namespace, one.key.label, one.reason)
            for one in rollouts(self._upgrade)
            if one.reason
        )

    @lazy
    def plan(self) -> Plan:
        """The install order within the releases that differ, on the new side."""
        renders = tuple(one.after for one in self.upgrades if one.after and one.new)
        releases = tuple(rendered.release for rendered in renders)
        return make_plan(replace(self.new.app(self.profile), releases=releases, renders=renders))

    def findings(self, *, all: bool) -> list[Finding]:
        """Run the upgrade's rules. `all` keeps findings on charts that no compared release uses."""
        workspace = self.new.workspace
        rules = rules_with(workspace.output.rules())
        require_known_rules(workspace.project, rules)
        chosen = severities(workspace.project)
        disabled = [history.name for history in self.histories if history.disabled]
        findings = []
        for one in run_upgrade_checks(self._upgrade, rules):
            if one.chart is None and not all and not self._is_compared(one.finding.release):
                continue
            if one.chart is None:
                findings += adjusted([self._located(self._attributed(one))], chosen, disabled)
            elif (user := self._first_user(one.chart)) or all:
                # A chart is uploaded whether or not its release is disabled.
                findings += adjusted([replace(one.finding, release=user)], chosen, ())
        return [replace(finding, profile=self.profile) for finding in findings]

    @lazy
    def _upgrade(self) -> Upgrade:
        project = self.new.workspace.project
        server = self.server or bool(project and project.config.checks.server)
        old = _with_renders(self.old.app(self.profile), [one.before for one in self.upgrades])
        new = _with_renders(self.new.app(self.profile), [one.after for one in self.upgrades])
        return Upgrade(
            old,
            replace(new, server=server),
            compared=self.upgrades,
            unchanged=list(self._unchanged_readers()),
            rehashed=not (self.old.is_whole and self.new.is_whole),
            publication=self._publication(),
        )

    def _unchanged_readers(self) -> Iterator[ReleaseUpgrade]:
        """Yield the releases that stay, but name a ConfigMap or Secret that another changes."""
        manifests = manifest_upgrade(self.old.app(self.profile), self.new.app(self.profile))
        names = {key.name for key in changed_configuration([*self.upgrades, manifests])}
        if not names:
            return
        for history in self.histories:
            if not history.steps and history.end.refers_to(names):
                objects = history.rendered(history.end).objects
                yield ReleaseUpgrade(history.name, objects, objects, history.disabled)

    def _attributed(self, found: UpgradeFinding) -> Finding:
        """Return the finding with the source and the patches that made its changes."""
        changes = self._changes_to(found.finding) if found.changes is None else found.changes
        releases = {one.release: one for one in self.upgrades}
        causes = []
        for change in changes:
            causes += releases[change.release].causes(change.key, change.path)
        if found.finding.rule == "render":
            causes += [cause for one in self._upgrades_of(found.finding) for cause in one.breaking]
        in_order = sorted(causes, key=lambda cause: cause.position)
        if found.changes is None:
            causes = in_order
        source = next((cause.source for cause in causes if cause.patch), None)
        files = [cause.new.file for cause in in_order if cause.new]
        edit = found.finding.edit or (Place(files[-1]) if files else None)
        return replace(found.finding, source=source, patches=patches_of(in_order), edit=edit)

    def _upgrades_of(self, finding: Finding) -> list[BlamedUpgrade]:
        return [one for one in self.upgrades if one.release.rpartition("/")[2] == finding.release]

    def _changes_to(self, finding: Finding) -> Iterator[ChangedField]:
        """Yield every changed field of the finding's object."""
        for one in self._upgrades_of(finding):
            for key, path in changed_fields(one.old, one.new):
                if key.label == finding.object:
                    yield ChangedField(one.release, key, path)

    def _located(self, finding: Finding) -> Finding:
        """The finding with its file and line. Only a whole series has the lines of the project."""
        workspace = self.new.workspace
        if not finding.locations or not self.new.is_whole:
            return replace(finding, locations=())
        provenance = workspace.build.provenance if workspace.build else None
        traced = trace_to_source(finding, workspace.application, provenance)
        if not finding.patches or not set(finding.patches).isdisjoint(traced.patches or ()):
            return replace(traced, patches=finding.patches or traced.patches)
        return replace(traced, patches=finding.patches, edit=finding.edit or traced.edit)

    def _publication(self) -> Publication | None:
        """Return what the old side is, if it is a tarball or a whole revision."""
        if not self.old.states and self.new.is_whole:
            return Publication(is_between_tarballs=not self.new.states)
        is_revision = self.old.workspace is not self.new.workspace
        if is_revision and self.old.is_whole and self.new.is_whole:
            return Publication(self.old.label)
        return None

    def _is_compared(self, release: str | None) -> bool:
        return any(release in (one.name, one.name.rpartition("/")[2]) for one in self.histories)

    def _first_user(self, chart: PackagedChart) -> str | None:
        """Return the first of the compared releases that installs `chart`."""
        for history in self.histories:
            if history.end.release and history.end.release.chart == chart:
                return history.name
        return None


def _with_renders(app: Installation, renders: Sequence[Rendered | None]) -> Installation:
    """`app` with these renders, whose releases take the place of its own."""
    known = {(one.release.namespace, one.release.name): one for one in renders if one}
    releases = tuple(
        known[key].release if (key := (own.namespace, own.name)) in known else own
        for own in app.releases
    )
    return replace(app, releases=releases, renders=tuple(known.values()))
