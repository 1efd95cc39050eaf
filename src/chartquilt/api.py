"""chartquilt for Python callers. docs/python.md describes it.

The first argument of each function is the path of chartquilt.yaml, and the keyword arguments are
the task's flags. Nothing is printed, every failure is a `ChartquiltError`, and calls may run in
several threads at once. Each function imports its stage when it is called, to keep a start short.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from chartquilt.base import mask, progress, settings
from chartquilt.base.errors import ChartquiltError, UsageError
from chartquilt.base.paths import shown
from chartquilt.checks.findings import Finding, Place, Report
from chartquilt.checks.rule import rule
from chartquilt.running import RunFlags, running

if TYPE_CHECKING:
    from chartquilt.checks.about import about_object
    from chartquilt.install.plan import Plan
    from chartquilt.render.installation import Installation, Rendered
    from chartquilt.review.blame import Blame
    from chartquilt.review.model import Review
    from chartquilt.rules.explore.report import CoverageReport
    from chartquilt.series.outdated import SourceOutlook
    from chartquilt.workspace import Workspace

__all__ = [
    "Blame",
    "BuildResult",
    "ChartquiltError",
    "CoverageReport",
    "Finding",
    "Findings",
    "Installation",
    "Place",
    "Plan",
    "Rejected",
    "Rendered",
    "Renders",
    "Review",
    "SourceOutlook",
    "UsageError",
    "about_object",
    "blame",
    "build",
    "coverage",
    "diff",
    "outdated",
    "plan",
    "render",
    "rule",
    "validate",
]

StrPath = str | os.PathLike[str]
Several = str | Sequence[str]
"""A flag that may be repeated takes one text, or several."""

_HEAVY = {
    "about_object": "checks.about",
    "Blame": "review.blame",
    "CoverageReport": "rules.explore.report",
    "Installation": "render.installation",
    "Plan": "install.plan",
    "Rendered": "render.installation",
    "Review": "review.model",
    "SourceOutlook": "series.outdated",
}


def __getattr__(name: str) -> Any:
    import importlib

    if name not in _HEAVY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"chartquilt.{_HEAVY[name]}"), name)


class Findings(list[Finding]):
    """What a validation found. `report` also has the waived ones, and says whether it fails."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.findings)
        self.report = report


@dataclass(frozen=True)
class BuildResult:
    """This says where a build was written, and what its validation found."""

    path: Path
    """The tarball, or under another output its folder."""
    findings: list[Finding]
    report: Report | None
    """None where the build was not validated."""


class Rejected(ChartquiltError):
    """The build has errors or, with `strict`, warnings. `result` says which, and where it lies."""

    def __init__(self, message: str, result: BuildResult) -> None:
        super().__init__(message)
        self.result = result
        self.findings = result.findings


class Renders(list["Rendered"]):
    """Each release with its objects. `problems` says what could not be rendered, and why."""

    def __init__(self, renders: Iterable[Rendered], problems: Iterable[str]) -> None:
        super().__init__(renders)
        self.problems = tuple(problems)


