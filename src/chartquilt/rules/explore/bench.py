"""Render one release under scenarios, and run the rules on the objects that this changes.

Finding a field's line takes a traced render. So the rules first run without lines, and again with
them only for a fault that the release's own values do not give.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec

from chartquilt.base import cache
from chartquilt.base.once import lazy
from chartquilt.checks.about import each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import Rule
from chartquilt.checks.schedule import run_rule
from chartquilt.coverage.landings import Kinds
from chartquilt.coverage.scenario import INVENTED, Scenario, render_with
from chartquilt.kube import apis
from chartquilt.kube.resource import Resource
from chartquilt.render.installation import Installation, Rendered
from chartquilt.render.release import Release
from chartquilt.rules.collision import collision
from chartquilt.rules.duplicate_key import rendered_duplicates
from chartquilt.rules.explore.excuses import unexcused
from chartquilt.rules.go_value import go_value
from chartquilt.rules.hook import hook
from chartquilt.rules.image_name import image_name
from chartquilt.rules.install_deadlock import install_deadlock
from chartquilt.rules.missing_dependency import missing_dependency
from chartquilt.rules.object import object_rule
from chartquilt.rules.pod_start import pod_start
from chartquilt.rules.reference import reference
from chartquilt.rules.schema import schema

_duplicate_key = Rule("duplicate-key", "", lambda app: each_release(app, rendered_duplicates))
ON_OBJECTS = {
    one.id: one for one in (schema, object_rule, hook, image_name, go_value, _duplicate_key)
}
BETWEEN_OBJECTS = {
    one.id: one for one in (pod_start, reference, missing_dependency, collision, install_deadlock)
}

# By these kinds another release can bring a fault, where the others only cure one.
_BEARING_ON_ALL = "Namespace", "LimitRange", "ResourceQuota"
_BEARING_IF_NAMED = "ConfigMap", "Secret"
_NAME = re.compile(r'"([\w.-]+)"')
_CHECKSUM = re.compile(rb'"[0-9a-f]{64}"')

Identity = tuple[object, ...]


@dataclass(frozen=True)
class Fault:
    """A finding with the object that it is about."""

    finding: Finding
    resource: Resource

    @property
    def identity(self) -> Identity:
        """What makes a fault the same where other values change names and indexes."""
        finding = self.finding
        words = " ".join([*map(str, finding.path), finding.message.partition("\n")[0]])
        words = re.sub(r"\d", "", INVENTED.sub("", words))
        template = None if finding.path == ("kind",) else self.resource.template
        return finding.rule, self.resource.kind, template, words


def fingerprint(resource: Resource) -> str:
    """Return a digest of an object, less the checksums that change with any other object."""
    data = msgspec.json.encode([resource.body, resource.namespace, resource.duplicates])
    return cache.sha256(_CHECKSUM.sub(b"", data))


class Bench:
    """One release of the rendered application `app`, to be tried under other values."""

    def __init__(self, app: Installation, own: Release, repaired: Release) -> None:
        # Without the project, no rule looks at what the patches remove: one run does that.
        self.app, self._release = replace(app, server=False, provenance=None), repaired
        self.plain = next(one for one in app.renders if one.release.label == own.label)
        self._others = [replace(one, request=None) for one in app.renders if one is not self.plain]
        self.kinds = Kinds(app.target.kubernetes, dict(apis.defined_by(app.crds)))
        self.renders: dict[str, Rendered] = {}
        self._known_in_whole: dict[str, set[Identity]] = {}
        self._faults: dict[tuple[str, bool], dict[Identity, Fault]] = {}

    def render(self, scenario: Scenario) -> Rendered:
        """Return the release under `scenario`."""
        if repr(scenario) not in self.renders:
            self.renders[repr(scenario)] = render_with(self.app, self._release, scenario)
        return self.renders[repr(scenario)]

    def changed(self, scenario: Scenario) -> Rendered:
        """Return the release under `scenario`, with only the objects that are new or differ."""
        rendered = self.render(scenario)
        new = tuple(one for one in rendered.resources if fingerprint(one) not in self._unchanged)
        return replace(rendered, resources=new, key=cache.key(rendered.key, self.plain.key))

    def faults(self, scenario: Scenario, rule: str) -> dict[Identity, Fault]:
        """Return the new faults under `scenario`, without lines, of all rules of `rule`'s sort."""
        is_between = rule in BETWEEN_OBJECTS
        key = repr(scenario), is_between
        if key not in self._faults:
            found = self._between_objects(scenario) if is_between else self._on_objects(scenario)
            self._faults[key] = {fault.identity: fault for fault in found}
        return self._faults[key]

    def with_lines(self, scenario: Scenario, fault: Fault) -> list[Fault]:
        """Return each place where `scenario` gives `fault`, with its lines."""
        rule = fault.finding.rule
        if rule in BETWEEN_OBJECTS:
            found = self._run([BETWEEN_OBJECTS[rule]], self.render(scenario), self._others)
        else:
            found = self._run([ON_OBJECTS[rule]], self.changed(scenario), ())
        return [one for one in self.standing(found, scenario) if one.identity == fault.identity]

    def standing(self, faults: Iterable[Fault], scenario: Scenario) -> list[Fault]:
        """Return those of `faults` that no invented value explains."""
        found = []
        for one in faults:
            shape = self.kinds.shape_of(one.resource)
            if finding := unexcused(one.finding, one.resource, shape, scenario):
                found.append(Fault(finding, one.resource))
        return found

    def _on_objects(self, scenario: Scenario) -> list[Fault]:
        changed = replace(self.changed(scenario), request=None)
        found = self.standing(self._run(ON_OBJECTS.values(), changed, ()), scenario)
        return [one for one in found if one.identity not in self._known_on_objects]

    def _between_objects(self, scenario: Scenario) -> list[Fault]:
        rendered, rules = replace(self.render(scenario), request=None), BETWEEN_OBJECTS.values()
        if rendered.error:
            return []
        # A model of the whole application is dear, and a small one mostly shows that all is well.
        found = self.standing(self._run(rules, rendered, self._bearing_on(rendered)), scenario)
        suspects = {one.finding.rule for one in found if one.identity not in self._known_nearby}
        if not suspects:
            return []
        # A wait for another release may be met, and may also never end.
        suspects |= {install_deadlock.id} if missing_dependency.id in suspects else set()
        rules_to_run = [rule for rule in rules if rule.id in suspects]
        found = self.standing(self._run(rules_to_run, rendered, self._others), scenario)
        return [one for one in found if one.identity not in self._known_nearby or self._is_new(one)]

    def _is_new(self, fault: Fault) -> bool:
        """Return whether the whole application lacks `fault` under its own values."""
        rule = fault.finding.rule
        if rule not in self._known_in_whole:
            self._known_in_whole[rule] = self._known([BETWEEN_OBJECTS[rule]], self._others)
        return fault.identity not in self._known_in_whole[rule]

    def _bearing_on(self, rendered: Rendered) -> list[Rendered]:
        """Return the other releases with only the objects that may give `rendered` a fault."""
        bodies = msgspec.json.encode([one.body for one in rendered.resources]).decode()
        labels = {one.label for one in rendered.resources}
        for name in set(_NAME.findall(bodies)):
            labels.update(f"{kind}/{name}" for kind in _BEARING_IF_NAMED)
        found = []
        for other, objects in zip(self._others, self._objects_of_others, strict=True):
            kept = (
                one for one, kind, label in objects if kind in _BEARING_ON_ALL or label in labels
            )
            found.append(replace(other, resources=tuple(kept)))
        return found

    @lazy
    def _objects_of_others(self) -> list[list[tuple[Resource, str, str]]]:
        """The objects of each other release, with their kinds and labels."""
        return [[(one, one.kind, one.label) for one in other.resources] for other in self._others]

    @lazy
    def _unchanged(self) -> set[str]:
        return set(map(fingerprint, self.plain.resources))

    @lazy
    def _known_on_objects(self) -> set[Identity]:
        return self._known(ON_OBJECTS.values(), ())

    @lazy
    def _known_nearby(self) -> set[Identity]:
        return self._known(BETWEEN_OBJECTS.values(), self._bearing_on(self.plain))

    def _known(self, rules: Iterable[Rule], others: Sequence[Rendered]) -> set[Identity]:
        return {one.identity for one in self._run(rules, replace(self.plain, request=None), others)}

    def _run(
        self, rules: Iterable[Rule], rendered: Rendered, others: Sequence[Rendered]
    ) -> list[Fault]:
        """Return what `rules` find in the objects of `rendered`, beside the releases `others`."""
        # Of two releases that make one object, the later gets the finding.
        renders = (*others, rendered)
        releases = tuple(one.release for one in renders)
        app = replace(self.app, releases=releases, renders=renders, brief=not rendered.request)
        vars(app)["crds"] = [*self.app.crds, *replace(app, renders=(rendered,)).crds]
        objects = {(one.namespace, one.label): one for one in rendered.resources + rendered.dropped}
        return [
            Fault(finding, resource)
            for rule in rules
            for finding in run_rule(rule, app)
            if finding.release == rendered.release.name
            if (resource := objects.get((finding.namespace, finding.object or "")))
        ]
