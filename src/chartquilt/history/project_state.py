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
    """The manifests and values of `workspace`, with the charts that `state` gives.

    Each side of a diff is one of these. A tarball is one too: it has its own charts, and no series.
    """

    label: str
    workspace: Workspace
    states: States | None = None
    """None for a tarball."""
    state: SeriesState = field(default_factory=dict)
    _apps: dict[str | None, Installation] = field(default_factory=dict, repr=False)
    _apps_with: dict[tuple[str | None, int], Installation] = field(default_factory=dict, repr=False)

    @lazy
    def charts(self) -> Charts:
        """The charts of its sources. A tarball has none."""
        if self.states is None:
            return {}
        return self.states.charts(self.state) or {}

    @property
    def is_whole(self) -> bool:
        """Whether its charts are those of `workspace`, with no patch left out."""
        return self.states is None or self.state == self.states.whole

    def app(self, profile: str | None) -> Installation:
        """Return its releases under `profile`. A profile that it does not have adds nothing."""
        if profile not in self.workspace.profiles:
            profile = None
        if profile not in self._apps:
            app = self._apps[profile] = self.workspace.app(profile)
            if app.flux.failures:
                failure = app.flux.failures[0]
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
        """Return `release` with its chart from `charts`, if that may change the CRDs it brings."""
        folder = self.folder_of(release)
        if folder is None or release.chart is None:
            return release
        chart = charts.get(folder)
        if isinstance(chart, Chart) and chart.files == release.chart.files:
            return release
        other = kept_with(chart, package_for_helm) if isinstance(chart, Chart) else None
        if any(one.cached(mentions_crds, bool) for one in (release.chart, other) if one):
            return replace(release, chart=other)
        return release

    def releases(self, profile: str | None) -> dict[str, Release]:
        """Return its releases by name, or by ``namespace/name`` where two share a name."""
        found = self.app(profile).releases
        names = Counter(release.name for release in found)
        return {r.name if names[r.name] == 1 else f"{r.namespace}/{r.name}": r for r in found}

    def folder_of(self, release: Release) -> ChartFolder | None:
        """Return where the release's chart lies in the sources; None if it is from elsewhere."""
        if self.states is None or release.chart is None or release.is_fetched:
            return None
        for chart in self.states.build.charts:
            if release.chart.member == f"charts/{chart.file_name}":
                return chart.source, chart.folder
        return None

    def up_to(self, label: str, counts: dict[str, int]) -> ProjectState:
        """Return the project with only the first patches of some sources, as many as `counts`."""
        state = {
            name: replace(source, entries=source.entries[: counts.get(name)])
            for name, source in self.state.items()
        }
        return replace(self, label=label, state=state)
