"""A rule is a function from the rendered application to findings, with a stable id."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chartquilt.base.errors import ChartquiltError
from chartquilt.checks.findings import Finding
from chartquilt.checks.installed import installed_rules
from chartquilt.render.installation import Installation

Check = Callable[["Installation"], Iterable[Finding]]


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    check: Check
    renders: bool
    profiles_quiet: bool


def rule(
    id: str,
    *,
    renders: bool = True,
    profiles_quiet: bool = False,
) -> Callable[[Check], Rule]:
    """Declare a rule. Its docstring's first line is its summary.

    One that needs no `renders` runs once; the others run for each profile.
    With `profiles_quiet`, a finding under the plain values is dropped if some profile cures it.
    """

    def declare(check: Check) -> Rule:
        summary = (inspect.getdoc(check) or "").partition("\n")[0]
        return Rule(id, summary, check, renders, profiles_quiet)

    return declare


def rules_in(package: str) -> list[Rule]:
    """The rules that the modules of `package` declare."""
    modules = [
        importlib.import_module(f"{package}.{module.name}")
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    ]
    found = [one for module in modules for one in vars(module).values() if isinstance(one, Rule)]
    return [one for one in dict.fromkeys(found) if one.check.__module__.startswith(package)]


def rules_with(own: Iterable[Rule]) -> list[Rule]:
    """The common rules, an output's `own` in place of those with their ids, and installed ones."""
    rules = {one.id: one for one in (*rules_in("chartquilt.checks.rules"), *own)}
    for one in installed_rules():
        if rules.setdefault(one.id, one) is not one:
            raise ChartquiltError(
                f"{one.check.__module__} declares the rule {one.id}, whose id is taken",
                next="give it another id",
            )
    return [rules[id] for id in sorted(rules)]
