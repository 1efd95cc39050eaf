"""Lay each finding to the patch that caused it, by checking the states of the series.

- A fault that the charts have without any patch is upstream's, and names no patch.
- Otherwise, a faulty line or default that a patch wrote is that patch's, unless the fault was there
  before it. Then it belongs to the last patch that brought it in.
- Otherwise it is the patch with which the finding first appears. That is found by halving the
  series: first with only the release's own chart changing, which takes one render for each state,
  and then with all charts.

Where a state cannot be judged, as when the release does not render there, no patch is named.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache as remembered

from chartquilt.base import cache, parallel, progress
from chartquilt.base.once import lazy
from chartquilt.charts.chart import Chart
from chartquilt.charts.packaged import PackagedChart, package
from chartquilt.checks.findings import Finding, Place, Report, Waived
from chartquilt.checks.provenance import home_of
from chartquilt.checks.schedule import run_rule
from chartquilt.coverage.scenario import render_with
from chartquilt.history.faults import Faults, is_about
from chartquilt.history.states import ChartFolder, States
from chartquilt.patches.apply import Step
from chartquilt.render.installation import Installation, render_app
from chartquilt.render.release import Release
from chartquilt.workspace import Workspace


def with_culprits(workspace: Workspace, report: Report, *, errors_only: bool = False) -> Report:
    """Return `report` with each finding's patches checked against the states of the series."""
    build = workspace.build
    if build is None or not any(series.entries for series in build.series.values()):
        return report
    everything = [*report.findings, *(one.finding for one in report.waived)]
    wanted = list(report.findings if errors_only else everything)
    wanted = [one for one in wanted if one.severity == "error" or not errors_only]
    if not wanted:
        return report

    def search() -> list[Finding]:
        with progress.stage("finding patches"):
            return _Search(workspace).culprits(wanted)

    laid = cache.memo(workspace.key("culprits", wanted), list[Finding], search)
    by_identity = {id(old): new for old, new in zip(wanted, laid, strict=True)}
    findings = (by_identity.get(id(one), one) for one in report.findings)
    return replace(
        report,
        # Exploring is about what the patches bring.
        findings=tuple(one for one in findings if not (one.scenario and one.upstream)),
        waived=tuple(
            Waived(by_identity.get(id(one.finding), one.finding), one.reason)
            for one in report.waived
        ),
    )


@dataclass(frozen=True)
class _Patch:
    """One patch among those of all sources, and how many of each source's are applied with it."""

    source: str
    step: Step
    counts: tuple[int, ...]


@dataclass(frozen=True)
class _State:
    """The charts with the first `counts` patches of each source; with `only`, just that one."""

    counts: tuple[int, ...]
    only: ChartFolder | None = None