def build(
    config: StrPath | None = None,
    *,
    app: str | None = None,
    app_version: str | None = None,
    app_version_file: StrPath | None = None,
    label: str | None = None,
    image_record: Several = (),
    patch_dependency: Several = (),
    ignore: Several = (),
    validate: bool = True,
    strict: bool = False,
    server: bool = False,
    explore: bool = False,
    since: StrPath | None = None,
    brief: bool = False,
    **flags: Unpack[RunFlags],
) -> BuildResult:
    """Patch and package the charts, validate the application, and write it below ``build/``.

    `since` is as for `validate`, but an error rejects the build though `since` had it too.
    With `brief`, warnings that are too many to print may lack their lines and patches.
    """
    with running(flags):
        from chartquilt.outputs.output import Options, read_image_records
        from chartquilt.pipeline import Pipeline
        from chartquilt.project.project import load_project
        from chartquilt.workspace import Workspace

        if not validate and (server or explore or since is not None):
            raise UsageError(
                "--server, --explore and --since are checks, and --no-validate turns those off"
            )
        options = Options(
            name=app,
            version=app_version,
            images=read_image_records(_split(image_record)),
            patch_dependencies=_split(patch_dependency),
            ignore=_split(ignore),
            run_code=True,
            version_file=_path(app_version_file),
            label=label,
        )
        pipeline = Pipeline(load_project(_path(config)), options)
        pipeline.output.require_settings()
        for pattern in options.ignore:
            if not any(map(Options(ignore=(pattern,)).ignores, pipeline.charts)):
                progress.warn(f"--ignore {pattern} matches no chart")
        workspace = Workspace(pipeline)
        if settings.current().verbose:
            progress.say("\n".join(f"./{path}" for path in workspace.application.files))
        report = None
        if since is not None:
            from chartquilt.review.gate import report_since

            gate = partial(report_since, workspace, os.fspath(since), keeps_errors=True)
            report = gate(strict=strict, server=server, explore=explore)
        elif validate:
            check = partial(workspace.report, strict=strict, server=server, explore=explore)
            report = _build_report(workspace, check, brief)
        rejected = report is not None and report.fails()
        if not rejected:
            pipeline.sources.finish()
        path = pipeline.output.write(workspace.application, rejected=rejected)
        result = BuildResult(path, list(report.findings if report else ()), report)
        if rejected:
            raise Rejected(
                f"the {pipeline.output.noun} is rejected; it is at {shown(path)}", result
            )
        return result


def validate(
    config: StrPath | None = None,
    *,
    tarball: StrPath | None = None,
    strict: bool = False,
    server: bool = False,
    explore: bool = False,
    since: StrPath | None = None,
    **flags: Unpack[RunFlags],
) -> Findings:
    """Return every finding, under every profile.

    With `since`, a revision or a tarball: the findings that it lacked, and those of the upgrade.
    """
    with running(flags):
        from chartquilt.history.culprits import with_culprits

        workspace = _open(config, tarball)
        if since is None:
            report = workspace.report(strict=strict, server=server, explore=explore)
            return Findings(with_culprits(workspace, report))

        from chartquilt.review.gate import report_since

        return Findings(
            report_since(workspace, os.fspath(since), strict=strict, server=server, explore=explore)
        )


def render(
    config: StrPath | None = None,
    *,
    release: Several = (),
    profile: str | None = None,
    tarball: StrPath | None = None,
    **flags: Unpack[RunFlags],
) -> Renders:
    """Return the objects that Flux would install, hooks included; by default,
    of enabled releases.
    """
    with running(flags):
        from chartquilt.render.installation import render_app

        app = _open(config, tarball).app(profile)
        app = render_app(
            app, _several(release) or [r.label for r in app.releases if not r.disabled]
        )
        problems = [*map(str, app.flux.failures)]
        for one in _checked(app, app.renders):
            missing = [p for p in one.release.values.problems if p.missing not in app.external]
            if cause := one.error or next((problem.message for problem in missing), None):
                problems.append(f"{one.release.label}: {cause}")
        return Renders(app.renders, map(mask.message, problems))


def plan(
    config: StrPath | None = None,
    *,
    release: Several = (),
    profile: str | None = None,
    tarball: StrPath | None = None,
    **flags: Unpack[RunFlags],
) -> Plan:
    """Return the install order.

    Its `problems` say what could not be rendered, and so is not in it.
    """
    with running(flags):
        from chartquilt.install.plan import make_plan, narrowed
        from chartquilt.render.installation import render_app

        app, names = render_app(_open(config, tarball).app(profile)), _several(release)
        problems = [*map(str, app.flux.failures)]
        wanted = [
            one
            for one in app.renders
            if (one.release.names & set(names) if names else not one.release.disabled)
        ]
        problems += [f"{r.release.label}: {r.error}" for r in _checked(app, wanted) if r.error]
        whole, said = make_plan(app), tuple(map(mask.message, problems))
        return replace(narrowed(whole, names) if names else whole, problems=said)


