"""The tasks that look at a tarball, and at the tools that do the looking."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.tasks.command import choice, command, emit

if TYPE_CHECKING:
    from chartquilt.checks.finding import Report

TARBALL = "Any StarlingX application tarball. Default: the project as it stands."
PROFILE = "A profile from chartquilt.yaml, whose values are added."


@command(
    "validate",
    {
        "tarball": TARBALL,
        "format": "text (the default), json, junit, sarif or github.",
        "strict": "Fail on warnings too.",
    },
)
def validate(
    config: str | None = None,
    tarball: str | None = None,
    format: str = "text",
    strict: bool = False,
) -> int:
    """Check for all that would break the upload or the install, under every profile."""
    from chartquilt.checks import formats
    from chartquilt.subject import Subject

    choice("--format", format, formats.FORMATS)
    report = Subject.open(config, tarball).report()
    if format == "text":
        emit(as_text(report, progress.in_colour(sys.stdout)))
    else:
        emit(formats.write(report, format))
    return int(report.fails(strict=strict))


def as_text(report: Report, colour: bool) -> str:
    from chartquilt.checks.formats import text

    return text.write(report, colour=colour)


@command(
    "render",
    {
        "release": "Print only this release; may be repeated. Default: every enabled one.",
        "profile": PROFILE,
        "tarball": TARBALL,
    },
)
def render(
    config: str | None = None,
    release: Sequence[str] = (),
    profile: str | None = None,
    tarball: str | None = None,
) -> int:
    """Print the objects that Flux would install, hooks included, as YAML."""
    from chartquilt.render.app import render_app
    from chartquilt.render.listing import as_yaml
    from chartquilt.subject import Subject

    app = Subject.open(config, tarball).app(profile)
    app = render_app(app, release or [one.name for one in app.releases if not one.disabled])
    problems = [failure.message for failure in app.flux.failures]
    for rendered in app.renders:
        emit(as_yaml(rendered))
        name = rendered.release.name
        missing = [p for p in rendered.release.values.problems if p.missing not in app.external]
        if cause := rendered.error or next((problem.message for problem in missing), None):
            problems.append(f"{name}: {cause}")
    for problem in problems:
        progress.say(f"error: {problem}")
    return int(bool(problems))


@command("doctor")
def doctor(config: str | None = None) -> int:
    """Show the tools and folders in use, and install the tools that are missing."""
    import platform
    import shutil

    from chartquilt import __version__
    from chartquilt.base import cache, process, tools
    from chartquilt.project.config import Target
    from chartquilt.project.project import find_config, load_project

    file = find_config(config)
    target = load_project(config).config.target if file else Target()
    rows = [("chartquilt", f"{__version__} on Python {platform.python_version()}")]
    rows += [("project", str(file or "none")), ("cache", str(cache.folder()))]
    rows += [("tools", str(tools.folder()))]
    finders: dict[str, Callable[[], tools.Tool]] = {
        "helm": lambda: tools.helm(target.helm),
        "kustomize": tools.kustomize,
        "flux": lambda: tools.flux(target.flux),
    }
    status = 0
    for name, find in finders.items():
        try:
            tool = find()
            rows.append((name, f"{tool.version} from {tool.origin}: {tool.path}"))
        except ChartquiltError as error:
            progress.say(f"error: {error}")
            rows.append((name, "missing"))
            status = max(status, error.status)
    if git := shutil.which("git"):
        rows.append(("git", f"{process.run([git, 'version']).text.split()[2]}: {git}"))
    else:
        rows.append(("git", "missing: needed for git sources, patch.edit and patch.rebase"))
    emit("".join(f"{name:<11}{text}\n" for name, text in rows))
    return status
