"""The rules of every output: one module or package for each id, with ``_`` in place of ``-``.

A module's docstring is the rule's manual entry, in Markdown: a line that says what it finds, then
the severity and why the fault matters, an example, and the cure. ``chartquilt rules`` prints it,
and ``./inv docs`` writes it to docs/rules.md. A rule is found by being declared here.

Where a platform changes what a rule must report, the rule asks `Installation.platform`.
"""

from __future__ import annotations

from collections.abc import Iterable

from chartquilt.base.errors import ChartquiltError
from chartquilt.checks.installed import installed_rules
from chartquilt.checks.rule import Rule, rules_in


def common_rules() -> list[Rule]:
    """Return the rules of this package."""
    return rules_in(__name__)


def rules_with(own: Iterable[Rule]) -> list[Rule]:
    """Return the common rules, an output's `own` and those of installed packages, sorted by id."""
    rules: dict[str, Rule] = {}
    for one in (*common_rules(), *own, *installed_rules()):
        if one.id in rules:
            raise ChartquiltError(
                f"{one.check.__module__} declares the rule {one.id}, whose id is taken",
                next="give it another id",
            )
        rules[one.id] = one
    return [rules[id] for id in sorted(rules)]
