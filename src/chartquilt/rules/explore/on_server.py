"""Have the API server judge the objects that exploring adds or changes.

One start of the server judges them all, together with the application's own. A second is needed
only where it objects, to find the one setting that gives each objection.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chartquilt.checks.findings import Finding
from chartquilt.coverage.scenario import Scenario
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.rules.explore.bench import Fault, Identity
from chartquilt.rules.explore.judge import Judge, Outcome
from chartquilt.rules.explore.trials import Trial
from chartquilt.rules.server import new_objections
from chartquilt.rules.shared.verdicts import InstallVerdicts, about_objection, install_verdicts


@dataclass(frozen=True)
class _Suspect:
    """An objection to a patch's lines under a whole batch, and the members that may give it."""

    judge: Judge
    identity: Identity
    scenarios: list[Scenario]


def server_findings(app: Installation, judged: Sequence[tuple[Judge, Outcome]]) -> list[Finding]:
    """Return the server's objections to what the patches bring. `app` must be rendered."""
    sent = [
        (judge, trial, replace(judge.bench.plain, resources=resources, request=None))
        for judge, outcome in judged
        for trial, resources in outcome.objects
    ]
    verdicts = install_verdicts(app, [rendered for _, _, rendered in sent])
    plain = {one.release.label: replace(one, request=None) for one in app.renders}
    suspects: dict[object, _Suspect] = {}
    for judge, trial, rendered in sent:
        scenario = trial.batch.scenario
        faults = _faults(judge, scenario, rendered, verdicts)
        own = plain[rendered.release.label]
        known = (
            {one.identity for one in _faults(judge, Scenario(), own, verdicts)} if faults else ()
        )
        if all(one.identity in known or (judge, one.identity) in suspects for one in faults):
            continue
        traced = replace(judge.bench.render(scenario), resources=rendered.resources)
        for fault in _faults(judge, scenario, traced, verdicts):
            if fault.identity not in known and (scenarios := _causes(judge, trial, fault)):
                suspect = _Suspect(judge, fault.identity, scenarios)
                suspects.setdefault((judge, fault.identity), suspect)
    return list(_confirmed(app, list(suspects.values()))) if suspects else []


def _causes(judge: Judge, trial: Trial, fault: Fault) -> list[Scenario]:
    return [member.scenario for member in judge.likely_causes(trial, fault)]


def _confirmed(app: Installation, suspects: list[_Suspect]) -> Iterator[Finding]:
    """Yield each objection that one member gives alone, with that member's values."""
    alone: dict[tuple[Judge, str], Rendered] = {}
    for one in suspects:
        bench = one.judge.bench
        for scenario in one.scenarios:
            changed = bench.changed(scenario)
            resources = tuple(map(bench.kinds.without_misfits, changed.resources))
            alone[one.judge, repr(scenario)] = replace(changed, resources=resources)
    verdicts = install_verdicts(app, list(alone.values()))
    for one in suspects:
        found = (
            one.judge.under(fault.finding, scenario)
            for scenario in one.scenarios
            for fault in _faults(one.judge, scenario, alone[one.judge, repr(scenario)], verdicts)
            if fault.identity == one.identity
        )
        if finding := next(found, None):
            yield finding


def _faults(
    judge: Judge, scenario: Scenario, rendered: Rendered, verdicts: InstallVerdicts
) -> list[Fault]:
    """Return the objections to `rendered` that neither our rules nor an invented value explain."""
    bench = judge.bench

    def objections(resource: Resource) -> Iterator[Fault]:
        for one in new_objections(
            rendered, resource, verdicts, bench.app.target, bench.kinds.custom
        ):
            finding = replace(about_objection(rendered, resource, one), rule="server")
            yield Fault(finding, resource)

    return bench.standing((f for one in rendered.resources for f in objections(one)), scenario)
