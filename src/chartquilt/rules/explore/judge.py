"""Judge what exploring renders, with the rules that look at one object at a time.

Rules across objects would object to every feature that is turned on in one release alone.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from chartquilt.base import parallel
from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.helmtext import locations_of_failure
from chartquilt.checks.schedule import run_rule
from chartquilt.coverage.measure import Measurement, Subject
from chartquilt.coverage.model import Batch, Breakage, Reach
from chartquilt.coverage.scenario import LAYER, PLACEHOLDER, Scenario, render_with, shrink
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered, render_app
from chartquilt.rules.duplicate_key import rendered_duplicates
from chartquilt.rules.hook import hook
from chartquilt.rules.object import object_rule
from chartquilt.rules.schema import schema
from chartquilt.yaml.data import KeyPath, dig, dig_list

_MOST_TRIES = 8
"""How many members of a batch are rendered alone, to find the one that gives a finding."""
_MOST_RENDERS = 100
"""After so many of one release, the values of a finding are no longer made smaller."""


def explored_findings(measured: Measurement, app: Installation) -> list[Finding]:
    """The faults in what exploring rendered, on the target of `app`."""
    subjects = [subject for subject in measured.subjects if subject.explorations]
    found = parallel.in_processes(lambda one: _Judge(one, app).findings(), subjects, "checking")
    return [finding for findings in found for finding in findings]


class _Judge:
    """Checks what one release renders under each set of values that exploring has worked out."""

    def __init__(self, subject: Subject, on: Installation) -> None:
        self.subject, app = subject, subject.app
        if app.target.kubernetes != on.target.kubernetes:
            app = render_app(replace(app, target=on.target))
        self.app = replace(app, server=False) if app.server else app
        self.checked: dict[str, list[tuple[Finding, Resource]]] = {}
        self.known = {_identity(*pair) for pair in self._check(Scenario())}

    def findings(self) -> list[Finding]:
        release, found = self.subject.release, []
        assert release.chart is not None
        for exploration in self.subject.explorations:
            for one in exploration.breakages:
                fault = Finding(
                    f"does not render: {one.error}",
                    "render",
                    one.severity,
                    release=release.name,
                    namespace=release.target_namespace,
                    locations=self._failure_under(one),
                )
                found.append(self._under_scenario(fault, one.scenario))
            for batch in exploration.batches:
                found += self._in_batch(batch)
        return found

    def _failure_under(self, breakage: Breakage) -> tuple[Location, ...]:
        rendered = render_with(self.app, self.subject.repaired, breakage.scenario)
        return locations_of_failure(replace(rendered, error=breakage.error))

    def _under_scenario(self, finding: Finding, scenario: Scenario) -> Finding:
        """Return the finding with the values and circumstances that give it."""
        when = f"\nwhen {' and '.join(scenario.circumstances)}" if scenario.circumstances else ""
        message, profile = finding.message + when, self.subject.app.profile
        return replace(
            finding, message=message, values=scenario.values, scenario=scenario, profile=profile
        )

    def _in_batch(self, batch: Batch) -> Iterator[Finding]:
        """Yield each new fault of a render that turns several features on, with its smallest
        values.
        """
        numbers = [number for member in batch.members for number in member.numbers]
        opened = self._opened_lines(batch)
        for identity, finding in self._faults(batch.scenario, numbers).items():
            if identity in self.known or not self._is_on_added_lines(opened, finding):
                continue
            # Two features that exclude each other may give a fault that neither gives alone.
            members = sorted(batch.members, key=lambda one: self._distance(one, finding))
            if _may_lack_invented_volume(finding, members[0]):
                continue
            for member in members[:_MOST_TRIES]:

                def shows(scenario: Scenario, identity: object = identity) -> bool:
                    return identity in self._faults(scenario, numbers)

                if not _may_lack_invented_volume(finding, member) and shows(member.scenario):
                    self.known.add(identity)
                    is_cheap = len(self.checked) < _MOST_RENDERS
                    smallest = shrink(member.scenario, shows) if is_cheap else member.scenario
                    yield self._under_scenario(self._faults(smallest, numbers)[identity], smallest)
                    break

    def _faults(self, scenario: Scenario, numbers: Sequence[float]) -> dict[object, Finding]:
        """Return the findings under `scenario` by identity, less those that invented values may
        cause.
        """
        if repr(scenario) not in self.checked:
            self.checked[repr(scenario)] = self._check(scenario)
        return {
            _identity(finding, resource): finding
            for finding, resource in self.checked[repr(scenario)]
            if not _is_invented(finding, resource, scenario, numbers)
        }

    def _check(self, scenario: Scenario) -> list[tuple[Finding, Resource]]:
        """Each finding about an object that the release makes under `scenario`."""
        if scenario == Scenario():
            rendered = next(r for r in self.app.renders if r.release is self.subject.release)
        else:
            rendered = render_with(self.app, self.subject.repaired, scenario)
        app = _with_one_release(self.app, rendered)
        rules = schema, object_rule, hook
        found = [finding for rule in rules for finding in run_rule(rule, app)]
        found += [replace(f, rule="duplicate-key") for f in rendered_duplicates(rendered)]
        objects = {(one.namespace, one.label): one for one in rendered.resources + rendered.dropped}
        pairs = [(one, objects.get((one.namespace, one.object or ""))) for one in found]
        return [(finding, resource) for finding, resource in pairs if resource]

    def _opened_lines(self, batch: Batch) -> dict[str, set[int]]:
        """The added lines that run only in `batch`, by template."""
        opened: dict[str, set[int]] = {}
        for path, number in batch.opened:
            counted = self.subject.templates[path].counted
            opened.setdefault(path, set()).update(n for n in counted if number in counted[n])
        return opened

    def _is_on_added_lines(self, opened: dict[str, set[int]], finding: Finding) -> bool:
        """Whether `finding` is about added lines, and not upstream's under the same switch."""
        places = [one for location in finding.locations for one in (location, *location.callers)]
        return any(self._is_added_line(opened, place) for place in places)

    def _is_added_line(self, opened: dict[str, set[int]], at: Location) -> bool:
        templates = self.subject.templates
        if at.path is None or at.path.endswith("values.yaml"):
            return at.member != LAYER
        if at.path in templates and at.line in templates[at.path].added:
            return True
        own = opened.get(at.path)
        if not own:
            return False
        return at.line is None or bool(own & _lines_of_node(templates[at.path].text, at.line))

    def _distance(self, member: Reach, finding: Finding) -> tuple[int, int]:
        """How far the arms of `member` are from the line of `finding`, then its size."""
        gaps = [
            abs(line - (at.line or 0))
            for at in (finding.locations[0], *finding.locations[0].callers)
            for path, number in member.arms
            if path == at.path
            for line, numbers in self.subject.templates[path].counted.items()
            if number in numbers
        ]
        return min(gaps, default=sys.maxsize), len(member.scenario.describe())


