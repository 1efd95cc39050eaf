"""The two things that are compared: a tarball, or a project at some state of its series."""

from __future__ import annotations

import operator
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.once import kept_with, lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import package_for_helm
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import find_config
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.render.template import mentions_crds
from chartquilt.review.states import Charts, SeriesState, Slot, States
from chartquilt.sources.revision import project_at
from chartquilt.workspace import Workspace

UPSTREAM = "upstream"


@dataclass(frozen=True)
class Side:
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

    def slot(self, release: Release) -> Slot | None:
        """Where the release's chart lies in the sources; None if it comes from elsewhere."""
        member = release.chart.member if release.chart and not release.is_fetched else None
        charts = self.states.build.charts if self.states else ()
        return next(
            ((c.source, c.folder) for c in charts if member == f"charts/{c.file_name}"), None
        )

    def up_to(self, label: str, counts: dict[str, int]) -> Side:
        """The same side with only the first patches of the sources in `counts`."""
        state = {
            name: replace(stack, entries=stack.entries[: counts.get(name)])
            for name, stack in self.state.items()
        }
        return replace(self, label=label, state=state)


Opened = Mapping[str | None, Workspace]
"""What ``--old`` and ``--new`` name. None stands for the working tree."""


def open_workspaces(
    config: str | None, old: str | None, new: str | None, stack: ExitStack
) -> Opened:
    """Read the inputs of both sides. `stack` keeps a revision's files while they are needed."""
    named = [UPSTREAM if old is None else old, new]
    opened = {name: _open(config, name, stack) for name in named if name != UPSTREAM}
    if UPSTREAM in named and not any(workspace.build for workspace in opened.values()):
        opened[None] = _open(config, None, stack)
    return opened


def sides_of(opened: Opened, old: str | None, new: str | None) -> tuple[Side, Side]:
    """The two sides. ``upstream`` is the first project among `opened`, without its patches."""
    sides = {name: _side(name, workspace) for name, workspace in opened.items()}
    for base in [side for side in sides.values() if side.states][:1]:
        sides[UPSTREAM] = base.up_to(UPSTREAM, dict.fromkeys(base.state, 0))
    return sides[UPSTREAM if old is None else old], sides[new]


def sides_around(workspace: Workspace, name: str, source: str | None) -> tuple[Side, Side]:
    """The series just before the patch `name`, and just after it."""
    assert workspace.build is not None
    source, entry = _find_patch(workspace.build, name, source)
    side = _side(None, workspace)
    index = side.state[source].entries.index(entry)
    before = side.up_to(f"before {entry.name}", {source: index})
    return before, side.up_to("after it", {source: index + 1})


def _find_patch(build: Pipeline, name: str, within: str | None) -> tuple[str, Entry]:
    if within is not None:
        return within, build.series[build.project.patched_source(within)].named(name)
    found, errors = [], []
    for source, series in build.series.items():
        try:
            found.append((source, series.named(name)))
        except UsageError as error:
            errors += [error] if "could mean" in error.message else []
    if len(found) > 1:
        choices = " or ".join(entry.name for _, entry in found)
        sources = " | ".join(source for source, _ in found)
        raise UsageError(f"{name!r} could mean {choices}", next=f"add --source {sources}")
    if not found:
        known = [entry.name for series in build.series.values() for entry in series.entries]
        raise (errors or [UsageError(f"there is no patch {name!r}{did_you_mean(name, known)}")])[0]
    return found[0]


def _open(config: str | None, name: str | None, stack: ExitStack) -> Workspace:
    if name is None:
        return Workspace.open(config)
    if name.endswith((".tgz", ".tar.gz")) or os.path.isfile(name):
        workspace = Workspace.open(config, name)
        if not workspace.application.manifests:
            problem = "not an application tarball: it has no fluxcd-manifests/"
            raise ChartquiltError(problem, file=name)
        return workspace
    file = find_config(config)
    if file is None:
        raise UsageError(
            f"there is no tarball {name}, and no project that it could be a revision of"
        )
    try:
        workspace = Workspace(Pipeline(project_at(file, name, stack.enter_context(disk.scratch()))))
        _ = workspace.application
    except ChartquiltError as error:
        error.details += (f"in revision {name}",) if error.file else ()
        raise
    return workspace


def _side(name: str | None, workspace: Workspace) -> Side:
    label = "the working tree" if name is None else os.fsencode(name).decode(errors="replace")
    if workspace.build is None:
        return Side(label, workspace)
    states = States(workspace.build)
    return Side(label, workspace, states, states.whole)
