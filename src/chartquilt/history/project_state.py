"""An application at one state of its series."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import dataclass, field, replace

from chartquilt.base.errors import ChartquiltError
from chartquilt.base.once import kept_with, lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import package_for_helm
from chartquilt.history.states import ChartFolder, Charts, SeriesState, States
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.template import mentions_crds
from chartquilt.workspace import Workspace


@dataclass(frozen=True)
class ProjectState:
    """One side: the manifests and values of `workspace`, with the charts of `state`."""

    label: str
    workspace: Workspace
    states: States | None = None
    """None for a tarball."""
    state: SeriesState = field(default_factory=dict)
    _apps: dict[str | None, Installation] = field(default_factory=dict, repr=False)
    _apps_with: dict[tuple[str | None, int], Installation] = field(default_factory=dict, repr=False)

    @lazy
    def charts(self) -> Charts:
        return (self.states.charts(self.state) if self.states else None) or {}

    @property
    def is_whole(self) -> bool:
        """Whether its charts are those of `workspace`, with no patch left out."""
        return self.states is None or self.state == self.states.whole

    def app(self, profile: str | None) -> Installation:
        """Its releases under `profile`. One that this side does not have yet adds nothing."""
        profile = profile if profile in self.workspace.profiles else None
        if profile not in self._apps:
            app = self._apps[profile] = self.workspace.app(profile)
            for failure in app.flux.failures:
                raise ChartquiltError(f"{self.label}: {failure.message}", file=failure.member)
        return self._apps[profile]

    def app_with(self, profile: str | None, charts: Charts) -> Installation:
        """Return its releases, where each that may bring CRDs has its chart from `charts`.

        Other releases see those CRDs. Where no such chart differs, this is `app` itself.
        """
        # `States` keeps every `charts` alive, so its id stays its own.
        key = profile, id(charts)
        if not charts:
            return self.app(profile)
        if key not in self._apps_with:
            app = self.app(profile)
            releases = tuple(self._with_crds_of(charts, release) for release in app.releases)
            is_same = all(map(operator.is_, releases, app.releases))
            self._apps_with[key] = app if is_same else replace(app, releases=releases)
        return self._apps_with[key]

    def _with_crds_of(self, charts: Charts, release: Release) -> Release:
        slot = self.slot(release)
        if slot is None or release.chart is None:
            return release
        chart = charts.get(slot)
        if isinstance(chart, Chart) and chart.files == release.chart.files:
            return release
        other = kept_with(chart, package_for_helm) if isinstance(chart, Chart) else None
        if any(one.cached(mentions_crds, bool) for one in (release.chart, other) if one):
            return replace(release, chart=other)
        return release

    def releases(self, profile: str | None) -> dict[str, Release]:
        """Its releases by name; by ``namespace/name`` where two share one."""
        found = self.app(profile).releases
        names = Counter(release.name for release in found)
        return {r.name if names[r.name] == 1 else f"{r.namespace}/{r.name}": r for r in found}

    def slot(self, release: Release) -> ChartFolder | None:
        """Where the release's chart lies in the sources; None if it comes from elsewhere."""
        member = release.chart.member if release.chart and not release.is_fetched else None
        charts = self.states.build.charts if self.states else ()
        return next(
            ((c.source, c.folder) for c in charts if member == f"charts/{c.file_name}"), None
        )

    def up_to(self, label: str, counts: dict[str, int]) -> ProjectState:
        """The same side with only the first patches of the sources in `counts`."""
        state = {
            name: replace(stack, entries=stack.entries[: counts.get(name)])
            for name, stack in self.state.items()
        }
        return replace(self, label=label, state=state)
