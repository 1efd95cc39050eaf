"""Findings, and the report that every output format is a view of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from chartquilt.charts.packaged import PackagedChart
from chartquilt.coverage.scenario import Scenario
from chartquilt.install.upgrade import ChangedField
from chartquilt.patches.blame import Blame

Severity = Literal["error", "warning"]
Symptom = Literal["runaway", "unknown-field", "missing-volume"]
"""The kinds of fault that later steps must recognise, whatever the message says.

``runaway``: Helm was stopped at a limit of time, memory or output. ``unknown-field``: the schema
has no field at the finding's `path`. ``missing-volume``: a mount names no volume of its pod.
"""


@dataclass(frozen=True)
class Location:
    """A place in the application. `provenance` follows it back to the source and the patch."""

    member: str
    line: int | None = None
    path: str | None = None
    """The file within `member`, where that is a chart."""
    in_project: bool = False
    """`member` is not in the application but a file of the project, such as a profile's."""
    callers: tuple[Location, ...] = field(default=(), compare=False, repr=False)
    """The template lines through which it reached the object, the outermost last."""


@dataclass(frozen=True)
class Place:
    """A file of the project, relative to chartquilt.yaml."""

    file: str
    line: int | None = None


@dataclass(frozen=True)
class Alike:
    """What one finding adds to a list of like ones: ``2 releases are not checked: a, b``."""

    item: str
    noun: str
    said: str
    """What follows their number. Its further lines are the cure."""


@dataclass(frozen=True)
class Finding:
    """A rule gives `message`, `severity`, its subject and `locations`. The run adds the rest."""

    message: str
    """One sentence; further lines hold steps or cures."""
    rule: str = ""
    severity: Severity = "error"
    profile: str | None = None
    release: str | None = None
    namespace: str | None = None
    object: str | None = None
    locations: tuple[Location, ...] = ()
    """The places at fault. The first that a patch wrote, else the first, becomes `file`."""
    source: str | None = None
    file: str | None = None
    line: int | None = None
    patches: tuple[str, ...] | None = None
    edit: Place | None = None
    values: dict[str, Any] | None = field(default=None, hash=False)
    """For a finding that only exploring shows: the smallest values that give it."""
    path: tuple[str | int, ...] = field(default=(), compare=False)
    """The field of `object` that is at fault."""
    of_value: bool = field(default=True, compare=False)
    """False where the field's key is at fault, and not what it holds."""
    symptom: Symptom | None = field(default=None, compare=False)
    token: str | None = field(default=None, compare=False)
    """The token that was left in the text, for a finding of the rule `token`."""
    step: str | None = field(default=None, compare=False)
    """The step of a Debian package that is not carried over."""
    scenario: Scenario | None = field(default=None, compare=False, repr=False)
    """For a finding that only exploring shows: `values`, and what the cluster must answer."""
    cause: Blame | None = field(default=None, compare=False, repr=False)
    """The patch's line to edit, where the rule has found it, as for what a patch removes."""
    upstream: bool = field(default=False, compare=False)
    """Whether the charts have the same fault without any patch."""
    lacks: str | None = field(default=None, compare=False, repr=False)
    """What is missing, where `object` is only the first of those that need it."""
    alike: Alike | None = field(default=None, compare=False, repr=False)
    """How it is listed where others say the same of other things."""


@dataclass(frozen=True)
class UpgradeFinding:
    """A finding about an upgrade, with the changes that lead to it. A review names their causes."""

    finding: Finding
    changes: tuple[ChangedField, ...] | None = None
    """None where any change to the finding's object may have led to it."""
    chart: PackagedChart | None = None
    """The chart that it is about, where it is about no single release."""


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str


@dataclass(frozen=True)
class Report:
    subject: str
    """The tarball's name."""
    findings: tuple[Finding, ...]
    waived: tuple[Waived, ...] = ()
    rules: tuple[tuple[str, str], ...] = ()
    """The id and summary of each rule that ran."""
    releases: tuple[str, ...] = ()
    root: str | None = None
    """The project's folder, to which each `edit` is relative."""
    strict: bool = False
    """Whether warnings count as failures."""

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def fails(self) -> bool:
        return bool(self.findings if self.strict else self.count("error"))