def coverage(
    config: StrPath | None = None, *, explore: bool = False, **flags: Unpack[RunFlags]
) -> CoverageReport:
    """Which template lines that patches add are run; with `explore`, what the others give."""
    with running(flags):
        from chartquilt.history.culprits import with_culprits
        from chartquilt.rules.explore.report import coverage_report

        workspace = _open(config, None)
        assert workspace.project is not None
        explore = explore or workspace.project.config.checks.explore
        result = coverage_report(workspace.installations(), explore=explore)
        report = with_culprits(workspace, Report("", result.findings))
        return replace(result, findings=report.findings)


def diff(
    config: StrPath | None = None,
    *,
    old: StrPath | None = None,
    new: StrPath | None = None,
    patch: str | None = None,
    source: str | None = None,
    release: Several = (),
    profile: str | None = None,
    files: bool = False,
    show_secrets: bool = False,
    server: bool = False,
    patch_lines: bool = False,
    **flags: Unpack[RunFlags],
) -> Review:
    """Return what a change does to the objects that reach the cluster, and which patch did what.

    `patch_lines` adds to each changed field the patch's line, as the HTML report shows it.
    """
    with running(flags):
        from chartquilt.review.compare import DiffRequest, review

        request = DiffRequest(
            _path(old),
            _path(new),
            patch,
            _several(release),
            profile,
            files,
            show_secrets,
            source,
            server,
            patch_lines,
        )
        return review(_path(config), request)


def blame(
    config: StrPath | None = None,
    *,
    release: Several = (),
    object: Several = (),
    profile: str | None = None,
    **flags: Unpack[RunFlags],
) -> Blame:
    """Return the rendered objects, with the template line, value and patch behind each field."""
    with running(flags):
        from chartquilt.render.installation import render_app
        from chartquilt.review.blame import blame_objects

        workspace = _open(config, None)
        app = replace(workspace.app(profile), provenance=workspace.provenance())
        app = render_app(
            app, _several(release) or [r.label for r in app.releases if not r.disabled]
        )
        problems = [*map(str, app.flux.failures)]
        problems += [f"{r.release.label}: {r.error}" for r in _checked(app, app.renders) if r.error]
        return blame_objects(app, _several(object), map(mask.message, problems))


def outdated(
    config: StrPath | None = None, *, source: str | None = None, **flags: Unpack[RunFlags]
) -> list[SourceOutlook]:
    """Return each source's newest stable version, and how its patches would fare there."""
    with running(flags):
        from chartquilt.project.project import load_project
        from chartquilt.series import outdated

        return outdated.outdated(load_project(_path(config)), source)


def _build_report(workspace: Workspace, check: Callable[..., Report], brief: bool) -> Report:
    """Validate a build. Finding the lines and patches of warnings that nobody sees is spared."""
    from chartquilt.checks.formats.text import counts_warnings
    from chartquilt.history.culprits import with_culprits

    assert workspace.project is not None
    if brief and not any(waiver.file for waiver in workspace.project.config.waivers):
        report = check(brief=True)
        if counts_warnings(report):
            return with_culprits(workspace, report, errors_only=True)
    report = check()
    return with_culprits(workspace, report, errors_only=brief and counts_warnings(report))


def _checked(app: Installation, renders: Sequence[Rendered]) -> list[Rendered]:
    """Return `renders` less those whose chart or values are not at hand, which get a warning."""
    for skipped in app.flux.skipped:
        progress.warn(f"left out: {skipped.message}")
    for one in renders:
        if one.unchecked:
            progress.warn(f"{one.release.label} is left out: {one.error}")
            continue
        values = one.release.values
        unknown = values.unknown if one.release.manifest.applied_by else ()
        if gaps := ", ".join([*values.hidden, *(f"${{{name}}}" for name in unknown)]):
            progress.warn(f"{one.release.label} is rendered without the content of {gaps}")
    return [one for one in renders if not one.unchecked]


def _open(config: StrPath | None, tarball: StrPath | None) -> Workspace:
    from chartquilt.workspace import Workspace

    return Workspace.open(_path(config), _path(tarball))


def _path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def _several(given: Several) -> tuple[str, ...]:
    values = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(map(os.fspath, values))


def _split(given: Several) -> tuple[str, ...]:
    """As in build-helm-charts.sh, commas part the values of these flags."""
    return tuple(part.strip() for one in _several(given) for part in one.split(",") if part.strip())
