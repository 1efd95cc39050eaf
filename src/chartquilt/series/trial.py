"""Build and render the project with a tree in place of one source, to try a merge."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.tree import Tree
from chartquilt.patches.apply import Step
from chartquilt.pipeline import Pipeline
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.series.merge import FileMerge, Outcome
from chartquilt.sources.load import Sources
from chartquilt.workspace import Workspace
from chartquilt.yaml.data import spell_path


@dataclass(frozen=True)
class RenderFault:
    """A release that does not render, or a key that it renders twice."""

    release: str
    """It is empty where the project does not even build."""
    duplicate: str = ""
    message: str = field(default="", compare=False)


def following_versions(app: Installation) -> Installation:
    """Return `app`, in which a release whose chart version is gone has the chart of that name.

    A new upstream mostly has new versions, and the manifests follow only after the rebase.
    """

    def follow(release: Release) -> Release:
        named = [chart for chart in app.application.charts if chart.name == release.chart_name]
        is_behind = release.chart is None and not release.unavailable and len(named) == 1
        return replace(release, chart=named[0]) if is_behind else release

    return replace(app, releases=tuple(map(follow, app.releases)))


class Trial:
    """The project, built and rendered with other files for one source."""

    def __init__(self, project: Project, source: str) -> None:
        self.project, self.source = project, source
        self._sources = Sources(project)
        self._apps: dict[tuple[str, str | None], Installation] = {}
        self._warned = False

    @property
    def profiles(self) -> tuple[str | None, ...]:
        """None for the plain values, and then each profile that adds to them."""
        config = self.project.config
        return (None, *(name for name in config.profiles if name != config.target.profile))

    def workspace(self, tree: Tree) -> Workspace:
        """The project with `tree` as the patched source."""
        return Workspace(Pipeline(self.project, trees={self.source: tree}, sources=self._sources))

    def app(self, tree: Tree, profile: str | None = None) -> Installation:
        """Return the releases with `tree` as the patched source, not yet rendered."""
        key = tree.digest, profile
        app = self._apps.get(key)
        if app is None:
            app = following_versions(self.workspace(tree).app(profile))
            # Each holds all the charts, so only the last few are kept. Other threads may be
            # reading the dictionary, so it is replaced and not changed.
            latest = list(self._apps.items())[-3 * len(self.profiles) :]
            self._apps = dict([*latest, (key, app)])
        return app

    def rendered(
        self, tree: Tree, only: Collection[str] | None = None, profile: str | None = None
    ) -> Installation:
        """Render the releases `only`, or all, with random values fixed so that results compare."""
        app = self.app(tree, profile)
        names = [release.name for release in app.releases if only is None or release.name in only]
        return render_app(app, names, fixed=True)

    def faults(self, tree: Tree, among: Collection[RenderFault] | None = None) -> set[RenderFault]:
        """Return every fault of `tree`, or only those of the releases that `among` are about."""
        try:
            app = self.rendered(tree, None if among is None else {f.release for f in among})
        except ChartquiltError as error:
            return {
                RenderFault("", message=f"the project does not build: {str(error).splitlines()[0]}")
            }
        faults = set()
        for rendered in app.renders:
            name = rendered.release.name
            if rendered.error and not rendered.unchecked:
                cause = " ".join(rendered.error.split())[:300]
                faults.add(RenderFault(name, message=f"release {name} does not render: {cause}"))
            for resource in rendered.resources:
                for path in resource.duplicates:
                    key = f"{spell_path(path)} in {resource.label}"
                    message = (
                        f"release {name} has the duplicate key {key}, from {resource.template}"
                    )
                    faults.add(RenderFault(name, key, message))
        return faults

    def new_faults(self, tree: Tree, *others: Tree) -> set[RenderFault]:
        """Return the faults of `tree` that none of `others` has."""
        faults = self.faults(tree)
        unbuilt = next((fault for fault in faults if not fault.release), None)
        for other in others:
            if faults:
                faults -= self.faults(other, faults)
        if unbuilt and not faults and not self._warned:
            self._warned = True
            progress.warn(f"the merges are not rendered, as {unbuilt.message}")
        return faults

    def new_duplicates(self, tree: Tree, *others: Tree) -> list[str]:
        """Describe each key that `tree` renders twice and none of `others` does."""
        return sorted(fault.message for fault in self.new_faults(tree, *others) if fault.duplicate)

    def doubt_breaking(self, outcomes: list[Outcome], steps: Sequence[Step]) -> list[Outcome]:
        """Make a conflict of each merge that brings a fault which the old series lacked.

        `steps` are the same patches on the old upstream. Only the last merge without a conflict
        is rendered in full, and the patch behind each of its faults is found by bisection.
        """
        last = max((i for i, outcome in enumerate(outcomes) if not outcome.conflicts), default=-1)
        # Only a patch that merged a file can be at fault.
        merged = [i for i in range(last + 1) if any(map(_was_merged, outcomes[i].files))]
        if not merged:
            return outcomes
        trees = [outcome.tree() for outcome in outcomes[: last + 1]]
        outcomes = list(outcomes)
        for fault in self.new_faults(trees[last], steps[last].after, outcomes[0].onto):
            position = bisect_left(merged, True, key=lambda i: self._shows(trees[i], fault))
            if position == len(merged):
                continue
            index = merged[position]
            if not outcomes[index].conflicts and not self._shows(outcomes[index].onto, fault):
                outcomes[index] = _doubted(outcomes[index], fault)
        return outcomes

    def _shows(self, tree: Tree, fault: RenderFault) -> bool:
        return fault in self.faults(tree, [fault])


def _was_merged(file: FileMerge) -> bool:
    """Return whether both upstream and the patch changed the file."""
    return file.upstream not in (file.base, file.result)


def _doubted(outcome: Outcome, fault: RenderFault) -> Outcome:
    """Put the merged files that the fault names in conflict, or all if it names none."""
    merged = list(filter(_was_merged, outcome.files))
    named = [f for f in merged if "/".join(f.path.split("/")[-2:]) in fault.message] or merged
    reason = f"the merge is doubtful: {fault.message}"
    return replace(
        outcome, files=tuple(f.doubted(reason) if f in named else f for f in outcome.files)
    )
