"""Tell a fault that every fitting value gives from one that an invented value may have caused."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from chartquilt.checks.findings import Finding
from chartquilt.coverage.fitting import is_plain_text, path_of
from chartquilt.coverage.landings import is_at_wrong_depth
from chartquilt.coverage.scenario import INVENTED, PLACEHOLDER, Scenario, mentions_invented
from chartquilt.coverage.shapes import Shape
from chartquilt.kube.admission.forms import DNS_NAME
from chartquilt.kube.resource import Resource
from chartquilt.kube.workloads import pod_spec
from chartquilt.yaml.data import (
    KeyPath,
    children,
    dig,
    dig_list,
    dig_map,
    dig_text,
    scalars_in,
    spell_path,
)

_NUMBER = re.compile(r"(?<![\w\[.-])\d+(?![\d\].])")


def unexcused(
    finding: Finding, resource: Resource, shape: Shape, scenario: Scenario
) -> Finding | None:
    """Return what stands of `finding`; None if other values in `scenario` might cure it.

    `shape` is that of the whole object.
    """
    path, held = finding.path, dig(resource.body, *finding.path)
    is_secret_data = resource.kind == "Secret" and path[:1] == ("data",) and path[1:]
    if finding.rule == "object" and is_secret_data and INVENTED.fullmatch(str(held)):
        source = path_of(held, scenario.values)
        if source is None or not is_plain_text(source) or mentions_invented(path):
            return None
        unless = f"\nit works only if {spell_path(source)} is given in base64"
        return replace(finding, severity="warning", message=finding.message + unless)
    if _is_certain(finding, resource, shape, scenario):
        return finding
    return None if _may_be_invented(finding, resource, scenario) else finding


def _is_certain(finding: Finding, resource: Resource, shape: Shape, scenario: Scenario) -> bool:
    """Return whether the fault stays, whatever stands in place of the invented values in it."""
    path, held = finding.path, dig(resource.body, *finding.path)
    if finding.rule == "go-value":
        return True
    if finding.symptom == "unknown-field":
        is_spelt_out = not mentions_invented(path)
        return is_spelt_out or is_at_wrong_depth(resource.body, shape, path, scenario.values)
    if finding.rule == "schema" and finding.of_value and type(held) in (int, float):
        # A number is invented only where the chart or another field asks for one.
        return not shape.at(*path).allows_type_of(held)
    word = INVENTED.search(held) if isinstance(held, str) else None
    if finding.rule != "object" or word is None:
        return False
    if finding.symptom == "missing-volume":
        # One value names both the mount and a volume, and the template spells them differently.
        names = (dig_text(one, "name") for one in dig_list(pod_spec(resource.body), "volumes"))
        return word[0] != PLACEHOLDER and any(word[0] in INVENTED.findall(one) for one in names)
    # The invented word is a valid name, so the template's own text has spoilt it.
    is_name = path[-1:] == ("name",) and "env" not in path and " " not in held
    return is_name and not DNS_NAME.pattern.fullmatch(held)


def _may_be_invented(finding: Finding, resource: Resource, scenario: Scenario) -> bool:
    """Return whether an invented value, or one that is still missing, may be the cause."""
    path, values = finding.path, scenario.values
    numbers = {str(one) for _, one in scalars_in(values) if type(one) in (int, float)}
    sentence = finding.message.partition("\n")[0]
    if mentions_invented(sentence):
        return True
    if finding.rule == "duplicate-key":
        return False
    if not path and finding.rule == "schema":
        # A value may hold a whole object, and an invented one has no kind.
        return _may_lack_field(resource.body, path, values)
    if not path:
        return finding.rule == "server" and mentions_invented(resource.body)
    if path[0] in ("apiVersion", "kind"):
        group = resource.api_version.rpartition("/")[0]
        return any(api.split("/")[0] == group for api in scenario.apis)
    held, parent = dig(resource.body, *path), dig(resource.body, *path[:-1])
    if finding.rule == "schema" and not finding.of_value:
        # A field is missing. Only what should have written it can be to blame.
        return _may_lack_field(held, path, values) or None in held.values()
    if held is None and finding.rule != "schema":
        return _may_lack_field(parent, path[:-1], values) or path[-1] in parent
    if held in (None, "", [], {}) or mentions_invented(held):
        return True
    if finding.rule == "schema":
        return type(held) in (int, float) and str(held) in numbers
    if numbers.intersection(_NUMBER.findall(f"{sentence} {held}")):
        return True
    if finding.rule not in ("server", "pod-start") or "Unsupported value" in sentence:
        return False
    # These also hold a field against those beside it.
    maps = {at: one for at in (path, path[:-1]) if (one := dig_map(resource.body, *at))}
    if any(_is_copied(one, at, values) for at, one in maps.items()):
        return True
    beside = [one for key, one in children(parent) if key != "name"]
    return any(str(one) in numbers or INVENTED.fullmatch(str(one)) for one in beside)


def _may_lack_field(held: Any, path: KeyPath, values: Any) -> bool:
    """Return whether the map `held` at `path` is one that the user fills, or no map at all."""
    if not isinstance(held, dict):
        return True
    return mentions_invented(list(held)) or _is_copied(held, path, values)


def _is_copied(held: dict[str, Any], path: KeyPath, values: Any) -> bool:
    """Whether the map `held` at `path` may be one of `values`, perhaps with more keys."""
    pairs = values.items() if isinstance(values, dict) else enumerate(dig_list(values))
    for key, one in pairs:
        is_part = isinstance(one, dict) and all(held.get(k) == v for k, v in one.items())
        if (is_part and (one or not held or key in path[-1:])) or _is_copied(held, path, one):
            return True
    return False