class _Search:
    def __init__(self, workspace: Workspace) -> None:
        assert workspace.build is not None
        self.workspace, self.build = workspace, workspace.build
        self.states = States(self.build)
        self.rules = {rule.id: rule for rule in workspace.rules()}
        self.charts = {f"charts/{chart.file_name}": chart for chart in self.build.charts}
        self.unpatched = tuple(0 for _ in self.build.patched)
        self.patched = tuple(len(one.steps) for one in self.build.patched.values())
        self.patches = list(self._all_patches())
        self._finished = remembered(self._render_finished)
        self._app_at = remembered(self._render_at)
        self._findings_at = remembered(self._check_at)

    def culprits(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return `findings`, each with the patch that caused it or marked as upstream's."""
        done = dict(enumerate(findings))
        suspects = {index: one for index, one in done.items() if self._may_have_culprit(one)}
        for index, finding in list(suspects.items()):
            if not finding.scenario and self._is_upstream_s(finding, self._deciding(finding)):
                done[index] = self._as_upstream_s(suspects.pop(index))
        laid = parallel.in_processes(self._with_culprit, suspects.values(), "finding patches")
        return list((done | dict(zip(suspects, laid, strict=True))).values())

    def _may_have_culprit(self, finding: Finding) -> bool:
        rule = self.rules.get(finding.rule)
        in_chart = any(one.path for one in finding.locations)
        if rule is None or finding.cause or not (in_chart or (finding.release and rule.renders)):
            return False
        # A faulty value that the project sets itself is no patch's doing, whoever prints it.
        is_own_value = bool(finding.path) and not in_chart
        return not (is_own_value and rule.blames_line)

    def _deciding(self, finding: Finding) -> ChartFolder | None:
        """Return the one chart whose patches can bear on `finding`; None if any chart's can."""
        chart = self._chart_of(finding) if finding.release else None
        if chart and self.rules[finding.rule].per_release and not self._patches_crds:
            return chart.source, chart.folder
        return None

    @lazy
    def _patches_crds(self) -> bool:
        """Whether a patch touches a chart that has a CRD, with or without the patches."""
        for chart in self.build.charts:
            upstream = self.build.patched[chart.source].upstream.under(chart.folder)
            files = *chart.files.values(), *upstream.values()
            has_crds = any(b"CustomResourceDefinition" in file.data for file in files)
            if has_crds and any(_reaches(patch, chart) for patch in self.patches):
                return True
        return False

    def _is_upstream_s(self, finding: Finding, only: ChartFolder | None) -> bool:
        state = _State(self.unpatched, only)
        if finding.patches and self.rules[finding.rule].blames_line:
            return self._has_all_alike(finding, state)
        return bool(self._appears(finding, state))

    def _with_culprit(self, finding: Finding) -> Finding:
        chart = self._chart_of(finding)
        folder = (chart.source, chart.folder) if chart else None
        if finding.scenario and self._is_upstream_s(finding, folder):
            return self._as_upstream_s(finding)
        if finding.patches and self.rules[finding.rule].blames_line and finding.line:
            return self._with_writer(finding, chart) if chart else finding
        if chart and self._appears(finding, _State(self.unpatched, folder)) is not True:
            patches = [patch for patch in self.patches if _reaches(patch, chart)]
            culprit = self._first_with(finding, patches, folder)
        else:
            culprit = self._first_with(finding, self.patches, None)
        return self._laid_to(finding, culprit) if culprit else finding

    def _with_writer(self, finding: Finding, chart: Chart) -> Finding:
        """Return `finding`, laid to an earlier patch if the one that wrote its line found it so."""
        folder = chart.source, chart.folder
        patches = [patch for patch in self.patches if _reaches(patch, chart)]
        states = [_State(self.unpatched, folder), *(_State(one.counts, folder) for one in patches)]
        named = [(finding.source, name) for name in finding.patches or ()]
        names = [(patch.source, patch.step.entry.name) for patch in patches]
        index = next((index for index, name in enumerate(names) if name in named), 0)
        if not index or not self._has_all_alike(finding, states[index]):
            return finding
        while index and self._has_all_alike(finding, states[index]):
            index -= 1
        if self._appears(finding, states[index]) is False:
            return self._laid_to(finding, patches[index])
        return replace(finding, patches=(), edit=None)

    def _first_with(
        self, finding: Finding, patches: Sequence[_Patch], only: ChartFolder | None
    ) -> _Patch | None:
        """Return the one of `patches` before which `finding` is absent, and with which it is."""
        states = [_State(self.unpatched, only), *(_State(one.counts, only) for one in patches)]
        index = bisect_left(states, True, 1, key=lambda one: bool(self._appears(finding, one)))
        if index == len(states) or self._appears(finding, states[index - 1]) is not False:
            return None
        return patches[index - 1]

    def _appears(self, finding: Finding, state: _State) -> bool | None:
        """Return whether `state` has the fault of `finding`; None if it cannot be judged."""
        times = self._times(finding, state)
        return None if times is None else times > 0

    def _has_all_alike(self, finding: Finding, state: _State) -> bool:
        """Return whether `state` has the fault of `finding` as often as the whole series has it.

        Two items of a list may have the same fault from different hands.
        """
        times = self._times(finding, state)
        return bool(times and times >= (self._times(finding, _State(self.patched)) or 0))

    def _times(self, finding: Finding, state: _State) -> int | None:
        """Return how often `state` has the fault of `finding`; None if it cannot be judged."""
        app, finished = self._app_at(finding.profile, state), self._finished(finding.profile)
        if app is None:
            return None
        if finding.scenario:
            own = next(one for one in app.releases if is_about(finding, one))
            rendered = replace(render_with(app, own, finding.scenario), request=None)
            rule, renders = self.rules[finding.rule], [rendered]
            if rule.id == "server" or (rule.id != "render" and not rule.blames_line):
                others = [one for one in app.renders if not is_about(finding, one.release)]
                renders = [*others, rendered]
            releases = tuple(one.release for one in renders)
            app = replace(app, releases=releases, renders=tuple(renders))
            found = Faults(run_rule(rule, replace(app, server=rule.id == "server")), app)
        elif finding.lacks and (failed := _failing(app) - _failing(finished) - {finding.release}):
            # A release that does not render yet makes nothing. Its finished render stands in, or
            # the rule would hold back every need that it might meet.
            pairs = zip(app.renders, finished.renders, strict=True)
            renders = [last if last.release.name in failed else one for one, last in pairs]
            app = replace(app, renders=tuple(replace(one, request=None) for one in renders))
            found = Faults(run_rule(self.rules[finding.rule], app), app)
        else:
            found = self._findings_at(finding.profile, state, finding.rule)
        if times := found.times(finding, finished):
            return times
        # A release that does not render hides its own faults, and those between releases.
        failing = _failing(app) - _failing(finished)
        if self.rules[finding.rule].blames_line:
            failing &= {finding.release}
        return None if failing and finding.rule != "render" else 0

    def _all_patches(self) -> Iterator[_Patch]:
        counts = list(self.unpatched)
        for index, (source, patched) in enumerate(self.build.patched.items()):
            for step in patched.steps:
                counts[index] += 1
                yield _Patch(source, step, tuple(counts))

    def _render_finished(self, profile: str | None) -> Installation:
        return render_app(self.workspace.app(profile))

    def _render_at(self, profile: str | None, state: _State) -> Installation | None:
        """Return the application with the charts of `state`, or None where one cannot be had."""
        whole = self.states.whole.items()
        charts = self.states.charts(
            {
                name: replace(source, entries=source.entries[:count])
                for (name, source), count in zip(whole, state.counts, strict=True)
            }
        )
        finished = self._finished(profile)
        earlier: dict[str, PackagedChart | None] = {}
        for member, chart in self.charts.items():
            folder = chart.source, chart.folder
            then = (charts or {}).get(folder) if state.only in (None, folder) else chart
            if isinstance(then, str):
                return None
            if then is None or then.files != chart.files:
                earlier[member] = package(then, member) if then else None
        return _with_charts(finished, earlier)

    def _check_at(self, profile: str | None, state: _State, rule: str) -> Faults:
        app = self._app_at(profile, state)
        assert app is not None
        app = replace(app, server=rule == "server", platform=self.workspace.output.platform(app))
        return Faults(run_rule(self.rules[rule], app), app)

    def _chart_of(self, finding: Finding) -> Chart | None:
        releases = self._finished(finding.profile).releases
        members = [one.chart.member for one in releases if one.chart and is_about(finding, one)]
        members += [one.member for one in finding.locations if one.path]
        return self.charts.get(members[0]) if members else None

    def _as_upstream_s(self, finding: Finding) -> Finding:
        if finding.patches is None:  # It lies in a file of the project, where no patch is named.
            return finding
        return replace(finding, patches=(), upstream=True)

    def _laid_to(self, finding: Finding, patch: _Patch) -> Finding:
        """Return `finding` with `patch` as its cause, and with that patch's line to edit."""
        entry, application = patch.step.entry, self.workspace.application
        places = [one for location in finding.locations for one in (location, *location.callers)]
        homes = [home_of(place, application, self.build.provenance) for place in places]
        laid = replace(finding, patches=(entry.name,))
        for home in homes:
            if home.patches == laid.patches and home.source == patch.source:
                place = {key: getattr(home, key) for key in ("source", "file", "line", "edit")}
                return replace(laid, **place)
        if not any(one.path for one in finding.locations):
            return laid  # The project's own line stays the one to edit.
        return replace(laid, edit=Place(entry.file, _nearest_hunk(patch, finding, homes)))


def _with_charts(app: Installation, charts: dict[str, PackagedChart | None]) -> Installation:
    """Return `app` rendered with `charts` in place of those members; None takes one away.

    No render of it can be traced, so a rule finds no lines there and takes no time over them.
    """

    def changed(release: Release) -> Release:
        if release.chart is None or release.chart.member not in charts:
            return release
        return replace(release, chart=charts[release.chart.member])

    packaged = (charts.get(one.member, one) for one in app.application.charts)
    application = replace(app.application, charts=tuple(filter(None, packaged)))
    releases = tuple(map(changed, app.releases))
    stale = [new.label for new, old in zip(releases, app.releases, strict=True) if new is not old]
    result = replace(app, application=application, releases=releases)
    fresh = {one.release.label: one for one in render_app(result, stale).renders}
    renders = (fresh.get(one.release.label, one) for one in app.renders)
    return replace(result, renders=tuple(replace(one, request=None) for one in renders))


def _failing(app: Installation) -> set[str | None]:
    """Return the releases that have their chart and do not render."""
    return {one.release.name for one in app.renders if one.error and one.release.chart}


def _reaches(patch: _Patch, chart: Chart) -> bool:
    """Return whether a patch touches a file that lies, or once lay, in the chart or a subchart."""
    folder = f"{chart.folder}/".removeprefix("/")
    if patch.source == chart.source and any(p.startswith(folder) for p in patch.step.touched):
        return True
    is_copied = any((patch.source, path) in chart.origins for path in patch.step.touched)
    return is_copied or any(_reaches(patch, subchart) for subchart in chart.subcharts.values())


def _nearest_hunk(patch: _Patch, finding: Finding, homes: Sequence[Finding]) -> int | None:
    """Return a line that the patch adds or removes, where none of them is the finding's own.

    It is the one with most words of the message, and else the first in one of the finding's files.
    Where nothing sets one of several hunks apart, there is none.
    """
    files = {home.file for home in homes}
    said = finding.message.partition("\n")[0].partition("; did you mean")[0]
    words = set(re.findall(r"[\w.-]{3,}", said))
    words |= {word.rpartition(".")[2] for word in words}  # A template spells a field, not its path.
    ranked = []
    for change in patch.step.changes:
        for placed in change.placed:
            for sign, text, number in placed.hunk.lines:
                if sign != " ":
                    shared = len(words.intersection(re.findall(r"[\w.-]{3,}", text)))
                    ranked.append((shared, change.path in files, -number))
    hunks = sum(len(change.placed) for change in patch.step.changes)
    return -max(ranked)[2] if ranked and (hunks == 1 or any(max(ranked)[:2])) else None
