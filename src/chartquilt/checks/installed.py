"""Rules from other installed packages, which name them in the entry point group below."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from functools import wraps
from importlib import metadata

from chartquilt.base.errors import ChartquiltError
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import Rule
from chartquilt.render.installation import Installation

GROUP = "chartquilt.rules"


def installed_rules() -> list[Rule]:
    """Return the rules of all installed packages. An entry point names a rule, or a module."""
    by_package: dict[str, metadata.EntryPoints] = {}
    for package in metadata.distributions(path=_package_folders()):
        if points := package.entry_points.select(group=GROUP):
            # Of two copies of a package, Python imports the first on its path.
            by_package.setdefault(package.name, points)
    rules: list[Rule] = []
    for name in sorted(by_package):
        for point in by_package[name]:
            rules += _load(name, point)
    return [_guarded(rule) for rule in dict.fromkeys(rules)]


def _load(package: str, point: metadata.EntryPoint) -> list[Rule]:
    """Import what an entry point names, and return the rules in it."""
    try:
        loaded = point.load()
        members = [loaded] if isinstance(loaded, Rule) else list(vars(loaded).values())
    except Exception as error:  # Another package's import can raise anything.
        raise ChartquiltError(
            f"the rules of the package {package} do not load: {type(error).__name__}: {error}",
            next=f"correct or uninstall {package}",
        ) from error
    rules = [one for one in members if isinstance(one, Rule)]
    if not rules:
        raise ChartquiltError(
            f"{point.value}, which the package {package} names under {GROUP}, holds no rule",
            next="declare each with @api.rule",
        )
    return rules


def _guarded(rule: Rule) -> Rule:
    """Return the rule so that a fault in it names its package, and is never taken for a pass."""

    @wraps(rule.check)
    def check(app: Installation) -> list[Finding]:
        try:
            found = list(rule.check(app) or ())
            if not all(isinstance(one, Finding) for one in found):
                raise TypeError("it gave something that is no api.Finding")
        except ChartquiltError:
            raise
        except Exception as error:  # Another package's code can raise anything.
            raise ChartquiltError(
                f"the rule {rule.id} of {rule.check.__module__} failed: {error!r}",
                next=f"correct it, or write checks: {{severity: {{{rule.id}: ignore}}}}",
            ) from error
        return found

    return replace(rule, check=check)


def _package_folders() -> list[str]:
    """Return the folders of Python's path that hold installed packages.

    The script's folder and the current one are left out, so a project's own files are never
    imported.
    """
    own = {os.getcwd(), *([] if sys.flags.safe_path else [os.path.abspath(sys.path[0])])}
    named = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    own -= {os.path.abspath(folder) for folder in named if folder}
    return [
        folder
        for folder in sys.path
        if os.path.abspath(folder) not in own
        and os.access(folder, os.R_OK)
        and os.path.isdir(folder)
    ]
