"""Run the rules on one target: under the plain values, and then under each profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from chartquilt.base import parallel, progress
from chartquilt.checks.findings import Finding, Waived
from chartquilt.checks.rule import Rule
from chartquilt.render.installation import Installation, render_app

Identity = tuple[object, ...]


def findings_on_target(
    apps: Sequence[Installation], rules: Sequence[Rule]
) -> tuple[list[Finding], list[Waived]]:
    """Return the findings of `apps`: one application plain, and then under each profile.

    A finding is laid to a profile only where the plain values do not show it. One that a profile
    cures comes back as waived, since the profile stands for values that arrive at deploy time.
    """
    plain = render_app(apps[0])
    findings = _run_rules(rules, plain)
    known = set(map(identity, findings))
    quiet = {rule.id for rule in rules if rule.profiles_quiet}
    further: list[Finding] = []
    cured: dict[Identity, Waived] = {}
    for app in map(render_app, apps[1:]):
        found = _run_rules([rule for rule in rules if rule.renders], app)
        new = [replace(f, profile=app.profile) for f in found if identity(f) not in known]
        further += new
        # A release that stops rendering silences these rules for the others too, and cures nothing.
        if (failing := _failing(app)) <= _failing(plain):
            curable = [f for f in findings if f.rule in quiet and f.release not in failing]
            # Exploring runs once, and asks the profiles itself.
            curable = [f for f in curable if f.scenario is None]
            remaining = set(map(identity, found))
            # A key is not supplied by taking its whole ConfigMap away.
            lacking = {(f.release, f.object) for f in new if f.lacks}
            for one in curable:
                is_replaced = not one.lacks and (one.release, one.object) in lacking
                if identity(one) not in remaining and not is_replaced:
                    reason = f"the profile {app.profile} cures it"
                    cured.setdefault(identity(one), Waived(one, reason))
    standing = [finding for finding in findings if identity(finding) not in cured]
    return sorted(standing + further, key=lambda finding: finding.rule), list(cured.values())


def run_rule(rule: Rule, app: Installation) -> list[Finding]:
    """Return the findings of one rule, each with the rule's id."""
    if not rule.renders:
        app = replace(app, renders=())
    with progress.stage(f"rule {rule.id}"):
        return [replace(finding, rule=finding.rule or rule.id) for finding in rule.check(app)]


def identity(finding: Finding) -> Identity:
    """Return what makes two findings the same under two profiles."""
    return finding.rule, finding.release, finding.namespace, finding.object, finding.message


def _run_rules(rules: Sequence[Rule], app: Installation) -> list[Finding]:
    """Run the rules, those of a large application in worker processes."""
    run = partial(run_rule, app=app)
    # The API server belongs to this process, exploring starts workers of its own, and another
    # package's rule may keep state.
    are_ours = all(rule.check.__module__.startswith("chartquilt.") for rule in rules)
    if len(app.releases) >= parallel.MANY and are_ours and not (app.server or app.explore):
        results = parallel.in_processes(run, rules, "checking")
    else:
        results = [run(rule) for rule in rules]
    return [finding for findings in results for finding in findings]


def _failing(app: Installation) -> set[str]:
    return {rendered.release.name for rendered in app.renders if rendered.error}
