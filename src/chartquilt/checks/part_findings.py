"""Findings for the faults that the order model finds in single objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from chartquilt.base.text import count
from chartquilt.checks import order_locations
from chartquilt.checks.about import about_manifest
from chartquilt.checks.findings import Finding, Location, Severity
from chartquilt.checks.repeats import fold_repeats, some_of
from chartquilt.install.model import Model
from chartquilt.install.parts import Part
from chartquilt.yaml.data import KeyPath


@dataclass(frozen=True)
class PartFault:
    """What is wrong at `path` in one object."""

    part: Part
    path: KeyPath
    message: str
    certain: bool = True
    """False where the outcome depends on timing, or on what the cluster has."""


def about_part(part: Part, message: str, severity: Severity, *locations: Location) -> Finding:
    """Return a finding about one object of the order model."""
    return Finding(
        message,
        severity=severity,
        release=part.release.name,
        namespace=part.resource.namespace,
        object=part.label,
        locations=locations,
    )


def findings_of(faults: Iterable[PartFault]) -> Iterator[Finding]:
    """Yield an error for each certain fault, else a warning. One line's faults are one."""

    def finding(fault: PartFault) -> Finding:
        location = order_locations.of_path(fault.part, fault.path)
        severity: Severity = "error" if fault.certain else "warning"
        found = about_part(fault.part, fault.message, severity, location)
        return replace(found, path=fault.path)

    return fold_repeats((f"{one.part.key} {one.message}", finding(one)) for one in faults)


def unchecked_finding(model: Model, noun: str, names: Iterable[str]) -> Iterator[Finding]:
    """Yield one warning for all that a rule could not judge, as releases are unknown."""
    unique = list(dict.fromkeys(names))
    if not unique:
        return
    releases = sorted((model.releases[key] for key in model.unrendered), key=lambda r: r.disabled)
    # A disabled release hides nothing from the others.
    releases = [one for one in releases if one.disabled == releases[0].disabled]
    cause = "part of the manifests was not read"
    if releases:
        verb = "are" if releases[1:] else "is"
        cause = f"{some_of(release.label for release in releases)} {verb} not rendered"
    message = f"{count(len(unique), noun)} went unchecked, as {cause}: {some_of(unique)}"
    if releases:
        yield about_manifest(model.app, releases[0], ("metadata", "name"), message, "warning")
    else:
        yield Finding(message, severity="warning")
