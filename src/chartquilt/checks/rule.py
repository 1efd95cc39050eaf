"""What a rule is, and how one is declared and found."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from chartquilt.checks.findings import Finding, UpgradeFinding
from chartquilt.install.upgrade import Upgrade
from chartquilt.project.project import Project
from chartquilt.render.installation import Installation

Check = Callable[[Installation], Iterable[Finding]]
UpgradeCheck = Callable[[Upgrade], Iterable[UpgradeFinding]]


@dataclass(frozen=True)
class Outcome:
    """What the other rules of a run have found, before any of it is waived."""

    project: Project
    findings: Sequence[Finding]
    rule_ids: Collection[str]
    """The ids of all rules."""
    not_run: Collection[str]
    """The ids of the rules that this run left out."""


def _no_findings(_app: Installation) -> Iterable[Finding]:
    return ()


def _always(_app: Installation) -> bool:
    return True


@dataclass(frozen=True)
class Rule:
    """A stable id, its manual entry, and the functions that give its findings."""

    id: str
    manual: str
    """Markdown, whose first line says what the rule finds."""
    check: Check = _no_findings
    renders: bool = True
    """Whether `check` reads rendered objects. It then runs for each profile, otherwise once."""
    profiles_quiet: bool = False
    """Whether a finding under the plain values is dropped if some profile cures it."""
    blames_line: bool = True
    """False where a finding's line only shows the fault, as a name does that leads nowhere."""
    only_if: Callable[[Installation], bool] = _always
    """Says whether a run includes `check`. If it does not, the rule's waivers are not unused."""
    check_upgrade: UpgradeCheck | None = None
    check_outcome: Callable[[Outcome], Iterable[Finding]] | None = None
    """Runs after all other rules, and judges their findings."""
    per_release: bool = False
    """Whether other charts bear on a release's findings through nothing but their CRDs."""

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0]

    @property
    def is_upgrade_only(self) -> bool:
        """Whether the rule needs an old version, and so has no part in checking a single one."""
        return self.check is _no_findings and self.check_outcome is None


def rule(
    id: str,
    manual: str | None = None,
    *,
    renders: bool = True,
    profiles_quiet: bool = False,
    blames_line: bool = True,
    only_if: Callable[[Installation], bool] = _always,
    upgrade: UpgradeCheck | None = None,
    per_release: bool = False,
) -> Callable[[Check], Rule]:
    """Declare a function from an `Installation` to findings as the rule `id`.

    `manual` defaults to the function's docstring. `upgrade` is a second function, for a rule that
    judges upgrades too. `Rule` explains the other arguments.
    """

    def declare(check: Check) -> Rule:
        text = inspect.cleandoc(manual or check.__doc__ or "")
        traits = renders, profiles_quiet, blames_line, only_if
        return Rule(id, text, check, *traits, upgrade, per_release=per_release)

    return declare


def upgrade_rule(id: str, manual: str | None) -> Callable[[UpgradeCheck], Rule]:
    """Declare a function from an `Upgrade` to findings as the rule `id`."""

    def declare(check: UpgradeCheck) -> Rule:
        return Rule(id, inspect.cleandoc(manual or ""), check_upgrade=check)

    return declare


def rules_in(package: str) -> list[Rule]:
    """Return the rules that the modules and subpackages of `package` declare, sorted by id."""
    found: set[Rule] = set()
    for entry in pkgutil.iter_modules(importlib.import_module(package).__path__):
        module = importlib.import_module(f"{package}.{entry.name}")
        found.update(one for one in vars(module).values() if isinstance(one, Rule))
    return sorted(found, key=lambda one: one.id)
