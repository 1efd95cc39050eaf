"""Rules from other installed packages, which name them in the entry point group below."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING

from chartquilt.base.errors import ChartquiltError
from chartquilt.checks.findings import Finding

if TYPE_CHECKING:
    from chartquilt.checks.registry import Rule
    from chartquilt.render.installation import Installation

GROUP = "chartquilt.rules"


def has_installed_rules() -> bool:
    """A look at the files: importlib.metadata would add a tenth to a run that is all cached."""
    for folder in _package_folders():
        for name in os.listdir(folder):
            if name.endswith((".dist-info", ".egg-info")):
                with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb") as stream:
                    if GROUP.encode() in stream.read():
                        return True
    return False


def installed_rules() -> list[Rule]:
    """An entry point names a rule, or a module of rules."""
    if not has_installed_rules():
        return []
    from importlib import metadata

    from chartquilt.checks.registry import Rule

    rules: list[Rule] = []
    packages = {
        one.name: one for one in reversed([*metadata.distributions(path=_package_folders())])
    }
    for name in sorted(packages):
        for point in packages[name].entry_points.select(group=GROUP):
            try:
                loaded = point.load()
                found = [loaded] if isinstance(loaded, Rule) else list(vars(loaded).values())
            except Exception as error:  # Another package's import can raise anything.
                raise ChartquiltError(
                    f"the rules of the package {name} do not load: {type(error).__name__}: {error}",
                    next=f"correct or uninstall {name}",
                ) from error
            own = [one for one in found if isinstance(one, Rule)]
            if not own:
                raise ChartquiltError(
                    f"{point.value}, which the package {name} names under {GROUP}, holds no rule",
                    next="declare each with @api.rule",
                )
            rules += own
    return [_guarded(rule) for rule in dict.fromkeys(rules)]


def _guarded(rule: Rule) -> Rule:
    """A fault in the rule is said to be its package's, and is never taken for a pass."""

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
    """Never the folder of the script or the current one: a project's own files are not imported."""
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
