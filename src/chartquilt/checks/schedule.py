"""When and where each rule runs: in threads beside Helm, or in workers if there is much to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from chartquilt.base import parallel, progress, workers
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import Rule
from chartquilt.render.installation import Installation, render_app, render_release, unrendered
from chartquilt.render.release import Release, credentials_of

Identity = tuple[object, ...]
_Job = Callable[[], list[Finding]]


def findings_on_target(
    apps: Sequence[Installation], rules: Sequence[Rule], wait_for_lint: Callable[[], None] | None
) -> list[Finding]:
    """The findings of `apps`: one application plain, and then under each profile."""
    plain = apps[0]
    turns = ("alone", "after lint") if wait_for_lint else ("alone",)
    late = [rule for rule in rules if not rule.renders and rule.turn in turns]
    soon = [rule for rule in rules if not rule.renders and rule not in late]
    jobs: list[_Job] = [partial(_in_turn, group, plain) for group in _by_module(soon)]
    preparing = [rule.prepare for rule in rules if rule.prepare]
    if new := unrendered(plain) if _are_ours(rules) else []:
        for release in reversed(new):
            alone = replace(plain, releases=(release,))
            jobs[:0] = [partial(_prepare, work, alone) for work in preparing]
            jobs.insert(0, partial(_prepare, partial(_render, release), plain))
        results = workers.each(_call, jobs, "rendering releases")
        # A control plane belongs to this process.
        results.append(_rendering(apps, rules, _in_turn if plain.server else _in_workers))
    else:
        jobs += [partial(_prepare, work, plain) for work in preparing]
        jobs.insert(0, partial(_rendering, apps, rules, _in_turn))
        results = parallel.each(_call, jobs, "checking", extra=len(jobs))
    if wait_for_lint:
        wait_for_lint()
    # Rules are sorted by id, so the order does not tell where they ran.
    return sorted(chain(*results, _in_turn(late, plain)), key=lambda finding: finding.rule)


def run_rule(rule: Rule, app: Installation) -> list[Finding]:
    with progress.stage(f"rule {rule.id}"):
        return [replace(finding, rule=finding.rule or rule.id) for finding in rule.check(app)]


def identity(finding: Finding) -> Identity:
    """What makes two findings the same under two profiles."""
    return finding.rule, finding.release, finding.namespace, finding.object, finding.message


def _are_ours(rules: Sequence[Rule]) -> bool:
    """Another package's rule may keep state in this process."""
    return all(rule.check.__module__.startswith("chartquilt.") for rule in rules)


def _render(release: Release, app: Installation) -> None:
    with progress.stage("render"):
        render_release(app, release)
    credentials_of([release])


def _call(job: _Job) -> list[Finding]:
    return job()


def _prepare(work: Callable[[Installation], object], app: Installation) -> list[Finding]:
    work(app)
    return []


def _in_turn(rules: Sequence[Rule], app: Installation) -> list[Finding]:
    return [finding for rule in rules for finding in run_rule(rule, app)]


def _in_workers(rules: Sequence[Rule], app: Installation) -> list[Finding]:
    return [*chain(*workers.each(partial(_in_turn, app=app), _by_module(rules), "checking"))]


def _by_module(rules: Sequence[Rule]) -> list[list[Rule]]:
    """The rules of one module share what they work out, so one worker takes them all."""
    modules: dict[str, list[Rule]] = {}
    for rule in rules:
        modules.setdefault(rule.check.__module__, []).append(rule)
    return list(modules.values())


def _rendering(
    apps: Sequence[Installation],
    rules: Sequence[Rule],
    run: Callable[[Sequence[Rule], Installation], list[Finding]],
) -> list[Finding]:
    """A finding is laid to a profile only where the plain values do not show it."""
    plain: list[Finding] = []
    further: list[Finding] = []
    cured: set[Identity] = set()
    failed: set[str] = set()
    quiet = {rule.id for rule in rules if rule.profiles_quiet}
    for index, app in enumerate(map(render_app, apps)):
        found = run([rule for rule in rules if rule.renders], app)
        failing = {rendered.release.name for rendered in app.renders if rendered.error}
        if index == 0:
            plain, failed = found, failing
            continue
        known, seen = set(map(identity, plain)), set(map(identity, found))
        further += [replace(f, profile=app.profile) for f in found if identity(f) not in known]
        # A release that stops rendering silences these rules for the others too, and cures nothing.
        if failing <= failed:
            cured |= {
                identity(f) for f in plain if f.rule in quiet and f.release not in failing
            } - seen
    return [finding for finding in plain if identity(finding) not in cured] + further
