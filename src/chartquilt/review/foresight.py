"""What the upgrade from the old side to the new will do: its findings, restarts and order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chartquilt.base.once import lazy
from chartquilt.checks.findings import Finding
from chartquilt.checks.provenance import trace_to_source
from chartquilt.checks.registry import rules_with
from chartquilt.checks.severity import adjusted, severities
from chartquilt.checks.upgrade_order import upgrade_findings as order_findings
from chartquilt.history.blame import Attribution, blame_on, patches_of
from chartquilt.history.broken import ComparedStates
from chartquilt.history.project_state import ProjectState
from chartquilt.history.release_history import ReleaseHistory
from chartquilt.history.release_state import ReleaseState
from chartquilt.install.plan import Plan, make_plan
from chartquilt.kube.fields import changed_fields
from chartquilt.kube.shape import Key
from chartquilt.render.installation import Installation, Rendered
from chartquilt.review import upgrade, versions
from chartquilt.review.model import Restart
from chartquilt.review.upgrade import Upgrade
from chartquilt.review.upgrade_findings import upgrade_findings


def upgrade_of(history: ReleaseHistory, compared: ComparedStates, blame: Attribution) -> Upgrade:
    """One release's objects at the two ends of `compared`."""
    old, new = history.rendered(compared.first).objects, history.rendered(compared.last).objects

    def rendered(state: ReleaseState) -> Rendered | None:
        return state.render() if state.packaged and not history.rendered(state).error else None

    numbered = history.end.names_by_revision()
    ends = rendered(compared.first), rendered(compared.last)
    return Upgrade(history.name, old, new, blame, history.disabled, numbered, *ends)


@dataclass(frozen=True)
class Foresight:
    """`histories` are all the releases that are compared, and `upgrades` those that differ."""

    old: ProjectState
    new: ProjectState
    profile: str | None
    histories: Sequence[ReleaseHistory]
    upgrades: Sequence[Upgrade]

    @property
    def restarts(self) -> tuple[Restart, ...]:
        return tuple(one for one in self._rollouts if isinstance(one, Restart))

    @lazy
    def plan(self) -> Plan:
        """The install order within the releases that differ, on the new side."""
        renders = tuple(one.after for one in self.upgrades if one.after and one.new)
        releases = tuple(rendered.release for rendered in renders)
        return make_plan(replace(self.new.app(self.profile), releases=releases, renders=renders))

    def findings(self, *, server: bool, all: bool) -> list[Finding]:
        """`all` adds those about charts that no compared release uses."""
        workspace = self.new.workspace
        server = server or bool(workspace.project and workspace.project.config.checks.server)
        apps = self.old.app(self.profile), self.new.app(self.profile)
        found = upgrade_findings(self.upgrades, *apps, server=server)
        found += [one for one in self._rollouts if isinstance(one, Finding)]
        if self.upgrades:
            old = _with_renders(apps[0], [one.before for one in self.upgrades])
            new = _with_renders(apps[1], [one.after for one in self.upgrades])
            found += map(self._attributed, order_findings(old, new))
        chosen = severities(workspace.project, [r.id for r in rules_with(workspace.output.rules())])
        disabled = [history.name for history in self.histories if history.disabled]
        found = adjusted(map(self._located, found), chosen, disabled)
        found += adjusted(self._reused_versions(all=all), chosen, ())
        return [replace(finding, profile=self.profile) for finding in found]

    @lazy
    def _rollouts(self) -> list[Restart | Finding]:
        configuration = upgrade.changed_configuration(list(self.upgrades))
        rehashed = not (self.old.is_whole and self.new.is_whole)
        return [
            found
            for one in (*self.upgrades, *self._bystanders(list(configuration)))
            for found in upgrade.rollouts(one, configuration, rehashed=rehashed)
        ]

    def _bystanders(self, configuration: list[Key]) -> Iterator[Upgrade]:
        """Releases that are as they were, but name a ConfigMap or Secret that another changes."""
        names = {key.name for key in configuration}
        for history in self.histories if names else ():
            if not history.steps and history.end.refers_to(names):
                objects = history.rendered(history.end).objects
                yield Upgrade(history.name, objects, objects, blame_on(()), history.disabled)

    def _attributed(self, finding: Finding) -> Finding:
        """The finding with the patches that changed its object."""
        causes = [
            cause
            for one in self.upgrades
            if one.release.rpartition("/")[2] == finding.release
            for key, path in changed_fields(one.old, one.new)
            if key.label == finding.object
            for cause in one.causes(key, [path])
        ]
        causes.sort(key=lambda cause: cause.position)
        source = next((cause.source for cause in causes if cause.patch), None)
        return replace(finding, source=source, patches=patches_of(causes))

    def _located(self, finding: Finding) -> Finding:
        """The finding with its file and line. Only a whole series has the lines of the project."""
        workspace = self.new.workspace
        if not finding.locations or not self.new.is_whole:
            return replace(finding, locations=())
        provenance = workspace.build.provenance if workspace.build else None
        traced = trace_to_source(finding, workspace.application, provenance)
        return replace(traced, patches=finding.patches or traced.patches)

    def _reused_versions(self, *, all: bool) -> Iterator[Finding]:
        old, new = self.old.workspace.application, self.new.workspace.application
        if not (self.old.states or self.new.states):
            reused = versions.reused_versions(old, new)
        elif (
            self.old.workspace is not self.new.workspace and self.old.is_whole and self.new.is_whole
        ):
            reused = versions.unchanged_versions(old, new, self.old.label)
        else:
            return
        for chart, finding in reused:
            users = [
                t.name for t in self.histories if t.end.release and t.end.release.chart == chart
            ]
            if users or all:
                yield replace(finding, release=users[0] if users else None)


def _with_renders(app: Installation, renders: Sequence[Rendered | None]) -> Installation:
    """`app` with these renders, whose releases take the place of its own."""
    known = {(one.release.namespace, one.release.name): one for one in renders if one}
    releases = tuple(
        known[key].release if (key := (own.namespace, own.name)) in known else own
        for own in app.releases
    )
    return replace(app, releases=releases, renders=tuple(known.values()))
