"""The tasks that concern this machine: its tools and its cache."""

from __future__ import annotations

from collections.abc import Callable

from chartquilt.base import progress
from chartquilt.base.errors import ChartquiltError
from chartquilt.tasks.command import command, emit


@command("doctor")
def doctor(config: str | None = None) -> int:
    """Show the tools and folders in use, and install the tools that are missing."""
    import platform
    import shutil

    from chartquilt import __version__
    from chartquilt.base import cache
    from chartquilt.project.config import TargetSettings
    from chartquilt.project.project import find_config, load_project
    from chartquilt.tools import binaries, process

    file = find_config(config)
    target = load_project(config).config.target if file else TargetSettings()
    rows = [("chartquilt", f"{__version__} on Python {platform.python_version()}")]
    rows += [("project", str(file or "none")), ("cache", str(cache.folder()))]
    rows += [("tools", str(binaries.folder()))]
    finders: dict[str, Callable[[], binaries.Tool]] = {
        "helm": lambda: binaries.helm(target.helm),
        "kustomize": binaries.kustomize,
        "flux": lambda: binaries.flux(target.flux),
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


@command("clean", builds=False)
def clean() -> None:
    """Empty the cache. Installed tools and all under build/ stay."""
    from chartquilt.base import cache

    progress.say(f"freed {cache.evict(0) / 1e6:.1f} MB in {cache.folder()}")
