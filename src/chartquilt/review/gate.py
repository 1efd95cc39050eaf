"""The verdict on a change: the findings that its old side did not have, and those of the upgrade.

``validate --since`` and ``build-helm-charts --since`` fail on it, and ``diff`` leads with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from chartquilt.base import mask, progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.base.text import count
from chartquilt.charts.chart import SourcePath
from chartquilt.charts.packaged import all_files
from chartquilt.checks.findings import Finding, Report
from chartquilt.checks.run import with_upgrade_findings
from chartquilt.checks.schedule import identity
from chartquilt.checks.severity import adjusted, severities
from chartquilt.checks.since import without_known
from chartquilt.coverage.lines import PatchedFiles
from chartquilt.history.culprits import with_culprits
from chartquilt.history.project_state import ProjectState
from chartquilt.review.comparison import Comparison
from chartquilt.review.sides import open_since, whole_state
from chartquilt.sources.revision import BeforeProjectError
from chartquilt.workspace import Workspace


def report_since(
    workspace: Workspace,
    name: str,
    *,
    strict: bool,
    server: bool,
    explore: bool,
    keeps_errors: bool = False,
) -> Report:
    """Return the verdict on the change from the tarball or revision `name` to `workspace`.

    With `keeps_errors`, an error stands though the old side had it too.
    """
    new = whole_state(None, workspace)
    with ExitStack() as stack:
        old = _built(workspace, name, stack)
        if isinstance(old, ChartquiltError):
            report = workspace.report(strict=strict, server=server, explore=explore)
            message = f"every finding is new and no upgrade is checked, as {name} does not build: "
            unchecked = [_not_checked(message + old.message)]
            return _with_findings(with_culprits(workspace, report), unchecked, workspace)
        report = _new_findings(old, new, server=server, explore=explore, keeps_errors=keeps_errors)
        # Flux applies nothing of manifests that do not build, and validation has said so.
        if not workspace.app().flux.failures:
            comparison = Comparison(old, new, server=server)
            report = _with_upgrades(report, _under_each_profile(comparison))
            report = _with_findings(report, list(_unchecked(comparison)), workspace)
    return replace(report, strict=strict)


def _built(workspace: Workspace, name: str, stack: ExitStack) -> ProjectState | ChartquiltError:
    """Return the old side, or why it does not build. A `name` that means nothing raises."""
    try:
        earlier = open_since(workspace, name, stack)
    except BeforeProjectError as error:
        return error
    try:
        old = whole_state(name, earlier)
        old.app(None)
    except ChartquiltError as error:
        return error
    return old


def findings_of_review(comparison: Comparison, *, validates: bool) -> list[Finding]:
    """Return the findings that a diff leads with.

    Between two whole versions, they are those of `report_since`. Against the unpatched charts, they
    are those of the upgrade, and those of validation that are laid to a patch. Without
    `validates`, they are the upgrade's alone.
    """
    old, new = comparison.old, comparison.new
    comparisons = [comparison]
    if not validates:
        report = Report(new.workspace.application.name, ())
    elif old.workspace is not new.workspace and old.is_whole and new.is_whole:
        if old.workspace.key() == new.workspace.key() and not old.workspace.gaps:
            return []
        report = _new_findings(old, new, server=comparison.server, explore=False)
        if comparison.profile is None:
            comparisons = _under_each_profile(comparison)
        report = _with_findings(report, list(_unchecked(comparison)), new.workspace)
    else:
        report = _findings_of_patches(comparison)
    wanted = [
        one
        for one in report.findings
        if comparison.profile is None or one.profile in (None, comparison.profile)
        if not comparison.releases or any(_names(one, name) for name in comparison.releases)
    ]
    return list(_with_upgrades(replace(report, findings=tuple(wanted)), comparisons).findings)


def _names(finding: Finding, release: str) -> bool:
    return release.rpartition("/")[2] == finding.release


def _new_findings(
    old: ProjectState, new: ProjectState, *, server: bool, explore: bool, keeps_errors: bool = False
) -> Report:
    """Validate `new`, exploring its changed templates, and leave out what `old` had too."""
    files = frozenset(_changed_templates(old.workspace, new.workspace))
    report = new.workspace.report(server=server, explore=explore, explored_files=files)
    if not report.findings:
        return report
    if not any(one.scenario for one in report.findings):
        files = frozenset()
    before = _known_findings(old.workspace, files, server=server, explore=explore)
    if keeps_errors:
        before = replace(
            before, findings=tuple(f for f in before.findings if f.severity != "error")
        )
    fresh = without_known(report, before)
    if known := len(report.findings) - len(fresh.findings):
        progress.say(f"left out: {count(known, 'finding')} that {old.label} had too")
    return with_culprits(new.workspace, fresh)


def _known_findings(
    old: Workspace, files: frozenset[SourcePath], *, server: bool, explore: bool
) -> Report:
    """Return the report of `old`, less the findings that may come from files that only stand in."""
    if old.build is None:  # Nothing tells which lines of a tarball are patched.
        explore, files = False, frozenset()
    report = old.report(server=server, explore=explore, explored_files=files)
    if not old.gaps:
        return report
    for gap in old.gaps:
        progress.warn(f"{gap.reason}, so all findings that depend on it count as new")
    releases = old.app().releases
    known = {r.name for r in releases} - {r.name for r in releases if old.gap_of(r)}
    return replace(report, findings=tuple(f for f in report.findings if f.release in known))


def _changed_templates(old: Workspace, new: Workspace) -> Iterator[SourcePath]:
    """Yield each patched template of `new` that the same chart of `old` does not have just so."""
    if new.build is None:
        return
    patched = PatchedFiles(new.build.provenance)
    earlier = {one.name: one for one in old.application.charts if not one.error}
    for chart in new.application.charts:
        twin = earlier.get(chart.name)
        if twin and twin.digest == chart.digest:
            continue
        for path, origin in patched.touched(chart).items():
            if not twin or all_files(twin.loaded).get(path) != all_files(chart.loaded).get(path):
                yield origin


def _findings_of_patches(comparison: Comparison) -> Report:
    """Validate the whole series, and keep what is laid to the patches that the new side gains."""
    workspace = comparison.new.workspace
    gained = {step.cause.new.name for step in comparison.series_steps if step.cause.new}
    if not gained:
        return Report(workspace.application.name, ())
    report = with_culprits(workspace, workspace.report(server=comparison.server))
    own = (one for one in report.findings if gained.intersection(one.patches or ()))
    return replace(report, findings=tuple(own))


def _under_each_profile(plain: Comparison) -> list[Comparison]:
    others = [
        Comparison(
            plain.old,
            plain.new,
            profile,
            plain.releases,
            server=plain.server,
            show_secrets=plain.show_secrets,
        )
        for profile in plain.new.workspace.profiles
    ]
    return [plain, *others]


def _with_upgrades(report: Report, comparisons: Sequence[Comparison]) -> Report:
    """Add the findings of each upgrade. One that the first has is not repeated for a profile."""
    first, *others = (one.upgrade_findings() for one in comparisons)
    known = set(map(identity, first))
    findings = first + [one for found in others for one in found if identity(one) not in known]
    workspace = comparisons[0].new.workspace
    return with_upgrade_findings(report, findings, workspace.rules(), workspace.project)


def _with_findings(report: Report, findings: Sequence[Finding], workspace: Workspace) -> Report:
    """Add findings of the gate's own, under the project's severities and waivers."""
    findings = adjusted(findings, severities(workspace.project), ())
    return with_upgrade_findings(report, findings, workspace.rules(), workspace.project)


def _not_checked(message: str, release: str | None = None) -> Finding:
    return Finding(mask.message(message), "not-checked", "warning", release=release)


def _unchecked(comparison: Comparison) -> Iterator[Finding]:
    """Warn of each changed release whose old or new objects are not known.

    One that the change breaks has an error already.
    """
    for history in comparison.changed_histories:
        reason: str | None = history.gap
        if not reason and history.end.release is None:
            continue  # The rule `deleted` says what it does not know of an uninstall.
        if not reason and history.renders(history.end):
            reason = history.rendered(history.start).error
        elif not reason and history.end.release and history.end.release.unavailable:
            reason = history.end.release.unavailable
        if reason:
            headline = comparison.masker.text(reason).partition("\n")[0]
            message = f"the upgrade of {history.name} is not checked: {headline}"
            yield _not_checked(message, history.name.rpartition("/")[2])
