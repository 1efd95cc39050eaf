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
from chartquilt.install.plan import Plan, make_plan
from chartquilt.render.installation import Installation, Rendered
from chartquilt.review import upgrade, versions
from chartquilt.review.attribute import Attribution, blame_on, patches_of
from chartquilt.review.broken import Span
from chartquilt.review.fields import changed_fields
from chartquilt.review.model import Restart
from chartquilt.review.shape import Key
from chartquilt.review.side import Side
from chartquilt.review.track import Track
from chartquilt.review.upgrade import Upgrade
from chartquilt.review.upgrade_findings import upgrade_findings
from chartquilt.review.view import Frame


def upgrade_of(track: Track, span: Span, blame: Attribution) -> Upgrade:
    """One release's objects at the two ends of `span`."""
    old, new = track.view(span.first).objects, track.view(span.last).objects

    def rendered(frame: Frame) -> Rendered | None:
        return frame.render() if frame.packaged and not track.view(frame).error else None

    numbered = track.end.names_by_revision()
    ends = rendered(span.first), rendered(span.last)
    return Upgrade(track.name, old, new, blame, track.disabled, numbered, *ends)


@dataclass(frozen=True)
class Foresight:
    """`tracks` are all the releases that are compared, and `upgrades` those that differ."""

    old: Side
    new: Side
    profile: str | None
    tracks: Sequence[Track]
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
        disabled = [track.name for track in self.tracks if track.disabled]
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
        for track in self.tracks if names else ():
            if not track.legs and track.end.refers_to(names):
                objects = track.view(track.end).objects
                yield Upgrade(track.name, objects, objects, blame_on(()), track.disabled)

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
            users = [t.name for t in self.tracks if t.end.release and t.end.release.chart == chart]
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
