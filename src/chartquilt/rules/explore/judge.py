"""Judge what exploring renders in one release, and find the smallest values for each fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from chartquilt.base import progress
from chartquilt.base.once import lazy
from chartquilt.base.text import count
from chartquilt.checks import locator
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.helmtext import locations_of_failure
from chartquilt.coverage.measure import Subject
from chartquilt.coverage.model import Breakage, Reach
from chartquilt.coverage.names import DefinedValues, misspelt_among
from chartquilt.coverage.scenario import LAYER, Scenario, mentions_invented, shrink
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, render_app
from chartquilt.rules.explore.added import OpenedLines
from chartquilt.rules.explore.bench import BETWEEN_OBJECTS, Bench, Fault, Identity, fingerprint
from chartquilt.rules.explore.trials import Trial, Trials
from chartquilt.yaml.data import dig, merge

_MOST_TRIES = 8
"""How many members of a batch are rendered alone, to find the one that gives a finding."""
_MOST_RENDERS = 100
"""After so many of one release, the values of a finding are no longer made smaller."""


@dataclass(frozen=True)
class Outcome:
    """What judging one release gave."""

    findings: list[Finding] = field(default_factory=list)
    objects: list[tuple[Trial, tuple[Resource, ...]]] = field(default_factory=list)
    """For the API server: each object that exploring adds or changes, under its first trial."""


class Judge:
    """Checks what one release renders under each set of values that exploring has worked out.

    `app` is the rendered application, and `profiles` is the same under each other profile.
    """

    def __init__(
        self, subject: Subject, app: Installation, profiles: Sequence[Installation]
    ) -> None:
        self._subject, self._profiles = subject, profiles
        self._app = app
        self._settled: set[Identity] = set()

    @lazy
    def bench(self) -> Bench:
        """Where the release is rendered and checked."""
        return Bench(self._app, self._subject.release, self._subject.repaired)

    def outcome(self, *, for_server: bool) -> Outcome:
        """Judge every exploration of the release."""
        outcome, trials = Outcome(), Trials(self.bench)
        sent: set[str] = set()
        for exploration in self._subject.explorations:
            outcome.findings.extend(map(self._of_breakage, exploration.breakages))
            for trial in (one for batch in exploration.batches for one in trials.of(batch)):
                outcome.findings.extend(self._in_trial(trial))
                if for_server and (resources := self._unsent(trial, sent)):
                    outcome.objects.append((trial, resources))
        outcome.findings.extend(self._misspelt())
        if trials.skipped:
            skipped, name = count(len(trials.skipped), "setting"), self._subject.release.name
            progress.warn(f"not checked with fitting values: {skipped} of {name}")
        return outcome

    def under(self, finding: Finding, scenario: Scenario) -> Finding:
        """Return the finding with the values and circumstances that give it."""
        when = f"\nwhen {' and '.join(scenario.circumstances)}" if scenario.circumstances else ""
        finding = replace(finding, locations=tuple(map(_in_chart, finding.locations)))
        message, profile = finding.message + when, self._subject.app.profile
        return replace(
            finding, message=message, values=scenario.values, scenario=scenario, profile=profile
        )

    def likely_causes(self, trial: Trial, fault: Fault) -> list[Reach]:
        """Return the members that may give a fault with lines; none if no patch brings it."""
        finding, opened = fault.finding, OpenedLines(self._subject, trial.batch.opened)
        if finding.rule in BETWEEN_OBJECTS:
            is_brought = opened.hold(finding) and not _is_named_by_values(finding)
        else:
            is_node = isinstance(dig(fault.resource.body, *finding.path), dict | list | None)
            is_brought = opened.is_patched(finding) or (is_node and opened.lie_within(finding))
        members = sorted(trial.batch.members, key=lambda one: opened.distance(one, finding))
        if not is_brought or _may_lack_key(trial, members[0], finding):
            return []
        return [one for one in members[:_MOST_TRIES] if not _may_lack_key(trial, one, finding)]

    def _misspelt(self) -> Iterator[Finding]:
        """Yield a warning for each invented value that is spelt much like a defined one."""
        release, templates = self._subject.release, self._subject.templates
        assert release.chart is not None
        apps = (self._app, *self._profiles)
        own = (one for app in apps for one in app.releases if one.label == release.label)
        defined = DefinedValues(release.chart, [one.values.data for one in own])
        scenarios = (one for e in self._subject.explorations for one in e.reached.values())
        values = reduce(merge, (one.values for one in scenarios), dict[str, Any]())
        for name in dict.fromkeys(misspelt_among(values, release.chart, templates, defined)):
            location = Location(release.chart.member, name.line, name.path)
            yield Finding(
                name.message,
                "undefined-value",
                "warning",
                release=release.name,
                locations=(location,),
                cause=templates[name.path].added[name.line][1],
            )

    def _unsent(self, trial: Trial, sent: set[str]) -> tuple[Resource, ...]:
        """Return the changed objects of `trial` that are not among `sent`, and add them to it."""
        changed = self.bench.changed(trial.batch.scenario).resources
        by_print = {fingerprint(one): one for one in changed}
        new = [one for digest, one in by_print.items() if digest not in sent]
        sent.update(by_print)
        return tuple(map(self.bench.kinds.without_misfits, new))

    def _of_breakage(self, breakage: Breakage) -> Finding:
        release = self._subject.release
        assert release.chart is not None
        if breakage.reader:
            path, line = breakage.reader
            message = f"the chart's schema forbids a value that this line reads: {breakage.error}"
            locations: tuple[Location, ...] = (Location(release.chart.member, line, path),)
        else:
            rendered = replace(self.bench.render(breakage.scenario), error=breakage.error)
            message, locations = (
                f"does not render: {breakage.error}",
                locations_of_failure(rendered),
            )
        finding = Finding(message, "render", breakage.severity, release=release.name)
        finding = replace(finding, namespace=release.target_namespace, locations=locations)
        return self.under(finding, breakage.scenario)

    def _in_trial(self, trial: Trial) -> Iterator[Finding]:
        """Yield each new fault of a render that turns several features on."""
        scenario = trial.batch.scenario
        if error := self.bench.render(scenario).error:
            finding = self._of_breakage(Breakage(scenario, error))
            opened = OpenedLines(self._subject, trial.batch.opened)
            identity: Identity = "render", finding.locations
            is_glued = opened.follow(finding) and mentions_invented(error)
            is_brought = opened.hold(finding) or opened.precede(finding) or is_glued
            if identity not in self._settled and is_brought:
                self._settled.add(identity)
                yield finding
            return
        for rule in ("schema", "reference"):
            for identity, fault in self.bench.faults(scenario, rule).items():
                if identity not in self._settled and (found := self._narrowed(trial, fault)):
                    self._settled.add(identity)
                    yield found

    def _narrowed(self, trial: Trial, fault: Fault) -> Finding | None:
        """Return `fault` under the smallest values, if a patch brings it and one member gives it.

        Two features that exclude each other may give a fault that neither gives alone.
        """

        def shows(scenario: Scenario) -> bool:
            return fault.identity in self.bench.faults(scenario, fault.finding.rule)

        def brought(scenario: Scenario) -> Iterator[tuple[Finding, list[Reach]]]:
            for one in self.bench.with_lines(scenario, fault):
                one = self._with_parent_line(scenario, one)
                if members := self.likely_causes(trial, one):
                    yield one.finding, members

        _, members = next(brought(trial.batch.scenario), (None, []))
        cause = next((one.scenario for one in members if shows(one.scenario)), None)
        if cause is None or self._is_cured_by_profile(cause, fault):
            return None
        smallest = shrink(cause, shows) if len(self.bench.renders) < _MOST_RENDERS else cause
        for scenario in (smallest, cause):
            for finding, _ in brought(scenario):
                return self.under(finding, scenario)
        return None

    def _with_parent_line(self, scenario: Scenario, fault: Fault) -> Fault:
        """Add the line of an unknown field's parent, which may have taken it from another."""
        finding, rendered = fault.finding, self.bench.render(scenario)
        if finding.symptom != "unknown-field" or len(finding.path) < 2:
            return fault
        parent = locator.in_templates(
            rendered.release, rendered.request, fault.resource, finding.path[:-1], value=False
        )[0]
        template = self._subject.templates.get(parent.path or "")
        if template is None or parent.line not in template.added:
            return fault
        is_added = (
            finding.locations[0].path == parent.path and finding.locations[0].line in template.added
        )
        if is_added or finding.locations[0].callers:
            return fault
        return replace(fault, finding=replace(finding, locations=(*finding.locations, parent)))

    def _is_cured_by_profile(self, scenario: Scenario, fault: Fault) -> bool:
        """Return whether the values of an install supply what the fault misses."""
        rule = BETWEEN_OBJECTS.get(fault.finding.rule)
        if rule is None or not rule.profiles_quiet:
            return False
        for app in map(render_app, self._profiles):
            own = next(one for one in app.releases if one.label == self._subject.release.label)
            bench = Bench(app, own, replace(own, chart=self._subject.repaired.chart))
            works = not bench.render(scenario).error
            if works and fault.identity not in bench.faults(scenario, rule.id):
                return True
        return False


def _in_chart(location: Location) -> Location:
    """Return the line that prints an explored value in place of the value, which is in no file."""
    if location.member != LAYER or not location.callers:
        return location
    return replace(location.callers[0], callers=location.callers[1:])


def _is_named_by_values(finding: Finding) -> bool:
    """Return whether a missing object is named by a value, and so is the user's to give."""
    path = finding.locations[0].path if finding.locations else None
    return finding.rule == "missing-dependency" and "templates/" not in (path or "")


def _may_lack_key(trial: Trial, member: Reach, finding: Finding) -> bool:
    """Return whether the fault may come from an invented entry that lacks an optional key.

    A mount may then lack its volume, and two entries get the same default.
    """
    may_be_twin = trial.is_doubled and finding.rule not in ("schema", "go-value")
    return member.is_incomplete and (finding.symptom == "missing-volume" or may_be_twin)