def _with_one_release(app: Installation, rendered: Rendered) -> Installation:
    """`app` with only `rendered` to check, but still with every CRD."""
    alone = replace(app, releases=(rendered.release,), renders=(rendered,))
    vars(alone)["crds"] = [*app.crds, *alone.crds]
    return alone


def _identity(finding: Finding, resource: Resource) -> object:
    """Return what makes a fault the same where other values change names and indexes."""
    keys = [key for key in finding.path if isinstance(key, str)]
    words = "".join(c for c in finding.message.partition("\n")[0] if not c.isdigit())
    place = () if keys == ["kind"] else (resource.template, finding.locations[:1])
    return finding.rule, resource.kind, *keys, words, place


def _lines_of_node(template: str, line: int) -> set[int]:
    """Return the numbers of the lines below `line` that belong to the YAML node begun there."""

    def depth(row: str) -> int:
        return len(row) - len(row.lstrip(" -"))

    rows = template.split("\n")
    first = rows[line - 1]
    # The further keys of a list item stand as deep as its first, and still belong to it.
    least = depth(first) if first.lstrip().startswith("-") else depth(first) + 1
    found = set()
    for number, row in enumerate(rows[line:], line + 1):
        is_yaml = row.strip() and not row.lstrip().startswith(("{{", "#"))
        if is_yaml and depth(row) < least:
            break
        found.add(number)
    return found


def _is_invented(
    finding: Finding, resource: Resource, scenario: Scenario, numbers: Sequence[float]
) -> bool:
    """Whether an invented value, or one that is still missing, may be the cause of `finding`."""
    if PLACEHOLDER in finding.message.partition("\n")[0].lower():
        return True
    if finding.rule == "duplicate-key" or finding.symptom == "unknown-field":
        return False
    if finding.path[:1] in (("apiVersion",), ("kind",)):
        group = resource.api_version.rpartition("/")[0]
        return any(api.split("/")[0] == group for api in scenario.apis)
    held = dig(resource.body, *finding.path)
    if finding.rule == "schema" and not finding.of_value:
        # A field is missing. Only what should have written it can be to blame.
        if not isinstance(held, dict) or PLACEHOLDER in held or None in held.values():
            return True
        return _is_copied(held, finding.path, scenario.values)
    if held is None and finding.rule == "object":
        held = dig(resource.body, *finding.path[:-1])
        return (
            not isinstance(held, dict)
            or finding.path[-1] in held
            or PLACEHOLDER in held
            or _is_copied(held, finding.path[:-1], scenario.values)
        )
    is_number = type(held) in (int, float) and held in numbers
    return is_number or held in (None, "", [], {}) or _mentions_placeholder(held)


def _is_copied(held: dict[str, Any], path: KeyPath, values: Any) -> bool:
    """Whether the map `held` at `path` may be one of `values`, perhaps with more keys."""
    pairs = values.items() if isinstance(values, dict) else enumerate(dig_list(values))
    for key, one in pairs:
        is_part = isinstance(one, dict) and all(held.get(k) == v for k, v in one.items())
        if (is_part and (one or not held or key in path[-1:])) or _is_copied(held, path, one):
            return True
    return False


def _may_lack_invented_volume(finding: Finding, member: Reach) -> bool:
    """Return whether a mount may lack its volume only because an invented entry is incomplete."""
    return member.is_incomplete and finding.symptom == "missing-volume"


def _mentions_placeholder(data: Any) -> bool:
    return PLACEHOLDER in json.dumps(data, default=str).lower()
