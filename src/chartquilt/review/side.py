"""The two things that are compared: a tarball, or a project at some state of its series."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.base.once import lazy
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import Project, find_config, load_project
from chartquilt.render.installation import Installation
from chartquilt.render.release import Release
from chartquilt.review.states import Charts, SeriesState, Slot, States
from chartquilt.sources.revision import project_at
from chartquilt.workspace import Workspace

UPSTREAM = "upstream"


@dataclass(frozen=True)
class Side:
    """The manifests and values are always those of `workspace`; the charts are those of `state`."""

    label: str
    workspace: Workspace
    states: States | None = None
    """None for a tarball."""
    state: SeriesState = field(default_factory=dict)
    _apps: dict[str | None, Installation] = field(default_factory=dict, repr=False)

    @lazy
    def charts(self) -> Charts:
        return (self.states.charts(self.state) if self.states else None) or {}

    def app(self, profile: str | None) -> Installation:
        """A profile that this side does not have yet adds nothing."""
        profile = profile if profile in self.workspace.profiles else None
        if profile not in self._apps:
            app = self._apps[profile] = self.workspace.app(profile)
            for failure in app.flux.failures:
                raise ChartquiltError(f"{self.label}: {failure.message}", file=failure.member)
        return self._apps[profile]

    def releases(self, profile: str | None) -> dict[str, Release]:
        """By name; by ``namespace/name`` where two share one."""
        found = self.app(profile).releases
        names = Counter(release.name for release in found)
        return {r.name if names[r.name] == 1 else f"{r.namespace}/{r.name}": r for r in found}

    def slot(self, release: Release) -> Slot | None:
        member = release.chart.member if release.chart else None
        charts = self.states.build.charts if self.states else ()
        return next(
            ((c.source, c.folder) for c in charts if member == f"charts/{c.file_name}"), None
        )

    def up_to(self, label: str, counts: dict[str, int]) -> Side:
        """With only the first patches of the sources in `counts`."""
        state = {
            name: replace(stack, entries=stack.entries[: counts.get(name)])
            for name, stack in self.state.items()
        }
        return replace(self, label=label, state=state)


def open_sides(
    config: str | None, old: str | None, new: str | None, stack: ExitStack
) -> tuple[Side, Side]:
    """`stack` keeps the files of a revision for as long as they are needed."""
    named = [UPSTREAM if old is None else old, new]
    sides = {name: _open(config, name, stack) for name in named if name != UPSTREAM}
    if UPSTREAM in named:
        base = next((s for s in sides.values() if s.states), None) or _open(config, None, stack)
        sides[UPSTREAM] = base.up_to(UPSTREAM, dict.fromkeys(base.state, 0))
    return sides[named[0]], sides[named[1]]


def around_patch(config: str | None, name: str, source: str | None) -> tuple[Side, Side]:
    """The series just before the patch `name`, and just after it."""
    side = _of_project("the working tree", load_project(config))
    assert side.states is not None
    source, entry = _find_patch(side.states.build, name, source)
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


def _open(config: str | None, name: str | None, stack: ExitStack) -> Side:
    if name is None:
        return _of_project("the working tree", load_project(config))
    if name.endswith((".tgz", ".tar.gz")) or os.path.isfile(name):
        return _of_tarball(config, name)
    file = find_config(config)
    if file is None:
        raise UsageError(
            f"there is no tarball {name}, and no project that it could be a revision of"
        )
    try:
        return _of_project(name, project_at(file, name, stack.enter_context(disk.scratch())))
    except ChartquiltError as error:
        error.details += (f"in revision {name}",) if error.file else ()
        raise


def _of_tarball(config: str | None, name: str) -> Side:
    workspace = Workspace.open(config, name)
    if not workspace.application.manifests:
        raise ChartquiltError("not an application tarball: it has no fluxcd-manifests/", file=name)
    return Side(os.fsencode(name).decode(errors="replace"), workspace)


def _of_project(label: str, project: Project) -> Side:
    states = States(Pipeline(project))
    return Side(label, Workspace(states.build), states, states.whole)
