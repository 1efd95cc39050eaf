"""The two things that are compared: a tarball, or a project at some state of its series."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from chartquilt.base import disk
from chartquilt.base.errors import ChartquiltError, UsageError, did_you_mean
from chartquilt.history.project_state import ProjectState
from chartquilt.history.states import States
from chartquilt.outputs.output import Options
from chartquilt.patches.series import Entry
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import find_config
from chartquilt.sources.revision import project_at
from chartquilt.workspace import Workspace

UPSTREAM = "upstream"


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


def open_since(workspace: Workspace, name: str, stack: ExitStack) -> Workspace:
    """Open the tarball or revision that ``--since`` names, with the flags of `workspace`'s build.

    The flags that give a version are left out, as they speak of the new one.
    """
    project = workspace.project
    if _is_tarball(name) or project is None:
        return _open(str(project.file) if project else None, name, stack)
    old = project_at(project.file, name, stack.enter_context(disk.scratch()), flag="--since")
    options = workspace.build.options if workspace.build else Options()
    options = replace(options, version=None, version_file=None, label=None, run_code=False)
    return Workspace(Pipeline(old, options))


def sides_of(opened: Opened, old: str | None, new: str | None) -> tuple[ProjectState, ProjectState]:
    """Return the two sides. ``upstream`` is the first project in `opened`, without its patches."""
    sides = {name: whole_state(name, workspace) for name, workspace in opened.items()}
    project = next((side for side in sides.values() if side.states), None)
    if project:
        sides[UPSTREAM] = project.up_to(UPSTREAM, dict.fromkeys(project.state, 0))
    return sides[UPSTREAM if old is None else old], sides[new]


def sides_around(
    workspace: Workspace, name: str, source: str | None
) -> tuple[ProjectState, ProjectState]:
    """Return the project just before the patch `name`, and just after it."""
    assert workspace.build is not None
    source, entry = _find_patch(workspace.build, name, source)
    side = whole_state(None, workspace)
    index = side.state[source].entries.index(entry)
    before = side.up_to(f"before {entry.name}", {source: index})
    return before, side.up_to("after it", {source: index + 1})


def _find_patch(build: Pipeline, name: str, within: str | None) -> tuple[str, Entry]:
    """Return the source and the patch that `name` means, in the source `within` or in any."""
    if within is not None:
        return within, build.series[build.project.patched_source(within)].named(name)
    matches = {source: series.matching(name) for source, series in build.series.items()}
    found = [(source, entries[0]) for source, entries in matches.items() if len(entries) == 1]
    if len(found) > 1:
        choices = " or ".join(entry.name for _, entry in found)
        sources = " | ".join(source for source, _ in found)
        raise UsageError(f"{name!r} could mean {choices}", next=f"add --source {sources}")
    if found:
        return found[0]
    for entries in matches.values():
        if entries:
            raise UsageError(f"{name!r} could mean {' or '.join(entry.name for entry in entries)}")
    known = [entry.name for series in build.series.values() for entry in series.entries]
    raise UsageError(f"there is no patch {name!r}{did_you_mean(name, known)}")


def _open(config: str | None, name: str | None, stack: ExitStack) -> Workspace:
    """Open the working tree, a tarball or a git revision, whichever `name` is."""
    if name is None:
        return Workspace.open(config)
    if _is_tarball(name):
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
        _ = workspace.application  # Build it here, so that an error can name the revision.
    except ChartquiltError as error:
        if error.file:
            error.details += (f"in revision {name}",)
        raise
    return workspace


def _is_tarball(name: str) -> bool:
    return name.endswith((".tgz", ".tar.gz")) or os.path.isfile(name)


def whole_state(name: str | None, workspace: Workspace) -> ProjectState:
    """Return `workspace` with all its patches, under the `name` that a flag gave it."""
    label = "the working tree" if name is None else os.fsencode(name).decode(errors="replace")
    if workspace.build is None:
        return ProjectState(label, workspace)
    states = States(workspace.build)
    return ProjectState(label, workspace, states, states.whole)
